//! The messages whose explanation needs more than their own words: the PTX, the GPU, or arithmetic.

use super::explanation::{Explanation, MessageContext};
use super::targets;
use crate::diagnostics::Severity::Error;
use regex::Captures;
use tilespill_core::{occupancy::largest_block, pattern};

pub fn explain(message: &str, line: Option<usize>, context: &MessageContext<'_>) -> Option<Explanation> {
    let unknown_architecture = pattern!(
        r"Value '((?:sm|compute)_\w+)' is not defined for option '(?:gpu-name|gpu-architecture|arch)'|Unsupported (?:\.target|gpu architecture) '((?:sm|compute)_\w+)'"
    );
    if let Some(found) = unknown_architecture.captures(message) {
        return Some(targets::unknown_architecture(found.get(1).or(found.get(2))?.as_str(), context));
    }
    if message.contains("SM version specified by .target is higher than default SM version assumed") {
        return Some(targets::target_above_gpu(context));
    }
    if let Some((name, target)) = targets::refused_feature(message) {
        return Some(targets::lacking_feature(name, target, context));
    }
    let insufficient = pattern!(
        r"Insufficient registers \((?<have>[0-9]+)\).* in function (?<function>.+?)\. Try to compile with register target of (?<need>[0-9]+)"
    );
    if let Some(found) = insufficient.captures(message) {
        return Some(insufficient_registers(&found, context));
    }
    let found = pattern!(r"Parsing error near '(.*)': ").captures(message)?;
    Some(syntax(&found[1], context.source_line(line)))
}

fn insufficient_registers(found: &Captures<'_>, context: &MessageContext<'_>) -> Explanation {
    let need = found["need"].parse().unwrap_or(u32::MAX);
    let entry = context.module.and_then(|module| module.entry(&found["function"]));
    let bounds = entry.map(|entry| entry.bounds).unwrap_or_default();
    let limit = match (bounds.max_regs, bounds.threads(), bounds.min_blocks) {
        (Some(cap), ..) if cap < need => "`.maxnreg` leaves".into(),
        (_, Some(threads), Some(blocks @ 2..)) => format!("{blocks} blocks of {threads} threads leave"),
        (_, Some(threads), _) => format!("{threads} threads leave"),
        _ => "its launch bounds or register cap leave".into(),
    };
    let have = &found["have"];
    let cause = format!(
        "{limit} {have} registers, and one instruction needs {need}; `setmaxnreg` does not raise this limit"
    );
    let threads = largest_block(need, None);
    let fix = format!(
        "allow {need} registers: at most {threads} threads an SM in the launch bounds, and no lower cap; or use a smaller instruction"
    );
    Explanation::new("insufficient-registers", Error, cause, fix)
        .with("function", &found["function"])
        .with("threads", threads)
}

fn syntax(near: &str, source_line: Option<&str>) -> Explanation {
    const NO_DOTS: &str = "a name has only letters, digits, `_` and `$`";
    let ends_a_name = |line: &str| {
        let names = pattern!(
            r"(?:\.entry|\.func|\.[bsuf](?:8|16|32|64)|call(?:\.uni)?|bra(?:\.uni)?|\))\s+[A-Za-z_$%][\w$]*(\.\w+)"
        );
        names.captures_iter(line).any(|found| &found[1] == near)
    };
    if source_line.is_some_and(ends_a_name) {
        let cause = format!("a name may not hold a dot, and this one goes on with `{near}`");
        return Explanation::new("dot-in-name", Error, cause, format!("rename it: {NO_DOTS}"));
    }
    let mut fix =
        "look there and just before it for a missing comma or semicolon, often from inline assembly"
            .to_owned();
    if source_line.is_none() && near.starts_with('.') {
        fix += &format!("; or for a dot in a name, as {NO_DOTS}");
    }
    Explanation::new("syntax", Error, format!("the syntax is wrong at `{near}`"), fix)
}
