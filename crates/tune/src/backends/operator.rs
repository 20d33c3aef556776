//! A captured kernel that came with its TTIR.

use crate::replay::baseline::row_of_change;
use tilespill_check::variants::{change::Change, kinds::compiler::OF_A_LOWERING};
use tilespill_core::{Assembler, Result, triton_cache::entry::Entry};
use tilespill_motifs::params::THREADS;
use tilespill_ptx::Arch;
use tilespill_store::captured::{Capture, Captured, CapturedKernel, through_tile_ir};
use tilespill_store::{Folder, Point, Row};
use tilespill_ttir::outline::Outline;

/// A way to build an operator's TTIR.
pub enum Route {
    /// With the pinned ptxas. That is the one inside tileiras, so that the two back ends differ in nothing else.
    Ptx,
    TileIr,
    ChangedTileIr(Change),
}

pub fn routes(with_changes: bool) -> impl Iterator<Item = Route> {
    let changed = OF_A_LOWERING.into_iter().filter(move |_| with_changes).map(Route::ChangedTileIr);
    [Route::Ptx, Route::TileIr].into_iter().chain(changed)
}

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
    /// Tile IR chooses its own threads, so the point does not name them. With a change, it is a variant of the captured one.
    pub fn blank_row(&self, route: &Route, arch: Arch, folder: &Folder) -> Row {
        let captured =
            Point { params: self.row.point.params.clone().without(THREADS.name), ..self.row.point.clone() };
        let (frontend, assembler) = match route {
            Route::Ptx => ("triton", Assembler::Ptxas(None)),
            Route::TileIr => ("ttir-tileir", Assembler::TileIrAs),
            Route::ChangedTileIr(change) => {
                let in_words = format!("build it through Tile IR with {change}");
                return row_of_change(captured, &through_tile_ir(&change.to_string()), &in_words, folder);
            }
        };
        folder.blank_row(Point { frontend: frontend.into(), arch, assembler, ..captured })
    }

    /// With clusters or with descriptors from the host, Tile IR takes another grid or other arguments.
    pub fn has_the_same_launch_in_tile_ir(&self) -> bool {
        let is_one_block = self.entry.options.number("num_ctas").is_none_or(|blocks| blocks == 1);
        let takes_no_descriptor =
            |outline: &Outline| outline.parameters.iter().all(|it| it.descriptor_rank.is_none());
        is_one_block && self.entry.outline.as_ref().is_some_and(takes_no_descriptor)
    }
}
