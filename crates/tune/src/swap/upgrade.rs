//! The winners in a tuned.json of schema 1. They were built without their neighbours, for single launches and with no hold on their
//! rounding, so only those stay that can be seen to be safe as whole modules.

use crate::capture::image::digest_of_contents;
use std::path::Path;
use tilespill_check::{advise::Launches, inspect::cubin::kernels, inspect::triton};
use tilespill_core::{Result, figures::launchable::Stated, files};
use tilespill_cubin::{Cubin, contents};
use tilespill_ptx::{memory, rounding, scan::Module};
use tilespill_store::Run;
use tilespill_store::tuned::{LaunchSwap, Swap, Tuned, TunedKernel, read_winner};

/// Gives those a `swap`, and returns one shape of each of the others, with the reason.
pub fn launch_swaps(tuned: &mut Tuned, root: &Path) -> Result<Vec<(TunedKernel, &'static str)>> {
    let run = Run::read(root)?;
    tuned.cuda = run.manifest.gpu().map(|gpu| gpu.cuda.clone());
    let mut outdated: Vec<(TunedKernel, &'static str)> = Vec::new();
    let all = tuned.kernels.clone();
    for kernel in &mut tuned.kernels {
        let Some(old) = &kernel.launch_swap else { continue };
        let shapes: Vec<&TunedKernel> =
            all.iter().filter(|other| other.identity.is_same_kernel(&kernel.identity)).collect();
        match as_a_module(kernel, old, &read_winner(root, &old.cubin)?, &shapes, &run) {
            Ok(swap) => kernel.swap = Some(swap),
            Err(_) if outdated.iter().any(|(named, _)| named.identity.is_same_kernel(&kernel.identity)) => {}
            Err(why) => outdated.push((kernel.clone(), why)),
        }
    }
    // What fails in one shape serves none.
    for kernel in &mut tuned.kernels {
        kernel
            .swap
            .take_if(|_| outdated.iter().any(|(named, _)| named.identity.is_same_kernel(&kernel.identity)));
    }
    Ok(outdated)
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn as_a_module(
    kernel: &TunedKernel,
    old: &LaunchSwap,
    winner: &[u8],
    shapes: &[&TunedKernel],
    run: &Run,
) -> Result<Swap, &'static str> {
    let launch = kernel.identity.launch;
    require(
        (old.block, old.dynamic_shared_bytes) == (launch.block, launch.dynamic_shared_bytes),
        "it needs another launch",
    )?;
    let has_this_winner =
        |shape: &&TunedKernel| shape.launch_swap.as_ref().is_some_and(|it| it.cubin == old.cubin);
    require(
        shapes.iter().filter(|shape| shape.baseline_us.is_known()).all(has_this_winner),
        "it did not win in all its shapes",
    )?;
    let was_reproduced =
        kernel.message.as_ref().is_none_or(|message| !message.contains("was not reproduced"));
    require(was_reproduced, "the program's own build was not reproduced")?;

    let unreadable = "the program's own code is missing from the folder";
    let row = run.rows.iter().find(|row| row.id == kernel.identity.id).ok_or(unreadable)?;
    let [original, ptx] = [&row.cubin, &row.ptx].map(|stored| run.artifacts().intact(stored.as_ref()?));
    let (original, ptx) = (original.ok_or(unreadable)?, files::decode(&ptx.ok_or(unreadable)?));
    let module = Module::new(&ptx);
    let entry = module.entry(&kernel.identity.symbol).ok_or(unreadable)?;
    require(
        kernel.identical.is_true() && !rounding::is_left_to_ptxas(&module, &entry),
        "it may round differently",
    )?;
    require(!memory::reads_its_shared_size(&module, &entry), "it may be told another size of shared memory")?;

    let variables = |cubin: &[u8]| {
        let mut parts = contents(cubin).unwrap_or_default();
        parts.retain(|name, _| name.starts_with(".nv.global") || name.starts_with(".nv.constant3"));
        parts
    };
    let stated = Stated { dynamic_shared_bytes: Some(launch.dynamic_shared_bytes), ..Stated::default() };
    let [before, after] =
        [&original[..], winner].map(|cubin| Cubin::parse(cubin).map(|it| kernels(&it, "", |_| stated)));
    let (Ok([before]), Ok([after]), true) =
        (before.as_deref(), after.as_deref(), variables(&original) == variables(winner))
    else {
        return Err("it lacks the rest of its module");
    };
    let are_all_alike = triton::wrote(&ptx);
    let launches = Launches {
        are_all_alike,
        may_wait: memory::may_wait_for_other_blocks(&module, &entry)
            || shapes.iter().any(|shape| shape.identity.launch.attributes.cooperative),
        follow_its_occupancy: !are_all_alike && memory::reads_its_grid_size(&module, &entry),
    };
    if let Some(why) = launches.why_not_served(before, after) {
        return Err(why);
    }
    Ok(Swap {
        cubin: old.cubin.clone(),
        ptx: row.ptx.clone().unwrap_or_default(),
        replaces: digest_of_contents(&original),
        may_be_in_a_fatbin: !are_all_alike,
        change: kernel.change.clone().unwrap_or_default(),
        gain: kernel.gain,
        identical: true,
    })
}
