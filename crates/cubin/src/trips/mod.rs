//! How often loops run, found by running the machine code on what is known of its inputs.
//!
//! With no launch every input is unknown, and only the counts that are constants of the code come out. A launch adds its scalar
//! arguments, its grid and its block. Moves, integer arithmetic, comparisons and logic are followed bit by bit, through uniform
//! registers and the frame, since ptxas spills counters and packs predicates into words. Whatever another instruction may write
//! is forgotten, so a count is never guessed. A loop has one only if no data can end it sooner, and it is that of the loop as
//! ptxas unrolled it. The one thing assumed is that a wait for an mbarrier ends at its first try.
//! A function with an indirect branch in a loop, or one that takes over four million steps, has no counts.

mod launch;
mod runs;
mod walk;

pub(crate) use launch::Inputs;
pub use launch::KnownLaunch;
pub use runs::Runs;

use crate::{Body, flow::Flow};
use std::borrow::Cow;
use walk::Walker;

/// For each of [`Flow::loops`], how often its body runs each time that it is entered, and 0 if it never is. `None` if that may
/// vary, or is over `most_trips`. A low limit makes it quick.
pub fn constant_trips_up_to(most_trips: u32, body: &Body<'_>, flow: &Flow) -> Vec<Option<u32>> {
    let walked = Walker::new(body, flow, None, most_trips).and_then(|walker| walker.walk(&Inputs::UNKNOWN));
    let of_loop = |index| walked.as_ref()?.trips.get(&index).copied().unwrap_or(Some(0));
    (0..flow.loops.len()).map(of_loop).collect()
}

/// The control flow in which to count. Tile IR sends warps to their roles by an indirect branch, which can be followed. Triton goes
/// back to such a branch in a loop that repeats no work, and that would pass for a loop round everything.
pub fn flow_of<'b>(body: &'b Body<'_>) -> Cow<'b, Flow> {
    let whole = (!body.jump_tables.is_empty()).then(|| Flow::with_indirect_branches(body));
    let never_comes_back = |whole: &Flow| indirect_branches(body).all(|offset| whole.depth_at(offset) == 0);
    whole.filter(never_comes_back).map_or_else(|| Cow::Borrowed(body.flow()), Cow::Owned)
}

fn indirect_branches<'a>(body: &Body<'a>) -> impl Iterator<Item = u32> + use<'a> {
    body.instructions().filter(|(_, instruction)| instruction.branches_indirectly()).map(|(offset, _)| offset)
}
