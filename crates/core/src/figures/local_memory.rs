//! What a kernel keeps in memory rather than in registers: spills, and arrays.

use crate::Figure;
use tilespill_cubin::{Body, Kernel, Space, Traffic, Unmarked, sass::Access};

/// A frame is a multiple of this.
const FRAME_ALIGNMENT: u32 = 8;

/// The entry's own spill stores and loads to one space. Unmarked ones are bounded by all accesses there.
pub fn spills(kernel: &Kernel<'_>, space: Space) -> [Figure<u32>; 2] {
    let body = &kernel.body;
    let why = match &body.spills {
        Ok(spills) => return exactly(Traffic::to(space, spills)),
        Err(why) => *why,
    };
    let cannot_spill_to_shared = why == Unmarked::OldAssembler || kernel.static_shared_bytes == 0;
    if space == Space::Shared && cannot_spill_to_shared {
        return exactly(Traffic::default());
    }
    bounded_by_all_accesses(body, space, &why.to_string())
}

/// A callee's spill stores and loads. The saving of registers round a call counts, and is not marked.
pub fn callee_spills(body: &Body<'_>) -> [Figure<u32>; 2] {
    let marked = body.spills.as_deref().unwrap_or_default();
    let mut least = Traffic::default();
    for &spill in marked {
        least.add(spill);
    }
    if !body.code.readable() {
        return bounded_by_all_accesses(body, Space::Local, "code from before Volta is not read");
    }
    let unmarked = Traffic::to(Space::Local, body.other_local_accesses());
    let why = "a cubin does not tell saved registers from arrays";
    [
        Figure::between(least.store_bytes, Some(least.store_bytes + unmarked.store_bytes), why),
        Figure::between(least.load_bytes, Some(least.load_bytes + unmarked.load_bytes), why),
    ]
}

pub fn exactly(traffic: Traffic) -> [Figure<u32>; 2] {
    [Figure::Known(traffic.store_bytes), Figure::Known(traffic.load_bytes)]
}

fn bounded_by_all_accesses(body: &Body<'_>, space: Space, why: &str) -> [Figure<u32>; 2] {
    if !body.code.readable() {
        return [Figure::unknown(why), Figure::unknown(why)];
    }
    let all = Traffic::to(space, &body.accesses(space));
    [Figure::at_most(all.store_bytes, why), Figure::at_most(all.load_bytes, why)]
}

/// Every byte of a spill slot is stored at least once, so a larger frame holds something else too.
pub fn frame_exceeds_spills(frame_bytes: u32, spill_store_bytes: u32) -> bool {
    u64::from(frame_bytes) > u64::from(spill_store_bytes).next_multiple_of(FRAME_ALIGNMENT.into())
}

/// Whether the frame holds something other than spills: a local array or a call's arguments.
pub fn holds_array_or_call(kernel: &Kernel<'_>) -> Figure<bool> {
    match &kernel.body.spills {
        _ if kernel.frame_bytes == 0 => Figure::Known(false),
        Ok(spills) => {
            let has_local_spills = Traffic::to(Space::Local, spills).bytes() > 0;
            Figure::Known(!has_local_spills || !kernel.body.other_local_accesses().is_empty())
        }
        Err(why) => Figure::unknown(why),
    }
}

/// Bytes that the kernel and its callees move inside loops to and from local memory, other than by spilling.
pub fn loop_array_bytes(kernel: &Kernel<'_>) -> Figure<u32> {
    if kernel.call_stack_bytes == 0 {
        return Figure::Known(0);
    }
    if !kernel.body.code.readable() {
        return Figure::unknown("code from before Volta is not read");
    }
    let spill_stores = spills(kernel, Space::Local)[0].least();
    let has_room_for_an_array = frame_exceeds_spills(kernel.call_stack_bytes, spill_stores);
    let mut total = Figure::Known(0);
    for body in kernel.bodies() {
        let local = body.other_local_accesses();
        let generic = if has_room_for_an_array { body.accesses(Space::Generic) } else { Vec::new() };
        if local.is_empty() && generic.is_empty() {
            continue;
        }
        let flow = body.flow();
        let in_loops = |accesses: &[Access]| -> u32 {
            accesses.iter().filter(|access| flow.depth_at(access.offset) > 0).map(|access| access.bytes).sum()
        };
        total = total.plus(&match &body.spills {
            Ok(_) => Figure::Known(in_loops(local)),
            Err(why) => Figure::at_most(in_loops(local), why),
        });
        total = total
            .plus(&Figure::at_most(in_loops(&generic), "generic pointers in a loop may lead into its frame"));
    }
    total
}
