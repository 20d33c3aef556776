//! What points and series are called in a report.

use tilespill_core::{Assembler, pattern, text::one_line, workload::Limit};
use tilespill_motifs::Axis;
use tilespill_motifs::params::{SIZE, Value};
use tilespill_ptx::Arch;
use tilespill_store::Point;
use tilespill_suite::frontend;

/// How a point departs from the defaults, its size aside: "max_regs=128 jit".
///
/// It tells series apart, so it keeps any control characters. Whoever shows it must clean it.
pub fn variant(point: &Point) -> String {
    // A user's kernel has no defaults, so each value that it is given is worth showing.
    let is_users = tilespill_motifs::find(&point.motif).is_none();
    in_words(point, |default| !is_users || *default == Value::Unset)
}

/// Like [`variant`], but with no default shown even for a user's kernel. Twins in two front ends share it.
pub fn departures(point: &Point) -> String {
    in_words(point, |_| true)
}

fn in_words(point: &Point, goes_without_saying: impl Fn(&Value) -> bool) -> String {
    let axes = known_axes(point);
    let mut words = Vec::new();
    for (name, value) in &point.params.0 {
        let is_default = axes.iter().any(|axis| axis.name == name && axis.default() == *value)
            || is_filled_in(point, name, value);
        let is_left_out = name == SIZE.name || (is_default && goes_without_saying(value));
        if !is_left_out {
            words.push(format!("{name}={value}"));
        }
    }
    // Any other assembler is the one that its front end uses unasked.
    if matches!(point.assembler, Assembler::Ptxas(Some(_)) | Assembler::Jit) {
        words.push(point.assembler.to_string());
    }
    words.join(" ")
}

/// Whether a kernel with warp roles gets this value unasked.
fn is_filled_in(point: &Point, axis: &str, value: &Value) -> bool {
    let motif = tilespill_motifs::find(&point.motif).filter(|_| point.is_persistent());
    motif.is_some_and(|motif| (motif.complete)(point.params.clone().without(axis)).0.get(axis) == Some(value))
}

fn known_axes(point: &Point) -> Vec<&'static Axis> {
    let mut axes = Vec::new();
    if let Some(frontend) = frontend::find(&point.frontend)
        && !frontend.builds_users_code()
    {
        axes.extend(frontend.axes);
    }
    if let Some(motif) = tilespill_motifs::find(&point.motif) {
        axes.extend(motif.axes);
    }
    axes
}

/// A series within its motif and architecture: "rust max_regs=128".
pub fn series_name(point: &Point) -> String {
    one_line(&label(&[&point.frontend, &variant(point)]))
}

/// A key by which names sort as their numbers do: `max_regs=64` before `max_regs=128`.
pub fn in_numeric_order(name: &str) -> String {
    pattern!("[0-9]+")
        .replace_all(name, |number: &regex::Captures<'_>| format!("{:0>20}", &number[0]))
        .into_owned()
}

/// A point with its size, within its architecture: "tile rust size 128 max_regs=128".
pub fn point_name(point: &Point) -> String {
    let size = format!("size {}", point.params.size());
    one_line(&label(&[&point.motif, &point.frontend, &size, &variant(point)]))
}

/// The words that are there, with spaces between.
pub fn label(words: &[&str]) -> String {
    let present: Vec<&str> = words.iter().copied().filter(|word| !word.is_empty()).collect();
    present.join(" ")
}

/// NVIDIA's name for the generation of an architecture, if it is known.
pub fn generation(arch: Arch) -> Option<&'static str> {
    match arch.sm {
        75 => Some("Turing"),
        80 | 86 | 87 => Some("Ampere"),
        89 => Some("Ada"),
        90 => Some("Hopper"),
        100 | 101 | 103 | 110 | 120 | 121 => Some("Blackwell"),
        _ => None,
    }
}

/// "sm_100 (Blackwell)"
pub fn arch_name(arch: Arch) -> String {
    generation(arch).map_or(arch.to_string(), |generation| format!("{arch} ({generation})"))
}

/// What a kernel's rate was held against, from its name in a row. An unknown name stays as it is.
pub fn baseline_name(stored: &str) -> &str {
    let names = [
        (Limit::Fp32Peak, "the FP32 peak"),
        (Limit::DeviceCopy(0), "a device-to-device copy"),
        (Limit::CublasSgemm([0; 3]), "cuBLAS fp32"),
        (Limit::CublasHgemm([0; 3]), "cuBLAS fp16"),
    ];
    names.into_iter().find(|(limit, _)| limit.name() == stored).map_or(stored, |(_, name)| name)
}

/// Front ends in the order of their list, which also fixes their colours. Unknown ones come last.
pub fn frontend_rank(name: &str) -> usize {
    frontend::ALL.iter().position(|frontend| frontend.name == name).unwrap_or(frontend::ALL.len())
}

/// A front end as a table's column, which sorts in the order of the front ends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrontendColumn {
    rank: usize,
    pub heading: String,
}

impl FrontendColumn {
    /// `run_name` may be empty.
    pub fn new(frontend: &str, run_name: &str) -> Self {
        Self { rank: frontend_rank(frontend), heading: label(&[frontend, run_name]) }
    }
}
