//! The tensor cores' instructions, whose shapes and types give the sizes of their fragments.

use super::{Decoder, FIRST, MIDDLE, UPPER, Work};

/// Where a sparse product has its metadata, and a scaled one its factors.
const METADATA: u32 = 40;
const SCALE_OF_B: u32 = 52;
/// The bits in one register of each thread of a warp.
const WARP_BITS: u32 = 32 * 32;

/// The words of each operand of `D = A × B + C`.
struct Fragments {
    a: u32,
    b: u32,
    /// C and D.
    sums: u32,
    metadata: u32,
}

impl Fragments {
    /// Of a warp's product with `rows` × `depth` elements in A, and 8 columns in B.
    fn of(rows: u32, depth: u32, element_bits: u32, sums: u32, is_sparse: bool) -> Self {
        let metadata = u32::from(is_sparse);
        let words = |side: u32| side * depth * element_bits / WARP_BITS;
        Self { a: words(rows) >> metadata, b: words(8), sums, metadata }
    }
}

impl Decoder {
    pub(super) fn matrix(&mut self) -> Option<Work> {
        let Fragments { a, b, sums, metadata } = self.of_a_warp().or_else(|| self.of_a_warpgroup())?;
        self.write(sums);
        self.read(FIRST, a);
        self.read(MIDDLE, b);
        self.read(UPPER, sums);
        self.read(METADATA, metadata);
        self.read(SCALE_OF_B, u32::from(self.is_scaled()));
        Some(Work::MatrixProduct)
    }

    fn is_scaled(&self) -> bool {
        matches!(self.instruction.operation(), 0x07a | 0x07f) && self.form() == 2
    }

    fn of_a_warp(&self) -> Option<Fragments> {
        let bit = |place: u32| self.field(place, 1);
        Some(match self.instruction.operation() {
            // A step of Volta's HMMA
            0x036 => Fragments { a: 2, b: 2, sums: 2, metadata: 0 },
            // IMMA
            0x037 => {
                let depth = 16 << (bit(75) + (bit(85) << bit(86)));
                Fragments::of(8 << bit(86), depth, 8 >> bit(83), 2 << bit(86), self.has(72))
            }
            // HMMA
            0x03c => {
                let depth = [8, 16, 4, 32][(bit(75) | bit(78) << 1) as usize];
                Fragments::of(16, depth, 16 << bit(83), 2 << bit(76), self.has(73))
            }
            // BMMA
            0x03d => {
                let has_16_rows = bit(75) | bit(76);
                Fragments::of(8 << has_16_rows, 128 << bit(76), 1, 2 << has_16_rows, false)
            }
            // DMMA
            0x03f => match self.field(76, 2) {
                0 => Fragments::of(8, 4, 64, 4, false),
                shape => Fragments::of(16, 2 << shape, 64, 8, false),
            },
            // QMMA and OMMA with scale factors, of which those of A follow the metadata
            _ if self.is_scaled() => Fragments { a: 4, b: 2 << bit(80), sums: 4, metadata: 1 + bit(80) },
            // QMMA
            0x07a => Fragments::of(16, 16 << self.field(75, 2), 8, 2 << bit(77), self.has(80)),
            _ => return None,
        })
    }

    /// `wgmma` has B in shared memory, and A there or in registers.
    fn of_a_warpgroup(&self) -> Option<Fragments> {
        // Integer products have 8, 16, 24 or 32 columns, and from there on every multiple of 16.
        let of_integers = |index: u32| if index < 4 { 4 * (index + 1) } else { 8 * (index - 1) };
        let sums = match self.instruction.operation() {
            // HGMMA, QGMMA
            0x1f0 | 0x1f3 => 2 * (self.field(53, 5) + 1) * self.words_by(75),
            // IGMMA, BGMMA
            0x1f1 => of_integers(self.field(53, 6) / 3),
            0x1f2 => of_integers(self.field(53, 6)),
            _ => return None,
        };
        Some(Fragments { a: if self.form() == 6 { 4 } else { 0 }, b: 0, sums, metadata: self.field(73, 1) })
    }
}
