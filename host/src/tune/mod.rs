//! The tuning stage: replays each captured kernel under the variants of `advise`, and keeps what is really faster.

mod contest;
pub mod entrant;
mod kernel;
mod race;
pub mod replay;
mod tensors;
mod traits;
mod verdict;

use crate::advise::{Advisor, Flags, Route, Wishes};
use crate::base::error::Result;
use crate::base::files;
use crate::gpu::device::{Device, Settings};
use crate::gpu::isolated::Isolated;
use crate::measure::check_same_gpu;
use crate::run::captured::Capture;
use crate::run::tuned::{TUNED, Tuned, TunedKernel, Verdict};
use crate::run::{Folder, environment::Stage};
use crate::toolchain::Toolchain;
use kernel::Tuner;
use std::time::Instant;

pub struct Choices {
    /// The largest relative error of variants that round differently. Without one they are not tried.
    pub tolerance: Option<f64>,
    /// Other releases of ptxas to try.
    pub releases: Vec<String>,
    /// Also time what `advise` would have chosen.
    pub scores_advice: bool,
    pub settings: Settings,
}

/// Kernels that an earlier run with the same tolerance has finished are left as they are.
pub fn run(folder: &mut Folder, capture: &Capture, choices: &Choices, tools: &Toolchain) -> Result<Tuned> {
    let Choices { tolerance, scores_advice, settings, .. } = *choices;
    let earlier = Tuned::read(&folder.root)?.filter(|earlier| earlier.tolerance == tolerance);
    let mut results: Vec<TunedKernel> = earlier.map(|earlier| earlier.kernels).unwrap_or_default();
    let lacks_its_score = |result: &TunedKernel| result.baseline_us.is_known() && result.advice.is_none();
    results.retain(|result| result.status != Verdict::Failed && !(scores_advice && lacks_its_score(result)));
    let mut due = Vec::new();
    for kernel in &capture.kernels {
        if results.iter().any(|result| result.identity.id == kernel.identity.id) {
            continue;
        }
        let row = folder.row(&kernel.identity.id);
        let result = verdict::untried(kernel, capture.share(kernel), row.as_ref());
        match row.filter(|_| result.status == Verdict::Failed) {
            Some(row) => due.push((kernel, row, result)),
            None => results.push(result),
        }
    }
    if due.is_empty() {
        return save(&mut results, folder, tolerance, true);
    }

    let (mut device, gpu) = Isolated::open(settings)?;
    check_same_gpu(folder, &gpu)?;
    folder.begin(Stage {
        gpu: Some(gpu.clone()),
        seed: Some(settings.seed),
        ..Stage::begin("tune", tools)
    })?;
    let releases = choices.releases.clone();
    let wishes =
        Wishes { options: Default::default(), flags: Flags::default(), releases, route: Route::Source };
    let advisor = Advisor::new(&wishes, tools);
    let mut tuner = Tuner {
        folder,
        device: &mut device,
        gpu: &gpu,
        advisor: &advisor,
        tolerance,
        scores_advice,
        seed: settings.seed,
    };
    save(&mut results, folder, tolerance, false)?;
    let progress = tools.listener.begin("tuning", Some(due.len()));
    for (kernel, row, mut result) in due {
        let began = Instant::now();
        tuner.tune(kernel, row, &mut result)?;
        tuner.device.release();
        result.message = result.message.map(|message| tools.scrub(&message));
        result.seconds = began.elapsed().as_millis() as f64 / 1e3;
        results.push(result);
        save(&mut results, folder, tolerance, false)?;
        progress.advance(1);
    }
    folder.end(tools.versions())?;
    save(&mut results, folder, tolerance, true)
}

fn save(
    results: &mut [TunedKernel],
    folder: &Folder,
    tolerance: Option<f64>,
    finished: bool,
) -> Result<Tuned> {
    withdraw_winners_that_failed_elsewhere(results);
    results.sort_by(|one, other| other.share.least().total_cmp(&one.share.least()));
    let tuned = Tuned::new(results.to_vec(), tolerance, finished);
    files::write(&folder.root.join(TUNED), tuned.json())?;
    Ok(tuned)
}

/// A variant that is wrong in one shape of a kernel is not trusted in another.
fn withdraw_winners_that_failed_elsewhere(results: &mut [TunedKernel]) {
    for index in 0..results.len() {
        let Some(change) = &results[index].change else { continue };
        let same_kernel = results.iter().filter(|other| other.is_same_kernel(&results[index]));
        let failure =
            same_kernel.flat_map(|other| &other.rejected).find(|rejected| rejected.change == *change);
        if let Some(why) =
            failure.map(|rejected| format!("its fastest variant failed in another shape: {}", rejected.why))
        {
            results[index].keep_original(why);
        }
    }
}
