//! Recompiles the user's PTX under candidate changes, and keeps those that were seen to help.

mod candidates;

use crate::assemble::{Failure, within_version};
use crate::base::error::{Error, Result};
use crate::base::text::{self, percent};
use crate::figures::Figures;
use crate::inspect::{self, Kernel, Options, ptx::Prepared};
use crate::toolchain::{Toolchain, ptxas::Ptxas};
use candidates::Language;
use rayon::prelude::*;
use serde::Serialize;
use std::{collections::HashMap, sync::Arc};
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::scan::Module;

/// The trips that a loop is taken to make, since a cubin does not say.
const ASSUMED_TRIPS: f64 = 32.0;
/// What a spill to shared memory costs beside one to local memory.
const SHARED_WEIGHT: f64 = 0.25;
/// A change must remove this share of the weighted spills to count.
const LEAST_SAVING: f64 = 0.1;
const ADVICE_SHOWN: usize = 4;

#[derive(Serialize)]
pub struct Advice {
    /// In the language that the PTX came from.
    pub change: String,
    pub ptx_change: String,
    /// The ptxas release, if that is the change.
    pub ptxas: Option<String>,
    pub gives_up: Vec<String>,
    pub before: Figures,
    pub after: Figures,
    #[serde(skip)]
    tuning: Tuning,
}

#[derive(Serialize)]
pub struct Advised {
    #[serde(flatten)]
    pub kernel: Kernel,
    /// Its spills lie outside all loops, so a change is unlikely to pay.
    pub leave_it: bool,
    pub verdict: String,
    pub advice: Vec<Advice>,
}

/// Spill bytes, weighted by how often they are likely to run.
fn cost(kernel: &Kernel) -> f64 {
    if kernel.spills_by_loop_depth.is_empty() {
        return kernel.all_spill_bytes() as f64;
    }
    let weighted = |(depth, spilled): (&String, &inspect::Spilled)| {
        let bytes = f64::from(spilled.store_bytes + spilled.load_bytes)
            - (1.0 - SHARED_WEIGHT) * f64::from(spilled.shared_bytes);
        bytes * ASSUMED_TRIPS.powi(depth.parse().unwrap_or(0))
    };
    let callees =
        kernel.callees.iter().map(|callee| f64::from(callee.spill_store_bytes + callee.spill_load_bytes));
    kernel.spills_by_loop_depth.iter().map(weighted).chain(callees).sum()
}

fn gives_up(before: &Kernel, after: &Kernel) -> Vec<String> {
    let (old, new) = (&before.figures, &after.figures);
    let worse = |old: Option<u32>, new: Option<u32>| old.zip(new).filter(|(old, new)| new > old);
    let losses = [
        old.occupancy
            .zip(new.occupancy)
            .filter(|(old, new)| new < old)
            .map(|(old, new)| format!("occupancy falls from {} to {}", percent(old), percent(new))),
        worse(old.registers, new.registers)
            .filter(|_| new.occupancy.is_none())
            .map(|(old, new)| format!("registers rise from {old} to {new}")),
        worse(old.shared_bytes, new.shared_bytes)
            .map(|(old, new)| format!("{} more bytes of shared memory a block", new - old)),
        worse(after.largest_block, before.largest_block)
            .map(|(new, _)| format!("blocks above {new} threads no longer launch")),
    ];
    losses.into_iter().flatten().collect()
}

pub struct Advisor<'a> {
    original: &'a str,
    prepared: Prepared,
    source: &'a str,
    options: &'a Options,
    tools: &'a Toolchain,
    ptxas: Arc<Ptxas>,
    releases: &'a [String],
}

