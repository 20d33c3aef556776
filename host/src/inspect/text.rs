//! Kernels of which there is only a report: build logs, profiler exports and run folders.

use super::{Callee, Kernel, Options};
use crate::base::error::{Error, Result};
use crate::diagnose::{ncu, report};
use crate::figures::Figures;
use crate::run::Run;

pub fn kernels_of_log(log: &str, source: &str, options: &Options) -> Vec<Kernel> {
    let kernel = |entry: report::Reported| {
        let mut kernel = Kernel::named(&entry.name, entry.target.or(options.arch), source);
        kernel.figures = Figures {
            threads: options.threads,
            registers: entry.registers,
            stack_bytes: entry.frame.map(|frame| frame.stack_bytes),
            spill_store_bytes: entry.frame.map(|frame| frame.spill_store_bytes),
            spill_load_bytes: entry.frame.map(|frame| frame.spill_load_bytes),
            shared_bytes: entry
                .registers
                .map(|_| entry.shared_bytes.saturating_add(options.dynamic_shared.unwrap_or(0))),
            ..Figures::default()
        };
        // Every byte of a spill slot is stored at least once, so a larger frame holds something else too.
        kernel.local_array_or_call =
            entry.frame.map(|frame| frame.stack_bytes > frame.spill_store_bytes.saturating_add(7) / 8 * 8);
        kernel.callees = Callee::all_in(&entry);
        kernel.notices = entry.notices;
        let barriers = entry.barriers.unwrap_or(0);
        kernel.target.into_iter().for_each(|target| kernel.figures.find_occupancy(target, barriers));
        kernel.finish(barriers, "the log does not give it");
        kernel
    };
    report::parse(log).into_iter().map(kernel).collect()
}

/// One kernel for each distinct name and launch shape, from the launch that spilled most.
pub fn kernels_of_export(text: &str, source: &str, options: &Options) -> Result<Vec<Kernel>> {
    let fix = "export it again with `ncu --csv --page raw`";
    let launches = ncu::parse(text).map_err(|problem| Error::input(source, problem, fix))?;
    if launches.is_empty() {
        return Err(Error::input(source, "the export has a header and no launches", fix));
    }
    let mut distinct = std::collections::BTreeMap::<_, Kernel>::new();
    for launch in launches {
        let mut kernel = Kernel::named(
            &launch.kernel,
            launch.capability.as_ref().and_then(|text| text.parse().ok()).or(options.arch),
            source,
        );
        let count = |metric| launch.value(metric).map(|value| value.round() as u32);
        kernel.figures.registers = count(ncu::REGISTERS);
        kernel.figures.threads = launch.threads.or(count(ncu::BLOCK_SIZE)).or(options.threads);
        kernel.figures.shared_bytes = count(ncu::STATIC_SHARED)
            .map(|fixed| fixed.saturating_add(count(ncu::DYNAMIC_SHARED).unwrap_or(0)));
        kernel.target.into_iter().for_each(|target| kernel.figures.find_occupancy(target, 0));
        // Its own figure also knows the shared-memory carve-out of that launch.
        kernel.figures.occupancy = launch
            .value(ncu::THEORETICAL_OCCUPANCY)
            .map(|percent| percent / 100.0)
            .or(kernel.figures.occupancy);
        kernel.profile = Some(launch.contract_metrics(&mut kernel.unknown));
        kernel.finish(0, "the export does not give it");
        let key = (
            kernel.name.clone(),
            kernel.arch,
            kernel.figures.registers,
            kernel.figures.threads,
            kernel.figures.shared_bytes,
        );
        if distinct.get(&key).is_none_or(|earlier| earlier.executed_spills() < kernel.executed_spills()) {
            distinct.insert(key, kernel);
        }
    }
    Ok(distinct.into_values().collect())
}

/// The points of a run, each named by its parameters. A point that failed has no figures.
pub fn kernels_of_run(run: &Run) -> Vec<Kernel> {
    let kernel = |row: &crate::run::Row| {
        let point = &row.point;
        let name = format!("{} {} {} {}", point.motif, point.frontend, point.assembler, point.params);
        let mut kernel =
            Kernel::named(&name, row.target.or(Some(point.arch)), &run.root.display().to_string());
        (kernel.arch, kernel.figures) =
            (Some(point.arch), if row.is_ok() { row.figures.clone() } else { Figures::default() });
        let notices = row.warnings.iter().filter_map(|warning| warning.strip_prefix("ptxas: "));
        kernel.notices = notices.map(|text| report::Notice { code: None, text: text.into() }).collect();
        kernel.notes.extend(row.message.as_ref().map(|message| format!("{}: {message}", row.status)));
        kernel.profile.clone_from(&row.profile);
        kernel.finish(0, "the point failed");
        kernel
    };
    run.rows.iter().filter(|row| row.is_ok() || row.status.is_failure()).map(kernel).collect()
}
