//! The driver's and the runtime's error codes. A code alone seldom has one cause, so none is guessed.

use super::{Finding, Possibility, Severity};
use crate::base::text::pattern;
use regex::RegexSet;
use std::sync::LazyLock;

struct Code {
    id: &'static str,
    /// Its names and messages in the driver, the runtime, cudarc, cust and the libraries on top of them.
    spellings: &'static str,
    meaning: &'static str,
    /// Each cause, with the check that tells it apart.
    causes: &'static [(&'static str, &'static str)],
    fix: &'static str,
}

const ON_THE_FILE: &str =
    "run `tilespill explain FILE.ptx --arch <the GPU's>`, which finds the cause and tries the fix";

const CODES: &[Code] = &[
    Code {
        id: "218",
        spellings: "INVALID_PTX|InvalidPtx|a PTX JIT compilation failed",
        meaning: "the driver's JIT refused the PTX; the reason is only in its log (CU_JIT_ERROR_LOG_BUFFER)",
        causes: &[
            (
                "the PTX's target is above the GPU, or has the `a` suffix of another GPU",
                "compare its `.target` with `nvidia-smi --query-gpu=compute_cap --format=csv`",
            ),
            (
                "an instruction that the target lacks",
                "the log says \"not supported on .target\" or \"requires\"",
            ),
            (
                "bad syntax, an unknown name, or a file that was cut off",
                "the log says \"Parsing error\" or \"Unknown symbol\"",
            ),
            ("a character outside ASCII, even in a comment", "grep -nP '[^\\x00-\\x7F]' FILE.ptx"),
            (
                "a call to a function that is not defined, such as a Rust panic",
                "grep -n '.extern .func' FILE.ptx",
            ),
            (
                "too much static shared memory, or too few registers for one instruction",
                "the log says \"too much shared data\", C7600 or C7602. Spilling is never an error",
            ),
        ],
        fix: ON_THE_FILE,
    },
    Code {
        id: "222",
        spellings: "UNSUPPORTED_PTX_VERSION|UnsupportedPtxVersion|compiled with an unsupported toolchain",
        meaning: "the PTX's `.version` is newer than the driver reads: the compiler is newer than the driver",
        causes: &[],
        fix: "upgrade the driver, or ship cubins for this GPU, or generate older PTX; `tilespill doctor` shows both versions",
    },
    Code {
        id: "209",
        spellings: "NO_BINARY_FOR_GPU|NoBinaryForGpu|NoKernelImageForDevice|no kernel image is available",
        meaning: "the binary has no code that this GPU can run",
        causes: &[
            (
                "its cubins are for other architectures, and it has no PTX",
                "`tilespill inspect FILE` lists them; for PyTorch, torch.cuda.get_arch_list()",
            ),
            (
                "its code has the `a` suffix of another GPU: sm_90a does not run on Blackwell, nor sm_100a on sm_103 or sm_120",
                "the same list shows the suffix",
            ),
            ("CUDA_FORCE_PTX_JIT=1 makes the driver ignore the cubins", "env | grep CUDA_FORCE"),
        ],
        fix: "build for this GPU's architecture, or install a build that has it",
    },
    Code {
        id: "200",
        spellings: "INVALID_IMAGE|InvalidImage|InvalidKernelImage|device kernel image is invalid",
        meaning: "the driver does not recognise the bytes as PTX, a cubin or a fatbin",
        causes: &[
            ("the file is empty, or its path was passed in place of its content", "head -c 200 FILE"),
            ("the PTX starts with a byte-order mark", "head -c 3 FILE | xxd shows efbb bf"),
            (
                "it is Tile IR bytecode, or a cubin from a later major CUDA than the driver's",
                "`tilespill doctor` compares the versions",
            ),
        ],
        fix: "run `tilespill explain` on the file that is loaded",
    },
    Code {
        id: "221",
        spellings: "JIT_COMPILER_NOT_FOUND|JitCompilerNotFound|PTX JIT compiler library not found",
        meaning: "the driver's JIT library, libnvidia-ptxjitcompiler, is missing",
        causes: &[],
        fix: "install the whole driver; in a container, mount its compute libraries",
    },
    Code {
        id: "223",
        spellings: "JIT_COMPILATION_DISABLED|JitCompilationDisabled|PTX JIT compilation was disabled",
        meaning: "CUDA_DISABLE_PTX_JIT=1 is set, and there is no cubin for this GPU",
        causes: &[],
        fix: "unset it, or ship a cubin",
    },
    Code {
        id: "500",
        spellings: r"CUDA_ERROR_NOT_FOUND|SymbolNotFound|named symbol not found|value: NotFound\b",
        meaning: "the module loaded, and has no kernel or variable of that name",
        causes: &[
            (
                "the name is mangled",
                "`tilespill inspect FILE --json` gives the names; use extern \"C\" or #[no_mangle]",
            ),
            ("it is a device function, or was removed as unused", "the PTX has no `.entry` for it"),
        ],
        fix: "look it up by the name that the binary has",
    },
    Code {
        id: "701",
        spellings: "LAUNCH_OUT_OF_RESOURCES|LaunchOutOfResources|too many resources requested for launch",
        meaning: "the launch needs more than one SM has",
        causes: &[
            (
                "registers × threads exceed 65,536",
                "`tilespill inspect FILE` gives the largest block that launches",
            ),
            (
                "the arguments are not those of the kernel",
                "compare their number and sizes with its `.param` list",
            ),
        ],
        fix: "launch smaller blocks, or compile with launch bounds for this block size",
    },
    Code {
        id: "98",
        spellings: "InvalidDeviceFunction|invalid device function",
        meaning: "the runtime has no usable code for this kernel; the driver API has no such code",
        causes: &[
            (
                "the program was not built for this GPU",
                "`tilespill inspect PROGRAM --arch <the GPU's>` does not list the kernel",
            ),
            (
                "what was launched is not a __global__ function of this program",
                "the pointer names a host or device function, or one in a library that was not device-linked",
            ),
        ],
        fix: "build for this GPU's architecture, and device-link every object",
    },
    Code {
        id: "35",
        spellings: "InsufficientDriver|driver version is insufficient",
        meaning: "the driver is older than the program's CUDA runtime, or is not there at all",
        causes: &[],
        fix: "upgrade the driver, or use a build for the CUDA release that `tilespill doctor` shows",
    },
    Code {
        id: "999",
        spellings: "CUDA_ERROR_UNKNOWN|cudaErrorUnknown|value: UnknownError",
        meaning: "an error with no name",
        causes: &[
            (
                "cust reports every code that it does not know this way, among them 221, 222 and 223",
                "it came from loading a module: compare the PTX's `.version` with `tilespill doctor`",
            ),
            ("the driver is in a bad state, as after a suspend", "every CUDA program fails the same way"),
        ],
        fix: "find which of these it is",
    },
    Code {
        id: "assembly-failed",
        spellings: "PTX assembly failed|Ptx assembly aborted|Internal Triton PTX codegen error|PTXASError",
        meaning: "ptxas failed, and the line that says why is not in this text",
        causes: &[],
        fix: "paste the lines that start with `ptxas` too, or run `tilespill explain` on the PTX file",
    },
];

pub fn findings(output: &str) -> Vec<Finding> {
    // A number counts only alone, or right after a word that makes it a code.
    let numbered = pattern!(
        r"(?i)\A\s*([0-9]+)\s*\z|\b(?:error|code|CUresult|cudaError_t|status)(?: code)?[ :=#(]+([0-9]+)\b"
    );
    let numbers: Vec<_> = numbered
        .captures_iter(output)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|number| number.as_str())
        .collect();
    static SPELLINGS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(CODES.iter().map(|code| code.spellings)).expect("valid patterns"));
    let spelled = SPELLINGS.matches(output);
    let named = CODES
        .iter()
        .enumerate()
        .filter(|(index, code)| numbers.contains(&code.id) || spelled.matched(*index));
    let finding = |code: &Code| Finding {
        possible_causes: code.causes.iter().map(|&(cause, check)| Possibility { cause, check }).collect(),
        ..Finding::new(code.id, Severity::Error, code.meaning, code.fix)
    };
    named.map(|(_, code)| finding(code)).collect()
}
