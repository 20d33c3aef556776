//! FMA chains that go through a frame as spills would, in an amount and a form that the constants fix.

use super::constants::Constants;
use crate::Arch;
use crate::builder::{Frame, Global, Kernel, Reg};

/// The chains of the kernels that only load or only store.
pub const CHAINS_IN_REGISTERS: u32 = 8;

/// What a kernel does with its frame. As a number, it is the constant `PATTERN`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Each word is a chain, which every pass loads, advances and stores.
    Both,
    /// Each word holds the chains' factor, which every pass loads.
    Loads,
    /// Every pass stores a step of some chain to each word.
    Stores,
    /// Each word is stored and loaded once, with no loop.
    Once,
}

/// The kernel, and the operands that all its parts need.
struct Writer {
    ptx: Kernel,
    x: Reg<Global>,
    a: Reg<f32>,
    b: Reg<f32>,
    passes: Reg<u32>,
    zero: Reg<u32>,
    frame: Frame,
    words: u32,
    width: u32,
    steps: u32,
    stride: u32,
}

pub fn build(arch: Arch, constants: &Constants) -> String {
    let mut ptx = Kernel::new("spill_cost", arch);
    let x = ptx.pointer("x");
    let y = ptx.pointer("y");
    let a = ptx.parameter("a");
    let b = ptx.parameter("b");
    let passes = ptx.parameter("passes");
    let zero = ptx.parameter("zero");
    let block = ptx.special("%ctaid.x");
    let thread = ptx.special("%tid.x");
    let element = ptx.imad(block, constants["THREADS"], thread);
    let x = ptx.global_at(x, element);

    let (words, width) = (constants["WORDS"], constants["WIDTH"]);
    let frame = match constants["IN_SHARED"] {
        0 => ptx.local_frame(words, width),
        _ => ptx.shared_frame(thread, constants["THREADS"], width),
    };
    let frame = ptx.disguised(frame, zero);
    let (steps, stride) = (constants["STEPS"], constants["STRIDE"]);
    let mut writer = Writer { ptx, x, a, b, passes, zero, frame, words, width, steps, stride };

    let patterns = [Pattern::Both, Pattern::Loads, Pattern::Stores, Pattern::Once];
    let pattern = patterns[constants["PATTERN"] as usize];
    // The frame is filled while there are registers for many loads at a time.
    match pattern {
        Pattern::Both | Pattern::Once => writer.fill_with_starts(),
        Pattern::Loads => writer.fill_with_the_factor(),
        Pattern::Stores => {}
    }
    // The ballast fills the registers, as the values of a kernel that spills do, and so sets the occupancy.
    // The barriers keep ptxas from loading it any earlier or later.
    writer.ptx.barrier();
    let ballast = writer.starts(constants["CHAINS"], constants["BALLAST"]);
    writer.ptx.barrier();
    let mut total = match pattern {
        Pattern::Both => writer.load_and_store(),
        Pattern::Loads => writer.only_load(),
        Pattern::Stores => writer.only_store(),
        Pattern::Once => writer.sum_from(0, steps),
    };

    let Writer { mut ptx, .. } = writer;
    let nothing = ptx.float_of(zero);
    for value in ballast {
        total = ptx.fma(value, nothing, total);
    }
    let y = ptx.global_at(y, element);
    ptx.store(y, 0, &[total]);
    ptx.finish()
}

impl Writer {
    /// The first values of `count` chains.
    fn starts(&mut self, first: u32, count: u32) -> Vec<Reg<f32>> {
        (first..first + count).map(|chain| self.ptx.load::<1>(self.x, chain * self.stride)[0]).collect()
    }

    /// The first word of each access that one pass makes.
    fn accesses(&self) -> Vec<u32> {
        (0..self.words).step_by(self.width as usize).collect()
    }

    fn fill_with_starts(&mut self) {
        for first in self.accesses() {
            let starts = self.starts(first, self.width);
            self.ptx.store_to_frame(self.frame, first, &starts);
        }
    }

    fn fill_with_the_factor(&mut self) {
        for first in self.accesses() {
            self.ptx.store_to_frame(self.frame, first, &vec![self.a; self.width as usize]);
        }
    }

    fn each_pass(&mut self, body: impl FnOnce(&mut Kernel, Frame)) {
        let Self { frame, zero, passes, .. } = *self;
        let pass = self.ptx.variable(0);
        self.ptx.while_less(pass, passes, |ptx| {
            let still_zero = ptx.and(pass, zero);
            let frame = ptx.disguised(frame, still_zero);
            body(ptx, frame);
            let next = ptx.iadd(pass, 1);
            ptx.assign(pass, next);
        });
    }

    /// The sum of the frame's words from `first` on, each advanced by `steps`.
    fn sum_from(&mut self, first: u32, steps: u32) -> Reg<f32> {
        let still_zero = self.ptx.and(self.passes, self.zero);
        let frame = self.ptx.disguised(self.frame, still_zero);
        let mut total = self.ptx.variable(0.0);
        for word in (first..self.words).step_by(self.width as usize) {
            for value in self.ptx.load_from_frame(frame, word) {
                advance(&mut self.ptx, value, self.a, self.b, steps);
                total = self.ptx.add(total, value);
            }
        }
        total
    }

    fn load_and_store(&mut self) -> Reg<f32> {
        let Self { a, b, steps, .. } = *self;
        let accesses = self.accesses();
        self.each_pass(|ptx, frame| {
            for first in accesses {
                let chains = ptx.load_from_frame(frame, first);
                for &chain in &chains {
                    advance(ptx, chain, a, b, steps);
                }
                ptx.store_to_frame(frame, first, &chains);
            }
        });
        self.sum_from(0, 0)
    }

    fn only_load(&mut self) -> Reg<f32> {
        let Self { b, steps, .. } = *self;
        let chains = self.starts(0, CHAINS_IN_REGISTERS);
        let accesses = self.accesses();
        self.each_pass(|ptx, frame| {
            for first in accesses {
                for (word, factor) in (first..).zip(ptx.load_from_frame(frame, first)) {
                    advance(ptx, chains[(word % CHAINS_IN_REGISTERS) as usize], factor, b, steps);
                }
            }
        });
        let mut total = chains[0];
        for &chain in &chains[1..] {
            total = self.ptx.add(total, chain);
        }
        total
    }

    fn only_store(&mut self) -> Reg<f32> {
        let Self { a, b, steps, width, .. } = *self;
        let chains = self.starts(0, CHAINS_IN_REGISTERS);
        let accesses = self.accesses();
        self.each_pass(|ptx, frame| {
            for first in accesses {
                let stored = &chains[(first % CHAINS_IN_REGISTERS) as usize..][..width as usize];
                for &chain in stored {
                    advance(ptx, chain, a, b, steps);
                }
                ptx.store_to_frame(frame, first, stored);
            }
        });
        self.sum_from(self.words - CHAINS_IN_REGISTERS, 0)
    }
}

fn advance(ptx: &mut Kernel, chain: Reg<f32>, a: Reg<f32>, b: Reg<f32>, steps: u32) {
    for _ in 0..steps {
        ptx.fma_into(chain, chain, a, b);
    }
}
