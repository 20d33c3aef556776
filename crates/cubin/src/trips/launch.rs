//! What a launch tells a warp: the words of constant bank 0, and its place in the grid.

use crate::{Kernel, sass::Word};
use std::collections::BTreeMap;

const WARP: u32 = 32;
/// The special registers that hold `%tid.x` and `%ctaid.x`. Those of y and z follow each.
const TID: u32 = 0x21;
const CTAID: u32 = 0x25;
/// Where the parameters start in the bank, and where `%ntid` and `%nctaid` do: up to Ada, on Hopper, and from Blackwell on.
const BANK_LAYOUTS: [[u32; 3]; 3] = [[0x160, 0, 0xc], [0x210, 0, 0xc], [0x380, 0x360, 0x370]];

/// The block's index in x, y and z, and then the warp's in its block.
pub(super) const AXES: usize = 6;

/// The part of a launch that does not depend on where its buffers lie.
pub struct KnownLaunch {
    /// By their offsets.
    bank: BTreeMap<u32, u32>,
    grid: [u32; 3],
    block: [u32; 3],
}

impl KnownLaunch {
    /// Each of `arguments` has its bytes, with `None` for those that are not known. A block that the kernel requires overrides `block`.
    pub fn new(kernel: &Kernel<'_>, grid: [u32; 3], block: [u32; 3], arguments: &[Vec<Option<u8>>]) -> Self {
        let block = kernel.required_block.unwrap_or(block);
        let mut bank = BTreeMap::new();
        for (&start, bytes) in kernel.parameter_offsets.iter().zip(arguments) {
            for (offset, word) in (start..=u32::MAX).step_by(4).zip(bytes.chunks_exact(4)) {
                let value = word.iter().rev().try_fold(0, |value, &byte| Some(value << 8 | u32::from(byte?)));
                bank.extend(value.map(|value| (offset, value)));
            }
        }
        let layout = BANK_LAYOUTS.iter().find(|[start, ..]| kernel.parameter_offsets.first() == Some(start));
        if let Some(&[_, ntid, nctaid]) = layout {
            bank.extend((ntid..).step_by(4).zip(block));
            bank.extend((nctaid..).step_by(4).zip(grid));
        }
        Self { bank, grid, block }
    }

    /// How many places there are along each axis. Warps that straddle the rows of a block are not told apart.
    pub(super) fn extents(&self) -> [u32; AXES] {
        let ([x, y, z], [threads, rows, layers]) = (self.grid, self.block);
        if self.has_whole_warps() { [x, y, z, threads / WARP, rows, layers] } else { [x, y, z, 1, 1, 1] }
    }

    fn has_whole_warps(&self) -> bool {
        self.block[0].is_multiple_of(WARP)
    }
}

/// What one walk may take as given.
pub(crate) struct Inputs<'a> {
    pub(super) launch: Option<&'a KnownLaunch>,
    /// `None` on an axis along which the warp may be anywhere.
    pub(super) place: [Option<u32>; AXES],
}

impl Inputs<'_> {
    pub(crate) const UNKNOWN: Self = Self { launch: None, place: [None; AXES] };

    pub(crate) fn in_the_bank(&self, offset: u32) -> Option<u32> {
        self.launch?.bank.get(&offset).copied()
    }

    pub(crate) fn special_register(&self, number: u32) -> Word {
        let Some(launch) = self.launch else { return Word::UNKNOWN };
        let axis_from =
            |first: u32| number.checked_sub(first).filter(|&axis| axis < 3).map(|axis| axis as usize);
        if let Some(axis) = axis_from(CTAID) {
            return self.place[axis].map_or(Word::among(0, launch.grid[axis]), |index| Word::of(Some(index)));
        }
        let Some(axis) = axis_from(TID) else { return Word::UNKNOWN };
        match self.place[3 + axis].filter(|_| launch.has_whole_warps()) {
            Some(warp) if axis == 0 => Word::among(WARP * warp, WARP),
            Some(index) => Word::of(Some(index)),
            None => Word::among(0, launch.block[axis]),
        }
    }
}
