//! The ptxas that assembled an entry, which need not be the one that its Triton brings.
//! Inductor has Triton run torch's own, through `TRITON_PTXAS_PATH`, and the metadata does not record that.

use super::entry::Entry;
use crate::toolchain::{Toolchain, ptxas::Ptxas};
use std::sync::Arc;

/// Older cubins give only two of a release's three numbers. These are the last published ones of each.
const LAST_OF_THEIR_LINE: [&str; 4] = ["12.4.131", "12.6.85", "12.8.93", "12.9.86"];

/// What to assemble with, and what the user should know of that.
#[derive(Default)]
pub struct Choice {
    /// `None` for the one that Triton brings.
    pub ptxas: Option<Arc<Ptxas>>,
    pub note: Option<String>,
}

/// `at_home` is what the entry's Triton runs for the entry's GPU, and `there` for the GPU in question.
pub fn choose(entry: &Entry, at_home: &Ptxas, there: &Ptxas, tools: &Toolchain) -> Choice {
    let Some(used) = entry.ptxas_release().filter(|used| !is_release(&at_home.version, used)) else {
        return Choice::default();
    };
    let start = format!("the cache was assembled by ptxas {used}, and not by Triton's own");
    // Each of Triton's assemblers is replaced through a variable of its own.
    if there.path != at_home.path {
        let note =
            format!("{start}; for GPUs that Triton gives to its ptxas {}, that one was kept", there.version);
        return Choice { ptxas: None, note: Some(note) };
    }
    let published = LAST_OF_THEIR_LINE.into_iter().find(|full| is_release(full, &used)).unwrap_or(&used);
    match tools.ptxas(Some(published)) {
        Ok(ptxas) => {
            Choice { ptxas: Some(ptxas), note: Some(format!("{start}, so {published} was used here")) }
        }
        Err(_) => {
            let note = format!(
                "{start}; that could not be fetched, so name yours with --assembler ptxas --ptxas PATH"
            );
            Choice { ptxas: None, note: Some(note) }
        }
    }
}

/// Whether `full`, such as 12.8.93, is what a cubin calls `stated`.
fn is_release(full: &str, stated: &str) -> bool {
    full.split('.').zip(stated.split('.')).all(|(ours, theirs)| ours == theirs)
}