impl<'a> Advisor<'a> {
    /// `releases` are other ptxas versions to try.
    pub fn new(
        modules: &'a [String],
        source: &'a str,
        options: &'a Options,
        releases: &'a [String],
        tools: &'a Toolchain,
    ) -> Result<Self> {
        let [original] = modules else {
            let problem = if modules.is_empty() {
                "it is not PTX, and only PTX can be compiled again"
            } else {
                "it holds several PTX modules"
            };
            return Err(Error::input(
                source,
                problem,
                "give one module, from `nvcc -ptx`, `cuobjdump -xptx all` or Triton's cache",
            ));
        };
        let ptxas = tools.ptxas(None)?;
        Ok(Self {
            original,
            prepared: Prepared::new(original, source, options.arch, &ptxas)?,
            source,
            options,
            tools,
            ptxas,
            releases,
        })
    }

    pub fn advise(&self) -> Result<Vec<Advised>> {
        let built = self.prepared.kernels(
            &self.prepared.text,
            &[],
            self.source,
            self.options,
            self.tools,
            &self.ptxas,
        );
        let mut kernels = built.map_err(|failure| failure.into_error(self.source))?;
        kernels.retain(|kernel| self.options.wants(&kernel.name));
        inspect::worst_first(&mut kernels);
        let mut others = Vec::new();
        for release in self
            .releases
            .iter()
            .filter(|release| **release != self.ptxas.version && kernels.iter().any(Kernel::may_spill))
        {
            others.extend(self.tools.ptxas(Some(release)).map_err(|error| {
                text::warn(format_args!("ptxas {release} is not tried: {}", error.one_line()))
            }));
        }
        let module = Module::new(&self.prepared.text);
        let current: HashMap<_, _> = module
            .entries()
            .into_iter()
            .map(|entry| (entry.name.clone(), Tuning::of(&module, &entry)))
            .collect();
        let language = Language::of(self.original);
        let advise = |kernel: Kernel| {
            let current = current.get(&kernel.name).copied().unwrap_or_default();
            let tunings = candidates::tunings(&module, language, &kernel, current, self.options.threads)
                .into_iter()
                .map(|tuning| (tuning, &self.ptxas));
            let trials: Vec<_> = tunings
                .chain(others.iter().filter(|_| kernel.may_spill()).map(|ptxas| (current, ptxas)))
                .collect();
            self.advise_one(kernel, current, language, trials)
        };
        kernels.into_par_iter().map(advise).collect()
    }

