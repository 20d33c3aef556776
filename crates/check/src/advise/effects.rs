//! What a change gains and gives up, beyond the figures that are shown before and after it.

use tilespill_core::{Kernel, kernel::Callee, text::percent};

pub fn gains(before: &Kernel, after: &Kernel) -> Vec<String> {
    let mut gains = Vec::new();
    if before.figures.launches.is_false() {
        gains.push("nothing is then seen to keep it from launching".into());
    }
    // A thread's bytes say nothing once there are more or fewer threads.
    let (unit, threads) = match [before, after].map(|kernel| kernel.figures.threads.value()) {
        [Some(old), Some(new)] if old != new => (" a block", [old, new].map(u64::from)),
        _ => ("", [1, 1]),
    };
    let mut compare = |what: &str, bytes: &dyn Fn(&Kernel) -> u32| {
        let (old, new) = (threads[0] * u64::from(bytes(before)), threads[1] * u64::from(bytes(after)));
        if new < old {
            gains.push(format!("{what} fall from {old} to {new} bytes{unit}"));
        }
    };
    if threads[0] != threads[1] {
        compare("spill stores", &|kernel| kernel.figures.spill_stores().least());
    }
    if after.figures.spill_store_bytes.least() >= before.figures.spill_store_bytes.least() {
        compare("spill loads from local memory", &|kernel| kernel.figures.spill_load_bytes.least());
    }
    for &depth in before.memory_by_depth.keys().filter(|&&depth| depth > 0) {
        let place = if depth == 1 { "inside loops".into() } else { format!("{depth} loops deep") };
        compare(&format!("stores and loads {place}"), &|kernel| bytes_from_depth(kernel, depth));
    }
    compare("its callees' spills", &|kernel| Callee::total(&kernel.callees).bytes());
    gains
}

fn bytes_from_depth(kernel: &Kernel, depth: u32) -> u32 {
    kernel.memory_by_depth.range(depth..).map(|(_, spilled)| spilled.traffic.bytes()).sum()
}

pub fn gives_up(before: &Kernel, after: &Kernel) -> Vec<String> {
    let [old, new] = [&before.figures, &after.figures];
    let mut losses = Vec::new();
    match (old.occupancy.most(), new.occupancy.most()) {
        (Some(from), Some(to)) if to < from => {
            let verb = if new.occupancy.is_known() { "falls" } else { "may fall" };
            losses.push(format!("occupancy {verb} from {} to {}", percent(from), percent(to)));
        }
        (Some(_), Some(_)) => {}
        _ if new.registers.least() > old.registers.least() => {
            losses.push(format!("registers rise from {} to {}", old.registers, new.registers));
        }
        _ => {}
    }
    let more_shared = new.shared_bytes.least().saturating_sub(old.shared_bytes.least());
    if more_shared > 0 {
        losses.push(format!("{more_shared} more bytes of shared memory a block"));
    }
    if let (Some(from), Some(to)) = (before.largest_block, after.largest_block)
        && old.threads == new.threads
        && to < from
    {
        losses.push(format!("blocks above {to} threads no longer launch"));
    }
    losses
}
