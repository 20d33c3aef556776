//! The change that the kinds about ptxas's flags share: one option at another value.

use crate::advise::language::{Language, Step};
use crate::advise::variant::{Change, Stage, Subject};
use crate::advise::{flags::Flag, recipe::Recipe};
use tilespill_core::assemble::Failure;

pub struct SetFlag {
    pub option: &'static str,
    pub value: u32,
    pub caveat: Option<&'static str>,
}

impl Change for SetFlag {
    fn setting(&self) -> &'static str {
        self.option
    }

    fn stage(&self) -> Stage {
        Stage::Assembler
    }

    fn apply(&self, recipe: &mut Recipe, _: &Subject<'_>) -> Result<(), Failure> {
        recipe.assembly_mut()?.flags.set(Flag::new(self.option, self.value));
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let flag = Flag::new(self.option, self.value);
        match language {
            Language::TileIr => vec![Step::OutOfReach(format!("give ptxas `{flag}`"))],
            _ => vec![Step::Pass(flag)],
        }
    }

    fn caveat(&self) -> Option<&'static str> {
        self.caveat
    }
}
