//! A part of a sweep: one motif over one product of axes.

use crate::assemble::Assembler;
use crate::base::text;
use crate::frontend::{self, interface::Frontend, settings::Tables};
use crate::motif::params::{ACCESS, APPROX, Axis, FTZ, SIZE, Value};
use crate::motif::{self, problem::Shapes};
use crate::occupancy::{SMS, Sm};
use serde::Serialize;
use std::collections::BTreeMap;
use tilespill_ptx::Arch;

/// Stored in `run.json`, so a new field must be left out at its default.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    pub motif: String,
    pub frontends: Vec<String>,
    pub archs: Vec<Arch>,
    pub assemblers: Vec<Assembler>,
    pub refine_onset: bool,
    pub axes: BTreeMap<String, Vec<Value>>,
    #[serde(flatten)]
    pub tables: Tables,
}

/// The front end of a name that has passed [`check_frontend`].
pub fn frontend_named(name: &str) -> &'static dyn Frontend {
    frontend::find(name).expect("front ends were checked")
}

impl Part {
    pub fn each_frontend(&self) -> impl Iterator<Item = &'static dyn Frontend> {
        self.frontends.iter().map(|name| frontend_named(name))
    }

    /// The built-in axes that can shape its points in one front end.
    fn axes_in(&self, frontend: &dyn Frontend) -> Vec<Axis> {
        let mut axes = vec![SIZE];
        let Some(motif) = motif::find(&self.motif) else {
            // Nothing is assumed about a kernel of the user's own.
            axes.extend(frontend.axes().iter().map(|axis| axis.only_if_named()));
            return axes;
        };
        axes.extend(frontend.axes());
        for axis in motif.axes() {
            let needs_tiles = axis.name == ACCESS.name && frontend.shapes() != Shapes::Tiles;
            let needs_our_code = [APPROX.name, FTZ.name].contains(&axis.name) && frontend.builds_users_code();
            if !needs_tiles && !needs_our_code {
                axes.push(*axis);
            }
        }
        axes
    }

    /// Whether an axis of this name, once it is given, has an effect in some front end.
    pub fn honours(&self, name: &str) -> bool {
        self.each_frontend().flat_map(|frontend| self.axes_in(frontend)).any(|axis| axis.name == name)
    }

    /// Whether some front end's table brings an axis of this name.
    pub fn has_free_axis(&self, name: &str) -> bool {
        self.each_frontend().any(|frontend| frontend.free_axes(&self.tables).contains(&name))
    }

    /// Each axis but `size` with its values in one front end, defaults filled in.
    pub fn values_in(&self, frontend: &dyn Frontend) -> BTreeMap<String, Vec<Value>> {
        let mut values = BTreeMap::new();
        for axis in self.axes_in(frontend) {
            let given = self.axes.get(axis.name).cloned();
            if given.is_some() || !axis.is_only_if_named {
                values.insert(axis.name.to_owned(), given.unwrap_or_else(|| vec![axis.default()]));
            }
        }
        for name in frontend.free_axes(&self.tables) {
            if let Some(given) = self.axes.get(name) {
                values.insert(name.to_owned(), given.clone());
            }
        }
        values.remove(SIZE.name);
        values
    }

    pub fn assemblers_in(&self, frontend: &dyn Frontend) -> Vec<Assembler> {
        if let Some(own) = frontend.own_assembler(&self.tables) {
            return vec![own];
        }
        let mut for_ptx = self.assemblers.clone();
        for_ptx.retain(|assembler| matches!(assembler, Assembler::Ptxas(_) | Assembler::Jit));
        if for_ptx.is_empty() { vec![Assembler::Ptxas(None)] } else { for_ptx }
    }
}

/// An architecture that sweeps support, or what to write instead.
pub fn parse_arch(text: &str) -> Result<Arch, String> {
    let arch: Arch = text.parse().map_err(|error| format!("{error}"))?;
    if Sm::of(arch).is_none() {
        let supported: Vec<String> = SMS.iter().map(|sm| format!("sm_{}", sm.sm)).collect();
        return Err(format!("choose from {}", supported.join(", ")));
    }
    if !arch.suffix_exists() {
        return Err("the suffix `a` begins with sm_90, and `f` with sm_100".into());
    }
    Ok(arch)
}

/// The name of a front end, or what to write instead.
pub fn check_frontend(name: &str) -> Result<String, String> {
    match frontend::find(name) {
        Some(_) => Ok(name.into()),
        None => Err(text::suggest(name, frontend::ALL.iter().map(|frontend| frontend.name()))),
    }
}
