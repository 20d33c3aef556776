//! The marks by which ptxas tells its spill instructions from other loads and stores.
//!
//! A mark gives only an offset. The instruction there gives the spill's memory space and width. Where the
//! list has wrapped, nvdisasm shows only the marks that were written, and so cannot confirm the rest.

use crate::attributes::{ANNOTATIONS, Attribute};
use crate::bytes::u32_at;
use crate::sass::{Access, INSTRUCTION_BYTES, MachineCode, Space};

/// The kind of annotation that marks a spill or a refill.
const SPILL_MARK: u32 = 1;
/// A record's length has 16 bits, and ptxas lets it wrap: of 8,192 n + r marks, it writes the first r.
const MARKS_WRAP_AT: usize = 8192;

/// Why a function's spills cannot be told from its other accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unmarked {
    /// Such a ptxas cannot spill to shared memory either.
    #[error("the cubin does not mark them: ptxas before 12.6 marks no spills")]
    OldAssembler,
    /// The list of marks wrapped, and the rest could not be recovered.
    #[error("the cubin does not mark them all: ptxas loses marks past 8,191")]
    Lost,
    /// The annotations hold something that this reader has not seen.
    #[error("the cubin has a mark of a kind that is not known here ({0})")]
    UnknownKind(u32),
    /// A mark is cut off, or names an instruction that cannot be a spill.
    #[error("a mark in the cubin does not point at a load or a store")]
    Misplaced,
}

/// The spills in one code section, from the attributes that belong to it.
pub fn read(
    code: MachineCode<'_>,
    attributes: &[Attribute<'_>],
    assembler_marks: bool,
) -> Result<Vec<Access>, Unmarked> {
    let mut spills = Vec::new();
    for annotations in attributes.iter().filter(|attribute| attribute.id == ANNOTATIONS) {
        for mark in annotations.payload.chunks(8) {
            let (Some(kind), Some(offset)) = (u32_at(mark, 0), u32_at(mark, 4)) else {
                return Err(Unmarked::Misplaced);
            };
            if kind != SPILL_MARK {
                return Err(Unmarked::UnknownKind(kind));
            }
            let access = code.access_at(offset).filter(|access| access.space != Space::Generic);
            spills.push(access.ok_or(Unmarked::Misplaced)?);
        }
    }
    if spills.is_empty() && !assembler_marks {
        return Err(Unmarked::OldAssembler);
    }
    spills.sort_by_key(|spill| spill.offset);
    let lost = lost_marks(code, &spills)?;
    spills.extend(lost);
    Ok(spills)
}

/// If a whole number of wraps of local accesses follows the last mark, they are the ones that were lost.
fn lost_marks(code: MachineCode<'_>, marked: &[Access]) -> Result<Vec<Access>, Unmarked> {
    let after_last = marked.last().map_or(0, |last| last.offset + INSTRUCTION_BYTES);
    let instructions_left = (code.size() - after_last) / INSTRUCTION_BYTES;
    if (instructions_left as usize) < MARKS_WRAP_AT {
        return Ok(Vec::new());
    }
    let spills_to_shared = marked.iter().any(|spill| spill.space == Space::Shared);
    let could_be_a_spill = |access: &Access| match access.space {
        Space::Local => true,
        Space::Shared => spills_to_shared,
        Space::Generic => false,
    };
    let rest: Vec<Access> = code.accesses(after_last..code.size()).filter(could_be_a_spill).collect();
    if rest.len() < MARKS_WRAP_AT {
        Ok(Vec::new())
    } else if !spills_to_shared && rest.len().is_multiple_of(MARKS_WRAP_AT) {
        Ok(rest)
    } else {
        Err(Unmarked::Lost)
    }
}
