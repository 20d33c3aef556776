//! Tile IR's hints: the blocks that an SM should hold, and the warps that compute.

use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Stage, Subject, Variant};
use tilespill_core::assemble::Failure;

#[derive(Clone, Copy, PartialEq)]
struct Hint {
    in_bytecode: &'static str,
    /// As cuTile's `@ct.kernel` takes it.
    keyword: &'static str,
}

const OCCUPANCY: Hint = Hint { in_bytecode: "occupancy", keyword: "occupancy" };
const WORKER_WARPS: Hint =
    Hint { in_bytecode: crate::advise::kinds::WORKER_WARPS, keyword: "num_worker_warps" };

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Recipe::TileIr { bytecode, sm } = subject.recipe else { return Vec::new() };
    let stated = bytecode.hints(&subject.kernel.name, *sm);
    let stated = |hint: Hint| stated.get(hint.in_bytecode).copied();
    let blocks = stated(OCCUPANCY).unwrap_or(subject.kernel.figures.blocks_per_sm.least() as usize);

    let mut settings = vec![(WORKER_WARPS, 4), (WORKER_WARPS, 8)];
    for occupancy in [1, blocks / 2, blocks.saturating_sub(1), blocks.saturating_add(1)] {
        if occupancy > 0 && !settings.contains(&(OCCUPANCY, occupancy)) {
            settings.push((OCCUPANCY, occupancy));
        }
    }
    settings.retain(|&(hint, value)| stated(hint) != Some(value));
    settings.into_iter().map(|(hint, value)| Variant::of(SetHint { hint, value })).collect()
}

struct SetHint {
    hint: Hint,
    value: usize,
}

impl Change for SetHint {
    fn setting(&self) -> &'static str {
        self.hint.in_bytecode
    }

    fn stage(&self) -> Stage {
        Stage::Compiler
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let Recipe::TileIr { bytecode, sm } = recipe else {
            return Err(Failure::Unsupported("only Tile IR takes hints".into()));
        };
        let mut hints = bytecode.hints(&subject.kernel.name, *sm);
        hints.insert(self.hint.in_bytecode.into(), self.value);
        bytecode.set_hints(&subject.kernel.name, *sm, hints);
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let keyword = format!("{}={}", self.hint.keyword, self.value);
        match language {
            Language::TileIr => vec![Step::Keyword(keyword)],
            _ => vec![Step::Write(format!("have tileiras write it with the hint `{keyword}`"))],
        }
    }
}
