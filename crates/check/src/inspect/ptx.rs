//! PTX as people have it, made fit for ptxas.

use super::input::{Content, Request};
use super::record::{Callee, Form, Inspected};
use super::{cubin, log, names::demangle, reading::Reading, triton};
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::HashMap;
use tilespill_core::assemble::{Failure, assemble, within_version};
use tilespill_core::figures::launchable::{Stated, starvation};
use tilespill_core::pattern;
use tilespill_core::tool_output::ptxas_log::{self, Reported};
use tilespill_core::toolchain::ptxas::{Ptxas, major_release};
use tilespill_core::{Error, Figure, Result, figures::local_memory::frame_exceeds_spills, files};
use tilespill_cubin::Cubin;
use tilespill_ptx::scan::{Entry, Module};
use tilespill_ptx::{Arch, Suffix, edit, setmaxnreg::Split};

pub fn recognises(content: &Content<'_>) -> bool {
    !modules(content.text()).is_empty()
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    let ptxas = request.tools.ptxas(None)?;
    let modules = modules(content.text());
    let read_module = |text: &String| -> Result<Reading> {
        // Of several modules, those written for a later GPU than the one asked for are not for it.
        if let (Some(stated), Some(gpu)) = (Module::new(text).target(), request.options.arch)
            && modules.len() > 1
            && !stated.ptx_compiles_for(gpu)
        {
            return Ok(Reading { not_loadable: [stated].into(), ..Reading::default() });
        }
        let prepared = Prepared::new(text, request, &ptxas)?;
        let kernels = prepared.kernels(request, &ptxas);
        let mut kernels = kernels.map_err(|failure| failure.into_error(request.source))?;
        let stated = Module::new(text).target();
        kernels.iter_mut().for_each(|kernel| kernel.ptx_target = stated);
        Ok(kernels.into())
    };
    let parts: Vec<Reading> = modules.par_iter().map(read_module).collect::<Result<_>>()?;
    Ok(parts.into_iter().collect())
}

/// The module that `-lineinfo` left in a cubin.
pub fn embedded_in(cubin: &Cubin<'_>) -> Option<String> {
    modules(&edit::from_embedded(&files::decode(cubin.embedded_ptx))).pop()
}

/// The modules in `text`: one, several from `cuobjdump -ptx`, or none if it is not PTX.
pub fn modules(text: &str) -> Vec<String> {
    let dump_header = pattern!(
        r"(?m)^(?:Fatbin \w+ code|member \S+):\r?\n(?:(?:=+|[\w ]+ = .*|compressed|has debug info|)\r?\n)*"
    );
    let starts_with_its_version = pattern!(r"\A(?:\s|//[^\n]*\n|/\*(?s:.*?)\*/)*\.version\s");
    let mut modules = Vec::new();
    for part in dump_header.split(text) {
        if starts_with_its_version.is_match(part) {
            modules.push(part.trim_end_matches(['\0', '\n', '\r', ' ']).replace("\r\n", "\n") + "\n");
        }
    }
    modules
}

/// What to assemble for, so that PTX written for `stated` runs on `gpu`.
pub fn target_for(stated: Arch, gpu: Option<Arch>) -> Arch {
    match gpu {
        Some(gpu) if gpu.suffix == Suffix::Plain && stated.ptx_compiles_for(gpu) => {
            Arch { sm: gpu.sm, suffix: stated.suffix }
        }
        Some(gpu) => gpu,
        None => stated,
    }
}

/// The oldest target of this ptxas, if `target` is older still.
pub fn raised_for(target: Arch, ptxas: &Ptxas) -> Option<Arch> {
    ptxas.abilities().targets.first().copied().filter(|oldest| oldest.sm > target.sm)
}

/// `text` with each character outside ASCII turned into a space.
pub fn text_in_ascii(text: &str) -> Cow<'_, str> {
    pattern!(r"[^\x00-\x7f]").replace_all(text, " ")
}

/// A module with its target and flags settled.
pub struct Prepared {
    pub text: String,
    pub target: Arch,
    flags: Vec<String>,
    /// What was changed to get there.
    pub notes: Vec<String>,
    pub ptx_digest: Option<String>,
}

impl Prepared {
    pub fn new(text: &str, request: &Request<'_>, ptxas: &Ptxas) -> Result<Self> {
        let module = Module::new(text);
        let Some(stated) = module.target() else {
            let fix = "add one after .version, such as `.target sm_90`";
            return Err(Error::input(request.source, "its PTX has no .target", fix));
        };
        let mut notes = Vec::new();
        let mut target = target_for(stated, request.options.arch);
        if let Some(oldest) = raised_for(target, ptxas) {
            notes.push(format!(
                "{target} is too old for ptxas {}, so these figures are for {oldest}",
                ptxas.version
            ));
            target = oldest;
        }
        let optimised = pattern!(r"(\.target\s[^\n]*?)(?:,\s*debug|debug\s*,)").replace(text, "$1");
        if optimised.len() != text.len() {
            notes.push(
                "`debug` was dropped from its .target, so these figures are for an optimised build".into(),
            );
        }
        // Older assemblers refuse a non-ASCII character even in a comment, where it means nothing.
        let (ready, lowered) = within_version(&text_in_ascii(&optimised), ptxas.abilities().max_ptx);
        notes.extend(lowered);

        let mut flags = Vec::new();
        if pattern!(r"\.loc\s").is_match(&module.code) {
            flags.push("-lineinfo".into());
        }
        let ptx_digest = if triton::wrote(text) { triton::digest_of_ptx(text) } else { None };
        Ok(Self { text: ready, target, flags, notes, ptx_digest })
    }

