//! A thread's own words in local or shared memory, laid out as ptxas lays out its spills.

use super::{Kernel, Reg, vector_operand};

/// Where a thread's words lie, and how many adjacent ones an access moves.
#[derive(Clone, Copy)]
pub struct Frame {
    base: Reg<u32>,
    space: &'static str,
    /// How many threads' words are interleaved. In local memory the hardware does that itself.
    threads: u32,
    width: u32,
}

impl Frame {
    fn operand(self, word: u32) -> String {
        format!("[{}+{}]", self.base, 4 * word * self.threads)
    }

    fn opcode(self, operation: &str) -> String {
        let vector = if self.width == 1 { String::new() } else { format!(".v{}", self.width) };
        format!("{operation}.{}{vector}.f32", self.space)
    }
}

impl Kernel {
    /// Declares `words` in local memory, which are moved `width` at a time.
    pub fn local_frame(&mut self, words: u32, width: u32) -> Frame {
        self.body.push(format!(".local .align 16 .f32 frame[{words}];"));
        Frame { base: self.compute("mov.u32", "frame".into()), space: "local", threads: 1, width }
    }

    /// This thread's part of the dynamic shared memory, free of bank conflicts.
    pub fn shared_frame(&mut self, thread: Reg<u32>, threads: u32, width: u32) -> Frame {
        let start = self.dynamic_shared();
        Frame { base: self.imad(thread, 4 * width, start.0), space: "shared", threads, width }
    }

    /// The same frame, if `zero` is. ptxas cannot know that, and so keeps no word of it in a register.
    pub fn disguised(&mut self, frame: Frame, zero: Reg<u32>) -> Frame {
        Frame { base: self.iadd(frame.base, zero), ..frame }
    }

    /// Loads the words from `first` on, in one access.
    pub fn load_from_frame(&mut self, frame: Frame, first: u32) -> Vec<Reg<f32>> {
        let values: Vec<Reg<f32>> = (0..frame.width).map(|_| self.register()).collect();
        self.body.push(format!(
            "{} {}, {};",
            frame.opcode("ld"),
            vector_operand(&values),
            frame.operand(first)
        ));
        values
    }

    /// Stores the words from `first` on, in one access.
    pub fn store_to_frame(&mut self, frame: Frame, first: u32, values: &[Reg<f32>]) {
        self.body.push(format!(
            "{} {}, {};",
            frame.opcode("st"),
            frame.operand(first),
            vector_operand(values)
        ));
    }
}
