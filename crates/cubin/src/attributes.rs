//! The records of `.nv.info` and `.nv.compat` sections. Names follow `cuobjdump -elf`.

use crate::Malformed;
use crate::bytes::{u16_at, u32_at};

pub const MAX_THREADS: u8 = 0x05;
/// Where the parameters start in constant bank 0.
pub const PARAM_CBANK: u8 = 0x0a;
/// The symbols of the functions that the driver or the linker must supply.
pub const EXTERNS: u8 = 0x0f;
pub const REQNTID: u8 = 0x10;
pub const FRAME_SIZE: u8 = 0x11;
/// The frames of an entry and of its deepest chain of calls, once it is linked.
pub const MIN_STACK_SIZE: u8 = 0x12;
pub const KPARAM_INFO: u8 = 0x17;
pub const MAXREG_COUNT: u8 = 0x1b;
pub const REGCOUNT: u8 = 0x2f;
pub const INDIRECT_BRANCH_TARGETS: u8 = 0x34;
pub const CTA_PER_CLUSTER: u8 = 0x3d;
pub const EXPLICIT_CLUSTER: u8 = 0x3e;
pub const MAX_CLUSTER_RANK: u8 = 0x3f;
pub const KPARAM_INFO_V2: u8 = 0x45;
/// The virtual resources that a block starts with, of the 128 that an SM has.
pub const VRC_CTA_INIT_COUNT: u8 = 0x4a;
pub const NUM_BARRIERS: u8 = 0x4c;
/// In `.nv.info.<kernel>`: the offset of each spill instruction, from ptxas 12.6 on.
pub const ANNOTATIONS: u8 = 0x55;
/// A list of source languages, in which 7 means Tile IR.
pub const LANGUAGE: u8 = 0x66;
/// In `.nv.compat`: the target has the `a` suffix.
pub const ACCELERATOR_TARGET: u8 = 0x09;

/// The format of a record whose two value bytes give the length of what follows.
const SIZED: u8 = 4;

#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub id: u8,
    pub payload: &'a [u8],
}

impl Attribute<'_> {
    /// The value of a short record.
    pub fn short(self) -> Option<u32> {
        u16_at(self.payload, 0).map(u32::from)
    }

    /// One 32-bit word of a sized record.
    pub fn word(self, index: usize) -> Option<u32> {
        u32_at(self.payload, 4 * index)
    }

    pub fn words(self) -> impl Iterator<Item = u32> {
        (0..).map_while(move |index| self.word(index))
    }

    pub fn sides(self) -> Option<[u32; 3]> {
        Some([self.word(0)?, self.word(1)?, self.word(2)?])
    }
}

pub fn parse(mut section: &[u8]) -> Result<Vec<Attribute<'_>>, Malformed> {
    let mut attributes = Vec::new();
    while let Some((&[format, id, low, high], rest)) = section.split_first_chunk() {
        let length = if format == SIZED { usize::from(u16::from_le_bytes([low, high])) } else { 0 };
        let (payload, rest) = rest
            .split_at_checked(length)
            .ok_or_else(|| Malformed::new("an attribute runs past its section"))?;
        let short_value = &section[2..4];
        attributes.push(Attribute { id, payload: if format == SIZED { payload } else { short_value } });
        section = rest;
    }
    Ok(attributes)
}
