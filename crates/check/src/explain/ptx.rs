//! PTX files: the fault is reproduced with ptxas, on the very bytes that were given.

use super::explanation::{Explanation, MessageContext, Request};
use super::output::{CAP_IGNORED, how_to_cap};
use super::{messages, repair::Prover, resources, targets};
use crate::diagnostics::Severity::{Error, Warning};
use crate::walk::format::FileContent;
use crate::why::analysis::Build;
use rayon::prelude::*;
use tilespill_core::build::flags::{self, Flag, Flags};
use tilespill_core::build::ptxas::{FIX, assemble};
use tilespill_core::build::source::KEEP_CONVERGENT;
use tilespill_core::kernel::read::{of_assembly, parse};
use tilespill_core::ptx_text::{modules, target_for};
use tilespill_core::{Kernel, Result, text::last_lines};
use tilespill_language::Language;
use tilespill_ptx::{Arch, scan::Module};
use tilespill_rewrite::{DivergentCopies, Rewriter};

pub fn explain(
    content: &FileContent<'_>,
    request: &Request<'_>,
    maxrregcount: Option<u32>,
) -> Result<Vec<Explanation>> {
    let text = content.text();
    let is_a_dump = text.contains("Fatbin ptx code:");
    if !is_a_dump {
        // The driver reads up to a NUL, so programs save one at the end.
        let without_nul = text.trim_end_matches(['\0', '\n', '\r', ' ']);
        let tail = &text[without_nul.len()..];
        let bytes = if tail.contains('\0') { content.bytes.strip_suffix(tail.as_bytes()) } else { None };
        return explain_module(bytes.unwrap_or(content.bytes), without_nul, request, maxrregcount);
    }
    // Of several modules, those that do not suit the GPU are no fault if another does.
    let mut modules = modules(text);
    let suits = |module: &String| {
        let (Some(stated), Some(gpu)) = (Module::new(module).target(), request.options.arch) else {
            return true;
        };
        stated.ptx_compiles_for(gpu)
    };
    if modules.iter().any(suits) {
        modules.retain(suits);
    }
    let mut explanations = Vec::new();
    for module in &modules {
        explanations.extend(explain_module(module.as_bytes(), module, request, maxrregcount)?);
    }
    Ok(explanations)
}

fn explain_module(
    bytes: &[u8],
    text: &str,
    request: &Request<'_>,
    maxrregcount: Option<u32>,
) -> Result<Vec<Explanation>> {
    let Request { source, options, tools } = *request;
    let ptxas = tools.ptxas(None)?;
    let module = Module::new(text);
    let wanted = match module.target() {
        Some(stated) => target_for(stated, options.arch),
        None => options.arch.unwrap_or(Arch::plain(90)),
    };
    // A target that our ptxas has dropped is no fault of the file's. It is checked for the oldest that is left.
    let target = ptxas.nearest_target(wanted);
    let context = MessageContext {
        module: Some(&module),
        arch: Some(wanted),
        ptxas: Some(&ptxas),
        language: Language::of(text),
    };
    let cap = maxrregcount.map(|cap| Flag::new(flags::MAX_REGISTERS, cap));
    let flags = cap.into_iter().fold(Flags::called_for_by(text, &ptxas), Flags::with).words();
    let assembled =
        assemble(tools, &ptxas, bytes, target, &flags).map_err(|failure| failure.into_error(source, FIX))?;

    let prover = Prover { request: *request, ptxas: &ptxas, text, target, flags };
    let mut explanations = messages::explain(&messages::Matched::new(&assembled.log), &context).explained;
    if let Some(cubin) = &assembled.cubin {
        if module.target().is_some_and(|stated| stated.sm > wanted.sm) {
            explanations.push(targets::target_above_gpu(&context));
        }
        let mut kernels = of_assembly(text, cubin, &assembled.log, source, options.stated)?;
        Build::of(&parse(cubin, source)?, source)
            .analyse(&mut kernels, options, || Some((text.into(), source.into())));
        resources::add(&mut explanations, &kernels);
        explanations.extend(copied_into_arms(text, &kernels));
        explanations.extend(kernels.iter().filter_map(|kernel| prover.blame_a_trap(kernel)));
        explanations.extend(non_ascii_comment(text));
        explanations.extend(maxrregcount.and_then(|cap| ignored_cap(&module, &kernels, cap)));
    } else if !explanations.iter().any(|one| one.severity == Error) {
        explanations.push(messages::unrecognised("ptxas", Error, &last_lines(&assembled.log, 3)));
    }

    for explanation in &mut explanations {
        explanation.show_line(text);
        // What our ptxas makes of another target proves nothing about this one.
        if target == wanted {
            prover.prove(explanation);
        }
    }
    Ok(explanations)
}

/// One for each kernel that has such copies.
fn copied_into_arms(text: &str, kernels: &[Kernel]) -> Vec<Explanation> {
    let of_kernel = |kernel: &Kernel| {
        Some(about_copies(kernel, Rewriter::new(text, &kernel.name).ok()?.divergent_copies()?))
    };
    kernels.par_iter().filter_map(of_kernel).collect()
}

fn about_copies(
    kernel: &Kernel,
    DivergentCopies { opcode, lines: [first, second] }: DivergentCopies,
) -> Explanation {
    let cause = format!(
        "{} has `{opcode}` on lines {first} and {second}, in the two arms of a branch that depends on the lane; \
         a warp that splits there may hang or give wrong results",
        kernel.demangled
    );
    let fix = format!(
        "move it out of the branch. If your source has only one, the compiler has copied it; rustc stops that with `{}`",
        KEEP_CONVERGENT.join(" ")
    );
    Explanation { line: Some(first as usize), ..Explanation::new("divergent-copies", Warning, cause, fix) }
}

fn non_ascii_comment(text: &str) -> Option<Explanation> {
    let index = text.lines().position(|line| !line.is_ascii())?;
    let cause = "a comment has a character outside ASCII; this ptxas allows it, but older ones and the driver's JIT may \
        refuse it with 218";
    let explanation =
        Explanation::new("non-ascii", Warning, cause, "save it as plain ASCII, with no byte-order mark");
    Some(Explanation { line: Some(index + 1), ..explanation })
}

/// The first kernel whose own directives make ptxas ignore the user's cap.
fn ignored_cap(module: &Module<'_>, kernels: &[Kernel], cap: u32) -> Option<Explanation> {
    for entry in module.entries() {
        let bounds = entry.bounds;
        let directive = if bounds.max_regs.is_some() {
            ".maxnreg"
        } else if bounds.required_block.is_some() {
            ".reqntid"
        } else if bounds.max_threads.is_some() {
            ".maxntid"
        } else {
            continue;
        };
        let is_over_the_cap =
            |kernel: &&Kernel| kernel.name == entry.name && kernel.figures.registers.least() > cap;
        let Some(kernel) = kernels.iter().find(is_over_the_cap) else { continue };
        let cause = format!(
            "`--maxrregcount` is ignored beside `{directive}`: {} uses {} registers whatever the flag says",
            kernel.demangled, kernel.figures.registers
        );
        return Some(
            Explanation::new(CAP_IGNORED, Warning, cause, how_to_cap(kernel, cap))
                .with("function", &entry.name)
                .with("cap", cap),
        );
    }
    None
}