    fn kernels(&self, request: &Request<'_>, ptxas: &Ptxas) -> Result<Vec<Inspected>, Failure> {
        let text = &self.text;
        let mut flags = self.flags.clone();
        let mut notes = self.notes.clone();
        if self.ptx_digest.is_some() && major_release(&ptxas.version) >= Some(13) {
            flags.push(triton::PTXAS_FLAG.into());
            notes.push(format!(
                "it was assembled with Triton's flag {}, by ptxas {}; Triton's own may be another release",
                triton::PTXAS_FLAG,
                ptxas.version
            ));
        }
        let mut assembled = assemble(request.tools, ptxas, text.as_bytes(), self.target, &flags)?;
        if assembled.cubin.is_none() && assembled.log.contains("Unresolved extern") {
            let note = "it calls functions defined elsewhere, so it was compiled for linking (-c); linking may add registers";
            notes.push(note.into());
            flags.push("-c".into());
            assembled = assemble(request.tools, ptxas, text.as_bytes(), self.target, &flags)?;
        }
        let (cubin, log) = assembled.accepted()?;
        let mut kernels = kernels_of_assembly(text, &cubin, &log, request.source, request.options.stated)?;
        for kernel in &mut kernels {
            kernel.notes.extend_from_slice(&notes);
            kernel.ptx_digest.clone_from(&self.ptx_digest);
        }
        Ok(kernels)
    }
}

/// The kernels of a cubin, with what only its PTX and the assembler's log say of them.
pub fn kernels_of_assembly(
    ptx: &str,
    cubin: &[u8],
    log: &str,
    source: &str,
    stated: Stated,
) -> Result<Vec<Inspected>> {
    let cubin = Cubin::parse(cubin).map_err(|problem| cubin::damaged(source, problem))?;
    let module = Module::new(ptx);
    let entries: HashMap<String, Entry> =
        module.entries().into_iter().map(|entry| (entry.name.clone(), entry)).collect();
    let mut reports: HashMap<String, Reported> =
        ptxas_log::parse(log).into_iter().map(|reported| (reported.name.clone(), reported)).collect();

    let dynamic_names = module.dynamic_shared_names();
    let callees_may_use_them = !dynamic_names.is_empty() && module.defines_functions();
    let stated_of = |symbol: &str| {
        let body = entries.get(symbol).map_or(&module.code[..], |entry| &module.code[entry.body.clone()]);
        let uses_none = !callees_may_use_them && !dynamic_names.iter().any(|name| body.contains(name));
        Stated { dynamic_shared_bytes: stated.dynamic_shared_bytes.or(uses_none.then_some(0)), ..stated }
    };
    let mut kernels = cubin::kernels(&cubin, source, stated_of);
    for kernel in &mut kernels {
        kernel.form = Some(Form::Ptx);
        if let Some(reported) = reports.remove(&kernel.name) {
            add_report(kernel, reported);
        }
        if let Some(entry) = entries.get(&kernel.name) {
            add_roles(kernel, &module, entry);
        }
    }
    Ok(kernels)
}

fn add_report(kernel: &mut Inspected, reported: Reported) {
    // For a callee, the log tells spills from arrays, which the cubin does not.
    let logged: Vec<String> = reported.callees.iter().map(|(name, _)| demangle(name)).collect();
    let is_not_logged = |callee: &Callee| !logged.contains(&callee.name);
    kernel.callees_using_local_memory.retain(is_not_logged);
    kernel.callees.retain(is_not_logged);
    kernel.callees.extend(log::spilling_callees(&reported));

    if let Some(spills) = reported.frame.and_then(|frame| frame.spills)
        && !kernel.figures.spill_store_bytes.is_known()
    {
        kernel.figures.set_local_spills(spills);
        let holds_more = frame_exceeds_spills(kernel.figures.stack_bytes.least(), spills.store_bytes);
        kernel.local_array_or_call = Figure::Known(holds_more);
        if !holds_more {
            kernel.figures.loop_array_bytes = Figure::Known(0);
        }
    }
    kernel.notices = reported.notices;
}

/// Finds which warpgroup makes which `setmaxnreg` trade, which proves more than the cubin's list of them.
fn add_roles(kernel: &mut Inspected, module: &Module<'_>, entry: &Entry) {
    let (Some(in_cubin), Some(threads)) = (&kernel.split, kernel.figures.threads.value()) else { return };
    let traced = Split::of_entry(module, entry, threads);
    // Trades in a callee are not traced.
    if !in_cubin.trades().is_subset(&traced.trades()) {
        return;
    }
    if let Some(problem) = starvation(&traced, kernel.figures.registers.least()) {
        kernel.figures.launch_problem = None;
        kernel.figures.refuse_launch(problem);
    }
    kernel.split = Some(traced);
}
