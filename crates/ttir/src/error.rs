//! Why there is no bytecode.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel was not lowered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not TTIR.
    #[error("line {line} of the TTIR: {problem}")]
    Malformed {
        /// Counted from 1.
        line: u32,
        /// What was expected there.
        problem: String,
    },
    /// It is TTIR, and holds something that has no faithful form in Tile IR.
    #[error("`{operation}` at {place} cannot be lowered to Tile IR: {why}")]
    Unsupported {
        /// Such as `tt.histogram`.
        operation: String,
        /// The source file and line, or the line of the TTIR if that names no source.
        place: String,
        /// What is missing.
        why: String,
    },
    /// The bytecode writer refused.
    #[error(transparent)]
    Writer(#[from] cutile_ir::Error),
}
