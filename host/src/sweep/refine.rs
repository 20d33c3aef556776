//! Bisects between the last clean size and the first that spills.

use super::{build::Builder, plan::Family};
use crate::assemble::Assembler;
use crate::base::error::Result;
use crate::motif;
use crate::run::{Point, Row, onset::Onset};
use std::collections::BTreeSet;

pub fn refine(builder: &Builder<'_>, family: &Family<'_>) -> Result<()> {
    let build = |point: Point| {
        builder.bar.inc_length(1);
        builder.build(family.part, &point)
    };
    let mut assembled = BTreeSet::new();
    for (series, sizes) in family.series.iter().filter(|(series, _)| series.assembler != Assembler::Jit) {
        assembled.extend(sizes);
        let rows: Vec<Row> =
            sizes.iter().filter_map(|&size| builder.folder.row(&series.at_size(size).id())).collect();
        let found = Onset::of(series.clone(), &rows.iter().collect::<Vec<_>>());
        let Some((clean, spilling)) = found.last_clean.zip(found.onset).filter(|_| family.refine_onset)
        else {
            continue;
        };
        let (motif, shapes) = (motif::find(&series.motif), family.part.frontend(&series.frontend).shapes());
        let valid = |size: &u32| {
            motif
                .is_none_or(|motif| motif.check_size(&series.params.clone().with_size(*size), shapes).is_ok())
        };
        let mut between: Vec<u32> =
            (clean + 1..spilling).filter(valid).filter(|size| !sizes.contains(size)).collect();
        while !between.is_empty() {
            let middle = between.len() / 2;
            let row = build(series.at_size(between[middle]))?;
            assembled.insert(between[middle]);
            match row.figures.spills() {
                Some(true) if row.is_ok() => between.truncate(middle),
                Some(false) if row.is_ok() => drop(between.drain(..=middle)),
                // It says nothing about either side. The row shows why the bracket is wider.
                _ => break,
            }
        }
    }
    // The driver is not here to bisect with, so its series takes every size that ptxas's have.
    for (series, sizes) in family.series.iter().filter(|(series, _)| series.assembler == Assembler::Jit) {
        assembled.difference(sizes).try_for_each(|&size| build(series.at_size(size)).map(drop))?;
    }
    Ok(())
}
