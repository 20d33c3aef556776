//! The change that the kinds about Triton's options share: its TTIR, compiled with one option at another value.

use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Stage, Subject};
use tilespill_core::triton_cache::rebuilder::Order;
use tilespill_core::{Error, assemble::Failure, triton_cache::compiled::NotBuilt};

pub struct SetOption {
    pub option: &'static str,
    pub value: u32,
}

/// The option's value, for a kernel whose TTIR is at hand.
pub fn current(subject: &Subject<'_>, option: &str) -> Option<u32> {
    subject.entry.filter(|entry| entry.has("ttir"))?.options.number(option)
}

impl Change for SetOption {
    /// Each compiles the TTIR anew, so two of them do not add up.
    fn setting(&self) -> &'static str {
        crate::advise::kinds::TRITON_OPTIONS
    }

    fn stage(&self) -> Stage {
        Stage::Compiler
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let assembly = recipe.assembly_mut()?;
        let entry = subject.entry.ok_or(Failure::Unsupported("it has no TTIR".into()))?;
        let options = entry.options.clone().with(self.option, self.value);
        let order = Order { options, sm: assembly.target.sm, ..Order::of(entry) };
        let compiled = subject.rebuilder.compile(entry, &order).map_err(|not_built| match not_built {
            NotBuilt::Refused(why) => Failure::Build(why),
            NotBuilt::Unknown(why) => Error::tool("Triton", why, "see `tilespill doctor`").into(),
            NotBuilt::Fatal(error) => Failure::Fatal(error),
        })?;
        assembly.ptx = compiled.ptx;
        assembly.stated = compiled.stated;
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let keyword = format!("{}={}", self.option, self.value);
        match language {
            Language::Triton => vec![Step::Keyword(keyword)],
            _ => vec![Step::Write(format!("have Triton write it with `{keyword}`"))],
        }
    }
}
