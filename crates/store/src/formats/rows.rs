//! Run folders of earlier releases.

use crate::captured::{self, CHANGE};
use crate::{Manifest, Row, row::NOTICE_PREFIX, snapshot::FLAT_POINTS};
use std::path::Path;
use tilespill_core::tool_output::ptxas_log::Notice;
use tilespill_motifs::params::Value;

/// The first release did not count its rows, but wrote them out a second time.
pub fn upgrade_manifest(manifest: &mut Manifest, root: &Path) {
    if manifest.rows.is_none()
        && let Ok(mut flat) = csv::Reader::from_path(root.join(FLAT_POINTS))
    {
        manifest.rows = Some(flat.byte_records().map_while(Result::ok).count());
    }
}

/// It keeps its id.
pub fn upgrade_row(row: &mut Row, manifest: &Manifest) {
    // The first release stored notices only as warnings, and without their codes.
    if row.notices.is_empty() {
        let texts = row.warnings.iter().filter_map(|warning| warning.strip_prefix(NOTICE_PREFIX));
        row.notices = texts.map(|text| Notice { code: None, text: text.into() }).collect();
    }
    if manifest.is_of_a_program()
        && row.change_in_words.is_none()
        && let Some(Value::Word(change)) = row.point.params.0.get_mut(CHANGE)
    {
        row.change_in_words = Some(change.clone());
        *change = key_of(change);
    }
}

/// A variant's point held a sentence where it has a key now. Only those that `backends` looks for again need their keys.
fn key_of(sentence: &str) -> String {
    sentence.strip_prefix("build it through Tile IR with ").map_or(sentence.into(), captured::through_tile_ir)
}
