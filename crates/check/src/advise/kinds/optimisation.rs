//! Other levels of optimisation. A lower one has often kept fewer values live at once.

use super::ptxas_flag::SetFlag;
use crate::advise::flags::OPT_LEVEL;
use crate::advise::variant::{Subject, Variant};

const LOWEST: u32 = 1;
const DEFAULT: u32 = 3;
const CAVEAT: &str = "ptxas optimises less, which can cost more than the spills did";

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(assembly) = subject.recipe.assembly() else { return Vec::new() };
    let current = assembly.flags.value(OPT_LEVEL).unwrap_or(DEFAULT);
    (LOWEST..=DEFAULT).filter(|&level| level != current).map(at_level).collect()
}

pub fn lowest() -> Variant {
    at_level(LOWEST)
}

fn at_level(level: u32) -> Variant {
    Variant::of(SetFlag { option: OPT_LEVEL, value: level, caveat: (level < DEFAULT).then_some(CAVEAT) })
}
