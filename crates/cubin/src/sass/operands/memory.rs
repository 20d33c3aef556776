//! Loads, stores and atomics.

use super::{Decoder, FIRST, File, MIDDLE, RESULT, Space, UPPER, Work};
use Space::{Generic, Local, Shared};

/// The address adds a uniform register, or has one as its descriptor.
const WITH_A_UNIFORM: u32 = 91;

impl Decoder {
    pub(super) fn memory(&mut self) -> Option<Work> {
        let words = self.instruction.width().div_ceil(4);
        let operation = self.instruction.operation();
        Some(match operation {
            // LD, LDG, LDL, LDS, LDSM
            0x180 => self.load(Some(Generic), words),
            0x181 => self.load(None, words),
            0x183 => self.load(Some(Local), words),
            0x184 => self.load(Some(Shared), words),
            0x03b => self.load(Some(Shared), self.matrices()),
            // LDC, ULDC, LDCU
            0x182 => {
                self.write(words);
                self.address(File::General, FIRST, 1);
                Work::Load(None)
            }
            0x0b9 | 0x0bb | 0x1ac => {
                self.write_in(File::Uniform, RESULT, words);
                self.address(File::Uniform, FIRST, u32::from(operation != 0x0b9));
                Work::Load(None)
            }
            // LDG.256 gives two groups of up to four words, and a mask says which.
            0x17e => {
                self.write_in(File::General, UPPER, self.field(57, 4).count_ones());
                self.write(self.field(61, 3).count_ones() + self.field(72, 1));
                self.address(File::General, FIRST, self.words_by(75));
                Work::Load(None)
            }
            // STG.256
            0x17f => {
                self.read(RESULT, 4);
                self.read(MIDDLE, 4);
                self.address(File::General, FIRST, self.words_by(75));
                Work::Store(None)
            }
            // ST keeps its data in the upper field, unless a uniform register needs that.
            0x185 if !self.has(WITH_A_UNIFORM) => {
                self.base(Some(Generic));
                self.read(UPPER, words);
                Work::Store(Some(Generic))
            }
            // ST, STG, STL, STS, STSM
            0x185 => self.store(Some(Generic), words),
            0x186 => self.store(None, words),
            0x187 => self.store(Some(Local), words),
            0x188 => self.store(Some(Shared), words),
            0x044 => self.store(Some(Shared), self.matrices()),
            // STAS, REDAS
            0x1bd | 0x1be => {
                self.address(File::General, FIRST, 2);
                self.read(MIDDLE, if operation == 0x1bd { words } else { self.atomic_words() });
                Work::Store(None)
            }
            // LDGSTS
            0x1ae => {
                self.address(File::General, RESULT, 1);
                self.address(File::General, FIRST, 2);
                Work::Store(None)
            }
            // CCTL, QSPC
            0x18f | 0x1aa => {
                self.write(u32::from(operation == 0x1aa));
                self.address(File::General, FIRST, self.words_by(72));
                Work::Other
            }
            // SYNCS, which gives an mbarrier's state if it arrives there
            0x1a7 | 0x1b1 => {
                self.write(if operation == 0x1a7 && self.form() == 4 { 2 } else { 0 });
                self.address(File::General, FIRST, u32::from(self.has(WITH_A_UNIFORM)));
                self.address(File::General, MIDDLE, u32::from(operation == 0x1a7));
                Work::Barrier
            }
            // LDTM, which may also give the extreme of what it loads, and STTM
            0x1ee => {
                self.write(self.tensor_memory_words());
                self.write_in(File::General, FIRST, u32::from(self.form() == 2));
                Work::Load(None)
            }
            0x1ed => {
                self.read(MIDDLE, self.tensor_memory_words());
                Work::Store(None)
            }
            _ => return self.atomic().or_else(|| self.image()),
        })
    }

    fn load(&mut self, space: Option<Space>, words: u32) -> Work {
        self.write(words);
        self.base(space);
        self.uniform_offset(space, MIDDLE);
        Work::Load(space)
    }

