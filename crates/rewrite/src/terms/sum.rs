//! Integers as a constant and multiples of other terms, modulo their width.

use super::{Node, Operation, Spread, Term, Terms, all_ones};
use smallvec::SmallVec;

/// A longer sum is left as it was written, since its partial sums are likely to be shared.
const MOST_WEIGHT: usize = 11;
const WEIGHT_OF_DATA: usize = 4;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    /// In the order of their terms, none of which is a sum or a number. No factor is 0.
    pub parts: SmallVec<[(Term, u64); 4]>,
    pub constant: u64,
}

/// The bits that a product may have, given those of its factors.
pub fn possible_in_product(one: u64, other: u64) -> u64 {
    if one == 0 || other == 0 {
        return 0;
    }
    let Some(most) = one.checked_mul(other) else {
        return u64::MAX.checked_shl(one.trailing_zeros() + other.trailing_zeros()).unwrap_or(0);
    };
    if one.is_power_of_two() || other.is_power_of_two() {
        return most;
    }
    (u64::MAX >> most.leading_zeros()) & (u64::MAX << most.trailing_zeros())
}

impl Terms {
    pub(super) fn as_sum(&self, term: Term) -> Sum {
        match *self.node(term) {
            Node::Sum(ref sum) => sum.clone(),
            Node::Number(constant) => Sum { constant, ..Sum::default() },
            _ => Sum { parts: [(term, 1)].into_iter().collect(), constant: 0 },
        }
    }

    fn possible_in(&self, sum: &Sum, bits: u32) -> u64 {
        let parts =
            sum.parts.iter().map(|&(atom, factor)| possible_in_product(self.facts(atom).possible, factor));
        // A carry can reach only the bits that it reaches when all are set.
        let with_carries = |so_far: u64, part: u64| so_far | part | so_far.wrapping_add(part);
        parts.chain([sum.constant]).fold(0, with_carries) & all_ones(bits)
    }

    /// Its parts may come in any order, and more than once.
    pub(super) fn of_sum(&mut self, sum: Sum, bits: u32) -> Term {
        let sum = tidy(sum, bits);
        match sum.parts[..] {
            [] => self.number(bits, sum.constant),
            [(atom, 1)] if sum.constant == 0 => atom,
            _ => {
                let possible = self.possible_in(&sum, bits);
                self.intern_within(Node::Sum(sum), bits, possible)
            }
        }
    }

    pub fn add(&mut self, one: Term, other: Term) -> Term {
        self.combine(one, other, false)
    }

    pub fn subtract(&mut self, one: Term, other: Term) -> Term {
        self.combine(one, other, true)
    }

    fn combine(&mut self, one: Term, other: Term, subtracts: bool) -> Term {
        let bits = self.bits(one);
        let addend = scaled(self.as_sum(other), if subtracts { u64::MAX } else { 1 });
        let mut sum = self.as_sum(one);
        sum.parts.extend(addend.parts);
        sum.constant = sum.constant.wrapping_add(addend.constant);
        let sum = tidy(sum, bits);
        let weight = |&(atom, _): &(Term, u64)| {
            if self.facts(atom).spread == Spread::Data { WEIGHT_OF_DATA } else { 1 }
        };
        if sum.parts.iter().map(weight).sum::<usize>() <= MOST_WEIGHT {
            return self.of_sum(sum, bits);
        }
        let opcode = format!("{}.s{bits}", if subtracts { "sub" } else { "add" });
        self.intern(Node::Apply(Operation::plain(&opcode, &[one, other], bits)), bits)
    }

    pub fn plus(&mut self, term: Term, constant: u64) -> Term {
        let sum = self.as_sum(term);
        self.of_sum(Sum { constant: sum.constant.wrapping_add(constant), ..sum }, self.bits(term))
    }

    pub fn times(&mut self, term: Term, factor: u64) -> Term {
        self.of_sum(scaled(self.as_sum(term), factor), self.bits(term))
    }

    /// The term without its constant, and that constant.
    pub fn split_constant(&mut self, term: Term) -> (Term, u64) {
        let sum = self.as_sum(term);
        let constant = sum.constant;
        (self.of_sum(Sum { constant: 0, ..sum }, self.bits(term)), constant)
    }

    /// The term as `rest | loose`, where `loose` has those bits of its constant that the rest never sets, other than the `kept` ones.
    pub(super) fn split_loose_bits(&mut self, term: Term, kept: u64) -> (Term, u64) {
        let (mut rest, bits) = (self.as_sum(term), self.bits(term));
        let constant = rest.constant;
        let mut loose = constant & !kept;
        loop {
            rest.constant = constant & !loose;
            let shared = loose & self.possible_in(&rest, bits);
            if shared == 0 {
                return (self.of_sum(rest, bits), loose);
            }
            loose &= !shared;
        }
    }
}

fn scaled(mut sum: Sum, factor: u64) -> Sum {
    sum.parts.iter_mut().for_each(|part| part.1 = part.1.wrapping_mul(factor));
    sum.constant = sum.constant.wrapping_mul(factor);
    sum
}

fn tidy(mut sum: Sum, bits: u32) -> Sum {
    sum.parts.sort_unstable();
    let merged = sum.parts.chunk_by(|one, other| one.0 == other.0).map(|same| {
        (same[0].0, same.iter().fold(0, |total: u64, part| total.wrapping_add(part.1)) & all_ones(bits))
    });
    Sum {
        parts: merged.filter(|&(_, factor)| factor != 0).collect(),
        constant: sum.constant & all_ones(bits),
    }
}
