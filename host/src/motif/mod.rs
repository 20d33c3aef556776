//! The motifs: what each computes, on which inputs, and how much work that is.

pub mod check;
pub mod inputs;
pub mod launch;
pub mod params;
mod product;
mod rows;
mod unroll;

use inputs::{Array, Inputs, Scalar};
use params::{Axis, Params};
use serde::{Deserialize, Serialize};
use tilespill_ptx::motifs::Constants;

pub const ALL: &[&dyn Motif] =
    &[&unroll::Unroll, &product::Tile, &rows::Reduction, &product::Matmul, &rows::Softmax];

pub fn find(name: &str) -> Option<&'static dyn Motif> {
    ALL.iter().copied().find(|motif| motif.name() == name)
}

/// Which shapes a language can write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shapes {
    /// Code for one thread: any count of registers.
    PerThread,
    /// Code for a whole block, in tiles whose sides are powers of two.
    Tiles,
}

/// A computation with one pressure knob.
pub trait Motif: Sync {
    fn name(&self) -> &'static str;

    /// Its own axes, and those of `approx`, `ftz` and `access` that change its code.
    fn axes(&self) -> &'static [Axis];

    /// Whether the size is valid, and if not, which sizes are.
    fn check_size(&self, params: &Params, shapes: Shapes) -> Result<(), String>;

    /// One launch, at a valid size.
    fn workload(&self, params: &Params) -> Workload;

    /// The f64 reference for some `columns` of one `row` of the output.
    fn reference(&self, workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected>;
}

/// A right answer, and the magnitude against which an error in it is judged.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub value: f64,
    pub scale: f64,
}

/// Everything about one launch that is the same in every front end.
/// A kernel's arguments are the arrays and then the scalars.
pub struct Workload {
    /// The inputs, and last the output.
    pub arrays: Vec<Array>,
    pub scalars: Vec<Scalar>,
    pub constants: Constants,
    pub grid: [u32; 2],
    /// The values that a block keeps alive.
    pub block_values: u32,
    /// The trips of the main loop, if there is one.
    pub trips: Option<u32>,
    pub flops: u64,
    pub limit: Option<Limit>,
    /// The largest error allowed, relative to [`Expected::scale`].
    pub tolerance: f64,
}

impl Workload {
    pub fn output(&self) -> &Array {
        self.arrays.last().expect("a workload has an output")
    }

    /// The least memory traffic: each array once.
    pub fn bytes(&self) -> u64 {
        self.arrays.iter().map(Array::bytes).sum()
    }
}

/// The best that the GPU could do with the same work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Limit {
    Fp32Peak,
    /// A device-to-device copy of this many bytes.
    Copy(u64),
    /// cuBLAS SGEMM on m, n and k.
    Sgemm([u32; 3]),
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32Peak => "fp32_peak",
            Self::Copy(_) => "device_copy",
            Self::Sgemm(_) => "cublas_sgemm",
        }
    }
}

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule()) }
}

/// The workload for parameters that were stored, and so may be anything.
pub fn workload_of(motif: &dyn Motif, params: &Params) -> Result<Workload, String> {
    params.within(&[
        params::SIZE,
        params::THREADS,
        params::NUM_WARPS,
        params::NUM_WORKER_WARPS,
        params::NUM_CTAS,
    ])?;
    params.within(motif.axes())?;
    motif.check_size(params, Shapes::PerThread)?;
    Ok(motif.workload(params))
}
