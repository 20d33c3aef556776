//! Kernels as the terminal shows them.

use super::{Kernel, Spilled};
use crate::base::text::{Table, count, or_dash, percent};

const LINES_SHOWN: usize = 15;

/// "stores/loads", an upper bound, or a word for neither.
fn pair(stores: Option<u32>, loads: Option<u32>) -> Option<String> {
    Some(format!("{}/{}", stores?, loads?))
}

fn local_spills(kernel: &Kernel) -> String {
    let bound = pair(kernel.spill_store_bytes_at_most, kernel.spill_load_bytes_at_most)
        .map(|bound| format!("unknown, ≤ {bound}"));
    let executed = kernel.executed_spills().map(|count| format!("{count} executed"));
    pair(kernel.figures.spill_store_bytes, kernel.figures.spill_load_bytes)
        .or(bound)
        .or(executed)
        .unwrap_or("unknown".into())
}

pub fn occupancy(kernel: &Kernel) -> String {
    let limit = kernel.figures.occupancy_limit.map_or(String::new(), |limit| format!(" ({})", limit.name()));
    or_dash(kernel.figures.occupancy.map(|fraction| percent(fraction) + &limit))
}

/// What a reader must know besides the numbers.
fn remarks(kernel: &Kernel) -> Vec<String> {
    let frame = or_dash(kernel.figures.stack_bytes);
    let facts = [
        (kernel.local_array_or_call == Some(true) && kernel.figures.spills() == Some(false), format!("its {frame}-byte frame is a local array or a call frame; nothing spilled")),
        (kernel.local_array_or_call == Some(true) && kernel.figures.spills() == Some(true), "its frame also holds a local array or a call frame".into()),
        (kernel.looks_collapsed(), "heavy spills with few registers: try `tilespill advise`, or a minimum of 1 block in its launch bounds".into()),
        (kernel.recursive, "it recurses, so its stack has no static bound".into()),
        (kernel.figures.warp_specialised == Some(true), "warp-specialised: its warps trade registers, so the count misleads".into()),
    ];
    let callees = kernel.callees.iter().map(|callee| {
        format!(
            "callee {} spills {}/{} bytes",
            callee.name, callee.spill_store_bytes, callee.spill_load_bytes
        )
    });
    let unmarked = kernel.callees_using_local_memory.iter().map(|callee| {
        format!(
            "callee {} spills at most {}/{} bytes: a cubin does not tell saved registers from arrays",
            callee.name, callee.spill_store_bytes, callee.spill_load_bytes
        )
    });
    let notices = kernel
        .notices
        .iter()
        .map(|notice| format!("ptxas {}: {}", notice.code.as_deref().unwrap_or("warning"), notice.text));
    facts
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, text)| text)
        .chain(callees)
        .chain(unmarked)
        .chain(notices)
        .collect()
}

pub fn render(kernels: &[Kernel]) -> String {
    let several_sources = kernels.iter().any(|kernel| kernel.source != kernels[0].source);
    let header = [
        "#",
        "arch",
        "regs",
        "spill st/ld",
        "to shared",
        "frame",
        "occupancy",
        "next cliff",
        "max block",
        "kernel",
    ];
    let (mut table, mut below) = (Table::new(header), String::new());
    for (number, kernel) in (1..).zip(kernels) {
        let figures = &kernel.figures;
        table.add([
            number.to_string(),
            or_dash(kernel.target),
            or_dash(figures.registers),
            local_spills(kernel),
            or_dash(pair(figures.shared_spill_store_bytes, figures.shared_spill_load_bytes)),
            or_dash(figures.stack_bytes),
            occupancy(kernel),
            or_dash(
                kernel
                    .next_cliff
                    .map(|cliff| format!("{} at {} regs", percent(cliff.occupancy), cliff.registers)),
            ),
            or_dash(kernel.largest_block),
            if several_sources {
                format!("{}  [{}]", kernel.demangled, kernel.source)
            } else {
                kernel.demangled.clone()
            },
        ]);
        below.extend(remarks(kernel).iter().map(|remark| format!("#{number}: {remark}\n")));
    }
    let reasons = kernels.iter().flat_map(|kernel| {
        ["spill_store_bytes", "occupancy"]
            .map(|field| kernel.unknown.get(field).map(|why| format!("{field} unknown: {why}")))
    });
    let notes: std::collections::BTreeSet<_> =
        kernels.iter().flat_map(|kernel| kernel.notes.clone()).chain(reasons.flatten()).collect();
    below.extend(notes.iter().map(|note| format!("note: {note}\n")));
    if let [kernel] = kernels {
        below += &where_it_spills(kernel);
    }
    let spilling = kernels.iter().filter(|kernel| kernel.may_spill()).count();
    format!(
        "{}{below}{}, {spilling} that spill or may. Sizes are in bytes.\n",
        table.terminal(),
        count(kernels.len(), "kernel")
    )
}

fn where_it_spills(kernel: &Kernel) -> String {
    let table = |title: &str, entries: Vec<(&String, &Spilled)>| {
        let mut table = Table::new([title, "instructions", "stores", "loads"]);
        for (place, spilled) in entries.iter().take(LINES_SHOWN) {
            table.add(
                [place.to_string()].into_iter().chain(
                    [spilled.instructions, spilled.store_bytes, spilled.load_bytes]
                        .map(|count| count.to_string()),
                ),
            );
        }
        if entries.is_empty() { String::new() } else { format!("\n{}", table.terminal()) }
    };
    let mut lines: Vec<_> = kernel.spills_by_line.iter().collect();
    lines.sort_by_key(|(_, spilled)| std::cmp::Reverse(spilled.instructions));
    let hint = if lines.is_empty() && !kernel.spills_by_loop_depth.is_empty() {
        "Build with -lineinfo to see the source lines.\n"
    } else {
        ""
    };
    table("loop depth", kernel.spills_by_loop_depth.iter().collect()) + &table("source line", lines) + hint
}
