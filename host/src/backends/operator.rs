//! A captured kernel that came with its TTIR.

use crate::assemble::Assembler;
use crate::base::error::Result;
use crate::inspect::rebuild::wanted::BackEnd;
use crate::inspect::triton_cache::entry::Entry;
use crate::motif::params::THREADS;
use crate::run::captured::{Capture, Captured, CapturedKernel};
use crate::run::{Folder, Point, Row};
use tilespill_ptx::Arch;

/// The pinned ptxas is the one inside tileiras, so that the two sides differ in nothing else.
pub const BACK_ENDS: [BackEnd; 2] = [BackEnd::Ptxas(None), BackEnd::TileIr];

pub struct Operator<'a> {
    pub kernel: &'a CapturedKernel,
    /// The program's own build.
    pub row: Row,
    pub entry: Entry,
}

/// The configs that an autotuner discarded are left out.
pub fn operators<'a>(capture: &'a Capture, folder: &Folder) -> Result<Vec<Operator<'a>>> {
    let mut operators = Vec::new();
    for kernel in capture.kernels.iter().filter(|kernel| kernel.status != Captured::Discarded) {
        let (Some(source), Some(row)) = (&kernel.source, folder.row(&kernel.identity.id)) else { continue };
        if let Some(entry) = Entry::beside(&folder.artifacts().locate(source)?) {
            operators.push(Operator { kernel, row, entry });
        }
    }
    Ok(operators)
}

impl Operator<'_> {
    /// Tile IR chooses its own threads, so the point does not name them.
    pub fn point(&self, back_end: &BackEnd, arch: Arch) -> Point {
        let (frontend, assembler) = match back_end {
            BackEnd::TileIr => ("ttir-tileir", Assembler::TileIrAs),
            _ => ("triton", Assembler::Ptxas(None)),
        };
        let captured = self.row.point.clone();
        let params = captured.params.without(THREADS.name);
        Point { motif: captured.motif, frontend: frontend.into(), arch, assembler, params }
    }
}
