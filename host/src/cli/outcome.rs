//! How a command that ran to its end came out.

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Done,
    CheckFailed,
    /// The command ends as the user's program did.
    AsProgram(std::process::ExitStatus),
}

impl Outcome {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::CheckFailed } else { Self::Done }
    }
}
