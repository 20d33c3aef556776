//! `--register-usage-level`, at its two ends and at its default.

use super::ptxas_flag::SetFlag;
use crate::advise::flags::USAGE_LEVEL;
use crate::advise::variant::{Subject, Variant};

const DEFAULT: u32 = 5;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(assembly) = subject.recipe.assembly() else { return Vec::new() };
    let current = assembly.flags.value(USAGE_LEVEL).unwrap_or(DEFAULT);
    let others = [0, DEFAULT, 10].into_iter().filter(|&level| level != current);
    others.map(|value| Variant::of(SetFlag { option: USAGE_LEVEL, value, caveat: None })).collect()
}
