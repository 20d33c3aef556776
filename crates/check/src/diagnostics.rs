//! What there is to say of a kernel, worded once for `inspect`, `explain`, `advise` and SARIF.

use crate::why::Reserved;
use Severity::{Error, Note, Warning};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilespill_core::occupancy::TENSOR_MEMORY_COLUMNS;
use tilespill_core::{Kernel, figures::launchable::starvation, kernel::Callee};
use tilespill_ptx::setmaxnreg::Fit;
use tilespill_why::frame::{Kind, Part};
use tilespill_why::{Content, SourceLine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    /// Worth knowing, and no fault.
    Note,
}

tilespill_core::display_as_stored!(Severity);

pub struct Diagnostic {
    /// A stable name for its kind.
    pub id: &'static str,
    pub severity: Severity,
    /// A clause that calls the kernel "it".
    pub says: String,
    pub fix: String,
    pub at: SourceLine,
}

pub const ARRAY_IN_LOOP: &str = "local-array-in-loop";
pub const FRAME_IS_NOT_SPILL: &str = "frame-is-not-spill";

/// Gives its diagnostic for a kernel to which that applies.
pub type Diagnose = fn(&Kernel) -> Option<Diagnostic>;

fn found(id: &'static str, severity: Severity, says: impl ToString, fix: &str) -> Option<Diagnostic> {
    Some(Diagnostic { id, severity, says: says.to_string(), fix: fix.into(), at: SourceLine::default() })
}

pub fn does_not_compile(kernel: &Kernel) -> Option<Diagnostic> {
    let why = kernel.rebuilt.as_ref().filter(|rebuilt| rebuilt.compiles == Some(false))?.message.as_ref()?;
    let says = format!("it does not compile for {}: {why}", kernel.arch?);
    found("does-not-compile", Error, says, "give that GPU a config or a code path of its own")
}

pub fn cannot_launch(kernel: &Kernel) -> Option<Diagnostic> {
    let says = format!("it will not launch: {}", kernel.figures.launch_problem.as_ref()?);
    let fix = "use a smaller block or less shared memory, or compile with launch bounds for this block size";
    found("cannot-launch", Error, says, fix)
}

pub fn starved_split(kernel: &Kernel) -> Option<Diagnostic> {
    let (split, registers) = (kernel.split.as_ref()?, kernel.figures.registers.value()?);
    let (condition, problem) = match split.fit(registers) {
        Fit::Unproved => (
            "if its first warpgroup gives registers up and the others take them, as is usual, ",
            starvation(&split.with_usual_roles()?, registers)?,
        ),
        _ => ("", starvation(split, registers)?),
    };
    let threads = &kernel.figures.threads;
    let says =
        format!("do not launch it with {threads} threads at {registers} registers: {condition}{problem}");
    let fix = "lower the counts until their sum over the warpgroups fits, or lift the cap or the minimum of blocks; \
               `tilespill advise` on its PTX lists splits that fit";
    found("setmaxnreg-starved", Warning, says, fix)
}

pub fn collapse(kernel: &Kernel) -> Option<Diagnostic> {
    let figures = kernel.has_collapsed().then_some(&kernel.figures)?;
    let says = format!(
        "it has heavy spills with few registers: only {} registers, and {} bytes of spill stores",
        figures.registers,
        figures.spill_stores()
    );
    let fix = if kernel.ptx_digest.is_some() {
        "try `tilespill advise`, or launch it with `maxnreg=255`, unless a cap of your own is the reason"
    } else {
        "try `tilespill advise`, or a minimum of 1 block in its launch bounds (`.minnctapersm 1`, \
         `__launch_bounds__(threads, 1)`; in Triton, `maxnreg=255`), unless a cap of your own is the reason"
    };
    found("register-collapse", Warning, says, fix)
}

/// Its own, and not its callees'.
pub fn spills(kernel: &Kernel) -> Option<Diagnostic> {
    let says = if kernel.figures.spills().is_true() {
        format!("it spills {} bytes of stores", kernel.figures.spill_stores())
    } else {
        format!("it executed {} spills", kernel.executed_spills().filter(|&(_, count)| count > 0.0)?.1)
    };
    let says = [says].into_iter().chain(spilled_values(kernel)).collect::<Vec<_>>().join("; ");
    let fix = "that is no error; `tilespill why` shows what it holds, and `tilespill advise` whether it matters and what helps";
    found("spills", Note, says, fix)
}

