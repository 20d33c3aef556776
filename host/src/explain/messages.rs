//! What each message of ptxas, the JIT and Triton means.

use super::Severity::{Error, Warning};
use super::targets::{lacking_instruction, unknown_architecture};
use super::{Finding, Known, Possibility};
use crate::base::text::{or_dash, pattern};
use crate::occupancy::largest_block;
use regex::{Captures, Regex};
use std::sync::LazyLock;
use tilespill_ptx::Arch;

pub const UNRECOGNISED: &str = "unrecognised";

type Rule = fn(&Captures<'_>, &Known<'_>) -> Finding;

/// The first rule that matches a line explains it.
const RULES: &[(&str, Rule)] = &[
    (r"Unsupported \.version ([0-9.]+); current version is '([0-9.]+)'", |found, _| {
        let (wanted, known) = (&found[1], &found[2]);
        let fix = format!(
            "upgrade the driver or ptxas that refused it, or ship cubins, or generate PTX {known} (Triton: ptx_version={})",
            known.replace('.', "")
        );
        Finding::new(
            "version-too-new",
            Error,
            format!(
                "the PTX is version {wanted}, and this assembler reads up to {known}: the compiler that wrote it is the newer one"
            ),
            fix,
        )
    }),
    (r"PTX \.version ([0-9.]+) does not support \.target (\w+)", |found, _| {
        let first = or_dash(found[2].parse().ok().map(Arch::first_ptx_version));
        Finding::new(
            "version-too-old",
            Error,
            format!("`.version {}` is older than the target {}", &found[1], &found[2]),
            format!("write `.version {first}` or later"),
        )
    }),
    (r"requires PTX ISA \.version ([0-9.]+) or later", |found, _| {
        Finding::new(
            "version-too-old",
            Error,
            "the PTX uses a feature that is newer than its `.version`",
            format!("write `.version {}` or later", &found[1]),
        )
    }),
    (
        r"Value '((?:sm|compute)_\w+)' is not defined for option '(?:gpu-name|gpu-architecture|arch)'|Unsupported (?:\.target|gpu architecture) '((?:sm|compute)_\w+)'",
        unknown_architecture,
    ),
    (r"SM version specified by \.target is higher than default SM version assumed", |_, known| {
        let cause = match known.module.and_then(|module| module.target()).zip(known.arch) {
            Some((stated, gpu)) => format!(
                "the file is for {stated}, and the GPU is {gpu}; PTX runs only on its own target or a later one"
            ),
            None => "the PTX's `.target` is a later architecture than the GPU, or than ptxas's -arch".into(),
        };
        Finding::new(
            "target-above-gpu",
            Error,
            cause,
            format!(
                "compile for {}",
                known.arch.map_or("the GPU's architecture or an earlier one".into(), |gpu| gpu.to_string())
            ),
        )
    }),
    (r"\.target '(\w+)' cannot be compiled (?:to future|for) architecture", |found, _| {
        let cause = format!(
            "{} has a suffix, so its code is for that GPU (`a`) or family (`f`) alone, and needs the same suffix in -arch",
            &found[1]
        );
        Finding::new(
            "target-not-portable",
            Error,
            cause,
            "generate the PTX again for the GPU that will run it",
        )
    }),
    (r"(?:Instruction|Feature|Modifier) '([^']+)'.* not supported on \.target '(\w+)'", lacking_instruction),
    (r"'([^']+)'.* requires \.target (sm_\w+) or higher", |found, _| {
        let cause = format!("the PTX uses instructions of {} or later, above its `.target`", &found[2]);
        Finding::new(
            "needs-later-target",
            Error,
            cause,
            format!(
                "compile for {} or later; on an older GPU, the kernel needs other instructions",
                &found[2]
            ),
        )
    }),
    (
        r"Insufficient registers \(([0-9]+)\).* in function (\S+?)\. Try to compile with register target of ([0-9]+)",
        |found, known| {
            let (have, need) = (&found[1], found[3].parse().unwrap_or(u32::MAX));
            let bounds = known
                .module
                .and_then(|module| module.entries().into_iter().find(|entry| entry.name == found[2]))
                .map(|entry| entry.bounds)
                .unwrap_or_default();
            let limit = match (bounds.max_regs, bounds.threads(), bounds.min_blocks) {
                (Some(cap), ..) if cap < need => "`.maxnreg` leaves".into(),
                (_, Some(threads), Some(blocks @ 2..)) => {
                    format!("{blocks} blocks of {threads} threads leave")
                }
                (_, Some(threads), _) => format!("{threads} threads leave"),
                _ => "its launch bounds or register cap leave".into(),
            };
            let cause = format!(
                "{limit} {have} registers, and one instruction needs {need}; `setmaxnreg` does not raise this limit"
            );
            Finding::new(
                "insufficient-registers",
                Error,
                cause,
                format!(
                    "allow {need} registers: at most {} threads an SM in the launch bounds, and no lower cap; or use a smaller instruction",
                    largest_block(need)
                ),
            )
        },
    ),
    (
        r"Register allocation failed with register count of '([0-9]+)'|cannot be compiled with specified register",
        |found, _| {
            let mut finding = Finding::new(
                "register-allocation-failed",
                Error,
                format!(
                    "ptxas could not fit the kernel in {} registers, even by spilling",
                    found.get(1).map_or("its", |count| count.as_str())
                ),
                "find which of these it is",
            );
            finding.possible_causes = vec![
                Possibility {
                    cause: "one instruction, usually a matrix product, needs more than the launch bounds or the cap leave",
                    check: "ptxas 12.6 and later name it as C7602: run `tilespill explain FILE.ptx`. Use fewer threads or a smaller tile",
                },
                Possibility {
                    cause: "a fault in that ptxas release, above all if the count is 255",
                    check: "it goes away with another release (--ptxas), or with a cap a little lower, such as Triton's maxnreg=248",
                },
            ];
            finding
        },
    ),
    (r"uses too much shared data \(0x([0-9a-f]+) bytes, 0x([0-9a-f]+) max", |found, _| {
        let [used, most] = [1, 2].map(|at| or_dash(u64::from_str_radix(&found[at], 16).ok()));
        let fix = "use less, or declare it `.extern .shared` and raise CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES before the launch";
        Finding::new(
            "too-much-shared-memory",
            Error,
            format!("the kernel declares {used} bytes of static shared memory, and the limit is {most}"),
            fix,
        )
    }),
    (r"out of resource: ([a-z ]+), Required: ([0-9]+), Hardware limit: ([0-9]+)", |found, _| {
        let cause = format!(
            "the Triton kernel needs {} of {}, and the GPU allows {}",
            &found[2], &found[1], &found[3]
        );
        Finding::new(
            "out-of-resources",
            Error,
            cause,
            "use smaller blocks, or lower `num_stages` for shared memory and `num_warps` for threads",
        )
    }),
    (r"Unexpected non-ASCII character", |_, _| {
        non_ascii(
            Error,
            "the PTX has a character outside ASCII: a byte-order mark, a pasted space or quote, or a path in a comment",
        )
    }),
    (r"Unresolved extern function '([^']+)'", |found, _| {
        let name = crate::inspect::demangle(&found[1]);
        let (cause, fix) = if pattern!(
            r"panic|rust_begin_unwind|unwrap_failed|expect_failed|_fail$|handle_alloc_error"
        )
        .is_match(&name)
        {
            (
                "a Rust panic path was left in the kernel".into(),
                "remove what can panic (indexing, unwrap, division, overflow checks), or link core and a #[panic_handler]",
            )
        } else if name.starts_with("__nv_") {
            (
                "the kernel calls libdevice, which was not linked".into(),
                "link libdevice.10.bc before generating PTX",
            )
        } else {
            (
                format!("the kernel calls {name}, which the module declares and does not define"),
                "define it here, or compile with -rdc=true (ptxas -c) and link",
            )
        };
        Finding::new("unresolved-extern", Error, cause, fix)
    }),
    (r"Missing \.(?:version|target) directive", |_, _| {
        Finding::new(
            "not-ptx",
            Error,
            "the input is empty, or does not start as PTX does",
            "check that the right file was read whole; PTX starts with `.version` and `.target`",
        )
    }),
    (r"Parsing error near '': ", |_, _| {
        Finding::new(
            "cut-off",
            Error,
            "the PTX ends in the middle of a statement or a body",
            "write the file again, and check the length passed and any NUL inside it",
        )
    }),
    (r"Parsing error near '(.*)': ", |found, _| {
        Finding::new(
            "syntax",
            Error,
            format!("the syntax is wrong at `{}`", &found[1]),
            "look there and just before it for a missing comma or semicolon, often from inline assembly",
        )
    }),
    (r"Unknown symbol '([^']+)'", |found, _| {
        Finding::new(
            "unknown-symbol",
            Error,
            format!("`{}` is not declared, and is no special register of this target and version", &found[1]),
            "correct its spelling, or declare it; in CUDA's inline assembly, write %% for %",
        )
    }),
    (r"Not a name of any known instruction: '([^']+)'|Unknown modifier '([^']+)'", |found, _| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        Finding::new(
            "unknown-instruction",
            Error,
            format!("this assembler does not know `{name}`"),
            "correct its spelling; if it is right, it is newer than this ptxas or driver",
        )
    }),
    (r"Arguments mismatch for instruction '([^']+)'", |found, _| {
        Finding::new(
            "operand-mismatch",
            Error,
            format!("the operands of `{}` do not have the number or the types that it takes", &found[1]),
            "match each register's width to the instruction's type",
        )
    }),
    (r"Duplicate definition of (?:function|variable|label) '([^']+)'", |found, _| {
        Finding::new(
            "duplicate",
            Error,
            format!("`{}` is defined twice", &found[1]),
            "rename one; put inline assembly that declares names inside braces",
        )
    }),
    (r"enable_smem_spilling", |_, _| {
        Finding::new(
            "smem-spilling-refused",
            Error,
            "shared-memory spilling cannot be used with dynamic shared memory, separate compilation (-c, cuLink) or -g",
            "remove the pragma, or what it conflicts with",
        )
    }),
    (r"'setmaxnreg' ignored[; ]+(.*?)\.?$", |found, _| {
        let fix = match &found[1] {
            reason if reason.contains("at entry") => {
                "add `.minnctapersm 1` beside the launch bounds: `__launch_bounds__(threads, 1)`"
            }
            reason if reason.contains("minimum register") => {
                "ask `setmaxnreg` for more: that branch needs more registers than it would keep"
            }
            reason if reason.contains("debugging") => "build without -G",
            _ => "compile as one unit with no call to an outside function, such as printf or assert",
        };
        Finding::new(
            "setmaxnreg-ignored",
            Warning,
            format!("`setmaxnreg` was dropped, so warps do not trade registers (ptxas: {})", &found[1]),
            fix,
        )
    }),
    (r"wgmma\.mma_async instructions are serialized due to (.*?) (?:in|for) the function", |found, _| {
        let (cause, fix) = match &found[1] {
            reason if reason.contains("call") => {
                ("a call", "remove or inline the calls in the kernel; printf and assert are calls")
            }
            reason if reason.contains("register resources") => {
                ("a lack of registers", "use a smaller tile, more warps for it, or a higher register limit")
            }
            reason => (
                reason,
                "touch the operands only outside the span from wgmma.fence to wgmma.wait_group, in uniform control flow",
            ),
        };
        Finding::new(
            "wgmma-serialised",
            Warning,
            format!("{cause} serialises the wgmma pipeline, so each product waits for the last"),
            fix,
        )
    }),
    (r"Stack size for entry function '([^']+)' cannot be statically determined", |found, _| {
        super::resources::recursion(&found[1])
    }),
];

