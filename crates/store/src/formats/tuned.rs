//! `tuned.json`. The winners of schema 1 were built without their neighbours, for single launches and with no hold on their
//! rounding, so only those stay that can be seen to be safe as whole modules.

use super::Format;
use crate::tuned::{Swap, TUNED, Tuned, TunedKernel};
use crate::{Run, captured::Identity};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;
use tilespill_core::kernel::substitution::{Launches, digest_of_contents};
use tilespill_core::{Result, Stated, files, kernel::read::of_cubin, stored::Stored, triton};
use tilespill_cubin::{Cubin, contents};
use tilespill_ptx::{memory, rounding, scan::Module};

/// The `swap` of schema 1: a build of one kernel without its neighbours, and the launch that it takes.
#[derive(Deserialize)]
struct LaunchSwap {
    cubin: String,
    block: [u32; 3],
    dynamic_shared_bytes: u32,
}

/// A result of schema 1, with its winner.
type OldResult<'a> = (&'a TunedKernel, &'a Option<LaunchSwap>);

pub fn read(root: &Path) -> Result<Option<Tuned>> {
    let (path, fix) = (root.join(TUNED), "remove it, and run `tilespill tune` on its folder again");
    let Some(mut stored) = Format::Tuned.read::<Value>(&path, fix)? else { return Ok(None) };
    let damaged = |error| super::damaged(&path, &error, fix);
    let is_of_schema_1 = stored["schema"] == 1;
    let mut launch_swaps = Vec::new();
    let kernels = stored.get_mut("kernels").and_then(Value::as_array_mut).filter(|_| is_of_schema_1);
    for kernel in kernels.into_iter().flatten().filter_map(Value::as_object_mut) {
        launch_swaps
            .push(serde_json::from_value(kernel.remove("swap").unwrap_or_default()).map_err(damaged)?);
    }
    let mut tuned = Stored::<Tuned>::deserialize(stored).map_err(damaged)?.into_record();
    if is_of_schema_1 {
        upgrade(&mut tuned, &launch_swaps, &Run::read(root)?);
    }
    Ok(Some(tuned))
}

fn upgrade(tuned: &mut Tuned, launch_swaps: &[Option<LaunchSwap>], run: &Run) {
    tuned.cuda = run.manifest.gpu().map(|gpu| gpu.cuda.clone());
    let mut withheld: Vec<(Identity, &'static str)> = Vec::new();
    let is_among = |withheld: &[(Identity, _)], kernel: &TunedKernel| {
        withheld.iter().any(|(named, _)| named.is_same_kernel(&kernel.identity))
    };
    let all = tuned.kernels.clone();
    for (kernel, old) in tuned.kernels.iter_mut().zip(launch_swaps) {
        let Some(old) = old else { continue };
        let is_its_shape = |(other, _): &OldResult<'_>| other.identity.is_same_kernel(&kernel.identity);
        match as_a_module(
            kernel,
            old,
            &Vec::from_iter(all.iter().zip(launch_swaps).filter(is_its_shape)),
            run,
        ) {
            Ok(swap) => kernel.swap = Some(swap),
            Err(_) if is_among(&withheld, kernel) => {}
            Err(why) => withheld.push((kernel.identity.clone(), why)),
        }
    }
    // What fails in one shape serves none.
    for kernel in tuned.kernels.iter_mut().filter(|kernel| is_among(&withheld, kernel)) {
        kernel.swap = None;
    }
    tuned.withheld = Some(withheld);
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn as_a_module(
    kernel: &TunedKernel,
    old: &LaunchSwap,
    shapes: &[OldResult<'_>],
    run: &Run,
) -> Result<Swap, &'static str> {
    let winner = &run.artifacts().intact(&old.cubin).ok_or("its cubin is missing or has changed")?[..];
    let launch = kernel.identity.launch;
    require(
        (old.block, old.dynamic_shared_bytes) == (launch.block, launch.dynamic_shared_bytes),
        "it needs another launch",
    )?;
    let has_this_winner = |(_, swap): &OldResult<'_>| swap.as_ref().is_some_and(|it| it.cubin == old.cubin);
    require(
        shapes.iter().filter(|(shape, _)| shape.baseline_us.is_known()).all(has_this_winner),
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
        [&original[..], winner].map(|cubin| Cubin::parse(cubin).map(|it| of_cubin(&it, "", |_| stated)));
    let (Ok([before]), Ok([after]), true) =
        (before.as_deref(), after.as_deref(), variables(&original) == variables(winner))
    else {
        return Err("it lacks the rest of its module");
    };
    let are_all_alike = triton::wrote(&ptx);
    let launches = Launches {
        are_all_alike,
        may_wait: memory::may_wait_for_other_blocks(&module, &entry)
            || shapes.iter().any(|(shape, _)| shape.identity.launch.attributes.cooperative),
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
