//! The points of a sweep.

use super::{Part, Sweep};
use crate::assemble::Assembler;
use crate::base::error::{Error, Result};
use crate::frontend::command;
use crate::motif::params::{ACCESS, APPROX, Axis, FTZ, Params, SIZE, Value};
use crate::motif::{self, Shapes};
use crate::run::{Point, Shard};
use std::collections::{BTreeMap, BTreeSet};

pub const MAX_POINTS: usize = 100_000;

/// The series that differ only in their assembler. They share their PTX, and a shard.
pub struct Family<'a> {
    pub part: &'a Part,
    /// Each series with its sizes.
    pub series: BTreeMap<Point, BTreeSet<u32>>,
    pub refine_onset: bool,
}

pub struct Plan<'a> {
    pub families: Vec<Family<'a>>,
}

/// The built-in axes that shape this part's points in one front end.
pub fn axes(part: &Part, frontend: &str) -> Vec<Axis> {
    let (frontend, motif) = (part.frontend(frontend), motif::find(&part.motif));
    let honoured = |axis: &&Axis| match axis.name {
        name if name == ACCESS.name => frontend.shapes() == Shapes::Tiles,
        name => frontend.name() != command::NAME || (name != APPROX.name && name != FTZ.name),
    };
    // Nothing is assumed about a kernel of the user's own.
    let own = frontend.axes().iter().filter(|axis| motif.is_some() || part.axes.contains_key(axis.name));
    [&SIZE]
        .into_iter()
        .chain(own)
        .chain(motif.map_or(&[][..], |motif| motif.axes()).iter().filter(honoured))
        .copied()
        .collect()
}

/// Each axis but `size` with its values, defaults filled in.
fn values(part: &Part, frontend: &str) -> BTreeMap<String, Vec<Value>> {
    let given = |axis: Axis| {
        (axis.name.to_owned(), part.axes.get(axis.name).cloned().unwrap_or_else(|| vec![axis.default()]))
    };
    let mut values: BTreeMap<_, _> = axes(part, frontend).into_iter().map(given).collect();
    let placeholders = part
        .command
        .iter()
        .filter(|_| frontend == command::NAME)
        .flat_map(command::UserCommand::placeholders);
    values.extend(placeholders.filter_map(|name| Some((name.to_owned(), part.axes.get(name)?.clone()))));
    values.remove(SIZE.name);
    values
}

fn assemblers(part: &Part, frontend: &str) -> Vec<Assembler> {
    if let Some(own) = part.frontend(frontend).own_assembler() {
        return vec![own];
    }
    let for_ptx: Vec<_> = part
        .assemblers
        .iter()
        .filter(|assembler| matches!(assembler, Assembler::Ptxas(_) | Assembler::Jit))
        .cloned()
        .collect();
    if for_ptx.is_empty() { vec![Assembler::Ptxas(None)] } else { for_ptx }
}

impl<'a> Plan<'a> {
    pub fn of(sweep: &'a Sweep, shard: Option<Shard>) -> Result<Self> {
        let mut families = BTreeMap::<Point, Family<'a>>::new();
        let mut count = 0_usize;
        for (part, frontend) in
            sweep.parts.iter().flat_map(|part| part.frontends.iter().map(move |frontend| (part, frontend)))
        {
            let (values, assemblers) = (values(part, frontend), assemblers(part, frontend));
            let sizes: Vec<u32> = part.axes[SIZE.name].iter().filter_map(Value::number).collect();
            let lengths =
                values.values().map(Vec::len).chain([sizes.len(), part.archs.len(), assemblers.len()]);
            count = count.saturating_add(lengths.fold(1, usize::saturating_mul));
            if count > MAX_POINTS {
                return Err(Error::input(
                    &sweep.source,
                    format!("it has more than the limit of {MAX_POINTS} points"),
                    "use fewer values, or split it into several files",
                ));
            }
            let product = values.iter().fold(vec![Params::default()], |all, (axis, values)| {
                all.iter()
                    .flat_map(|params| values.iter().map(|value| params.clone().with(axis, value.clone())))
                    .collect()
            });
            for (&arch, params) in
                part.archs.iter().flat_map(|arch| product.iter().map(move |params| (arch, params)))
            {
                let key = Point {
                    motif: part.motif.clone(),
                    frontend: frontend.clone(),
                    arch,
                    assembler: Assembler::Jit,
                    params: params.clone(),
                };
                let family = families.entry(key.clone()).or_insert(Family {
                    part,
                    series: BTreeMap::new(),
                    refine_onset: false,
                });
                if frontend == command::NAME && family.part.command != part.command {
                    return Err(Error::input(
                        &sweep.source,
                        format!("two parts build {} with different commands", part.motif),
                        "give each its own `motif` name, or make the difference an axis",
                    ));
                }
                family.refine_onset |= part.refine_onset;
                for assembler in &assemblers {
                    family.series.entry(key.through(assembler.clone())).or_default().extend(&sizes);
                }
            }
        }
        let (skipped, stride) =
            shard.map_or((0, 1), |shard| (shard.index as usize - 1, shard.count as usize));
        Ok(Self { families: families.into_values().skip(skipped).step_by(stride).collect() })
    }

    /// The points before any refinement.
    pub fn points(&self) -> impl Iterator<Item = (&'a Part, Point)> {
        self.families.iter().flat_map(|family| {
            family
                .series
                .iter()
                .flat_map(|(series, sizes)| sizes.iter().map(|&size| (family.part, series.at_size(size))))
        })
    }

    pub fn len(&self) -> usize {
        self.families.iter().flat_map(|family| family.series.values()).map(BTreeSet::len).sum()
    }
}
