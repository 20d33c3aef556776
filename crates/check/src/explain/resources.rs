//! What to say about code that did assemble.

use super::explanation::Explanation;
use super::explanation::Severity::{Error, Note, Warning};
use crate::inspect::{reading::Reading, record::Inspected};
use tilespill_core::{figures::launchable::starvation, text::count};
use tilespill_ptx::{Arch, setmaxnreg::Fit};

/// Each gives an explanation for a kernel that has its kind of trouble.
const KINDS: [fn(&Inspected) -> Option<Explanation>; 11] = [
    does_not_compile,
    starved_split,
    cannot_launch,
    collapse,
    spills,
    array_in_loop,
    frame_is_not_spill,
    callee_spills,
    recursion,
    unknown_spills,
    unknown_registers,
];

pub fn of_reading(reading: &Reading, gpu: Option<Arch>) -> Vec<Explanation> {
    let mut explanations = Vec::new();
    if let Some(gpu) = gpu.filter(|_| !reading.not_loadable.is_empty()) {
        let targets: Vec<String> = reading.not_loadable.iter().map(Arch::to_string).collect();
        let (severity, part) =
            if reading.kernels.is_empty() { (Error, "its") } else { (Warning, "some of its") };
        let cause = format!(
            "{part} code is for {}, which a GPU of {gpu} cannot load (error 209)",
            targets.join(", ")
        );
        let fix = format!("compile for {gpu}, or ship plain PTX too");
        explanations.push(Explanation::new("cubin-for-another-gpu", severity, cause, fix));
    }
    if let Some(first) = reading.skipped.first() {
        let cause = format!(
            "{} of it went unread, such as {}: {}",
            count(reading.skipped.len(), "part"),
            first.source,
            first.why
        );
        explanations.push(Explanation::new("not-read", Warning, cause, &first.fix));
    }
    add(&mut explanations, &reading.kernels);
    explanations
}

pub fn unreadable(error: &tilespill_core::Error) -> Explanation {
    Explanation::new("unreadable-binary", Error, error.one_line(), "copy or build it again")
}

/// Adds one explanation for each kind of trouble, about the worst kernel that has it.
/// A kind that the tool's own message has already named is not named again.
pub fn add(explanations: &mut Vec<Explanation>, kernels: &[Inspected]) {
    for kind in KINDS {
        let affected: Vec<_> = kernels.iter().filter_map(|kernel| Some((kernel, kind(kernel)?))).collect();
        let others = affected.len().saturating_sub(1);
        let worst = affected.into_iter().max_by_key(|(kernel, _)| kernel.all_spill_bytes().least());
        let Some((kernel, mut explanation)) = worst else { continue };
        if others > 0 {
            explanation.cause += &format!(" (likewise {})", count(others, "more kernel"));
        }
        if !explanations.iter().any(|earlier| earlier.id == explanation.id) {
            explanations.push(explanation.with("function", &kernel.name));
        }
    }
}

fn starved_split(kernel: &Inspected) -> Option<Explanation> {
    let split = kernel.split.as_ref()?;
    let registers = kernel.figures.registers.value()?;
    let (condition, problem) = match split.fit(registers) {
        Fit::Unproved => (
            "if its first warpgroup gives registers up and the others take them, as is usual, ",
            starvation(&split.with_usual_roles()?, registers)?,
        ),
        _ => ("", starvation(split, registers)?),
    };
    let cause = format!(
        "do not launch {} with {} threads at {registers} registers: {condition}{problem}",
        kernel.demangled, kernel.figures.threads
    );
    let fix = "lower the counts until their sum over the warpgroups fits, or lift the cap or the minimum of blocks; \
        `tilespill advise` on its PTX lists splits that fit";
    Some(Explanation::new("setmaxnreg-starved", Warning, cause, fix))
}

fn does_not_compile(kernel: &Inspected) -> Option<Explanation> {
    let why = kernel.rebuilt.as_ref().filter(|rebuilt| rebuilt.compiles == Some(false))?.message.as_ref()?;
    let cause = format!("{} does not compile for {}: {why}", kernel.demangled, kernel.arch?);
    Some(Explanation::new(
        "does-not-compile",
        Error,
        cause,
        "give that GPU a config or a code path of its own",
    ))
}

