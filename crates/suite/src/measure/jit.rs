//! Builds the `jit` points, with the driver at hand.

use std::sync::Mutex;
use tilespill_core::events::{Listener, Progress};
use tilespill_core::toolchain::ptxas::is_of_release;
use tilespill_core::{Assembler, GpuInfo, Result, files, ptx_text::within_version, sync::lock};
use tilespill_gpu::device::{Jit, JitOutput, Settings};
use tilespill_store::{Folder, Row, Status};

/// Each compiling process holds a context of its own, of some hundred megabytes.
const MAX_PROCESSES: usize = 8;
/// A process takes a second to start, which is worth it for about this many points.
const POINTS_PER_PROCESS: usize = 8;

pub fn is_for(row: &Row, gpu: &GpuInfo) -> bool {
    row.point.assembler == Assembler::Jit && row.ptx.is_some() && row.point.arch.sm == gpu.arch.sm
}

/// The points that are left, which several processes take from.
struct Queue<'a> {
    folder: &'a Folder,
    gpu: &'a GpuInfo,
    rows: Mutex<Vec<Row>>,
    progress: Box<dyn Progress>,
}

pub fn compile_all<J: Jit>(
    folder: &Folder,
    jit: &mut J,
    gpu: &GpuInfo,
    settings: Settings,
    listener: &dyn Listener,
) -> Result<()> {
    let mut due = folder.rows();
    let has_the_drivers_release = due.iter().any(|row| is_from_ptxas_of(row, &gpu.cuda));
    due.retain(|row| is_for(row, gpu) && matches!(row.status, Status::Pending | Status::BuildFailed));
    if !due.is_empty() && !has_the_drivers_release {
        listener.warn(&format!(
            "the driver's JIT is from CUDA {0} and no ptxas of this sweep is, so a difference between them may be \
             a version gap; add \"ptxas@{0}\" to `assemblers`",
            gpu.cuda
        ));
    }
    let processes = (due.len() / POINTS_PER_PROCESS).min(rayon::current_num_threads()).min(MAX_PROCESSES);
    let queue =
        Queue { folder, gpu, progress: listener.begin("JIT", Some(due.len())), rows: Mutex::new(due) };
    std::thread::scope(|scope| {
        // If no other process can be had, the first does it all.
        let help = || match J::another(settings) {
            Some(mut other) => queue.work_off(&mut other),
            None => Ok(()),
        };
        let helpers: Vec<_> = (1..processes).map(|_| scope.spawn(help)).collect();
        queue.work_off(jit)?;
        for helper in helpers {
            helper.join().expect("helpers do not panic")?;
        }
        Ok(())
    })
}

fn is_from_ptxas_of(row: &Row, cuda: &str) -> bool {
    let version = row.assembler_version.as_deref().unwrap_or_default();
    matches!(row.point.assembler, Assembler::Ptxas(_)) && is_of_release(version, cuda)
}

impl Queue<'_> {
    fn next(&self) -> Option<Row> {
        lock(&self.rows).pop()
    }

    fn work_off(&self, jit: &mut impl Jit) -> Result<()> {
        while let Some(row) = self.next() {
            let mut row = row.awaiting_jit();
            self.compile(jit, &mut row)?;
            self.folder.record(&row)?;
            self.progress.advance(1);
        }
        Ok(())
    }

    fn compile(&self, jit: &mut impl Jit, row: &mut Row) -> Result<()> {
        let Some(ptx) = row.ptx.as_ref().and_then(|stored| self.folder.artifacts().intact(stored)) else {
            row.stop(
                Status::BuildFailed,
                "its PTX is missing or has changed; run the sweep again to restore it",
            );
            return Ok(());
        };
        let (ptx, lowered) = within_version(&files::decode(&ptx), self.gpu.max_ptx);
        row.warnings.extend(lowered);
        match jit.compile(&ptx) {
            Ok(JitOutput { cubin: Some(cubin), log }) => self.folder.attach(row, &cubin, Some(&log))?,
            Ok(JitOutput { cubin: None, log }) => self.folder.attach_log(row, &log)?,
            Err(fault) => row.stop(Status::BuildFailed, fault),
        }
        Ok(())
    }
}
