//! What there is to say of a kernel, worded once for `inspect`, `explain`, `advise` and SARIF.

use Severity::{Error, Note, Warning};
use serde::{Deserialize, Serialize};
use tilespill_core::occupancy::TENSOR_MEMORY_COLUMNS;
use tilespill_core::{Kernel, figures::launchable::starvation, kernel::Callee};
use tilespill_ptx::setmaxnreg::Fit;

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
    pub fix: &'static str,
}

/// Gives its diagnostic for a kernel to which that applies.
pub type Diagnose = fn(&Kernel) -> Option<Diagnostic>;

fn found(id: &'static str, severity: Severity, says: impl ToString, fix: &'static str) -> Option<Diagnostic> {
    Some(Diagnostic { id, severity, says: says.to_string(), fix })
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
    found(
        "spills",
        Note,
        says,
        "that is no error; run `tilespill advise` on its PTX to see whether it matters, and what helps",
    )
}

pub fn array_in_loop(kernel: &Kernel) -> Option<Diagnostic> {
    let bytes = kernel.figures.has_array_in_loop().is_true().then_some(&kernel.figures.loop_array_bytes)?;
    let says = format!(
        "an array lives in local memory inside a loop ({bytes} bytes a pass), which is as bad as a spill"
    );
    let fix = "more registers will not remove it; unroll every loop that indexes it, so that each index is a constant";
    found("local-array-in-loop", Note, says, fix)
}

pub fn doubt_about_an_array(kernel: &Kernel) -> Option<Diagnostic> {
    let says = format!("an array may live in local memory inside a loop, as {}", kernel.array_doubt()?);
    found("local-array-unknown", Note, says, "if so, unroll every loop that indexes it")
}

pub fn frame_is_not_spill(kernel: &Kernel) -> Option<Diagnostic> {
    let figures = &kernel.figures;
    if !kernel.local_array_or_call.is_true()
        || !figures.spills().is_false()
        || figures.has_array_in_loop().is_true()
    {
        return None;
    }
    let says =
        format!("its {}-byte frame is a local array or a call frame; nothing spilled", figures.stack_bytes);
    let fix =
        "more registers will not remove it; index the array with constants only to keep it in registers";
    found("frame-is-not-spill", Note, says, fix)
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
    found("spills-unknown", Note, says, "give its PTX, or a cubin from ptxas 12.6 or later")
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
    let of_its_frame =
        array_in_loop(kernel).or_else(|| doubt_about_an_array(kernel)).or_else(|| frame_is_not_spill(kernel));
    let holds_more = kernel
        .local_array_or_call
        .is_true()
        .then(|| "its frame also holds a local array or a call frame".into());
    remarks.extend(of_its_frame.map(|it| it.says).or(holds_more));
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