pub fn non_ascii(severity: super::Severity, cause: &str) -> Finding {
    Finding::new("non-ascii", severity, cause, "save it as plain ASCII, with no byte-order mark")
}

pub fn unrecognised(message: &str) -> Finding {
    Finding::new(
        UNRECOGNISED,
        Error,
        format!("ptxas refused it with a message that is not known here: {message}"),
        "read the line that it names, and try another release with --ptxas",
    )
}

/// One finding for each cause in `output`.
pub fn findings(output: &str, known: &Known<'_>) -> Vec<Finding> {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        RULES.iter().map(|(pattern, _)| Regex::new(pattern).expect("a valid pattern")).collect()
    });
    let (mut findings, mut by_cause) = (Vec::<Finding>::new(), std::collections::HashMap::new());
    // An exception's text may hold its line ends as `\n`.
    for message in output
        .lines()
        .flat_map(|line| line.split("\\n"))
        .map(str::trim)
        .filter(|line| !line.starts_with(['.', '/']) || line.contains("ptxas"))
    {
        let ruled = COMPILED
            .iter()
            .zip(RULES)
            .find_map(|(pattern, (_, rule))| Some(rule(&pattern.captures(message)?, known)));
        let complaint = pattern!(r"ptxas\b.*\b(?:error|fatal) +: (.*)")
            .captures(message)
            .filter(|found| !found[1].contains("aborted due to errors"));
        let Some(mut finding) = ruled.or_else(|| Some(unrecognised(&complaint?[1]))) else { continue };
        finding.line = pattern!(r"\bline ([0-9]+)").captures(message).and_then(|found| found[1].parse().ok());
        let index = *by_cause.entry((finding.id, finding.cause.clone())).or_insert_with(|| {
            findings.push(finding);
            findings.len() - 1
        });
        findings[index].messages.push(message.into());
    }
    // An unknown name also makes each instruction that uses it a mismatch.
    if let Some(cause) = findings.iter().position(|finding| finding.id == "unknown-symbol") {
        let (name, lines): (_, Vec<_>) = (
            findings[cause].cause.split('`').nth(1).unwrap_or_default().to_owned(),
            findings
                .iter()
                .filter(|finding| finding.id == "unknown-symbol")
                .map(|finding| finding.line)
                .collect(),
        );
        let uses_it = |line: Option<usize>| {
            known
                .module
                .zip(line)
                .and_then(|(module, line)| module.text.lines().nth(line.checked_sub(1)?))
                .is_some_and(|text| text.contains(&name))
        };
        let echoes: Vec<_> = findings
            .extract_if(.., |finding| {
                finding.id == "operand-mismatch" && (lines.contains(&finding.line) || uses_it(finding.line))
            })
            .collect();
        let cause =
            findings.iter_mut().find(|finding| finding.id == "unknown-symbol").expect("it was found above");
        cause.messages.extend(echoes.into_iter().flat_map(|echo| echo.messages));
    }
    findings
}
