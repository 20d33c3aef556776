//! The entries of a Triton cache on other GPUs, or under other compilers.

pub mod job;
pub mod view;

use super::{reader::KernelReader, reading::Reading};
use crate::walk::selection::Selection;
use crate::why::analysis::{Depth, analyse_built};
use job::{Rebuild, RebuildJob, RebuildOptions};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tilespill_core::kernel::{Form, Rebuilt};
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Failure, Kernel, Result, Skipped, Toolchain, triton_cache::entry::Entry};
use tilespill_ptx::Arch;

/// One config of one kernel: an entry for each GPU that the cache has it for. The earliest GPU comes first.
struct CachedConfig<'a> {
    entries: Vec<&'a Entry>,
    /// The first one's kernel. Other builds start from that entry, and are compared with this.
    cached: Arc<Kernel>,
}

/// Where the figures of one config on one GPU come from.
enum ReadOrBuild<'a> {
    Read(&'a Entry),
    Build(RebuildJob<'a>),
}

pub fn read(
    entries: &[Entry],
    selection: &Selection,
    wanted: &RebuildOptions,
    rebuilder: &Rebuilder<'_>,
) -> Result<Reading> {
    let tools = rebuilder.tools;
    // An entry's cubin is read only for a GPU that it serves, and its PTX is never retargeted.
    let selection = &selection.for_gpu(None);
    let configs: Vec<CachedConfig<'_>> = by_config(entries, selection)
        .into_par_iter()
        .map(|group| CachedConfig::of(group, selection, tools))
        .collect();

    let mut steps = Vec::new();
    for config in &configs {
        steps.extend(
            config.steps(wanted, selection, rebuilder).into_iter().map(|step| (step, &config.cached)),
        );
    }
    let builds = steps.iter().filter(|(step, _)| matches!(step, ReadOrBuild::Build(_))).count();
    let progress = (builds > 0).then(|| tools.listener.begin("building again", Some(builds)));
    let take = |(step, cached): &(ReadOrBuild<'_>, &Arc<Kernel>)| {
        let mut reading = match step {
            ReadOrBuild::Read(entry) => read_entry(entry, selection, tools),
            ReadOrBuild::Build(job) => {
                let kernel = build(job, wanted, selection)?;
                if let Some(progress) = &progress {
                    progress.advance(1);
                }
                vec![kernel].into()
            }
        };
        reading.cached =
            reading.kernels.iter().map(|kernel| (kernel.source.clone(), Arc::clone(cached))).collect();
        Ok(reading)
    };
    let parts: Vec<Reading> = steps.par_iter().with_max_len(1).map(take).collect::<Result<_>>()?;
    let mut reading: Reading = parts.into_iter().collect();
    if !reading.kernels.is_empty() {
        reading.gpus.extend(&wanted.gpus);
    }
    Ok(reading)
}

fn read_entry(entry: &Entry, selection: &Selection, tools: &Toolchain) -> Reading {
    KernelReader { selection, tools }
        .read(|walker| Ok(walker.entry(entry)))
        .expect("an entry that fails is skipped")
}

fn by_config<'a>(entries: &'a [Entry], selection: &Selection) -> Vec<Vec<&'a Entry>> {
    let mut groups = BTreeMap::<_, Vec<&Entry>>::new();
    for entry in entries.iter().filter(|entry| selection.wants_symbol(&entry.name)) {
        groups.entry((&entry.name, entry.config.to_string())).or_default().push(entry);
    }
    groups.into_values().collect()
}

impl<'a> CachedConfig<'a> {
    fn of(mut entries: Vec<&'a Entry>, selection: &Selection, tools: &Toolchain) -> Self {
        entries.sort_by_key(|entry| entry.sm);
        let first = entries[0];
        let selection = Selection { depth: Depth::Figures, ..selection.clone() };
        let Reading { kernels, skipped, .. } = read_entry(first, &selection, tools);
        let cached = kernels.into_iter().next().unwrap_or_else(|| {
            let why = skipped.first().map_or("it holds no kernel", |skipped| &skipped.why);
            without_figures(first, first.sm, Form::Cubin, &format!("the cached cubin was not read: {why}"))
        });
        Self { entries, cached: Arc::new(cached) }
    }

