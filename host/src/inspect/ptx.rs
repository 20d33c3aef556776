//! PTX as people have it, made fit for ptxas.

use super::{Callee, Kernel, Options, kernels_of_cubin};
use crate::assemble::{Failure, assemble, within_version};
use crate::base::error::{Error, Result};
use crate::base::text::pattern;
use crate::diagnose::report;
use crate::toolchain::{Toolchain, ptxas::Ptxas};
use rayon::prelude::*;
use std::collections::HashMap;
use tilespill_ptx::{Arch, Suffix, scan::Module};

/// The modules in `text`: one, several from `cuobjdump -ptx`, or none if it is not PTX.
pub fn modules(text: &str) -> Vec<String> {
    let header = pattern!(
        r"(?m)^(?:Fatbin \w+ code|member \S+):\r?\n(?:(?:=+|[\w ]+ = .*|compressed|has debug info|)\r?\n)*"
    );
    let is_ptx = |part: &&str| pattern!(r"\A\s*\.version\s").is_match(&Module::new(part).code);
    let parts = header.split(text).map(|part| part.trim_end_matches(['\0', '\n', '\r', ' '])).filter(is_ptx);
    parts.map(|part| part.replace("\r\n", "\n") + "\n").collect()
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

/// A module with its target and flags settled.
pub struct Prepared {
    pub text: String,
    pub target: Arch,
    pub flags: Vec<String>,
    /// What was changed to get there.
    pub notes: Vec<String>,
}

impl Prepared {
    pub fn new(text: &str, source: &str, gpu: Option<Arch>, ptxas: &Ptxas) -> Result<Self> {
        let module = Module::new(text);
        let stated = module.target().ok_or_else(|| {
            Error::input(source, "its PTX has no .target", "add one after .version, such as `.target sm_90`")
        })?;
        let (mut target, mut notes) = (target_for(stated, gpu), Vec::new());
        if let Some(&oldest) = ptxas.abilities().targets.first().filter(|oldest| oldest.sm > target.sm) {
            notes.push(format!(
                "{target} is too old for ptxas {}, so these figures are for {oldest}",
                ptxas.version
            ));
            target = oldest;
        }
        let flags = pattern!(r"\.loc\s").is_match(&module.code).then(|| "-lineinfo".into());
        let optimised = pattern!(r"(\.target\s[^\n]*?)(?:,\s*debug|debug\s*,)").replace(text, "$1");
        if optimised.len() != text.len() {
            notes.push(
                "`debug` was dropped from its .target, so these figures are for an optimised build".into(),
            );
        }
        // Older assemblers refuse a non-ASCII character even in a comment, where it means nothing.
        let ascii = text_in_ascii(&optimised);
        Ok(Self {
            text: within_version(&ascii, ptxas.abilities().max_ptx).into(),
            target,
            flags: flags.into_iter().collect(),
            notes,
        })
    }

    /// Assembles `text`, a variant of this module.
    pub fn kernels(
        &self,
        text: &str,
        extra: &[String],
        source: &str,
        options: &Options,
        tools: &Toolchain,
        ptxas: &Ptxas,
    ) -> Result<Vec<Kernel>, Failure> {
        let run = |more: &[String]| {
            assemble(tools, ptxas, text.as_bytes(), self.target, &[&self.flags, extra, more].concat())
        };
        let (mut assembled, mut notes) = (run(&[])?, self.notes.clone());
        if assembled.cubin.is_none() && assembled.log.contains("Unresolved extern") {
            notes.push("it calls functions defined elsewhere, so it was compiled for linking (-c); linking may add registers".into());
            assembled = run(&["-c".into()])?;
        }
        let (cubin, log) = assembled.accepted()?;

        let mut kernels = kernels_of_assembly(&cubin, &log, source, options)?;
        kernels.iter_mut().for_each(|kernel| kernel.notes.extend_from_slice(&notes));
        Ok(kernels)
    }
}

/// The kernels of a cubin, with what only the assembler's log says of them.
pub fn kernels_of_assembly(cubin: &[u8], log: &str, source: &str, options: &Options) -> Result<Vec<Kernel>> {
    let mut reported: HashMap<_, _> =
        report::parse(log).into_iter().map(|entry| (entry.name.clone(), entry)).collect();
    let mut kernels = kernels_of_cubin(cubin, source, options)?;
    let too_old = || crate::cubin::Cubin::parse(cubin).is_ok_and(|cubin| !cubin.marks_spills);
    for kernel in &mut kernels {
        let Some(entry) = reported.remove(&kernel.name) else { continue };
        let logged = Callee::all_in(&entry);
        let unlogged =
            |callee: &Callee| !entry.callees.iter().any(|(name, _)| super::demangle(name) == callee.name);
        kernel.callees_using_local_memory.retain(unlogged);
        kernel.callees.retain(unlogged);
        kernel.callees.extend(logged);
        if let (None, Some(frame)) = (kernel.figures.spill_store_bytes, entry.frame) {
            let too_old = too_old();
            kernel.figures.take_spills_from(frame, too_old);
            kernel.unknown.retain(|field, _| {
                if too_old { !field.contains("spill") } else { !field.starts_with("spill") }
            });
        }
        kernel.notices = entry.notices;
    }
    Ok(kernels)
}

/// `text` with each character outside ASCII turned into a space.
pub fn text_in_ascii(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"[^\x00-\x7f]").replace_all(text, " ")
}

pub fn kernels_of_modules(
    modules: &[String],
    source: &str,
    options: &Options,
    tools: &Toolchain,
) -> Result<Vec<Kernel>> {
    let ptxas = tools.ptxas(None)?;
    // Of several modules, those written for a later GPU than the one asked for are not for it.
    let suits = |text: &&String| {
        modules.len() == 1
            || Module::new(text)
                .target()
                .zip(options.arch)
                .is_none_or(|(stated, gpu)| stated.ptx_compiles_for(gpu))
    };
    let read = |text: &String| {
        let prepared = Prepared::new(text, source, options.arch, &ptxas)?;
        prepared
            .kernels(&prepared.text, &[], source, options, tools, &ptxas)
            .map_err(|failure| failure.into_error(source))
    };
    Ok(modules.par_iter().filter(suits).map(read).collect::<Result<Vec<_>>>()?.concat())
}
