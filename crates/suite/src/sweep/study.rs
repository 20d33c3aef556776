//! The sweeps that the study is made of, and a small one that tries all that they need.

use super::{file::Sweep, part::SweepPart};
use std::collections::BTreeMap;
use std::path::Path;
use tilespill_core::{Assembler, Result};
use tilespill_ptx::Arch;

/// The sweep that gives the card's prices to those after it.
pub const COST: &str = "cost";

/// In the order in which they are run.
pub const SWEEPS: [&str; 20] = [
    COST,
    "speed",
    "unroll",
    "tile",
    "reduction",
    "matmul",
    "specialised",
    "tensor-cores",
    "holds",
    "limits",
    "backend",
    "configs",
    "onset",
    "occupancy",
    "access",
    "num-ctas",
    "math-mode",
    "lowering",
    "rewrite",
    "unseen",
];

const PROFILED: [&str; 7] = ["matmul", "specialised", "limits", "onset", "occupancy", "access", "num-ctas"];

/// Every front end has this motif at this size, and it is held against cuBLAS.
const TRIAL_PART: &str = "motif = 'tile'\nfrontends = 'ptx'\naxes = { size = 16, m = 512, n = 512, k = 64 }";

/// Whether the study shows this sweep's executed spills.
pub fn is_profiled(sweep: &Sweep) -> bool {
    PROFILED.contains(&sweep.name.as_str())
}

/// The built-in sweeps of these names, for `archs` and with no front end but `frontends`. An empty list
/// changes nothing. Unlike a sweep's own `--frontend`, this adds no front end, and drops a sweep that has none left.
pub fn sweeps(names: &[&str], archs: &[Arch], frontends: &[String]) -> Result<Vec<Sweep>> {
    let mut sweeps = Vec::new();
    for (name, text) in names.iter().filter_map(|name| tilespill_sweeps::ALL.iter().find(|it| it.0 == *name))
    {
        let mut sweep = Sweep::parse(Path::new(name), text)?;
        for part in sweep.parts.iter_mut().filter(|_| !frontends.is_empty()) {
            part.frontends.retain(|frontend| frontends.contains(frontend));
        }
        sweep.narrow(archs, &[])?;
        if !sweep.parts.is_empty() {
            sweeps.push(sweep);
        }
    }
    Ok(sweeps)
}

/// One small point for each front end of `sweeps` and each assembler that it goes through there.
pub fn trial_of(sweeps: &[Sweep], arch: Arch) -> Result<Sweep> {
    let mut assemblers_of = BTreeMap::<&String, Vec<Assembler>>::new();
    for part in sweeps.iter().flat_map(|sweep| &sweep.parts) {
        for frontend in &part.frontends {
            let known = assemblers_of.entry(frontend).or_default();
            for assembler in &part.assemblers {
                if !known.contains(assembler) {
                    known.push(assembler.clone());
                }
            }
        }
    }
    let mut trial = Sweep::parse(Path::new("trial"), &format!("archs = '{arch}'\n{TRIAL_PART}"))?;
    let pattern = trial.parts.remove(0);
    for (frontend, assemblers) in assemblers_of {
        trial.parts.push(SweepPart { frontends: vec![frontend.clone()], assemblers, ..pattern.clone() });
    }
    Ok(trial)
}
