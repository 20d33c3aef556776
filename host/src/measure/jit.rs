//! Builds the `jit` points, with the driver at hand.

use crate::assemble::{Assembler, within_version};
use crate::base::{error::Result, files, process::lock, text};
use crate::gpu::{GpuInfo, isolated::Isolated, launcher::Settings};
use crate::run::{Folder, Row, Status, folder::locate};
use std::sync::Mutex;

/// Each compiling process holds a context of its own, of some hundred megabytes.
const MAX_PROCESSES: usize = 8;
/// A process takes a second to start, which is worth it for about this many points.
const POINTS_PER_PROCESS: usize = 8;

pub fn is_for(row: &Row, gpu: &GpuInfo) -> bool {
    row.point.assembler == Assembler::Jit && row.ptx.is_some() && row.point.arch.sm == gpu.arch.sm
}

pub fn compile_all(folder: &Folder, device: &mut Isolated, gpu: &GpuInfo, settings: Settings) -> Result<()> {
    let rows = folder.rows();
    let due: Vec<&Row> = rows
        .iter()
        .filter(|row| is_for(row, gpu) && matches!(row.status, Status::Pending | Status::BuildFailed))
        .collect();
    let same_release = |row: &Row| {
        matches!(row.point.assembler, Assembler::Ptxas(_))
            && row
                .assembler_version
                .as_ref()
                .is_some_and(|version| version.starts_with(&format!("{}.", gpu.cuda)))
    };
    if !due.is_empty() && !rows.iter().any(same_release) {
        text::warn(format_args!(
            "the driver's JIT is from CUDA {0} and no ptxas of this sweep is, so a difference between them may be a version gap; add \"ptxas@{0}.N\" to `assemblers`",
            gpu.cuda
        ));
    }
    let helpers = (due.len() / POINTS_PER_PROCESS)
        .min(rayon::current_num_threads())
        .min(MAX_PROCESSES)
        .saturating_sub(1);
    let (bar, queue) = (text::progress("JIT", due.len()), Mutex::new(due));
    let next = || lock(&queue).pop();
    let work = |device: &mut Isolated| {
        std::iter::from_fn(next).try_for_each(|row| compile(folder, device, gpu, row).map(|()| bar.inc(1)))
    };
    let done = std::thread::scope(|scope| {
        // A GPU in exclusive mode refuses the helpers, and the first process does it all.
        let helper = || Isolated::open(settings).map_or(Ok(()), |(mut device, _)| work(&mut device));
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(helper)).collect();
        work(device).and_then(|()| {
            helpers.into_iter().try_for_each(|helper| helper.join().expect("helpers do not panic"))
        })
    });
    bar.finish_and_clear();
    done
}

fn compile(folder: &Folder, device: &mut Isolated, gpu: &GpuInfo, row: &Row) -> Result<()> {
    let mut row = row.awaiting_jit();
    let compiled = match row.ptx.as_ref().filter(|stored| folder.holds(stored)) {
        Some(stored) => {
            let ptx = files::read_text(&locate(&folder.root, stored)?)?;
            device.jit(&within_version(&ptx, gpu.max_ptx)).map_err(|fault| fault.to_string())
        }
        None => Err("its PTX is missing or has changed; run the sweep again to restore it".into()),
    };
    match compiled {
        Ok((cubin, log)) => folder.attach(&mut row, &cubin, Some(&log))?,
        Err(why) => row.stop(Status::BuildFailed, why),
    }
    folder.record(&row)
}
