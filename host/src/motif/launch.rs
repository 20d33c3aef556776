//! How to launch one cubin on a motif's workload. Nothing after this depends on the front end.

use super::Workload;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub symbol: String,
    pub grid: [u32; 2],
    /// What the launch call is given. Tile IR takes 1, and the driver finds the real size in the cubin.
    pub block: u32,
    pub dynamic_shared_bytes: u32,
    /// Blocks in a cluster, where the launch call must say so.
    pub cluster: u32,
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arg {
    /// A pointer to one of the workload's arrays.
    Array(usize),
    /// One of the workload's scalars.
    Scalar(usize),
    U32(u32),
    U64(u64),
    /// A TMA descriptor of an array, passed by value.
    TensorMap {
        array: usize,
        tile: [u32; 2],
        swizzle: u32,
    },
}

impl Arg {
    pub fn bytes(&self) -> u32 {
        match self {
            Self::Scalar(_) | Self::U32(_) => 4,
            Self::Array(_) | Self::U64(_) => 8,
            Self::TensorMap { .. } => 128,
        }
    }
}

impl Launch {
    /// The motif's documented signature: a pointer for each array, then the scalars.
    pub fn plain(symbol: &str, workload: &Workload, threads: u32) -> Self {
        let arrays = (0..workload.arrays.len()).map(Arg::Array);
        let args = arrays.chain((0..workload.scalars.len()).map(Arg::Scalar)).collect();
        Self {
            symbol: symbol.into(),
            grid: workload.grid,
            block: threads,
            dynamic_shared_bytes: 0,
            cluster: 1,
            args,
        }
    }

    /// Whether the arguments are what the kernel takes and the workload has.
    pub fn fits(&self, parameter_bytes: &[u32], workload: &Workload) -> Result<(), String> {
        let exists = |arg: &Arg| match *arg {
            Arg::Array(array) | Arg::TensorMap { array, .. } => array < workload.arrays.len(),
            Arg::Scalar(scalar) => scalar < workload.scalars.len(),
            Arg::U32(_) | Arg::U64(_) => true,
        };
        let given: Vec<u32> = self.args.iter().map(Arg::bytes).collect();
        super::require(given == parameter_bytes && self.args.iter().all(exists), || {
            format!("the kernel takes parameters of {parameter_bytes:?} bytes, and the motif gives {given:?}")
        })
    }
}
