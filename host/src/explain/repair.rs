//! Proves a mechanical fix by making it and assembling again.

use super::{Finding, Known, messages, targets};
use crate::assemble::assemble;
use crate::base::text::{or_dash, pattern};
use crate::inspect::{Options, kernels_of_cubin, ptx};
use crate::occupancy::{MAX_REGISTERS, largest_block};
use crate::toolchain::{Toolchain, ptxas::Ptxas};
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::scan::{Bounds, Module};
use tilespill_ptx::{Arch, PtxVersion};

/// The cap with which `--maxrregcount` is shown to be ignored, if the user gave none.
pub const TRIAL_CAP: u32 = 32;

/// A module and how it was assembled.
pub struct Bench<'a> {
    pub tools: &'a Toolchain,
    pub ptxas: &'a Ptxas,
    pub text: &'a str,
    pub target: Arch,
    pub flags: Vec<String>,
    pub gpu: Option<Arch>,
    pub log: &'a str,
}

/// A change, in words and made.
struct Repair {
    words: String,
    text: String,
    target: Arch,
    flag: Option<String>,
}

impl Bench<'_> {
    fn repair(&self, finding: &Finding) -> Option<Repair> {
        let edited =
            |words: String, text: String| Some(Repair { words, text, target: self.target, flag: None });
        let retarget = |target: Arch| {
            Some(Repair {
                target: ptx::target_for(target, self.gpu),
                ..edited(format!("`.target {target}`"), edit::with_target(self.text, target))?
            })
        };
        let version = |version: PtxVersion| {
            edited(format!("`.version {version}`"), edit::with_version(self.text, version))
        };
        let rebound = |change: &dyn Fn(Bounds) -> Bounds| {
            edit::tune(self.text, |_, tuning| {
                (tuning.bounds != Bounds::default())
                    .then(|| Tuning { bounds: change(tuning.bounds), ..tuning })
            })
        };
        let in_log =
            |pattern: &'static regex::Regex| pattern.captures_iter(self.log).map(|found| found[1].to_owned());
        let stated = Module::new(self.text).target();
        match finding.id {
            "version-too-new" => version(self.ptxas.abilities().max_ptx?),
            "version-too-old" => version(
                in_log(pattern!(r"\.version ([0-9.]+) or later"))
                    .filter_map(|text| text.parse().ok())
                    .chain(stated.map(Arch::first_ptx_version))
                    .max()?,
            ),
            "needs-suffix" => retarget(targets::suffixed_target("", stated?)?),
            "needs-later-target" => retarget(
                in_log(pattern!(r"requires \.target (sm_\w+)")).filter_map(|text| text.parse().ok()).max()?,
            ),
            "target-above-gpu" | "target-not-portable" => retarget(self.target),
            "architecture-too-old" if self.gpu.is_none() => {
                retarget(*self.ptxas.abilities().targets.first()?)
            }
            "non-ascii" => edited("only ASCII".into(), ptx::text_in_ascii(self.text).into()),
            "register-collapse" | "setmaxnreg-ignored" => edited(
                "`.minnctapersm 1`".into(),
                rebound(&|bounds| Bounds { min_blocks: Some(1), ..bounds }),
            ),
            "insufficient-registers" => {
                let threads = largest_block(
                    in_log(pattern!("register target of ([0-9]+)"))
                        .filter_map(|text| text.parse().ok())
                        .max()?,
                );
                let loosen = |bounds: Bounds| Bounds {
                    required_block: bounds
                        .required_block
                        .map(|sides| if bounds.threads() > Some(threads) { [threads, 1, 1] } else { sides }),
                    max_threads: bounds.max_threads.map(|most| most.min(threads)),
                    min_blocks: bounds.min_blocks.map(|_| 1),
                    max_regs: bounds.max_regs.map(|_| MAX_REGISTERS),
                };
                edited(format!("one block of at most {threads} threads and no lower cap"), rebound(&loosen))
            }
            "cap-ignored" if self.flags.is_empty() => {
                let flag = format!("--maxrregcount={TRIAL_CAP}");
                Some(Repair { flag: Some(flag.clone()), ..edited(format!("`{flag}`"), self.text.into())? })
            }
            "cap-ignored" => {
                let cap = self.flags[0].rsplit('=').next()?.parse().ok()?;
                edited(
                    format!("`.maxnreg {cap}`"),
                    rebound(&|bounds| Bounds { max_regs: Some(cap), ..bounds }),
                )
            }
            _ => None,
        }
    }

    /// Adds what came of the fix, whether or not it worked.
    pub fn prove(&self, finding: &mut Finding) {
        let Some(Repair { words, text, target, flag }) = self.repair(finding) else { return };
        let flags: Vec<_> = self.flags.iter().cloned().chain(flag).collect();
        let Ok(again) = assemble(self.tools, self.ptxas, text.as_bytes(), target, &flags) else { return };
        let left = messages::findings(&again.log, &Known::default());
        let kernels =
            again.cubin.as_ref().and_then(|cubin| kernels_of_cubin(cubin, "", &Options::default()).ok());
        let outcome = match kernels {
            None => format!(
                "still refuses it: {}",
                left.first().map_or("no reason given", |finding| &finding.cause)
            ),
            Some(_) if left.iter().any(|other| other.id == finding.id) => "still gives the notice".into(),
            Some(kernels) => {
                let worst =
                    kernels.iter().max_by_key(|kernel| (kernel.all_spill_bytes(), kernel.figures.registers));
                let figures = worst.map(|kernel| {
                    format!(
                        ": {} registers, {} bytes of spill stores",
                        or_dash(kernel.figures.registers),
                        or_dash(kernel.figures.spill_stores())
                    )
                });
                format!("assembles it{}", figures.unwrap_or_default())
            }
        };
        finding.proof = Some(format!("with {words}, ptxas {} {outcome}", self.ptxas.version));
    }
}
