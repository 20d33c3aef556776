//! What integer instructions give. Constants are moved out of them wherever that is exact, so that addresses which differ by
//! a constant share their base.
//!
//! A term is made of an instruction only where no rule applies to it. The same instruction therefore gives the same term again.

use super::sum::possible_in_product;
use super::{Node, Operation, Spread, Term, Terms, all_ones};
use crate::function::form::{Arithmetic, Operator};

pub fn sign_extended(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)).cast_signed() >> (64 - bits)).cast_unsigned()
}

fn sign_bit(bits: u32) -> u64 {
    1 << (bits - 1)
}

impl Terms {
    /// `None` where nothing is known of the result, as when a register is wider than the instruction's type.
    pub(super) fn evaluate(
        &mut self,
        arithmetic: Arithmetic,
        inputs: &[Term],
        output_bits: u32,
    ) -> Option<Term> {
        let Arithmetic { operator, bits, is_signed } = arithmetic;
        let widths = inputs.iter().map(|&input| self.bits(input));
        if output_bits != arithmetic.output_bits() || !widths.eq(arithmetic.input_bits()) {
            return None;
        }
        let (x, y) = (inputs[0], inputs[inputs.len().min(2) - 1]);
        let amount = self.as_number(y).filter(|&amount| amount < bits.into());
        Some(match operator {
            Operator::Move => x,
            Operator::Add => self.add(x, y),
            Operator::Subtract => self.subtract(x, y),
            Operator::Negate => self.times(x, u64::MAX),
            Operator::Multiply
            | Operator::MultiplyAdd
            | Operator::MultiplyWide
            | Operator::MultiplyAddWide => {
                let [x, y] =
                    [x, y].map(|it| if output_bits > bits { self.extend(it, is_signed) } else { it });
                let product = self.multiply(x, y);
                inputs.get(2).map_or(product, |&addend| self.add(product, addend))
            }
            Operator::ShiftLeft => self.times(x, 1 << amount?),
            Operator::ShiftRight => self.shift_right(x, amount?, is_signed),
            Operator::Extract => {
                let length =
                    self.as_number(inputs[2]).filter(|length| amount.is_some_and(|it| it + length <= 32))?;
                let (shifted, field) =
                    (self.shift_right(x, amount?, false), self.number(bits, (1 << length) - 1));
                self.and(shifted, field)
            }
            Operator::And => self.and(x, y),
            Operator::Or => self.merge_bits("or", |one, other| one | other, x, y),
            Operator::Xor => self.merge_bits("xor", |one, other| one ^ other, x, y),
            Operator::Extend => self.extend(x, is_signed),
            Operator::Truncate => self.truncate(x),
            Operator::Select => self.select(inputs[2], x, y),
        })
    }

    fn possible(&self, term: Term) -> u64 {
        self.facts(term).possible
    }

    fn irreducible(&mut self, opcode: &str, inputs: &[Term], bits: u32, possible: u64) -> Term {
        if possible & all_ones(bits) == 0 {
            return self.number(bits, 0);
        }
        self.intern_within(Node::Apply(Operation::plain(opcode, inputs, bits)), bits, possible)
    }

    /// Numbers come last.
    fn in_order(&self, mut pair: [Term; 2]) -> [Term; 2] {
        pair.sort_by_key(|&term| (self.as_number(term).is_some(), term));
        pair
    }

    pub fn multiply(&mut self, x: Term, y: Term) -> Term {
        let [x, y] = self.in_order([x, y]);
        if let Some(factor) = self.as_number(y) {
            return self.times(x, factor);
        }
        let ((p, a), (q, b)) = (self.split_constant(x), self.split_constant(y));
        let is_data = [x, y].iter().any(|&it| self.facts(it).spread == Spread::Data);
        if is_data || (a, b) == (0, 0) {
            let (bits, possible) = (self.bits(x), possible_in_product(self.possible(x), self.possible(y)));
            return self.irreducible(&format!("mul.lo.s{bits}"), &[x, y], bits, possible);
        }
        // (p + a)(q + b) = pq + bp + a(q + b)
        let (pq, bp, ay) = (self.multiply(p, q), self.times(p, b), self.times(y, a));
        let rest = self.add(bp, ay);
        self.add(pq, rest)
    }

