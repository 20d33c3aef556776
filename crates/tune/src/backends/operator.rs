//! A captured kernel that came with its TTIR.

use tilespill_check::inspect::rebuild::wanted::BackEnd;
use tilespill_core::{Result, assemble::Assembler, triton_cache::entry::Entry};
use tilespill_motifs::params::{THREADS, Value};
use tilespill_ptx::Arch;
use tilespill_store::captured::{CHANGE, Capture, Captured, CapturedKernel};
use tilespill_store::{Folder, Point, Row};
use tilespill_ttir::Options;

/// A way to build an operator's TTIR.
pub struct Route {
    pub back_end: BackEnd,
    /// For Tile IR, a setting that its author might have tried.
    pub hint: Option<Hint>,
}

pub struct Hint {
    pub words: &'static str,
    pub apply: fn(&mut Options),
}

/// The pinned ptxas is the one inside tileiras, so that the two back ends differ in nothing else.
static ROUTES: [Route; 5] = [
    Route { back_end: BackEnd::Ptxas(None), hint: None },
    Route { back_end: BackEnd::TileIr, hint: None },
    Route {
        back_end: BackEnd::TileIr,
        hint: Some(Hint { words: "num_worker_warps=8", apply: |options| options.worker_warps = Some(8) }),
    },
    Route {
        back_end: BackEnd::TileIr,
        hint: Some(Hint { words: "occupancy=2", apply: |options| options.occupancy = Some(2) }),
    },
    Route {
        back_end: BackEnd::TileIr,
        hint: Some(Hint { words: "no_alias", apply: |options| options.no_alias = true }),
    },
];

pub fn routes(with_hints: bool) -> impl Iterator<Item = &'static Route> {
    ROUTES.iter().filter(move |route| with_hints || route.hint.is_none())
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
    /// Tile IR chooses its own threads, so the point does not name them. With a hint, it is a variant of the captured one.
    pub fn point(&self, route: &Route, arch: Arch) -> Point {
        let captured = self.row.point.clone();
        let params = captured.params.without(THREADS.name);
        if let Some(hint) = &route.hint {
            let change = Value::Word(format!("build it through Tile IR with {}", hint.words));
            return Point { params: params.with(CHANGE, change), ..captured };
        }
        let (frontend, assembler) = match route.back_end {
            BackEnd::TileIr => ("ttir-tileir", Assembler::TileIrAs),
            _ => ("triton", Assembler::Ptxas(None)),
        };
        Point { motif: captured.motif, frontend: frontend.into(), arch, assembler, params }
    }
}
