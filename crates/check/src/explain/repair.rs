//! Proves a mechanical fix by making it and assembling again.

use super::explanation::{Explanation, MessageContext, Request};
use super::messages;
use crate::diagnostics::{CUTLASS_IN_NAME, Severity};
use tilespill_core::build::ptxas::{PtxasOutput, assemble};
use tilespill_core::ptx_text::{target_for, text_in_ascii};
use tilespill_core::{Figures, Kernel};
use tilespill_core::{kernel::read::of_assembly, occupancy::MAX_REGISTERS, pattern, toolchain::ptxas::Ptxas};
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::scan::{Bounds, Module};
use tilespill_ptx::{Arch, PtxVersion};

/// A module and how it was assembled.
pub struct Prover<'a> {
    pub request: Request<'a>,
    pub ptxas: &'a Ptxas,
    pub text: &'a str,
    pub target: Arch,
    pub flags: Vec<String>,
}

/// A change, in words and made.
struct Repair {
    words: String,
    text: String,
    target: Arch,
}

impl Prover<'_> {
    /// Adds what came of the fix, whether or not it worked.
    pub fn prove(&self, explanation: &mut Explanation) {
        if explanation.id == "register-allocation-failed" {
            return self.try_without_setmaxnreg(explanation);
        }
        if explanation.id == CUTLASS_IN_NAME {
            explanation.proof = self.under_another_name(explanation);
            return;
        }
        let Some(repair) = self.repair(explanation) else { return };
        let Some(again) = self.assemble(&repair) else { return };
        let outcome = self.outcome(explanation, &repair, &again);
        explanation.proof = Some(format!("with {}, ptxas {} {outcome}", repair.words, self.ptxas.version));
    }

    fn assemble(&self, repair: &Repair) -> Option<PtxasOutput> {
        assemble(self.request.tools, self.ptxas, repair.text.as_bytes(), repair.target, &self.flags).ok()
    }

    /// One kernel of a changed text.
    fn kernel_of(&self, text: &str, symbol: &str) -> Option<Kernel> {
        let again = self.assemble(&self.edited("", text.into()))?;
        let kernels =
            of_assembly(text, again.cubin.as_ref()?, &again.log, "", self.request.options.stated).ok()?;
        kernels.into_iter().find(|kernel| kernel.name == symbol)
    }

    /// ptxas gives no notice of that, so only a build without it shows it.
    pub fn blame_a_trap(&self, kernel: &Kernel) -> Option<Explanation> {
        let spills = kernel.figures.spill_stores().least();
        let kernel = Some(kernel).filter(|it| it.figures.warp_specialised.is_true() && spills > 0)?;
        let outlined = self.kernel_of(&edit::with_traps_outlined(self.text, &kernel.name)?, &kernel.name)?;
        // A call can serialise `wgmma`.
        let is_no_worse = outlined.notices.len() <= kernel.notices.len();
        let left = Some(outlined.figures.spill_stores().least())
            .filter(|&left| 2 * left <= spills && is_no_worse)?;
        let cause = format!(
            "{} has an inline `trap`, which keeps ptxas to the {} registers that it starts with, whatever `setmaxnreg` gives; so it spills {spills} bytes",
            kernel.demangled, kernel.figures.registers
        );
        let proof = format!(
            "with a call for each `trap`, ptxas {} gives {left} bytes of spill stores",
            self.ptxas.version
        );
        let fix = "move the `trap` into a function that is not inlined";
        Some(Explanation {
            proof: Some(proof),
            ..Explanation::new("trap-defeats-setmaxnreg", Severity::Warning, cause, fix)
        })
    }

    fn under_another_name(&self, explanation: &Explanation) -> Option<String> {
        let own = explanation.value("function")?;
        // A mangled name states its length.
        let other = own.replace("cutlass", "renamed");
        let (before, after) =
            (self.kernel_of(self.text, own)?, self.kernel_of(&self.text.replace(own, &other), &other)?);
        let Figures { registers, spill_store_bytes, .. } = &after.figures;
        let outcome = if before.digest == after.digest {
            "the same code".into()
        } else {
            format!("other code: {registers} registers, {spill_store_bytes} bytes of spill stores")
        };
        Some(format!("under another name, ptxas {} gives {outcome}", self.ptxas.version))
    }

    fn repair(&self, explanation: &Explanation) -> Option<Repair> {
        let number = |name: &str| explanation.value(name)?.parse::<u32>().ok();
        let stated = Module::new(self.text).target();
        match explanation.id {
            "version-too-new" => Some(self.with_version(self.ptxas.abilities().max_ptx?)),
            "version-too-old" => {
                let required = explanation.value("version").and_then(|version| version.parse().ok());
                Some(self.with_version(required.max(stated.map(Arch::first_ptx_version))?))
            }
            "needs-suffix" | "needs-later-target" => {
                Some(self.with_target(explanation.value("target")?.parse().ok()?))
            }
            "target-above-gpu" | "target-not-portable" => Some(self.with_target(self.target)),
            "non-ascii" => Some(self.edited("only ASCII", text_in_ascii(self.text).into())),
            // ptxas has other reasons to drop `setmaxnreg`, which no launch bound mends.
            "setmaxnreg-ignored" if !explanation.value("reason")?.contains("at entry") => None,
            "register-collapse" | "setmaxnreg-ignored" => {
                Some(self.with_bounds(explanation, "`.minnctapersm 1`", |bounds| Bounds {
                    min_blocks: Some(1),
                    ..bounds
                }))
            }
            "insufficient-registers" => {
                let threads = number("threads")?;
                let words = format!("one block of at most {threads} threads and no lower cap");
                Some(self.with_bounds(explanation, &words, |bounds| loosened(bounds, threads)))
            }
            "cap-ignored" => {
                let cap = number("cap")?;
                Some(self.with_bounds(explanation, &format!("`.maxnreg {cap}`"), |bounds| Bounds {
                    max_regs: Some(cap),
                    ..bounds
                }))
            }
            _ => None,
        }
    }

    fn edited(&self, words: &str, text: String) -> Repair {
        Repair { words: words.into(), text, target: self.target }
    }

    fn with_version(&self, version: PtxVersion) -> Repair {
        self.edited(&format!("`.version {version}`"), edit::with_version(self.text, version))
    }

    fn with_target(&self, target: Arch) -> Repair {
        let repair = self.edited(&format!("`.target {target}`"), edit::with_target(self.text, target));
        Repair { target: target_for(target, self.request.options.arch), ..repair }
    }

    /// Changes the bounds of the kernel that the explanation names, or else of all that have any.
    fn with_bounds(
        &self,
        explanation: &Explanation,
        words: &str,
        change: impl Fn(Bounds) -> Bounds,
    ) -> Repair {
        let named = explanation.value("function");
        let text = edit::tune(self.text, |entry, tuning| {
            let is_meant = named.is_none_or(|name| name == entry.name) && tuning.bounds != Bounds::default();
            is_meant.then(|| Tuning { bounds: change(tuning.bounds), ..tuning })
        });
        self.edited(words, text)
    }

    /// The figures are those of the kernel that the explanation names, or else of the worst.
    fn outcome(&self, explanation: &Explanation, repair: &Repair, again: &PtxasOutput) -> String {
        let named = explanation.value("function");
        let left =
            messages::explain(&messages::Matched::new(&again.log), &MessageContext::default()).explained;
        let Some(cubin) = &again.cubin else {
            return format!(
                "still refuses it: {}",
                left.first().map_or("no reason given", |first| &first.cause)
            );
        };
        if left.iter().any(|other| other.id == explanation.id && other.value("function") == named) {
            return "still gives the notice".into();
        }
        let stated = self.request.options.stated;
        let mut kernels = of_assembly(&repair.text, cubin, &again.log, "", stated).unwrap_or_default();
        kernels.retain(|kernel| named.is_none_or(|name| name == kernel.name));
        let worst = kernels
            .iter()
            .max_by_key(|kernel| (kernel.all_spill_bytes().least(), kernel.figures.registers.least()));
        let Some(figures) = worst.map(|kernel| &kernel.figures) else { return "assembles it".into() };
        match &figures.launch_problem {
            Some(problem) => format!("assembles it, but it will not launch: {problem}"),
            None => format!(
                "assembles it: {} registers, {} bytes of spill stores",
                figures.registers,
                figures.spill_stores()
            ),
        }
    }

    /// C7600 has several causes. If the kernel assembles once its `setmaxnreg` instructions are gone, they are it.
    fn try_without_setmaxnreg(&self, explanation: &mut Explanation) {
        let instruction = pattern!(r"(?:@!?[%\w$]+\s+)?setmaxnreg\.[^;]*;");
        if !instruction.is_match(self.text) {
            return;
        }
        let repair = self.edited("no `setmaxnreg`", instruction.replace_all(self.text, "").into());
        if self.assemble(&repair).is_some_and(|again| again.cubin.is_some()) {
            explanation.cause =
                "`setmaxnreg` leaves a branch fewer registers than one of its instructions needs".into();
            explanation.fix = "raise the count of that branch's `setmaxnreg`, and lower the other so that the split still fits".into();
            explanation.possible_causes.clear();
            explanation.proof =
                Some(format!("with {}, ptxas {} assembles it", repair.words, self.ptxas.version));
        }
    }
}

/// Bounds for one block of at most `threads`, with no cap below the hardware's.
fn loosened(bounds: Bounds, threads: u32) -> Bounds {
    let is_too_large = bounds.threads() > Some(threads);
    Bounds {
        required_block: bounds.required_block.map(|sides| if is_too_large { [threads, 1, 1] } else { sides }),
        max_threads: bounds.max_threads.map(|most| most.min(threads)),
        min_blocks: bounds.min_blocks.map(|_| 1),
        max_regs: bounds.max_regs.map(|_| MAX_REGISTERS),
    }
}