    /// The kernel under one change, unless ptxas refuses it.
    fn trial(&self, name: &str, tuning: Tuning, ptxas: &Ptxas) -> Result<Option<Kernel>> {
        let tuned = edit::tune(&self.prepared.text, |entry, _| (entry.name == name).then_some(tuning));
        let text = within_version(&tuned, ptxas.abilities().max_ptx);
        match self.prepared.kernels(
            &text,
            &[format!("--entry={name}")],
            self.source,
            self.options,
            self.tools,
            ptxas,
        ) {
            Ok(kernels) => Ok(kernels.into_iter().find(|kernel| kernel.name == name)),
            Err(Failure::Fatal(error)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn advise_one(
        &self,
        kernel: Kernel,
        current: Tuning,
        language: Language,
        trials: Vec<(Tuning, &Arc<Ptxas>)>,
    ) -> Result<Advised> {
        let tried = trials.len();
        let run = |(tuning, ptxas): (Tuning, &Arc<Ptxas>)| {
            Ok(self.trial(&kernel.name, tuning, ptxas)?.map(|after| (after, tuning, ptxas.version.clone())))
        };
        let mut results: Vec<_> =
            trials.into_par_iter().map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        results.retain(|(after, ..)| {
            let fewer_spills = cost(after) < (1.0 - LEAST_SAVING) * cost(&kernel);
            let more_warps = cost(after) <= cost(&kernel)
                && kernel.figures.occupancy.is_some()
                && after.figures.occupancy > kernel.figures.occupancy;
            (fewer_spills || more_warps)
                && after.figures.blocks_per_sm != Some(0)
                && after.notices.len() <= kernel.notices.len()
        });
        // Fewest spills, then most warps, then the smallest edit.
        results.sort_by_key(|(after, tuning, _)| {
            (cost(after) as u64, std::cmp::Reverse(after.figures.blocks_per_sm), tuning.smem_spilling)
        });
        results.dedup_by(|(later, ..), (earlier, ..)| later.figures == earlier.figures);
        let advice = |(after, tuning, release): (Kernel, Tuning, String)| {
            let ptxas = (release != self.ptxas.version).then_some(release);
            let word = |language: Language| {
                ptxas.as_ref().map_or_else(
                    || language.word(current, tuning),
                    |release| format!("assemble with ptxas {release}"),
                )
            };
            let (change, ptx_change) = (word(language), word(Language::Ptx));
            Advice {
                change,
                ptx_change,
                ptxas,
                gives_up: gives_up(&kernel, &after),
                before: kernel.figures.clone(),
                after: after.figures,
                tuning,
            }
        };
        let advice: Vec<_> = results.into_iter().take(ADVICE_SHOWN).map(advice).collect();
        let leave_it = !kernel.spills_by_loop_depth.is_empty()
            && !kernel.spills_in_loops()
            && !kernel.looks_collapsed()
            && kernel.callees.is_empty();
        let verdict = match (kernel.may_spill(), advice.is_empty()) {
            _ if leave_it => "leave it: its spills lie outside all loops, so each runs once a thread".into(),
            (false, true) => "nothing to do: it does not spill".into(),
            (false, false) => {
                "it does not spill, and more blocks would fit without spilling; time that before you keep it"
                    .into()
            }
            (true, true) => format!(
                "none of {} helped: give each thread fewer values to keep",
                text::count(tried, "change")
            ),
            (true, false) if kernel.looks_collapsed() => {
                "it spills with far fewer registers than it could have".into()
            }
            (true, false) => {
                format!("it spills{}", if kernel.spills_in_loops() { " inside a loop" } else { "" })
            }
        };
        Ok(Advised { kernel, leave_it, verdict, advice })
    }

    /// The user's module with each kernel's first choice applied.
    pub fn changed_ptx(&self, advised: &[Advised]) -> String {
        let chosen: HashMap<_, _> = advised
            .iter()
            .filter(|one| !one.leave_it)
            .filter_map(|one| Some((&one.kernel.name, one.advice.first()?.tuning)))
            .collect();
        edit::tune(self.original, |entry, _| chosen.get(&entry.name).copied())
    }
}

pub fn render(advised: &[Advised]) -> String {
    let figures = |figures: &Figures| {
        let occupancy =
            figures.occupancy.map_or(String::new(), |fraction| format!(", occupancy {}", percent(fraction)));
        let [registers, local, shared] =
            [figures.registers, figures.spill_store_bytes, figures.shared_spill_store_bytes]
                .map(text::or_dash);
        format!("{registers} registers, spill stores {local} bytes local and {shared} shared{occupancy}")
    };
    let mut shown = String::new();
    for Advised { kernel, leave_it, verdict, advice } in advised {
        shown += &format!(
            "{} ({}): {verdict}\n  now: {}\n",
            kernel.demangled,
            text::or_dash(kernel.target),
            figures(&kernel.figures)
        );
        shown.extend(
            kernel
                .notes
                .iter()
                .chain(kernel.unknown.get("occupancy"))
                .map(|note| format!("  note: {note}\n")),
        );
        if *leave_it && !advice.is_empty() {
            shown += "  If a profile says otherwise, these reduce them:\n";
        }
        for (number, advice) in (1..).zip(advice) {
            let cost = if advice.gives_up.is_empty() {
                "nothing that the cubin shows".into()
            } else {
                advice.gives_up.join("; ")
            };
            shown += &format!(
                "  {number}. {}\n     after: {}\n     gives up: {cost}\n",
                advice.change,
                figures(&advice.after)
            );
        }
    }
    shown
}
