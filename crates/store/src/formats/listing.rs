//! What `inspect --json` prints, and `diff` reads back.

use super::{Format, baseline};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use tilespill_core::kernel::{choice::LargestClean, names::demangle};
use tilespill_core::stored::{HasFigures, Stored, Visit};
use tilespill_core::{Error, Figure, Kernel, Result, Skipped, figures::plausible_registers};
use tilespill_ptx::Arch;
use tilespill_why::Pressure;

#[derive(Serialize, Deserialize)]
pub struct Listing<K> {
    pub kernels: Vec<K>,
    /// Of the whole input, whatever was filtered out of `kernels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// The targets of code that a GPU of `--arch` cannot load.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_loadable: BTreeSet<Arch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub largest_clean: Vec<LargestClean>,
}

/// A kernel in a listing.
#[derive(Clone, Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub kernel: Kernel,
    pub against_cached: Option<AgainstCached>,
    /// The cycles that the model gives for a warp's spills, and its arrays in loops.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Its least and its most, where it rests on loops that have no count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_range: Option<[f64; 2]>,
}

/// What the rules of `diff` say of a build, against the one that the cache was written with.
#[derive(Clone, Serialize)]
pub struct AgainstCached {
    /// `None` if that can be neither shown nor ruled out.
    pub worse: Option<bool>,
    pub regressions: Vec<String>,
    pub doubts: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Totals {
    pub kernels: usize,
    pub may_spill: usize,
    pub cannot_launch: usize,
}

impl Totals {
    pub fn of<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> Self {
        Self {
            kernels: kernels.clone().count(),
            may_spill: kernels.clone().filter(|kernel| kernel.may_spill()).count(),
            cannot_launch: kernels.filter(|kernel| kernel.figures.launches.is_false()).count(),
        }
    }
}

impl From<Kernel> for Listed {
    fn from(kernel: Kernel) -> Self {
        Self { kernel, against_cached: None, cost: None, cost_range: None }
    }
}

impl HasFigures for Listed {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.kernel.each_figure(visit);
    }
}

impl<K: HasFigures + Serialize> Listing<K> {
    pub fn new(kernels: Vec<K>, skipped: Vec<Skipped>) -> Self {
        Self { kernels, totals: None, skipped, not_loadable: BTreeSet::new(), largest_clean: Vec::new() }
    }

    pub fn json(self) -> String {
        let Self { kernels, totals, skipped, not_loadable, largest_clean } = self;
        let kernels = kernels.into_iter().map(Stored::new).collect();
        Format::Listing.json(&Listing { kernels, totals, skipped, not_loadable, largest_clean })
    }
}

pub fn recognises(text: &str) -> bool {
    text.trim_start().starts_with('{') && text.contains("\"schema\"")
}

/// One that any release has saved.
pub fn read(text: &str, source: &str) -> Result<Listing<Kernel>> {
    let not_a_listing = |why: &dyn ToString| {
        let problem = format!("it is not a whole `inspect --json` listing ({})", why.to_string());
        Error::input(source, problem, "save one with `tilespill inspect FILE --json`")
    };
    let mut saved: Value = serde_json::from_str(text).map_err(|error| not_a_listing(&error))?;
    let schema = saved["schema"].as_u64().ok_or_else(|| not_a_listing(&"it states no schema"))?;
    Format::Baseline.refuse_if_newer(Some(schema), source)?;
    if saved.get("regressed").is_some() {
        return Err(not_a_listing(&"it is the output of `diff --json`, which lists only changes"));
    }
    let Some(Value::Array(listed)) =
        saved.get_mut("kernels").map(|all| std::mem::replace(all, Value::Array(Vec::new())))
    else {
        return Err(not_a_listing(&"it has no list of `kernels`"));
    };

    let mut listing = Listing::deserialize(saved).map_err(|error| not_a_listing(&error))?;
    for fields in listed {
        let fields = match fields {
            Value::Object(line) if schema == Format::Baseline.schema() => baseline::in_full(line),
            whole => whole,
        };
        if !fields["name"].is_string() || fields.get("registers").is_none() {
            return Err(not_a_listing(&"a kernel in it has no `name` or no `registers`"));
        }
        listing.kernels.push(kernel_of(fields).map_err(|error| not_a_listing(&error))?);
    }
    Ok(listing)
}

/// As this release would have read it.
fn kernel_of(fields: Value) -> serde_json::Result<Kernel> {
    // The first release had no `bounds`, and put those of spills here.
    let [stores_at_most, loads_at_most] = ["spill_store_bytes_at_most", "spill_load_bytes_at_most"]
        .map(|field| Option::<u32>::deserialize(&fields[field]));
    let (stores_at_most, loads_at_most) = (stores_at_most?, loads_at_most?);
    let peaks = Option::deserialize(&fields["peaks"])?;
    let mut kernel = Stored::<Kernel>::deserialize(fields)?.into_record();
    if let Some(peaks) = peaks {
        kernel.pressure = Figure::Known(Pressure { peaks, ..Pressure::default() }.into());
    }

    kernel.demangled = demangle(&kernel.name);
    let figures = &mut kernel.figures;
    if let Some(registers) = figures.registers.value() {
        figures.registers = plausible_registers(registers);
    }
    for (figure, most) in
        [(&mut figures.spill_store_bytes, stores_at_most), (&mut figures.spill_load_bytes, loads_at_most)]
    {
        if let (Figure::Unknown(why), Some(most)) = (&*figure, most) {
            *figure = Figure::at_most(most, why);
        }
    }
    // It also left spills to shared memory unknown even where there was no such memory.
    if figures.shared_bytes == Figure::Known(0)
        && (stores_at_most.is_some() || figures.spill_store_bytes.is_known())
    {
        figures.shared_spill_store_bytes = Figure::Known(0);
        figures.shared_spill_load_bytes = Figure::Known(0);
    }
    Ok(kernel)
}
