//! Where a report may be written.

use crate::named_run::NamedRun;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use tilespill_core::{Error, Result, files, pattern};
use tilespill_store::MANIFEST;

pub const PAGE: &str = "report.html";
pub const PLOTS: &str = "plots";
pub const TABLES: &str = "tables";

/// A report goes into one of its own runs, an empty folder, or over an earlier report.
pub fn check(runs: &[NamedRun<'_>], out: &Path) -> Result<()> {
    let problem = if out.join(PLOTS).is_symlink() || out.join(TABLES).is_symlink() {
        "its plots or tables are a link to somewhere else"
    } else if out.join(PAGE).symlink_metadata().is_ok() && !is_our_page(&out.join(PAGE)) {
        "its report.html is not one of TileSpill's"
    } else if is_one_of(runs, out) || is_empty_or_a_report(out) {
        return Ok(());
    } else if out.join(MANIFEST).exists() {
        "it holds another run"
    } else {
        "it holds other files"
    };
    Err(Error::input(out.display(), problem, "choose another folder with --out; nothing was changed"))
}

/// Every release has begun its page in this way.
fn is_our_page(page: &Path) -> bool {
    let start = pattern!(r"\A\s*<!doctype html>\n(?:<(?:html|head|meta)\b.*\n)*<title>TileSpill: ");
    !page.is_symlink() && files::start_of(page).is_ok_and(|bytes| start.is_match(&files::decode(&bytes)))
}

fn is_one_of(runs: &[NamedRun<'_>], folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    runs.iter().any(|named| named.run.root.canonicalize().is_ok_and(|root| root == folder))
}

fn is_empty_or_a_report(folder: &Path) -> bool {
    // A folder that is not there yet is made. Any other fault shows at the first write.
    let Ok(entries) = fs::read_dir(folder) else { return true };
    let names: Vec<OsString> = entries.flatten().map(|entry| entry.file_name()).collect();
    let all_are_ours = names.iter().all(|name| name == PAGE || name == PLOTS || name == TABLES);
    names.is_empty() || (all_are_ours && folder.join(PAGE).is_file())
}