pub fn is_more_than_spills(part: &Part) -> bool {
    part.kind != Kind::Spill
}

/// One for each thing but spills that its local memory holds, those in loops first.
pub fn of_the_frame(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut parts = Vec::from_iter(kernel.frame.iter().filter(|part| is_more_than_spills(part)));
    if parts.iter().all(|part| part.kind == Kind::Unknown) {
        return Vec::from_iter(of_an_unread_frame(kernel));
    }
    parts.sort_by_key(|part| !part.in_loop);
    parts.into_iter().map(of_a_part).collect()
}

fn of_a_part(part: &Part) -> Diagnostic {
    let Part { kind, bytes, name, at, in_loop, cause, cure } = part;
    let name = name.as_ref().map(|name| format!("`{name}`"));
    let called = |noun: &str| {
        name.as_ref().map_or(format!("a{noun}"), |name| format!("the{} {name}", noun.trim_start_matches('n')))
    };
    let what = match kind {
        Kind::Array => format!("{} of {bytes} bytes lives in local memory", called("n array")),
        Kind::ParameterCopy => format!("{bytes} bytes of its frame are a copy of {}", called(" parameter")),
        Kind::Call if *bytes > 0 => format!(
            "{bytes} bytes of its frame are for a call{}",
            name.map_or(String::new(), |it| format!(", through {it}"))
        ),
        Kind::Call | Kind::Helper if *bytes == 0 => format!("it calls {}", called(" hidden helper")),
        Kind::Call | Kind::Helper => {
            format!("{bytes} bytes of its frame are for {}", called(" hidden helper"))
        }
        Kind::Spill | Kind::Unknown => format!("{bytes} bytes of its frame are not accounted for"),
    };
    let inside = if *in_loop { " inside a loop" } else { "" };
    let place = at.label().map_or(String::new(), |label| format!(", at {label}"));
    let id = match kind {
        Kind::Array if *in_loop => ARRAY_IN_LOOP,
        _ => FRAME_IS_NOT_SPILL,
    };
    let says = format!("{what}{inside}{place}, as {cause}");
    Diagnostic { id, severity: Note, says, fix: cure.clone(), at: at.clone() }
}

/// From its figures alone.
fn of_an_unread_frame(kernel: &Kernel) -> Option<Diagnostic> {
    let figures = &kernel.figures;
    let fix = "more registers will not remove it; `tilespill why` on its code or its source names it, with its cure";
    if figures.has_array_in_loop().is_true() {
        let bytes = &figures.loop_array_bytes;
        let says = format!(
            "an array lives in local memory inside a loop ({bytes} bytes a pass), which is as bad as a spill"
        );
        found(ARRAY_IN_LOOP, Note, says, fix)
    } else if let Some(why) = kernel.array_doubt() {
        found(
            "local-array-unknown",
            Note,
            format!("an array may live in local memory inside a loop, as {why}"),
            fix,
        )
    } else if !kernel.local_array_or_call.is_true() {
        None
    } else if figures.spills().is_false() {
        let says = format!(
            "its {}-byte frame is a local array or a call frame; nothing spilled",
            figures.stack_bytes
        );
        found(FRAME_IS_NOT_SPILL, Note, says, fix)
    } else {
        found(FRAME_IS_NOT_SPILL, Note, "its frame also holds a local array or a call frame", fix)
    }
}

/// The values that are spilled at its tightest peak, if it was followed.
pub fn spilled_values(kernel: &Kernel) -> Option<String> {
    let peak = kernel.pressure.known()?.peaks.first()?;
    let mut spilled = BTreeMap::new();
    for variable in peak.values.iter().filter(|it| it.spilled > 0) {
        let what = match (variable.kind, &variable.name, variable.made_at.label()) {
            (Content::Address, ..) => "addresses and masks".into(),
            (_, Some(name), Some(line)) => format!("`{name}` ({line})"),
            (_, _, Some(line)) => format!("what {line} makes"),
            _ => continue,
        };
        *spilled.entry(what).or_insert(0) += variable.spilled;
    }
    let (what, words) = spilled.into_iter().max_by_key(|&(_, words)| words)?;
    Some(format!("of the {} words that are spilled at its peak, {words} are of {what}", peak.spilled))
}

