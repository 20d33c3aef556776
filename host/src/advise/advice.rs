//! What is said of one kernel, as `advise --json` prints it.

use super::language::Language;
use super::ranking::Trial;
use super::variant::{Subject, Variant};
use crate::base::stored::{HasFigures, Stored, Visit};
use crate::base::text::{count, percent};
use crate::figures::Figures;
use crate::inspect::record::Inspected;
use serde::{Serialize, Serializer};

#[derive(Clone, Serialize)]
pub struct Advice {
    /// In the language that the PTX came from.
    pub change: String,
    pub ptx_change: String,
    /// The ptxas release, if that is the change.
    pub ptxas: Option<String>,
    /// What improves that `before` and `after` do not show.
    pub gains: Vec<String>,
    pub gives_up: Vec<String>,
    #[serde(serialize_with = "as_stored")]
    pub before: Figures,
    #[serde(serialize_with = "as_stored")]
    pub after: Figures,
    #[serde(skip)]
    pub(super) variant: Variant,
}

fn as_stored<S: Serializer>(figures: &Figures, serializer: S) -> Result<S::Ok, S::Error> {
    Stored::new(figures.clone()).serialize(serializer)
}

#[derive(Serialize)]
pub struct Advised {
    #[serde(flatten)]
    pub kernel: Inspected,
    /// Its spills lie outside all loops, so a change is unlikely to pay.
    pub leave_it: bool,
    pub verdict: String,
    pub advice: Vec<Advice>,
}

impl HasFigures for Advised {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.kernel.each_figure(visit);
    }

    fn before_storing(&mut self) {
        self.kernel.before_storing();
    }
}

impl Advised {
    /// `helpful` are the best of the `tried` variants.
    pub(super) fn new(subject: &Subject<'_>, helpful: Vec<Trial>, tried: usize) -> Self {
        let kernel = subject.kernel;
        let mut advice = Vec::new();
        for (variant, after) in helpful {
            advice.push(Advice {
                change: variant.in_words(subject, subject.language),
                ptx_change: variant.in_words(subject, Language::Ptx),
                ptxas: variant.release.as_ref().map(|ptxas| ptxas.version.clone()),
                gains: gains(kernel, &after),
                gives_up: gives_up(kernel, &after),
                before: kernel.figures.clone(),
                after: after.figures,
                variant,
            });
        }
        let leave_it = is_best_left(kernel);
        let verdict = if leave_it {
            "leave it: its spills lie outside all loops, so each runs once a thread".into()
        } else {
            verdict(subject, !advice.is_empty(), tried)
        };
        Self { kernel: kernel.clone(), leave_it, verdict, advice }
    }
}

fn is_best_left(kernel: &Inspected) -> bool {
    let figures = &kernel.figures;
    let spills_only_outside_loops = figures.spills().is_true() && kernel.spills_from_depth(1) == Some(0.0);
    let has_another_fault =
        kernel.has_collapsed() || figures.launches.is_false() || !figures.has_array_in_loop().is_false();
    spills_only_outside_loops && kernel.callees.is_empty() && !has_another_fault
}

fn verdict(subject: &Subject<'_>, has_advice: bool, tried: usize) -> String {
    let kernel = subject.kernel;
    let figures = &kernel.figures;
    let mut faults = Vec::new();
    if let Some(problem) = &figures.launch_problem {
        faults.push(format!("it will not launch: {problem}"));
    }
    let cure = subject.language.cure_for_an_array();
    if figures.has_array_in_loop().is_true() {
        faults.push(format!(
            "an array lives in local memory inside a loop, which is as bad as a spill: {cure}"
        ));
    } else if let Some(why) =
        figures.has_array_in_loop().why().filter(|_| kernel.local_array_or_call.is_true())
    {
        faults.push(format!("an array may live in local memory inside a loop, as {why}; if so, {cure}"));
    }
    let spills = kernel.spills();
    if let Some(why) = spills.why() {
        faults.push(format!("whether it spills is not known: {why}"));
    } else if spills.is_true() {
        faults.push(how_it_spills(kernel, has_advice, tried));
    }
    match (faults.is_empty(), has_advice) {
        (false, _) => faults.join("; "),
        (true, false) => "nothing to do: it does not spill".into(),
        (true, true) => {
            "it does not spill, and more blocks would fit without spilling; time that before you keep it"
                .into()
        }
    }
}

fn how_it_spills(kernel: &Inspected, has_advice: bool, tried: usize) -> String {
    if !has_advice {
        format!("none of {} helped: give each thread fewer values to keep", count(tried, "change"))
    } else if kernel.has_collapsed() {
        "it spills with far fewer registers than it could have".into()
    } else if kernel.spills_from_depth(1) > Some(0.0) {
        "it spills inside a loop".into()
    } else {
        "it spills".into()
    }
}

/// The figures give bytes, and not where they lie.
fn gains(before: &Inspected, after: &Inspected) -> Vec<String> {
    let mut gains = Vec::new();
    if before.figures.launches.is_false() {
        gains.push("nothing is then seen to keep it from launching".into());
    }
    let from_depth = |kernel: &Inspected, depth: u32| -> u32 {
        kernel.memory_by_depth.range(depth..).map(|(_, spilled)| spilled.traffic.bytes()).sum()
    };
    for &depth in before.memory_by_depth.keys().filter(|&&depth| depth > 0) {
        let [old, new] = [before, after].map(|kernel| from_depth(kernel, depth));
        if new < old {
            let place = if depth == 1 { "inside loops".into() } else { format!("{depth} loops deep") };
            gains.push(format!("stores and loads {place} fall from {old} to {new} bytes"));
        }
    }
    let [old, new] =
        [before, after].map(|kernel| crate::inspect::record::Callee::total(&kernel.callees).bytes());
    if new < old {
        gains.push(format!("its callees' spills fall from {old} to {new} bytes"));
    }
    gains
}

fn gives_up(before: &Inspected, after: &Inspected) -> Vec<String> {
    let [old, new] = [&before.figures, &after.figures];
    let mut losses = Vec::new();
    match (old.occupancy.most(), new.occupancy.most()) {
        (Some(from), Some(to)) if to < from => {
            let verb = if new.occupancy.is_known() { "falls" } else { "may fall" };
            losses.push(format!("occupancy {verb} from {} to {}", percent(from), percent(to)));
        }
        (Some(_), Some(_)) => {}
        _ if new.registers.least() > old.registers.least() => {
            losses.push(format!("registers rise from {} to {}", old.registers, new.registers));
        }
        _ => {}
    }
    let more_shared = new.shared_bytes.least().saturating_sub(old.shared_bytes.least());
    if more_shared > 0 {
        losses.push(format!("{more_shared} more bytes of shared memory a block"));
    }
    if let (Some(from), Some(to)) = (before.largest_block, after.largest_block)
        && to < from
    {
        losses.push(format!("blocks above {to} threads no longer launch"));
    }
    losses
}
