//! Which configs of one kernel an autotuner need not time. docs/python.md has the rule.

use serde::{Serialize, Serializer};
use std::path::Path;
use tilespill_core::cost::slowdown::{self, Slowdown};
use tilespill_core::stored::{HasFigures, Visit};
use tilespill_core::{Error, Figure, Figures, Prices, Result, Stated, files, kernel, triton::with_metadata};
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
    #[serde(rename = "spill_slowdown_range", serialize_with = "as_its_range")]
    pub slowdown: Option<Slowdown>,
    /// Why it need not be timed. `None` if it stays.
    pub dropped: Option<String>,
}

fn as_its_range<S: Serializer>(slowdown: &Option<Slowdown>, serializer: S) -> Result<S::Ok, S::Error> {
    slowdown.map(|it| it.range).serialize(serializer)
}

impl HasFigures for JudgedConfig {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.figures.each_figure(visit);
        visit("spill_slowdown", &mut self.spill_slowdown);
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
        let cubin = kernel::read::parse(&bytes, &source)?;
        let [kernel] = &cubin.kernels[..] else {
            return Err(Error::input(
                source,
                format!("it holds {} kernels, not one", cubin.kernels.len()),
                fix,
            ));
        };
        let figures = Figures::of(kernel, cubin.target, with_metadata(Stated::default(), path));
        let slowdown = slowdown::of(kernel, &figures, cubin.target, prices);
        let unknown = format!("the cost model does not know {}", cubin.target);
        let spill_slowdown = Figure::or_unknown(slowdown.map(|it| it.assumed), unknown);
        Ok(Self {
            source,
            arch: Arch::plain(cubin.target.sm),
            figures,
            spill_slowdown,
            slowdown,
            dropped: None,
        })
    }
}

/// Says of each config that need not be timed why not. If none can launch, all stay, so that the autotuner gives its own error.
pub fn judge(configs: &mut [JudgedConfig]) {
    if configs.iter().all(|config| config.figures.launches.is_false()) {
        return;
    }
    let sure_to_launch = configs.iter().filter(|config| config.figures.launches.is_true());
    let rivals: Vec<Slowdown> = sure_to_launch.filter_map(|config| config.slowdown).collect();
    for config in configs {
        config.dropped = match &config.figures.launch_problem {
            Some(problem) => Some(format!("it cannot launch: {problem}")),
            None => config.slowdown.and_then(|slowdown| why_it_loses(slowdown, &rivals)),
        };
    }
}

/// A guess at a loop's length can make any spills look light, so a rival that spills counts only where nothing is guessed.
fn why_it_loses(slowdown: Slowdown, rivals: &[Slowdown]) -> Option<String> {
    let [least, _] = slowdown.range;
    if rivals.iter().any(|rival| !rival.spills) {
        return (least >= MARGIN)
            .then(|| format!("its spills make it at least {least:.1}× as slow, and another has none"));
    }
    let counted = rivals.iter().filter(|rival| rival.trips_are_constant && slowdown.trips_are_constant);
    let best = counted.map(|rival| rival.assumed).min_by(f64::total_cmp)?;
    (least >= MARGIN * best)
        .then(|| format!("its spills make it {least:.1}× as slow, and another's only {best:.1}×"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: Option<Slowdown> =
        Some(Slowdown { assumed: 1.0, range: [1.0; 2], spills: false, trips_are_constant: false });
    const YES: Option<bool> = Some(true);
    const NO: Option<bool> = Some(false);

    fn counted(slowdown: f64) -> Option<Slowdown> {
        Some(Slowdown { assumed: slowdown, range: [slowdown; 2], spills: true, trips_are_constant: true })
    }

    fn guessed(least: f64, most: f64) -> Option<Slowdown> {
        Some(Slowdown { assumed: most, range: [least, most], spills: true, trips_are_constant: false })
    }

    /// Which stay, of configs that are given as whether they launch and their slowdown.
    fn kept(given: &[(Option<bool>, Option<Slowdown>)]) -> Vec<bool> {
        let mut configs = Vec::new();
        for &(launches, slowdown) in given {
            let mut figures = Figures { launches: Figure::or_unknown(launches, ""), ..Figures::unknown("") };
            if launches == NO {
                figures.refuse_launch("too large".into());
            }
            configs.push(JudgedConfig {
                source: String::new(),
                arch: Arch::plain(90),
                figures,
                spill_slowdown: Figure::unknown(""),
                slowdown,
                dropped: None,
            });
        }
        judge(&mut configs);
        configs.iter().map(|config| config.dropped.is_none()).collect()
    }

    #[test]
    fn a_config_is_held_against_the_best_that_is_sure_to_launch() {
        assert_eq!(kept(&[(YES, CLEAN), (YES, counted(1.9)), (YES, counted(2.0))]), [true, true, false]);
        assert_eq!(
            kept(&[(YES, counted(3.0)), (YES, counted(5.0)), (YES, counted(7.0))]),
            [true, true, false]
        );
        assert_eq!(kept(&[(NO, CLEAN), (YES, counted(9.0))]), [false, true]);
        assert_eq!(kept(&[(None, CLEAN), (YES, counted(9.0))]), [true, true]);
    }

    #[test]
    fn where_trips_are_guessed_it_must_lose_at_every_count_and_to_one_that_does_not_spill() {
        assert_eq!(
            kept(&[(YES, CLEAN), (YES, guessed(1.5, 9.0)), (YES, guessed(2.0, 3.0))]),
            [true, true, false]
        );
        assert_eq!(kept(&[(YES, guessed(1.1, 1.2)), (YES, counted(9.0))]), [true, true]);
        assert_eq!(kept(&[(YES, counted(1.1)), (YES, guessed(8.0, 9.0))]), [true, true]);
    }

    #[test]
    fn what_is_not_known_stays_and_so_does_a_list_of_which_none_launches() {
        assert_eq!(kept(&[(YES, CLEAN), (YES, None)]), [true, true]);
        assert_eq!(kept(&[(NO, CLEAN), (NO, counted(9.0))]), [true, true]);
    }
}
