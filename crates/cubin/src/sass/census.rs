//! Which operations a function has at all. Most have no local access and no trade of registers, and one
//! pass over their code then answers every such question.

use super::*;

/// A set of operations.
pub struct Census([bool; 1 << OPERATION_BITS]);

impl Census {
    pub fn of(code: MachineCode<'_>, range: Range<u32>) -> Self {
        let mut has = [false; 1 << OPERATION_BITS];
        let first = range.start as usize;
        let end = (range.end.next_multiple_of(INSTRUCTION_BYTES) as usize).min(code.bytes.len());
        let bytes = code.bytes.get(first..end).filter(|_| code.readable()).unwrap_or_default();
        for &[low, high, ..] in bytes.as_chunks::<{ INSTRUCTION_BYTES as usize }>().0 {
            has[usize::from(u16::from_le_bytes([low, high])) % has.len()] = true;
        }
        Self(has)
    }

    fn has_any(&self, operations: &[u32]) -> bool {
        operations.iter().any(|&operation| self.0[operation as usize])
    }

    pub fn accesses(&self, space: Space) -> bool {
        self.has_any(match space {
            Space::Local => &[LDL, STL],
            Space::Shared => &[LDS, STS],
            Space::Generic => &[LD, ST],
        })
    }

    pub fn may_trade_registers(&self) -> bool {
        self.has_any(&[USETMAXREG])
    }

    pub fn may_allocate_tensor_memory(&self) -> bool {
        self.has_any(&[UTCATOMSWS])
    }
}