fn cannot_launch(kernel: &Inspected) -> Option<Explanation> {
    let problem = kernel.figures.launch_problem.as_ref().filter(|_| starved_split(kernel).is_none())?;
    let fix = "use a smaller block or less shared memory, or compile with launch bounds for this block size";
    Some(Explanation::new(
        "cannot-launch",
        Error,
        format!("{} will not launch: {problem}", kernel.demangled),
        fix,
    ))
}

fn collapse(kernel: &Inspected) -> Option<Explanation> {
    if !kernel.has_collapsed() {
        return None;
    }
    let figures = &kernel.figures;
    let cause = format!(
        "{} has only {} registers, and {} bytes of spill stores",
        kernel.demangled,
        figures.registers,
        figures.spill_stores()
    );
    let fix = "add `.minnctapersm 1` to its launch bounds (`__launch_bounds__(threads, 1)`; in Triton, `maxnreg=255`), \
        unless a cap of your own is the reason";
    Some(Explanation::new("register-collapse", Warning, cause, fix))
}

fn spills(kernel: &Inspected) -> Option<Explanation> {
    if !kernel.figures.spills().is_true() && kernel.executed_spills().is_none_or(|(_, count)| count == 0.0) {
        return None;
    }
    let amount = match kernel.executed_spills() {
        Some((_, count)) if !kernel.figures.spills().is_true() => format!("{count} executed"),
        _ => format!("{} bytes of stores", kernel.figures.spill_stores()),
    };
    let cause = format!("{} spills: {amount}. That is no error", kernel.demangled);
    let fix = "run `tilespill advise` on its PTX to see whether it matters, and what helps";
    (!kernel.has_collapsed()).then(|| Explanation::new("spills", Note, cause, fix))
}

fn array_in_loop(kernel: &Inspected) -> Option<Explanation> {
    if !kernel.figures.has_array_in_loop().is_true() {
        return None;
    }
    let cause = format!(
        "in {}, an array lives in local memory inside a loop, which is as bad as a spill",
        kernel.demangled
    );
    let fix = "more registers will not remove it; unroll every loop that indexes it, so that each index is a constant";
    Some(Explanation::new("local-array-in-loop", Note, cause, fix))
}

fn frame_is_not_spill(kernel: &Inspected) -> Option<Explanation> {
    let figures = &kernel.figures;
    if !kernel.local_array_or_call.is_true()
        || !figures.spills().is_false()
        || figures.has_array_in_loop().is_true()
    {
        return None;
    }
    let cause = format!(
        "the {}-byte frame of {} is a local array or a call frame; nothing spilled",
        figures.stack_bytes, kernel.demangled
    );
    let fix =
        "more registers will not remove it; index the array with constants only to keep it in registers";
    Some(Explanation::new("frame-is-not-spill", Note, cause, fix))
}

fn callee_spills(kernel: &Inspected) -> Option<Explanation> {
    let callee = kernel.callees.first()?;
    let cause = format!(
        "the callee {} spills {} bytes, which the figures of {} do not show",
        callee.name, callee.spill_store_bytes, kernel.demangled
    );
    Some(Explanation::new(
        "callee-spills",
        Note,
        cause,
        "inline it if it is hot; a call must save the registers that it uses",
    ))
}

fn recursion(kernel: &Inspected) -> Option<Explanation> {
    let cause = format!(
        "{} recurses or calls through a pointer, so its stack is unbounded at compile time",
        kernel.demangled
    );
    let fix = "bound the depth and raise CU_LIMIT_STACK_SIZE to fit it, or turn the recursion into a loop";
    kernel.recursive.then(|| Explanation::new("unbounded-stack", Warning, cause, fix))
}

fn unknown_spills(kernel: &Inspected) -> Option<Explanation> {
    let spills = kernel.spills();
    let cause = format!("whether {} spills is not known: {}", kernel.demangled, spills.why()?);
    Some(Explanation::new("spills-unknown", Note, cause, "give its PTX, or a cubin from ptxas 12.6 or later"))
}

/// Where its spills are unknown too, that has been said.
fn unknown_registers(kernel: &Inspected) -> Option<Explanation> {
    let why = kernel.figures.registers.why().filter(|_| kernel.spills().is_known())?;
    let cause = format!("the registers of {} are not known: {why}", kernel.demangled);
    Some(Explanation::new("registers-unknown", Note, cause, "give its PTX or its cubin"))
}