pub fn callee_spills(kernel: &Kernel) -> Option<Diagnostic> {
    let each = |callee: &Callee| format!("callee {} spills {callee} bytes", callee.name);
    if kernel.callees.is_empty() {
        return None;
    }
    let all = Vec::from_iter(kernel.callees.iter().map(each));
    let says = format!("its {}, which its own figures do not show", all.join(", and its "));
    found("callee-spills", Note, says, "inline it if it is hot; a call must save the registers that it uses")
}

pub fn recursion(kernel: &Kernel) -> Option<Diagnostic> {
    let says = kernel
        .recursive
        .then_some("it recurses or calls through a pointer, so its stack has no static bound")?;
    let fix = "bound the depth and raise CU_LIMIT_STACK_SIZE to fit it, or turn the recursion into a loop";
    found("unbounded-stack", Warning, says, fix)
}

pub fn unknown_spills(kernel: &Kernel) -> Option<Diagnostic> {
    let says = format!("whether it spills is not known: {}", kernel.spills().why()?);
    let has_marks = kernel.figures.spills().is_known();
    found(
        "spills-unknown",
        Note,
        says,
        if has_marks { "give its PTX" } else { "give its PTX, or a cubin from ptxas 12.6 or later" },
    )
}

/// Where its spills are unknown too, that says it.
pub fn unknown_registers(kernel: &Kernel) -> Option<Diagnostic> {
    let why = kernel.figures.registers.why().filter(|_| kernel.spills().is_known())?;
    found(
        "registers-unknown",
        Note,
        format!("its registers are not known: {why}"),
        "give its PTX or its cubin",
    )
}

/// What the reader of a table must know besides the numbers.
pub fn remarks(kernel: &Kernel) -> Vec<String> {
    let figures = &kernel.figures;
    let mut remarks = Vec::from_iter(cannot_launch(kernel).map(|it| it.says));
    let with_its_cure =
        |it: Diagnostic| if kernel.frame.is_empty() { it.says } else { format!("{}; {}", it.says, it.fix) };
    remarks.extend(of_the_frame(kernel).into_iter().map(with_its_cure));
    remarks.extend(Reserved::of(kernel).map(|it| it.to_string()));
    if figures.call_stack_bytes.least() > figures.stack_bytes.least() {
        remarks.push(format!("with its callees, its stack is {} bytes", figures.call_stack_bytes));
    }
    remarks.extend(collapse(kernel).map(|it| format!("{}; {}", it.says, it.fix)));
    remarks.extend(recursion(kernel).map(|it| it.says));
    if figures.warp_specialised.is_true() {
        remarks.push("warp-specialised: its warps trade registers, so the count misleads".into());
    }
    if figures.tensor_memory_columns.least() > 0 {
        let columns = &figures.tensor_memory_columns;
        remarks
            .push(format!("it takes {columns} of an SM's {TENSOR_MEMORY_COLUMNS} columns of tensor memory"));
    }
    if figures.virtual_resources.least() > 0 {
        let cure = "`tcgen05.relinquish_alloc_permit` before its products would let others in";
        remarks.push(format!("a block keeps its SM to itself; {cure}"));
    }
    if !kernel.spills().is_known() && kernel.executed_local_traffic().values().any(|&count| count > 0.0) {
        remarks.push(
            "it moved data through local memory, and the export does not say how much of that was spills"
                .into(),
        );
    }
    remarks.extend(callee_spills(kernel).map(|it| it.says));
    for callee in &kernel.callees_using_local_memory {
        let why = "a cubin does not tell saved registers from arrays";
        remarks.push(format!("callee {} spills at most {callee} bytes: {why}", callee.name));
    }
    for notice in &kernel.notices {
        remarks.push(format!("ptxas {}: {}", notice.code.as_deref().unwrap_or("warning"), notice.text));
    }
    remarks
}
