//! What to say about code that did assemble.

use super::Severity::{Error, Note, Warning};
use super::{Finding, messages::non_ascii};
use crate::base::text::{count, or_dash};
use crate::inspect::{self, Kernel, Options};
use crate::toolchain::Toolchain;
use tilespill_ptx::{Arch, scan::Module};

pub fn recursion(name: &str) -> Finding {
    let cause = format!(
        "{} recurses or calls through a pointer, so its stack is unbounded at compile time",
        inspect::demangle(name)
    );
    Finding::new(
        "unbounded-stack",
        Warning,
        cause,
        "bound the depth and raise CU_LIMIT_STACK_SIZE to fit it, or turn the recursion into a loop",
    )
}

/// One finding for each kind of trouble, about the worst kernel that has it.
pub fn findings(kernels: &[Kernel]) -> Vec<Finding> {
    type Kind = (fn(&Kernel) -> bool, fn(&Kernel) -> Finding);
    let kinds: [Kind; 5] = [
        (Kernel::looks_collapsed, |kernel| {
            let cause = format!(
                "{} has only {} registers, and {} bytes of spill stores",
                kernel.demangled,
                or_dash(kernel.figures.registers),
                or_dash(kernel.figures.spill_stores())
            );
            Finding::new(
                "register-collapse",
                Warning,
                cause,
                "add `.minnctapersm 1` to its launch bounds (`__launch_bounds__(threads, 1)`; in Triton, `maxnreg=255`), unless a cap of your own is the reason",
            )
        }),
        (
            |kernel| kernel.figures.spills() == Some(true) && !kernel.looks_collapsed(),
            |kernel| {
                let cause = format!(
                    "{} spills: {} bytes of stores. That is no error",
                    kernel.demangled,
                    or_dash(kernel.figures.spill_stores())
                );
                Finding::new(
                    "spills",
                    Note,
                    cause,
                    "run `tilespill advise` on its PTX to see whether it matters, and what helps",
                )
            },
        ),
        (
            |kernel| kernel.local_array_or_call == Some(true) && kernel.figures.spills() == Some(false),
            |kernel| {
                let cause = format!(
                    "the {}-byte frame of {} is a local array or a call frame; nothing spilled",
                    or_dash(kernel.figures.stack_bytes),
                    kernel.demangled
                );
                Finding::new(
                    "frame-is-not-spill",
                    Note,
                    cause,
                    "more registers will not remove it; index the array with constants only to keep it in registers",
                )
            },
        ),
        (
            |kernel| !kernel.callees.is_empty(),
            |kernel| {
                let callee = &kernel.callees[0];
                let cause = format!(
                    "the callee {} spills {} bytes, which the figures of {} do not show",
                    callee.name, callee.spill_store_bytes, kernel.demangled
                );
                Finding::new(
                    "callee-spills",
                    Note,
                    cause,
                    "inline it if it is hot; a call must save the registers that it uses",
                )
            },
        ),
        (|kernel| kernel.recursive, |kernel| recursion(&kernel.name)),
    ];
    let finding = |(applies, describe): Kind| {
        let worst =
            kernels.iter().filter(|kernel| applies(kernel)).max_by_key(|kernel| kernel.all_spill_bytes())?;
        let (mut finding, others) =
            (describe(worst), kernels.iter().filter(|kernel| applies(kernel)).count() - 1);
        finding.cause +=
            &if others > 0 { format!(" (likewise {})", count(others, "more kernel")) } else { String::new() };
        Some(finding)
    };
    kinds.into_iter().filter_map(finding).collect()
}

/// Traps in the text of a module that this ptxas accepted.
pub fn of_source(module: &Module<'_>, kernels: &[Kernel], maxrregcount: Option<u32>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(index) = module.text.lines().position(|line| !line.is_ascii()) {
        let cause = "a comment has a character outside ASCII; this ptxas allows it, but older ones and the driver's JIT may refuse it with 218";
        findings.push(Finding { line: Some(index + 1), ..non_ascii(Warning, cause) });
    }
    let registers = |name: &str| {
        kernels.iter().find(|kernel| kernel.name == name).and_then(|kernel| kernel.figures.registers)
    };
    let entries = module.entries();
    let bounded =
        entries.iter().filter(|entry| entry.bounds.threads().is_some() || entry.bounds.max_regs.is_some());
    let over = |entry: &&tilespill_ptx::scan::Entry| {
        registers(&entry.name) > Some(maxrregcount.unwrap_or(super::repair::TRIAL_CAP))
    };
    if let Some(entry) = bounded.into_iter().find(over) {
        let directive = match entry.bounds {
            bounds if bounds.max_regs.is_some() => ".maxnreg",
            bounds if bounds.required_block.is_some() => ".reqntid",
            _ => ".maxntid",
        };
        let cause = format!(
            "`--maxrregcount` is ignored beside `{directive}`: {} uses {} registers whatever the flag says",
            inspect::demangle(&entry.name),
            or_dash(registers(&entry.name))
        );
        let fix = "to cap it, put `.maxnreg N` in the PTX (`__maxnreg__(N)`; in Triton, `maxnreg=N`), or raise the minimum of blocks";
        findings.push(Finding::new(
            "cap-ignored",
            if maxrregcount.is_some() { Warning } else { Note },
            cause,
            fix,
        ));
    }
    findings
}

pub fn of_binary(bytes: &[u8], source: &str, gpu: Option<Arch>, tools: &Toolchain) -> Vec<Finding> {
    let read = |arch| inspect::read_bytes(bytes, source, &Options { arch, ..Options::default() }, tools);
    match (read(gpu), gpu) {
        (Ok(loadable), Some(gpu))
            if loadable.is_empty()
                && let Ok(all) = read(None)
                && !all.is_empty() =>
        {
            let targets: std::collections::BTreeSet<_> =
                all.iter().map(|kernel| or_dash(kernel.target)).collect();
            let cause = format!(
                "its code is for {}, which a GPU of {gpu} cannot load (error 209)",
                Vec::from_iter(targets).join(", ")
            );
            vec![Finding::new(
                "cubin-for-another-gpu",
                Error,
                cause,
                format!("compile for {gpu}, or ship plain PTX too"),
            )]
        }
        (Ok(kernels), _) => findings(&kernels),
        (Err(error), _) => {
            vec![Finding::new("unreadable-binary", Error, error.one_line(), "copy or build it again")]
        }
    }
}