    fn steps(
        &self,
        wanted: &RebuildOptions,
        selection: &'a Selection,
        rebuilder: &'a Rebuilder<'a>,
    ) -> Vec<ReadOrBuild<'a>> {
        let step_for = |entry: &'a Entry, sm: u32| {
            // Triton compiles anew for each GPU, even one that could load the cubin. That needs the TTIR.
            let loads_there = self.cached.target.is_some_and(|target| target.cubin_loads_on(Arch::plain(sm)));
            let is_for_it = entry.sm == sm || (loads_there && !entry.has("ttir"));
            if is_for_it && entry.code_file().is_some() && !wanted.changes_a_compiler() {
                ReadOrBuild::Read(entry)
            } else {
                ReadOrBuild::Build(RebuildJob { entry, sm, stated: selection.stated, rebuilder })
            }
        };
        if wanted.gpus.is_empty() {
            return self.entries.iter().map(|entry| step_for(entry, entry.sm)).collect();
        }
        let entry_for =
            |sm: u32| self.entries.iter().find(|entry| entry.sm == sm).unwrap_or(&self.entries[0]);
        let sms: BTreeSet<u32> = wanted.gpus.iter().map(|gpu| gpu.sm).collect();
        sms.into_iter().map(|sm| step_for(entry_for(sm), sm)).collect()
    }
}

/// A build that fails gives a kernel too, of which every figure is unknown.
fn build(job: &RebuildJob<'_>, wanted: &RebuildOptions, selection: &Selection) -> Result<Kernel> {
    let RebuildJob { entry, sm, .. } = *job;
    let mut rebuilt = Rebuilt { cached_arch: Arch::plain(entry.sm), by: None, compiles: None, message: None };
    let mut kernel = match job.build(wanted) {
        Ok(Rebuild { mut kernel, cubin, recipe, by }) => {
            rebuilt.by = Some(by);
            rebuilt.compiles = Some(true);
            analyse_built(
                std::slice::from_mut(&mut kernel),
                &cubin,
                &recipe,
                &entry.source(),
                false,
                selection,
            );
            kernel
        }

        Err(Failure::Refused(why)) => {
            let kernel = without_figures(entry, sm, Form::Rebuilt, &format!("it does not compile: {why}"));
            rebuilt.compiles = Some(false);
            rebuilt.message = Some(why);
            kernel
        }
        Err(failure) => {
            let why = failure.reason()?;
            let kernel = without_figures(entry, sm, Form::Rebuilt, &format!("it was not built: {why}"));
            rebuilt.message = Some(why);
            kernel
        }
    };
    if entry.sm != sm {
        kernel.notes.push(format!(
            "the TTIR is as Triton specialised it for sm_{}: tile sizes, code paths, inline PTX and autotuner \
             configs that the Python chose by GPU stay as they were there",
            entry.sm
        ));
    }
    kernel.form = Some(Form::Rebuilt);
    kernel.rebuilt = Some(rebuilt);
    kernel.describe_by(entry);
    Ok(kernel)
}

fn without_figures(entry: &Entry, sm: u32, form: Form, why: &str) -> Kernel {
    Kernel::named(&entry.name, Some(Arch::plain(sm)), &entry.source(), form, why)
}

/// Kernels that are in no Triton cache cannot be built by another compiler, and must not pass for having been.
pub fn skip_all(reading: Reading) -> Reading {
    let mut skipped = reading.skipped;
    let sources: BTreeSet<String> = reading.kernels.into_iter().map(|kernel| kernel.source).collect();
    for source in sources {
        skipped.push(Skipped {
            source,
            why: "it is no entry of a Triton cache, so it cannot be built again".into(),
            fix: "give --triton, --assembler and --tile-ir a Triton or Inductor cache; for PTX, use --ptxas"
                .into(),
            digest: None,
        });
    }
    Reading { skipped, not_loadable: reading.not_loadable, ..Reading::default() }
}
