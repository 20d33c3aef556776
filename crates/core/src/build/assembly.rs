//! How some PTX is given to ptxas.

use super::flags::{self, Flag, Flags};
use super::ptxas;
use crate::ptx_text::{target_for, text_in_ascii, within_version};
use crate::{Error, Failure, Result, Stated, Toolchain, pattern, toolchain::ptxas::Ptxas};
use std::sync::Arc;
use tilespill_ptx::{Arch, scan::Module};

const FOR_LINKING: &str =
    "it calls functions defined elsewhere, so it was compiled for linking (-c); linking may add registers";

/// One call of ptxas, and how its kernels are launched.
#[derive(Clone)]
pub struct Assembly {
    pub ptx: String,
    pub target: Arch,
    pub ptxas: Arc<Ptxas>,
    pub flags: Flags,
    pub stated: Stated,
    /// Where it departs from what the user has.
    pub notes: Vec<String>,
    /// Above 0, ptxas is called once more for the same input, and its answer is cached apart.
    pub repeat: u8,
}

/// What ptxas was given in the end, and what it made of that.
pub struct Assembled {
    pub ptx: String,
    pub flags: Flags,
    pub cubin: Vec<u8>,
    pub log: String,
    pub notes: Vec<String>,
}

impl Assembly {
    pub fn new(ptx: String, target: Arch, ptxas: Arc<Ptxas>, flags: Flags) -> Self {
        Self { ptx, target, ptxas, flags, stated: Stated::default(), notes: Vec::new(), repeat: 0 }
    }

    /// A user's module from `source`, for a GPU or else for its own target, with the flags that its text calls for.
    pub fn of_users_ptx(text: &str, source: &str, gpu: Option<Arch>, ptxas: Arc<Ptxas>) -> Result<Self> {
        let Some(written_for) = Module::new(text).target() else {
            let fix = "add one after .version, such as `.target sm_90`";
            return Err(Error::input(source, "its PTX has no .target", fix));
        };
        let mut notes = Vec::new();
        let wanted = target_for(written_for, gpu);
        let target = ptxas.nearest_target(wanted);
        if target != wanted {
            notes.push(format!(
                "{wanted} is too old for ptxas {}, so these figures are for {target}",
                ptxas.version
            ));
        }
        let optimised = pattern!(r"(\.target\s[^\n]*?)(?:,\s*debug|debug\s*,)").replace(text, "$1");
        if optimised.len() != text.len() {
            notes.push(
                "`debug` was dropped from its .target, so these figures are for an optimised build".into(),
            );
        }
        let flags = Flags::called_for_by(text, &ptxas);
        // Older assemblers refuse a non-ASCII character even in a comment, where it means nothing.
        Ok(Self { notes, ..Self::new(text_in_ascii(&optimised).into(), target, ptxas, flags) })
    }

    /// Its PTX with a `.version` that its ptxas reads, and a note if that had to be lowered.
    pub fn fitted(&self) -> (String, Option<String>) {
        within_version(&self.ptx, self.ptxas.abilities().max_ptx)
    }

    /// If `entries` names any, ptxas assembles only those.
    pub fn assemble(&self, entries: &[&str], tools: &Toolchain) -> Result<Assembled, Failure> {
        let (ptx, lowered) = self.fitted();
        let mut notes = Vec::from_iter(self.notes.iter().cloned().chain(lowered));
        let only = (!entries.is_empty()).then(|| format!("--entry={}", entries.join(",")));
        let run = |flags: &Flags| {
            let words = Vec::from_iter(flags.words().into_iter().chain(only.clone()));
            ptxas::assemble_again(tools, &self.ptxas, ptx.as_bytes(), self.target, &words, self.repeat)
        };

        let mut flags = self.flags.clone();
        let mut output = run(&flags)?;
        if output.cubin.is_none() && output.log.contains("Unresolved extern") {
            notes.push(FOR_LINKING.into());
            flags.set(Flag::switch(flags::COMPILE_ONLY));
            output = run(&flags)?;
        }
        // An older release may lack a flag that the kernel's compiler passes, which is no fault of the kernel's.
        if let Some(found) = pattern!(r"Unknown option '-*([\w-]+)").captures(&output.log)
            && flags.to_string().contains(&found[1])
        {
            return Err(Failure::Unsupported(format!(
                "ptxas {} has no option --{}",
                self.ptxas.version, &found[1]
            )));
        }
        let (cubin, log) = output.accepted()?;
        Ok(Assembled { ptx, flags, cubin, log, notes })
    }
}
