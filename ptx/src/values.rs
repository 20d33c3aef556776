//! The registers whose values follow from constants and a thread's index, and the integer instructions that
//! carry them on.

use crate::statement::{Statement, number};
use std::collections::HashMap;

/// Values are forgotten beyond this many, which keeps the copy at each branch cheap.
const MOST_KNOWN: usize = 512;

/// Register values as bits. A predicate is 0 or 1.
#[derive(Clone, Default, PartialEq)]
pub struct Known<'a>(HashMap<&'a str, u64>);

/// The type at the end of an opcode.
#[derive(Clone, Copy)]
struct IntegerType {
    bits: u32,
    signed: bool,
}

impl IntegerType {
    fn parse(name: &str) -> Option<Self> {
        if name == "pred" {
            return Some(Self { bits: 1, signed: false });
        }
        let bits = name.strip_prefix(['u', 's', 'b'])?.parse().ok().filter(|bits| (1..=64).contains(bits))?;
        Some(Self { bits, signed: name.starts_with('s') })
    }

    /// The number that the low bits stand for.
    fn read(self, bits: u64) -> i128 {
        let unused = 128 - self.bits;
        let shifted = u128::from(bits) << unused;
        if self.signed { shifted.cast_signed() >> unused } else { (shifted >> unused).cast_signed() }
    }
}

impl<'a> Known<'a> {
    /// What the first lane of a warp knows at the entry.
    pub fn of_thread(thread: Option<u32>) -> Self {
        Self(thread.map(|index| ("%tid.x", index.into())).into_iter().collect())
    }

    /// Of a register or a literal.
    pub fn value(&self, operand: &str) -> Option<u64> {
        self.0.get(operand).copied().or_else(|| number(operand))
    }

    /// Whether the statement's guard lets it run, if that is known.
    pub fn runs(&self, statement: &Statement<'_>) -> Option<bool> {
        match statement.guard {
            Some((predicate, wanted)) => self.value(predicate).map(|value| (value != 0) == wanted),
            None => Some(true),
        }
    }

    pub fn set(&mut self, register: &'a str, value: u64) {
        self.0.insert(register, value);
    }

    pub fn keep_common(&mut self, other: &Self) {
        self.0.retain(|register, value| other.0.get(register) == Some(value));
    }

    /// If it is not `certain` that the statement runs, what it writes becomes unknown.
    pub fn execute(&mut self, statement: &Statement<'a>, certain: bool) {
        let result = if certain { self.result(statement) } else { None };
        let registers = statement.written();
        for register in &registers {
            self.0.remove(register);
        }
        let is_vector = statement.operands.first().is_some_and(|written| written.starts_with('{'));
        if let (Some(value), Some(register)) = (result, registers.first())
            && !is_vector
            && self.0.len() < MOST_KNOWN
        {
            self.0.insert(register, value);
        }
    }

    /// What the statement writes, if it is understood and its operands are known.
    fn result(&self, statement: &Statement<'a>) -> Option<u64> {
        let (operation, last) = statement.opcode.rsplit_once('.')?;
        let kind = IntegerType::parse(last)?;
        let operand = |index: usize| Some(kind.read(self.value(statement.operands.get(index)?)?));
        let shift = |index: usize| u32::try_from(operand(index)?).ok().filter(|&bits| bits < 64);
        let value = match operation {
            "mov" => operand(1)?,
            "cvt.u16" | "cvt.s16" | "cvt.u32" | "cvt.s32" | "cvt.u64" | "cvt.s64" => {
                IntegerType::parse(operation.strip_prefix("cvt.")?)?.read(operand(1)? as u64)
            }
            // This thread is lane 0, so a shuffle from lane 0 gives its own value.
            "shfl.sync.idx" if operand(2)? == 0 => operand(1)?,
            "add" => operand(1)? + operand(2)?,
            "sub" => operand(1)? - operand(2)?,
            "mul.lo" | "mul.wide" => operand(1)?.checked_mul(operand(2)?)?,
            "mad.lo" => operand(1)?.checked_mul(operand(2)?)?.checked_add(operand(3)?)?,
            "neg" => -operand(1)?,
            "mul.hi" => operand(1)?.checked_mul(operand(2)?)? >> kind.bits,
            "div" => operand(1)?.checked_div(operand(2)?)?,
            "rem" => operand(1)?.checked_rem(operand(2)?)?,
            "shl" => operand(1)? << shift(2)?,
            "shr" => operand(1)? >> shift(2)?,
            "bfe" if !kind.signed => operand(1)? >> shift(2)? & ((1 << shift(3)?) - 1),
            "and" => operand(1)? & operand(2)?,
            "or" => operand(1)? | operand(2)?,
            "xor" => operand(1)? ^ operand(2)?,
            "not" => kind.read(!(operand(1)? as u64)),
            "selp" => operand(if operand(3)? == 0 { 2 } else { 1 })?,
            "setp.eq" => (operand(1)? == operand(2)?).into(),
            "setp.ne" => (operand(1)? != operand(2)?).into(),
            "setp.lt" | "setp.lo" => (operand(1)? < operand(2)?).into(),
            "setp.le" | "setp.ls" => (operand(1)? <= operand(2)?).into(),
            "setp.gt" | "setp.hi" => (operand(1)? > operand(2)?).into(),
            "setp.ge" | "setp.hs" => (operand(1)? >= operand(2)?).into(),
            _ => return None,
        };
        Some(value as u64)
    }
}
