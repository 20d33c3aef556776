//! The same TTIR through Tile IR. Only a timer can say whether that is faster.

use crate::advise::bytecode::Bytecode;
use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Reach, Stage, Subject, Variant};
use crate::assemble::{Failure, tile_ir};
use crate::inspect::rebuild::through_tile_ir::{ROUTE, options_like, takes_the_same_launch};

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(entry) = subject.entry.filter(|_| subject.reach == Reach::AnyRounding) else {
        return Vec::new();
    };
    if takes_the_same_launch(entry) { vec![Variant::of(ThroughTileIr)] } else { Vec::new() }
}

struct ThroughTileIr;

impl Change for ThroughTileIr {
    fn setting(&self) -> &'static str {
        "back end"
    }

    fn stage(&self) -> Stage {
        Stage::Compiler
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let sm = recipe.assembly_mut()?.target.sm;
        let entry = subject.entry.ok_or(Failure::Unsupported("it has no TTIR".into()))?;
        let lowered = tile_ir::lower(&entry.text("ttir")?, &options_like(&entry.options, sm))?;
        let bytecode =
            Bytecode::parse(&lowered.bytecode).map_err(|problem| Failure::Build(problem.to_string()))?;
        *recipe = Recipe::TileIr { bytecode, sm };
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, _: Language) -> Vec<Step> {
        vec![Step::OutOfReach(format!("build its TTIR through {ROUTE}"))]
    }

    fn reorders_sums(&self) -> bool {
        true
    }
}
