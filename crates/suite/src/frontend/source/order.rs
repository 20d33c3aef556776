//! One point of a user's source.

use super::expression::{self, Values};
use super::{outline::Outline, signature::Type, table::SourceTable};
use std::collections::BTreeMap;
use tilespill_core::Failure;
use tilespill_motifs::{Axis, Params};
use tilespill_ptx::Arch;

pub struct SourceOrder<'a> {
    pub table: &'a SourceTable,
    pub outline: &'a Outline,
    pub arch: Arch,
    /// The front end's own axes. A constant of the user's that is named like another front end's is not among them.
    pub knobs: Params,
    /// All that an expression may use.
    pub values: Values,
}

impl<'a> SourceOrder<'a> {
    /// `axes` are the front end's.
    pub fn new(
        table: &'a SourceTable,
        outline: &'a Outline,
        params: &Params,
        axes: &[Axis],
        arch: Arch,
    ) -> Result<Self, Failure> {
        let mut knobs = params.clone();
        knobs.0.retain(|name, _| axes.iter().any(|axis| axis.name == name));
        let values = table.values(params).map_err(Failure::Build)?;
        Ok(Self { table, outline, arch, knobs, values })
    }

    /// The values that go into the source.
    pub fn constants(&self) -> Values {
        let mut constants = self.values.clone();
        constants.retain(|name, _| self.outline.has_constant(name) || self.fixes_an_argument(name));
        constants
    }

    fn fixes_an_argument(&self, name: &str) -> bool {
        self.outline.has_argument(name) && self.table.constants.contains_key(name)
    }

    pub fn fill_in(&self, text: &str) -> Result<String, Failure> {
        expression::fill_in(text, &self.values).map_err(Failure::Build)
    }

    pub fn types(&self) -> Result<BTreeMap<&'a str, Type>, Failure> {
        let mut types = BTreeMap::new();
        for (name, template) in &self.table.signature {
            let text = self.fill_in(template)?;
            let not_a_type =
                || Failure::Build(format!("`{name}` in the signature is \"{text}\", which is no type"));
            types.insert(name.as_str(), Type::parse(&text).ok_or_else(not_a_type)?);
        }
        Ok(types)
    }

    pub fn dynamic_shared(&self) -> Result<Option<u32>, Failure> {
        let Some(amount) = &self.table.dynamic_shared else { return Ok(None) };
        amount.bytes(|text| expression::fill_in(text, &self.values)).map(Some).map_err(Failure::Build)
    }
}
