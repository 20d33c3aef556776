//! The ptxas that assembled an entry, which need not be the one that its Triton brings.
//! Inductor has Triton run torch's own, through `TRITON_PTXAS_PATH`, and the metadata does not record that.

use super::entry::Entry;
use crate::{Toolchain, toolchain::ptxas::Ptxas, toolchain::published};
use std::sync::Arc;

/// What to assemble with, and what the user should know of that.
#[derive(Default)]
pub struct PtxasChoice {
    /// `None` for the one that Triton brings.
    pub ptxas: Option<Arc<Ptxas>>,
    pub note: Option<String>,
}

/// `at_home` is what the entry's Triton runs for the entry's GPU, and `there` for the GPU in question.
pub fn choose(entry: &Entry, at_home: &Ptxas, there: &Ptxas, tools: &Toolchain) -> PtxasChoice {
    let Some(used) = entry.ptxas_release().filter(|used| !published::is_of(&at_home.version, used)) else {
        return PtxasChoice::default();
    };
    let start = format!("the cache was assembled by ptxas {used}, and not by Triton's own");
    // Each of Triton's assemblers is replaced through a variable of its own.
    if there.path != at_home.path {
        let note =
            format!("{start}; for GPUs that Triton gives to its ptxas {}, that one was kept", there.version);
        return PtxasChoice { ptxas: None, note: Some(note) };
    }
    let published = published::closest_to(&used).unwrap_or(&used);
    match tools.ptxas(Some(published)) {
        Ok(ptxas) => {
            PtxasChoice { ptxas: Some(ptxas), note: Some(format!("{start}, so {published} was used here")) }
        }
        Err(_) => {
            let note = format!(
                "{start}; that could not be fetched, so name yours with --assembler ptxas --ptxas PATH"
            );
            PtxasChoice { ptxas: None, note: Some(note) }
        }
    }
}
