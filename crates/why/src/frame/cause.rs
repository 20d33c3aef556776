//! Why something lies in a frame, and what ends that.

use super::{Kind, Part};
use crate::Language;

/// What decides which element of an array is read, from the easiest to cure to the hardest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    Constant,
    /// That of a loop with a constant number of trips.
    Counter,
    /// That of any other loop.
    OpenCounter,
    Parameter,
    Thread,
    /// What was loaded, or a choice that was made by a predicate.
    Data,
}

pub enum Cause {
    Spills,
    Indexed(Index),
    /// A pointer to it is stored, or goes into inline asm.
    Escapes,
    /// A pointer to it goes to a function that is not inlined.
    PassedToACall,
    ParameterCopy,
    /// Those of `printf` or `assert`.
    Arguments,
    SavedRegisters {
        recurses: bool,
    },
    /// The reduction of a large angle.
    Trigonometry,
    /// A call into the driver for a copy to `.shared::cluster`.
    BulkCopy,
    Helper,
    Unknown(String),
}

/// ptxas calls these of the driver's functions where the PTX has a plain instruction.
pub fn is_a_hidden_helper(symbol: &str) -> bool {
    symbol.starts_with("__cuda_syscall")
}

const SELECT: &str =
    "pick the element with a select or a branch for each constant index, or keep the array in shared memory";

impl Cause {
    pub fn part(&self, bytes: u32, language: Language) -> Part {
        let (kind, cause, cure) = match self {
            Self::Spills => (
                Kind::Spill,
                "more values are alive than there are registers",
                "`tilespill why` names those values",
            ),
            Self::Indexed(Index::Counter) => {
                (Kind::Array, "a loop with a constant count indexes it", unrolling(language))
            }
            Self::Indexed(Index::OpenCounter) => (
                Kind::Array,
                "a loop whose count is no small constant indexes it",
                "let that loop run over the whole array, with an `if` round its body, so that each index can become a constant; \
                 keep an array that is too large for registers in shared memory",
            ),
            Self::Indexed(Index::Parameter) => (
                Kind::Array,
                "its index comes from an argument",
                "make that argument a constant of the build, or pick the element with a select for each constant index",
            ),
            Self::Indexed(Index::Thread) => {
                (Kind::Array, "its index comes from the thread's or the block's own", SELECT)
            }
            Self::Indexed(Index::Data) => (Kind::Array, "its index comes from data", SELECT),
            Self::Indexed(Index::Constant) | Self::Escapes => (
                Kind::Array,
                "it is reached through a pointer, or is volatile",
                "use it directly, and pass it by value",
            ),
            Self::PassedToACall => {
                (Kind::Call, "its address goes to a function that is not inlined", inlining(language))
            }
            Self::ParameterCopy => (
                Kind::ParameterCopy,
                "its address is taken or it is indexed at run time",
                match language {
                    Language::Cuda => "declare it `const __grid_constant__`",
                    Language::Rust => "pass a pointer to it in global memory",
                    _ => {
                        "read it in place, through `cvta.param` (in CUDA C++, declare it `const __grid_constant__`)"
                    }
                },
            ),
            Self::Arguments => (
                Kind::Call,
                "the arguments of `printf` go through memory",
                "it costs nothing until the call is made; leave the call out of a release build",
            ),
            Self::SavedRegisters { recurses: true } => {
                (Kind::Call, "each level of the recursion saves registers", "turn the recursion into a loop")
            }
            Self::SavedRegisters { recurses: false } => (
                Kind::Call,
                "a function that is compiled apart saves the registers that it uses",
                "inline it, by compiling it with the kernel or with link-time optimisation",
            ),
            Self::Trigonometry => (
                Kind::Helper,
                "sine, cosine and tangent reduce a large angle in an array",
                "it costs nothing for angles below 100,000; `sinpi`, `cospi` and the approximate forms have no such path",
            ),
            Self::BulkCopy => (
                Kind::Helper,
                "on this GPU a bulk copy into `.shared::cluster` is a call into the driver, which also makes ptxas drop `setmaxnreg`",
                "copy into `.shared::cta`",
            ),
            Self::Helper => (
                Kind::Helper,
                "the compiler calls it for an operation that the GPU lacks",
                "avoid that operation where it is hot",
            ),
            Self::Unknown(why) => {
                (Kind::Unknown, why.as_str(), "`tilespill why` on its PTX or its source tells what it is")
            }
        };
        Part {
            kind,
            bytes,
            name: None,
            at: Default::default(),
            in_loop: false,
            cause: cause.into(),
            cure: cure.into(),
        }
    }
}

fn unrolling(language: Language) -> &'static str {
    match language {
        Language::Cuda => {
            "unroll every loop that indexes it (`#pragma unroll`), so that each index is a constant"
        }
        Language::Rust => {
            "unroll every loop that indexes it, so that each index is a constant; \
             `-Cllvm-args=-unroll-threshold=1000000 -Cllvm-args=-unroll-runtime=false` does that"
        }
        _ => "unroll every loop that indexes it, so that each index is a constant",
    }
}

fn inlining(language: Language) -> &'static str {
    match language {
        Language::Cuda => "declare that function `__forceinline__`, or pass and return by value",
        Language::Rust => "mark that function `#[inline(always)]`, or pass and return by value",
        _ => "inline that function, or pass and return by value",
    }
}
