//! Advice as the terminal shows it.

use super::advice::Advised;
use crate::base::figure::Figure;
use crate::base::text::{or_dash, percent};
use crate::figures::Figures;

fn in_brief(figures: &Figures) -> String {
    let Figures { registers, spill_store_bytes: local, shared_spill_store_bytes: shared, .. } = figures;
    let mut text = format!("{registers} registers, spill stores {local} bytes local and {shared} shared");
    if figures.has_array_in_loop().is_true() {
        text += &format!(", {} bytes of local array traffic in loops", figures.loop_array_bytes);
    }
    match figures.occupancy {
        Figure::Known(fraction) => text + &format!(", occupancy {}", percent(fraction)),
        Figure::Bounded { most: Some(fraction), .. } => {
            text + &format!(", occupancy at most {}", percent(fraction))
        }
        _ => text,
    }
}

pub fn render(advised: &[Advised]) -> String {
    let mut shown = String::new();
    for Advised { kernel, leave_it, verdict, advice } in advised {
        shown += &format!("{} ({}): {verdict}\n", kernel.demangled, or_dash(kernel.target));
        shown += &format!("  now: {}\n", in_brief(&kernel.figures));
        for note in kernel.notes.iter().map(String::as_str).chain(kernel.figures.occupancy.why()) {
            shown += &format!("  note: {note}\n");
        }
        for notice in &kernel.notices {
            shown += &format!("  note: ptxas said: {}\n", notice.text);
        }
        if kernel.figures.warp_specialised.is_true() {
            shown += "  note: its warps trade registers, so only changes that keep its `setmaxnreg` split served are shown\n";
        }
        if *leave_it && !advice.is_empty() {
            shown += "  If a profile says otherwise, these reduce them:\n";
        }
        for (number, advice) in (1..).zip(advice) {
            shown += &format!("  {number}. {}\n     after: {}\n", advice.change, in_brief(&advice.after));
            if !advice.gains.is_empty() {
                shown += &format!("     gains: {}\n", advice.gains.join("; "));
            }
            let losses = if advice.gives_up.is_empty() {
                "nothing that the cubin shows".into()
            } else {
                advice.gives_up.join("; ")
            };
            shown += &format!("     gives up: {losses}\n");
        }
    }
    shown
}