    fn shift_right(&mut self, x: Term, amount: u64, is_signed: bool) -> Term {
        let bits = self.bits(x);
        let is_signed = is_signed && self.possible(x) & sign_bit(bits) != 0;
        let shifted = |value: u64| match is_signed {
            true => (sign_extended(value, bits).cast_signed() >> amount).cast_unsigned(),
            false => value >> amount,
        };
        if let Some(value) = self.as_number(x) {
            return self.number(bits, shifted(value));
        }
        match self.split_loose_bits(x, sign_bit(bits)) {
            _ if amount == 0 => x,
            (_, 0) => {
                let opcode = format!("shr.{}{bits}", if is_signed { 's' } else { 'u' });
                let inputs = [x, self.number(32, amount)];
                self.irreducible(&opcode, &inputs, bits, shifted(self.possible(x)))
            }
            (rest, loose) => {
                let rest = self.shift_right(rest, amount, is_signed);
                self.plus(rest, loose >> amount)
            }
        }
    }

    fn and(&mut self, x: Term, y: Term) -> Term {
        let ([x, y], bits) = (self.in_order([x, y]), self.bits(x));
        if let Some(mask) = self.as_number(y) {
            if self.possible(x) & !mask == 0 {
                return x;
            }
            if let (rest, loose @ 1..) = self.split_loose_bits(x, 0) {
                let rest = self.and(rest, y);
                return self.plus(rest, loose & mask);
            }
        }
        self.irreducible(&format!("and.b{bits}"), &[x, y], bits, self.possible(x) & self.possible(y))
    }

    /// `or` and `xor`, both of which add bits that never meet.
    fn merge_bits(&mut self, name: &str, of_numbers: fn(u64, u64) -> u64, x: Term, y: Term) -> Term {
        let ([x, y], bits) = (self.in_order([x, y]), self.bits(x));
        if self.possible(x) & self.possible(y) == 0 {
            return self.add(x, y);
        }
        let varying =
            [x, y].map(|it| self.split_constant(it).0).iter().fold(0, |all, &it| all | self.possible(it));
        let ((p, a), (q, b)) = (self.split_loose_bits(x, varying), self.split_loose_bits(y, varying));
        if a | b != 0 && (a | b) & (self.possible(p) | self.possible(q)) == 0 {
            let rest = self.merge_bits(name, of_numbers, p, q);
            return self.plus(rest, of_numbers(a, b));
        }
        self.irreducible(&format!("{name}.b{bits}"), &[x, y], bits, self.possible(x) | self.possible(y))
    }

    fn extend(&mut self, x: Term, is_signed: bool) -> Term {
        let is_signed = is_signed && self.possible(x) & sign_bit(32) != 0;
        let extended = |value: u64| if is_signed { sign_extended(value, 32) } else { value };
        if let Some(value) = self.as_number(x) {
            return self.number(64, extended(value));
        }
        let (rest, constant) = self.split_constant(x);
        let never_overflows = self.possible(rest) + constant < sign_bit(32);
        match if never_overflows { (rest, constant) } else { self.split_loose_bits(x, sign_bit(32)) } {
            (_, 0) => {
                let opcode = if is_signed { "cvt.s64.s32" } else { "cvt.u64.u32" };
                self.irreducible(opcode, &[x], 64, extended(self.possible(x)))
            }
            (rest, constant) => {
                let rest = self.extend(rest, is_signed);
                self.plus(rest, constant)
            }
        }
    }

    /// The word that a term extends, and whether it does so with its sign.
    pub(super) fn as_extension(&self, term: Term) -> Option<(Term, bool)> {
        let Node::Apply(Operation { form, inputs, .. }) = self.node(term) else { return None };
        let extension = form.arithmetic.filter(|it| it.operator == Operator::Extend)?;
        (self.bits(inputs[0]) == 32 && self.bits(term) == 64).then_some((inputs[0], extension.is_signed))
    }

    fn truncate(&mut self, x: Term) -> Term {
        let (rest, constant) = self.split_constant(x);
        let low = match self.as_extension(rest) {
            Some((word, _)) => word,
            None => self.irreducible("cvt.u32.u64", &[rest], 32, self.possible(rest)),
        };
        self.plus(low, constant)
    }

    pub fn select(&mut self, predicate: Term, if_true: Term, if_false: Term) -> Term {
        match self.as_number(predicate) {
            Some(0) => if_false,
            Some(_) => if_true,
            None if if_true == if_false => if_true,
            // No instruction selects between predicates, and ptxas can mistake one that is overwritten under a guard.
            None if self.bits(if_true) == 1 => {
                let mut apply = |opcode: &str, inputs: &[Term]| self.irreducible(opcode, inputs, 1, 1);
                let opposite = apply("not.pred", &[predicate]);
                let arms =
                    [apply("and.pred", &[predicate, if_true]), apply("and.pred", &[opposite, if_false])];
                apply("or.pred", &arms)
            }
            None => {
                let (bits, possible) = (self.bits(if_true), self.possible(if_true) | self.possible(if_false));
                self.irreducible(&format!("selp.b{bits}"), &[if_true, if_false, predicate], bits, possible)
            }
        }
    }
}
