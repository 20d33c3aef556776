//! Where a result is shown.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use tilespill_core::{Kernel, kernel::Spilled};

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

    /// The source lines at which it spills, those with most bytes first.
    pub fn of_spills(kernel: &Kernel) -> Vec<(Self, Spilled)> {
        let mut places = Vec::new();
        for (label, &spilled) in &kernel.spills_by_line {
            let Some((name, line)) = label.rsplit_once(':') else { continue };
            let file = kernel.paths_of_lines.get(label).cloned().unwrap_or(name.into());
            places.push((Self { file, line: line.parse().ok().filter(|&line| line > 0) }, spilled));
        }
        places.sort_by_key(|(_, spilled)| Reverse(spilled.traffic.bytes()));
        places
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
