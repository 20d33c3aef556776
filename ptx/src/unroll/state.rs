//! What every thread knows at one place: constants, and addresses within its local arrays.

use super::body::Line;
use crate::pattern;
use crate::statement::{Statement, number};
use crate::values::Known;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq)]
pub struct Address<'a> {
    pub array: &'a str,
    pub offset: i64,
}

impl Address<'_> {
    fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes.cast_signed()), ..self }
    }
}

#[derive(Clone, PartialEq)]
pub struct State<'a> {
    pub numbers: Known<'a>,
    /// By register, and by the name of each array.
    addresses: HashMap<&'a str, Address<'a>>,
}

/// The operand in brackets, if the statement loads or stores local memory.
pub fn local_operand<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    let is_local = pattern!(r"\A(?:ld|st)\b.*\.local\b").is_match(statement.opcode);
    statement.operands.iter().copied().find(|operand| is_local && operand.starts_with('['))
}

impl<'a> State<'a> {
    pub fn at_entry(arrays: &[&'a str]) -> Self {
        let addresses = arrays.iter().map(|&array| (array, Address { array, offset: 0 })).collect();
        Self { numbers: Known::default(), addresses }
    }

    pub fn keep_common(&mut self, other: &Self) {
        self.numbers.keep_common(&other.numbers);
        self.addresses.retain(|register, address| other.addresses.get(register) == Some(address));
    }

    /// Of an operand such as `[%rd4+-8]`.
    pub fn address_in(&self, operand: &str) -> Option<Address<'a>> {
        let found = pattern!(r"\A\[\s*([%\w$]+)\s*(?:\+\s*(\S+?)\s*)?\]\z").captures(operand)?;
        let offset = found.get(2).map_or(Some(0), |offset| number(offset.as_str()))?;
        Some(self.addresses.get(&found[1])?.plus(offset))
    }

    pub fn execute(&mut self, line: &Line<'a>) {
        let statement = &line.statement;
        let runs = if line.is_scoped { None } else { self.numbers.runs(statement) };
        if runs == Some(false) {
            return;
        }
        // A shuffle reads another thread, which may have come another way.
        let is_certain = runs == Some(true) && statement.operation() != "shfl";
        let address = self.computed_address(statement).filter(|_| is_certain);
        let comparison = self.compared_addresses(statement).filter(|_| is_certain);
        self.numbers.execute(statement, is_certain);
        let written = statement.written();
        for register in &written {
            self.addresses.remove(register);
        }
        match (&written[..], address, comparison) {
            (&[register], Some(address), _) => {
                self.addresses.insert(register, address);
            }
            (&[predicate], _, Some(holds)) => self.numbers.set(predicate, holds.into()),
            _ => {}
        }
    }

    fn address(&self, statement: &Statement<'a>, operand: usize) -> Option<Address<'a>> {
        self.addresses.get(statement.operands.get(operand)?).copied()
    }

    fn computed_address(&self, statement: &Statement<'a>) -> Option<Address<'a>> {
        let sum = |address: usize, bytes: usize| {
            Some(self.address(statement, address)?.plus(self.numbers.value(statement.operands.get(bytes)?)?))
        };
        match statement.opcode {
            "mov.u64" | "mov.b64" => self.address(statement, 1),
            "add.u64" | "add.s64" => sum(1, 2).or(sum(2, 1)),
            _ => None,
        }
    }

    /// A loop over an array may end when its pointer reaches the array's end.
    fn compared_addresses(&self, statement: &Statement<'a>) -> Option<bool> {
        let (left, right) = (self.address(statement, 1)?, self.address(statement, 2)?);
        match statement.opcode.rsplit_once('.')?.0 {
            "setp.eq" if left.array == right.array => Some(left == right),
            "setp.ne" if left.array == right.array => Some(left != right),
            _ => None,
        }
    }
}
