//! Where a result is shown.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use tilespill_core::{Kernel, kernel::Spilled};
use tilespill_why::{Content, Peak, SourceLine, Variable};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub struct SarifLocation {
    file: PathBuf,
    line: Option<u64>,
}

impl SarifLocation {
    /// The file that a kernel was read from. For a member of a wheel, that is the wheel.
    pub fn of_input(source: &str) -> Self {
        let is_a_wheel = |&(wheel, _): &(&str, &str)| wheel.ends_with(".whl");
        Self {
            file: source.split_once('!').filter(is_a_wheel).map_or(source, |(wheel, _)| wheel).into(),
            line: None,
        }
    }

    pub fn of_line(line: &SourceLine) -> Option<Self> {
        Some(Self { file: line.file.as_ref()?.into(), line: line.line.map(u64::from) })
    }

    /// The source lines to blame for its spills, the worst first, each with a clause that calls the kernel "it".
    pub fn of_spills(kernel: &Kernel) -> Vec<(Self, String)> {
        let of_values = Self::of_spilled_values(kernel);
        if of_values.is_empty() { Self::of_spill_code(kernel) } else { of_values }
    }

    fn of_spilled_values(kernel: &Kernel) -> Vec<(Self, String)> {
        let peaks = kernel.pressure.known().into_iter().flat_map(|pressure| &pressure.peaks);
        let mut spilled = Vec::from_iter(peaks.flat_map(|peak| peak.values.iter().map(move |it| (it, peak))));
        spilled.retain(|(variable, _)| variable.spilled > 0);
        spilled.sort_by_key(|(variable, _)| Reverse(variable.spilled));
        let alert = |(variable, peak): (&Variable, &Peak)| {
            let what = match (&variable.name, variable.kind) {
                (Some(name), _) => format!("`{name}`"),
                (None, Content::Address) => "this line's addresses and masks".into(),
                (None, Content::Data) => "what this line makes".into(),
            };
            let (spilled, words, in_all) = (variable.spilled, variable.words, peak.words);
            let says = format!(
                "it spills {spilled} of the {words} words of {what}; a thread holds {in_all} at its peak"
            );
            Some((Self::of_line(&variable.made_at)?, says))
        };
        spilled.into_iter().filter_map(alert).collect()
    }

    fn of_spill_code(kernel: &Kernel) -> Vec<(Self, String)> {
        let mut lines = Vec::from_iter(&kernel.spills_by_line);
        lines.sort_by_key(|(_, spilled)| Reverse(spilled.traffic.bytes()));
        let alert = |(label, Spilled { traffic, .. }): (&String, &Spilled)| {
            let (name, line) = label.rsplit_once(':')?;
            let file = kernel.paths_of_lines.get(label).cloned().unwrap_or(name.into());
            let (stores, loads, in_all) = (traffic.store_bytes, traffic.load_bytes, kernel.all_spill_bytes());
            let says = format!(
                "it spills here: {stores} bytes of stores and {loads} of loads, out of {in_all} in each thread"
            );
            Some((Self { file, line: line.parse().ok().filter(|&line| line > 0) }, says))
        };
        lines.into_iter().filter_map(alert).collect()
    }

    /// A scanner finds a file by its path within the checkout, which is taken to be `root`.
    pub fn to_sarif(&self, root: &Path) -> Value {
        let file = self.file.strip_prefix(root).or(self.file.strip_prefix(".")).unwrap_or(&self.file);
        let scheme = if file.is_absolute() { "file://" } else { "" };
        let uri = format!("{scheme}{}", percent_encode(file.as_os_str().as_encoded_bytes(), ESCAPED));
        // GitHub shows no result that lacks a region, so one about a whole file gets its first line.
        let location =
            json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": self.line.unwrap_or(1) } });
        json!({ "physicalLocation": location })
    }
}
