//! What `inspect --json` prints, and `diff` reads back.

use super::input::{Content, Request};
use super::reading::{Reading, Skipped};
use super::{names::demangle, record::Inspected};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use tilespill_core::text::count;
use tilespill_core::{Error, Figure, Result, figures::plausible_registers, files, stored::Stored};
use tilespill_ptx::Arch;

const SCHEMA: u64 = 1;

#[derive(Serialize)]
pub struct Listing<K> {
    pub schema: u64,
    pub kernels: Vec<K>,
    /// Of the whole input, whatever was filtered out of `kernels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    pub skipped: Vec<Skipped>,
    /// The targets of code that a GPU of `--arch` cannot load.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub not_loadable: BTreeSet<Arch>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Totals {
    pub kernels: usize,
    pub may_spill: usize,
    pub cannot_launch: usize,
}

impl Totals {
    pub fn of(kernels: &[Inspected]) -> Self {
        Self {
            kernels: kernels.len(),
            may_spill: kernels.iter().filter(|kernel| kernel.may_spill()).count(),
            cannot_launch: kernels.iter().filter(|kernel| kernel.figures.launches.is_false()).count(),
        }
    }
}

impl<K> Listing<K> {
    pub fn new(kernels: Vec<K>) -> Self {
        Self { schema: SCHEMA, kernels, totals: None, skipped: Vec::new(), not_loadable: BTreeSet::new() }
    }
}

#[derive(Deserialize)]
struct Saved {
    schema: u64,
    kernels: Vec<Value>,
    totals: Option<Totals>,
    #[serde(default)]
    skipped: Vec<Skipped>,
    #[serde(default)]
    not_loadable: BTreeSet<Arch>,
    /// Only the output of `diff` has this.
    regressed: Option<Value>,
}

pub fn recognises(content: &Content<'_>) -> bool {
    let text = content.text();
    text.trim_start().starts_with('{') && text.contains("\"schema\"")
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    let source = request.source;
    let not_a_listing = |why: &str| {
        let problem = format!("it is not a whole `inspect --json` listing ({why})");
        Error::input(source, problem, "save one with `tilespill inspect FILE --json`")
    };
    let saved: Saved =
        serde_json::from_str(content.text()).map_err(|error| not_a_listing(&error.to_string()))?;
    if saved.schema > SCHEMA {
        let problem = format!("its schema is {}, and this release reads up to {SCHEMA}", saved.schema);
        return Err(Error::input(source, problem, "upgrade tilespill"));
    }
    if saved.regressed.is_some() {
        return Err(not_a_listing("it is the output of `diff --json`, which lists only changes"));
    }
    let mut skipped = saved.skipped;
    let left_out = saved.totals.map_or(0, |totals| totals.kernels.saturating_sub(saved.kernels.len()));
    if left_out > 0 {
        skipped.push(Skipped {
            source: source.into(),
            why: format!("it leaves out {} of its input", count(left_out, "kernel")),
            fix: "save it without --top and --spilling".into(),
            digest: Some(files::short_digest(&[content.bytes])),
        });
    }
    let (mut kernels, mut without_figures) = (Vec::new(), Vec::new());
    for fields in saved.kernels {
        if !fields["name"].is_string() || fields.get("registers").is_none() {
            return Err(not_a_listing("a kernel in it has no `name` or no `registers`"));
        }
        let stored =
            Stored::<Inspected>::deserialize(fields).map_err(|error| not_a_listing(&error.to_string()))?;
        let mut kernel = stored.into_record();
        upgrade(&mut kernel);
        if request.options.allows_report_for(kernel.arch) {
            kernels.push(kernel);
        } else if request
            .options
            .arch
            .zip(kernel.ptx_target)
            .is_some_and(|(gpu, ptx)| ptx.ptx_compiles_for(gpu))
        {
            without_figures.push(kernel);
        }
    }
    Ok(Reading {
        kernels,
        skipped,
        without_figures,
        hides_code: !saved.not_loadable.is_empty(),
        ..Reading::default()
    })
}

/// Brings a kernel that any release saved to what this one would have read.
fn upgrade(kernel: &mut Inspected) {
    kernel.demangled = demangle(&kernel.name);
    let figures = &mut kernel.figures;
    if let Some(registers) = figures.registers.value() {
        figures.registers = plausible_registers(registers);
    }
    let is_unmarked = kernel.spill_store_bytes_at_most.is_some();
    let bounds = [
        (&mut figures.spill_store_bytes, kernel.spill_store_bytes_at_most),
        (&mut figures.spill_load_bytes, kernel.spill_load_bytes_at_most),
    ];
    for (figure, most) in bounds {
        if let (Figure::Unknown(why), Some(most)) = (&*figure, most) {
            *figure = Figure::at_most(most, why);
        }
    }
    // The first release left spills to shared memory unknown even where there was no such memory.
    if figures.shared_bytes == Figure::Known(0) && (is_unmarked || figures.spill_store_bytes.is_known()) {
        figures.shared_spill_store_bytes = Figure::Known(0);
        figures.shared_spill_load_bytes = Figure::Known(0);
    }
}
