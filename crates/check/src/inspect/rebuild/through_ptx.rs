//! Building an entry again as Triton does: to PTX, and through ptxas.

use super::build::{Built, Job};
use super::wanted::{BackEnd, Wanted};
use crate::inspect::ptx::kernels_of_assembly;
use crate::inspect::triton::{self, PTXAS_FLAG};
use tilespill_core::triton_cache::compiled::{Compiled, NotBuilt};
use tilespill_core::triton_cache::{options::CompileOptions, rebuilder::Order};
use tilespill_core::{assemble::within_version, toolchain::ptxas::major_release};

pub fn build(job: &Job<'_>, wanted: &Wanted) -> Result<Built, NotBuilt> {
    let order = Order { sm: job.sm, release: wanted.triton.clone(), ..Order::of(job.entry) };
    let outcome = compile_and_assemble(job, &order, wanted);
    // A refusal is the kernel's fault only if these compilers can build anything for the GPU.
    if let Err(NotBuilt::Refused(_)) = outcome
        && let Err(NotBuilt::Refused(why)) = build_an_empty_kernel(job, &order, wanted)
    {
        return Err(NotBuilt::Unknown(format!("these compilers build nothing for sm_{}: {why}", job.sm)));
    }
    outcome
}

fn compile_and_assemble(job: &Job<'_>, order: &Order, wanted: &Wanted) -> Result<Built, NotBuilt> {
    let Job { entry, rebuilder, .. } = *job;
    let changes_only_ptxas =
        wanted.back_end != BackEnd::Triton && wanted.triton.is_none() && entry.sm == job.sm;
    let (input, mut compiled) = if changes_only_ptxas && entry.has("ptx") {
        ("PTX", rebuilder.as_cached(entry)?)
    } else {
        ("TTIR", compile(job, order)?)
    };
    let mut notes = use_wanted_ptxas(&mut compiled, job, wanted)?;
    if order.changes_the_release_of(entry) {
        notes.push(format!(
            "Triton {0} started from an earlier build's TTIR, so what its own front end and `triton.language` \
             would make of the source is not shown",
            compiled.release
        ));
    }

    let (cubin, log) = compiled.assemble(rebuilder.tools)?;
    let stated = triton::overridden(compiled.stated, job.options.stated);
    let kernels = kernels_of_assembly(&compiled.ptx, &cubin, &log, &entry.source(), stated)?;
    let by = format!("Triton {} and ptxas {}", compiled.release, compiled.ptxas.version);
    let mut built = Built::of(&cubin, kernels, input, by, job)?;
    built.kernel.notes.extend(notes);
    built.kernel.ptx_digest = triton::digest_of_ptx(&compiled.ptx);
    Ok(built)
}

/// Another release may refuse TTIR that its own front end would never have written.
fn compile(job: &Job<'_>, order: &Order) -> Result<Compiled, NotBuilt> {
    match job.rebuilder.compile(job.entry, order) {
        Err(NotBuilt::Refused(why)) if order.changes_the_release_of(job.entry) => {
            Err(NotBuilt::Unknown(format!("another release's TTIR was refused by {why}")))
        }
        outcome => outcome,
    }
}

/// Returns the notes on which ptxas that is, and on what had to change for it.
fn use_wanted_ptxas(
    compiled: &mut Compiled,
    job: &Job<'_>,
    wanted: &Wanted,
) -> Result<Vec<String>, NotBuilt> {
    let BackEnd::Ptxas(release) = &wanted.back_end else {
        return Ok(Vec::from_iter(compiled.ptxas_note.take()));
    };
    compiled.ptxas = job.rebuilder.tools.ptxas(release.as_deref())?;
    let (ptx, lowered) = within_version(&compiled.ptx, compiled.ptxas.abilities().max_ptx);
    compiled.ptx = ptx;
    let mut notes = Vec::from_iter(lowered);
    let version = &compiled.ptxas.version;
    if major_release(version) < Some(13) && compiled.flags.iter().any(|flag| flag == PTXAS_FLAG) {
        compiled.flags.retain(|flag| flag != PTXAS_FLAG);
        notes.push(format!(
            "Triton's flag {PTXAS_FLAG} is meant for ptxas 13, and was not given to {version}"
        ));
    }
    Ok(notes)
}

fn build_an_empty_kernel(job: &Job<'_>, order: &Order, wanted: &Wanted) -> Result<(), NotBuilt> {
    let order = Order { options: CompileOptions::default(), ..order.clone() };
    let mut compiled = job.rebuilder.empty_kernel(job.entry, &order)?;
    use_wanted_ptxas(&mut compiled, job, wanted)?;
    compiled.assemble(job.rebuilder.tools).map(drop)
}
