//! How a command that ran to its end came out.

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Done,
    CheckFailed,
}

impl Outcome {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::CheckFailed } else { Self::Done }
    }
}
