//! Which configs of one kernel an autotuner need not time. docs/python.md has the rule.

use crate::base::error::{Error, Result};
use crate::base::figure::Figure;
use crate::base::files;
use crate::base::stored::{HasFigures, Visit};
use crate::cost::slowdown;
use crate::figures::{Figures, launchable::Stated};
use crate::inspect::{cubin::damaged, triton::with_metadata};
use crate::prices::Prices;
use serde::Serialize;
use std::path::Path;
use tilespill_cubin::Cubin;
use tilespill_ptx::Arch;

/// How many times another config's slowdown a config must have to be dropped. It leaves room for the model's error, and for a
/// larger tile that makes up for its spills.
const MARGIN: f64 = 2.0;

/// One config, as `prune --json` prints it.
#[derive(Serialize)]
pub struct JudgedConfig {
    pub source: String,
    pub arch: Arch,
    #[serde(flatten)]
    pub figures: Figures,
    pub spill_slowdown: Figure<f64>,
    /// Why it need not be timed. `None` if it stays.
    pub dropped: Option<String>,
}

impl HasFigures for JudgedConfig {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.figures.each_figure(visit);
        visit("spill_slowdown", &mut self.spill_slowdown);
    }

    fn before_storing(&mut self) {
        self.figures.before_storing();
    }
}

impl JudgedConfig {
    /// From a cubin, with Triton's metadata if that lies beside it.
    pub fn read(path: &Path, prices: &Prices) -> Result<Self> {
        let source = path.display().to_string();
        let fix = "name the cubins of one kernel, as in ~/.triton/cache/*/KERNEL.cubin";
        if path.is_dir() {
            return Err(Error::input(source, "it is a folder", fix));
        }
        let bytes = files::read(path)?;
        if !tilespill_cubin::is_cubin(&bytes) {
            return Err(Error::input(source, "it is not a cubin", fix));
        }
        let cubin = Cubin::parse(&bytes).map_err(|problem| damaged(&source, problem))?;
        let [kernel] = &cubin.kernels[..] else {
            return Err(Error::input(
                source,
                format!("it holds {} kernels, not one", cubin.kernels.len()),
                fix,
            ));
        };
        let figures = Figures::of(kernel, cubin.target, with_metadata(Stated::default(), path));
        let spill_slowdown = slowdown::of(kernel, &figures, cubin.target, prices);
        Ok(Self { source, arch: Arch::plain(cubin.target.sm), figures, spill_slowdown, dropped: None })
    }
}

/// Says of each config that need not be timed why not. If none can launch, all stay, so that the autotuner gives its own error.
pub fn judge(configs: &mut [JudgedConfig]) {
    if configs.iter().all(|config| config.figures.launches.is_false()) {
        return;
    }
    let sure_to_launch = configs.iter().filter(|config| config.figures.launches.is_true());
    let least = sure_to_launch.filter_map(|config| config.spill_slowdown.value()).min_by(f64::total_cmp);
    for config in configs {
        if let Some(problem) = &config.figures.launch_problem {
            config.dropped = Some(format!("it cannot launch: {problem}"));
        } else if let (Some(slowdown), Some(least)) = (config.spill_slowdown.value(), least)
            && slowdown >= MARGIN * least
        {
            config.dropped =
                Some(format!("its spills make it {slowdown:.1}× as slow, and another's only {least:.1}×"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which stay, of configs that are given as whether they launch and their slowdown.
    fn kept(given: &[(Option<bool>, Option<f64>)]) -> Vec<bool> {
        let mut configs = Vec::new();
        for &(launches, slowdown) in given {
            let mut figures = Figures { launches: Figure::or_unknown(launches, ""), ..Figures::unknown("") };
            if launches == Some(false) {
                figures.refuse_launch("too large".into());
            }
            let spill_slowdown = Figure::or_unknown(slowdown, "");
            configs.push(JudgedConfig {
                source: String::new(),
                arch: Arch::plain(90),
                figures,
                spill_slowdown,
                dropped: None,
            });
        }
        judge(&mut configs);
        configs.iter().map(|config| config.dropped.is_none()).collect()
    }

    #[test]
    fn a_config_is_held_against_the_best_that_is_sure_to_launch() {
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(kept(&[(yes, Some(1.0)), (yes, Some(1.9)), (yes, Some(2.0))]), [true, true, false]);
        assert_eq!(kept(&[(yes, Some(3.0)), (yes, Some(5.0)), (yes, Some(7.0))]), [true, true, false]);
        assert_eq!(kept(&[(no, Some(1.0)), (yes, Some(9.0))]), [false, true]);
        assert_eq!(kept(&[(None, Some(1.0)), (yes, Some(9.0))]), [true, true]);
    }

    #[test]
    fn what_is_not_known_stays_and_so_does_a_list_of_which_none_launches() {
        assert_eq!(kept(&[(Some(true), Some(1.0)), (Some(true), None)]), [true, true]);
        assert_eq!(kept(&[(Some(false), Some(1.0)), (Some(false), Some(9.0))]), [true, true]);
    }
}