    fn store(&mut self, space: Option<Space>, words: u32) -> Work {
        self.read(MIDDLE, words);
        self.base(space);
        self.uniform_offset(space, UPPER);
        Work::Store(space)
    }

    /// Beside a uniform base, a global or generic address may be a 32-bit offset.
    fn base(&mut self, space: Option<Space>) {
        let is_wide = matches!(space, None | Some(Generic)) && (!self.has(WITH_A_UNIFORM) || self.has(90));
        self.address(File::General, FIRST, 1 + u32::from(is_wide));
    }

    /// In the other spaces, that register is mostly a descriptor.
    fn uniform_offset(&mut self, space: Option<Space>, field: u32) {
        let adds_one = self.has(WITH_A_UNIFORM) && matches!(space, Some(Local | Shared));
        self.address(File::Uniform, field, u32::from(adds_one));
    }

    /// A matrix of 16 × 16 bytes takes two words.
    fn matrices(&self) -> u32 {
        (1 << self.field(72, 2)) * self.words_by(80)
    }

    fn tensor_memory_words(&self) -> u32 {
        let each = match (self.field(81, 2), self.has(87)) {
            (0, false) => 2,
            (1, false) => 4,
            _ => 1,
        };
        each << self.field(83, 3)
    }

    /// Before Hopper, floats have their places among the integer types.
    fn atomic_words(&self) -> u32 {
        match (self.field(73, 3), self.instruction.sm >= 90) {
            (2 | 5 | 6, _) | (3, true) => 2,
            (4, true) => 4,
            _ => 1,
        }
    }

    fn atomic(&mut self) -> Option<Work> {
        let operation = self.instruction.operation();
        let words = match (operation, self.field(73, 4)) {
            // The operations on floats from Hopper on: f64, and vectors of one, two or four words
            (0x1a2 | 0x1a3 | 0x1a5 | 0x1a6, 15) => 2,
            (0x1a5, of_fp8) if self.has(87) => 1 << ((of_fp8 + 2) % 3),
            (0x1a2 | 0x1a3 | 0x1a5 | 0x1a6, kind) => 1 << (kind % 3),
            _ => self.atomic_words(),
        };
        let (result, data, compared) = match operation {
            // ATOM, ATOMS, ATOMG
            0x18a | 0x18c | 0x1a2 | 0x1a3 | 0x1a8 => (words, words, 0),
            // Their CAS
            0x18b | 0x18d | 0x1a9 => (words, words, words),
            // RED, REDG
            0x18e | 0x1a6 => (0, words, 0),
            // LDGMC
            0x1a4 | 0x1a5 => (words, 0, 0),
            _ => return None,
        };
        let is_shared = matches!(operation, 0x18c | 0x18d);
        // On shared memory, form 7 only counts, and form 2 gives its outcome in a predicate.
        self.write(if is_shared && self.form() == 2 { 0 } else { result });
        self.read(MIDDLE, if is_shared && self.form() == 7 { 0 } else { data });
        self.read(UPPER, compared);
        self.address(File::General, FIRST, if is_shared { 1 } else { 2 });
        Some(Work::Store(None))
    }

    /// Textures and surfaces. Of the registers that hold coordinates, only the first of each group is known.
    fn image(&mut self) -> Option<Work> {
        let words = self.instruction.width().div_ceil(4);
        let work = match self.instruction.operation() {
            // TEX, TLD4, TLD, TMML, TXD and TXQ give up to four channels, in two pairs.
            0x160..=0x170 => {
                let channels = self.field(72, 4).count_ones();
                self.write(channels.min(2));
                self.write_in(File::General, UPPER, channels.saturating_sub(2));
                self.address(File::General, MIDDLE, 1);
                Work::Load(None)
            }
            // SULD, SUST
            0x199 | 0x19a => {
                self.write(words);
                Work::Load(None)
            }
            0x19d | 0x19e => {
                self.read(MIDDLE, words);
                Work::Store(None)
            }
            _ => return None,
        };
        self.address(File::General, FIRST, 1);
        Some(work)
    }
}
