//! The one instruction that gives a term from simpler ones.

use super::arithmetic::sign_extended;
use super::sum::Sum;
use super::{Node, Operation, Spread, Term, Terms};

/// An address in machine code takes an offset of 24 bits, with its sign.
const MOST_OFFSET: u64 = 1 << 23;

impl Terms {
    /// `None` for a term that no instruction of its own gives.
    pub fn spelled(&mut self, term: Term) -> Option<Operation> {
        match self.node(term).clone() {
            Node::Sum(sum) => Some(self.spelled_sum(term, sum)),
            Node::Apply(operation) => Some(self.as_a_wide_product(&operation).unwrap_or(operation)),
            Node::Load(operation, _) => Some(self.with_an_offset(operation)),
            _ => None,
        }
    }

    /// With its address as two inputs, a base and a number.
    pub fn with_an_offset(&mut self, mut operation: Operation) -> Operation {
        let addresses = Vec::from_iter(operation.form.addresses());
        for place in addresses.into_iter().rev() {
            let address = operation.inputs[place];
            let (rest, constant) = self.split_constant(address);
            let constant = sign_extended(constant, self.bits(address));
            let fits = constant.cast_signed().unsigned_abs() < MOST_OFFSET && self.as_number(rest).is_none();
            let (base, offset) = if fits { (rest, constant) } else { (address, 0) };
            operation.inputs[place] = base;
            operation.inputs.insert(place + 1, self.number(64, offset));
        }
        operation
    }

    /// What a warp shares is summed apart from the rest, and in each the parts that change least come first. Partial sums can
    /// then serve many addresses.
    fn spelled_sum(&mut self, term: Term, mut sum: Sum) -> Operation {
        let bits = self.bits(term);
        let add = format!("add.s{bits}");
        if let (rest, constant @ 1..) = self.split_constant(term) {
            return Operation::plain(&add, &[rest, self.number(bits, constant)], bits);
        }
        let varies = |atom: Term| self.facts(atom).spread >= Spread::Index;
        sum.parts.sort_by_key(|&(atom, _)| (varies(atom), self.facts(atom).ready, atom));
        let shared = sum.parts.partition_point(|&(atom, _)| !varies(atom));
        let last = sum.parts.len() - 1;
        let (first, second) = sum.parts.split_at(if (1..last).contains(&shared) { shared } else { last });
        let mut total = |parts: &[(Term, u64)]| self.of_sum(Sum { parts: parts.into(), constant: 0 }, bits);
        let addend = (!first.is_empty()).then(|| total(first));
        let (atom, factor) = if let [only] = *second { only } else { (total(second), 1) };

        let name = if addend.is_some() { "mad" } else { "mul" };
        let (opcode, mut inputs) = match (self.as_extension(atom), addend) {
            (_, Some(addend)) if factor == 1 => return Operation::plain(&add, &[addend, atom], bits),
            (Some((word, is_signed)), _) if factor < 1 << 31 => (
                format!("{name}.wide.{}32", if is_signed { 's' } else { 'u' }),
                vec![word, self.number(32, factor)],
            ),
            _ => (format!("{name}.lo.s{bits}"), vec![atom, self.number(bits, factor)]),
        };
        inputs.extend(addend);
        Operation::plain(&opcode, &inputs, bits)
    }

    fn as_a_wide_product(&self, operation: &Operation) -> Option<Operation> {
        let (&[x, y], "mul.lo.s64", Some(_)) =
            (&operation.inputs[..], operation.form.opcode(), operation.form.arithmetic)
        else {
            return None;
        };
        let factors = [self.as_extension(x)?, self.as_extension(y)?];
        let is_signed = factors.iter().any(|&(_, is_signed)| is_signed);
        let agrees = |&(word, has_a_sign): &(Term, bool)| {
            has_a_sign == is_signed || self.facts(word).possible < 1 << 31
        };
        let opcode = if is_signed { "mul.wide.s32" } else { "mul.wide.u32" };
        factors.iter().all(agrees).then(|| Operation::plain(opcode, &factors.map(|(word, _)| word), 64))
    }
}
