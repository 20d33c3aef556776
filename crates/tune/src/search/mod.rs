//! The tuning stage: replays each captured kernel under the variants of `advise`, and keeps what is really faster.

mod candidates;
mod kernel;
mod rough_timing;
mod variants;
mod verdict;

use crate::replay::replayer;
use kernel::{PendingKernel, Tuner};
use std::time::Instant;
use tilespill_check::advise::{AdviseOptions, ChangedModule};
use tilespill_core::{Result, Toolchain, files};
use tilespill_gpu::device::{Device, Settings};
use tilespill_gpu::isolated::Isolated;
use tilespill_store::Folder;
use tilespill_store::captured::{Capture, CapturedKernel};
use tilespill_store::tuned::{Swap, TUNED, Tuned, TunedKernel, Verdict, read_winner};
use verdict::Triage;

pub struct TuneOptions {
    /// The largest relative error of variants that round differently. Without one they are not tried.
    pub tolerance: Option<f64>,
    pub variants: AdviseOptions,
    /// Also time what `advise` would have chosen.
    pub scores_advice: bool,
    /// Also those kernels that seem to have nothing to gain.
    pub tunes_all: bool,
    pub settings: Settings,
}

/// Kernels that an earlier run with the same tolerance, and with or without rewrites as this one, has finished are left as they are.
pub fn run(
    folder: &mut Folder,
    capture: &Capture,
    choices: &TuneOptions,
    tools: &Toolchain,
) -> Result<Tuned> {
    let TuneOptions { tolerance, scores_advice, settings, .. } = *choices;
    let earlier = Tuned::read(&folder.root)?.filter(|earlier| {
        (earlier.tolerance, earlier.rewrites) == (tolerance, choices.variants.rewrites)
            && earlier.withheld.is_none()
    });
    let cuda = earlier.as_ref().and_then(|earlier| earlier.cuda.clone());
    let mut results = still_good(earlier.map(|earlier| earlier.kernels).unwrap_or_default(), scores_advice);
    let due = due_kernels(capture, folder, choices.tunes_all, &mut results);
    if due.is_empty() {
        return save(&mut results, folder, choices, cuda, true);
    }

    let (device, gpu) = Isolated::open(settings)?;
    let cuda = Some(gpu.cuda.clone());
    replayer::in_stage("tune", folder, (device, gpu), settings.seed, &choices.variants, tools, |replayer| {
        let folder = replayer.folder;
        let mut tuner = Tuner { replayer, tolerance, scores_advice };
        save(&mut results, folder, choices, cuda.clone(), false)?;
        let progress = tools.listener.begin("tuning", Some(due.len()));
        for kernel in due {
            tune_and_add(kernel, &mut tuner, &mut results, tools)?;
            save(&mut results, folder, choices, cuda.clone(), false)?;
            progress.advance(1);
        }
        Ok(())
    })?;
    save(&mut results, folder, choices, cuda, true)
}

fn tune_and_add<'a>(
    kernel: PendingKernel<'a>,
    tuner: &mut Tuner<'a, '_>,
    results: &mut Vec<TunedKernel>,
    tools: &Toolchain,
) -> Result<()> {
    let began = Instant::now();
    let code = &kernel.shapes[0].identity.code;
    let is_of_its_module = |result: &TunedKernel| result.identity.code == *code;
    let earlier =
        results.iter().filter(|result| is_of_its_module(result)).find_map(|result| result.swap.as_ref());
    let earlier = earlier.map(|swap| changed_module(swap, tuner.replayer.folder)).transpose()?;
    let mut shapes = tuner.tune(kernel, earlier.as_ref())?;
    tuner.replayer.device.release();
    let seconds = (began.elapsed().as_millis() / shapes.len() as u128) as f64 / 1e3;
    for shape in &mut shapes {
        shape.message = shape.message.as_ref().map(|message| tools.scrub(message));
        shape.seconds = seconds;
    }
    // The newest build of a module has all its winners.
    if let Some(newest) = shapes.iter().find_map(|shape| shape.swap.as_ref()) {
        for swap in
            results.iter_mut().filter(|result| is_of_its_module(result)).flat_map(|result| &mut result.swap)
        {
            swap.cubin.clone_from(&newest.cubin);
            swap.ptx.clone_from(&newest.ptx);
        }
    }
    results.extend(shapes);
    Ok(())
}

/// A kernel is tuned again in all its shapes, and a winner is taken back with all others of its module.
fn still_good(mut results: Vec<TunedKernel>, scores_advice: bool) -> Vec<TunedKernel> {
    // That is decided anew, at no cost.
    results.retain(|result| result.status != Verdict::NothingToGain);
    let lacks_its_score =
        |result: &TunedKernel| scores_advice && result.baseline_us.is_known() && result.advice.is_none();
    let mut again: Vec<TunedKernel> = results
        .extract_if(.., |result| result.status == Verdict::Failed || lacks_its_score(result))
        .collect();
    while let Some(redone) = again.pop() {
        let shares_its_cubin =
            |result: &TunedKernel| redone.swap.is_some() && result.identity.code == redone.identity.code;
        again.extend(results.extract_if(.., |result| {
            result.identity.is_same_kernel(&redone.identity) || shares_its_cubin(result)
        }));
    }
    results
}

/// Those with a recording and no result, by falling share. The other shapes get their final results.
fn due_kernels<'a>(
    capture: &'a Capture,
    folder: &Folder,
    tunes_all: bool,
    results: &mut Vec<TunedKernel>,
) -> Vec<PendingKernel<'a>> {
    let mut due: Vec<PendingKernel<'a>> = Vec::new();
    for shape in &capture.kernels {
        if results.iter().any(|result| result.identity.id == shape.identity.id) {
            continue;
        }
        let (row, result) = match verdict::triage(shape, capture, folder.row(&shape.identity.id), tunes_all) {
            Triage::Tune(row, result) => (*row, result),
            Triage::Skip(result) => {
                results.push(result);
                continue;
            }
        };
        let is_its_kernel = |other: &&CapturedKernel| other.identity.is_same_kernel(&shape.identity);
        match due.iter_mut().find(|kernel| is_its_kernel(&kernel.shapes[0])) {
            Some(kernel) => kernel.recorded.push((shape, row, result)),
            None => due.push(PendingKernel {
                shapes: capture.kernels.iter().filter(is_its_kernel).collect(),
                recorded: vec![(shape, row, result)],
            }),
        }
    }
    due
}

fn changed_module(swap: &Swap, folder: &Folder) -> Result<ChangedModule> {
    let [ptx, cubin] = [&swap.ptx, &swap.cubin].map(|stored| read_winner(&folder.root, stored));
    Ok(ChangedModule { ptx: files::decode(&ptx?), cubin: cubin? })
}

fn save(
    results: &mut [TunedKernel],
    folder: &Folder,
    choices: &TuneOptions,
    cuda: Option<String>,
    finished: bool,
) -> Result<Tuned> {
    results.sort_by(|one, other| other.share.least().total_cmp(&one.share.least()));
    let tuned = Tuned::new(results.to_vec(), choices.tolerance, cuda, finished);
    let tuned = Tuned { rewrites: choices.variants.rewrites, ..tuned };
    files::write(&folder.root.join(TUNED), tuned.json())?;
    Ok(tuned)
}
