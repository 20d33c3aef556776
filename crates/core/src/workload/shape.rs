//! The shape of a launch: its grid, its blocks, and its attributes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// In blocks, not in clusters.
    pub grid: [u32; 3],
    /// What the launch call is given. Tile IR takes 1, and the driver finds the real size in the cubin.
    pub block: [u32; 3],
    /// Blocks in a cluster, where the launch call must say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<[u32; 3]>,
    #[serde(default)]
    pub dynamic_shared_bytes: u32,
    #[serde(default, skip_serializing_if = "Attributes::are_default")]
    pub attributes: Attributes,
}

/// The attributes of `cuLaunchKernelEx` that bear on a kernel which runs alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Attributes {
    /// All blocks are resident at once, so that the grid can synchronise.
    pub cooperative: bool,
    /// The kernel may start before the one ahead of it has ended.
    pub programmatic_serialization: bool,
    pub priority: Option<i32>,
    pub cluster_scheduling: Option<ClusterScheduling>,
    /// The share of L1 that is preferably given to shared memory.
    pub shared_carveout_percent: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterScheduling {
    Spread,
    LoadBalancing,
}

impl Attributes {
    fn are_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Shape {
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            cluster: None,
            dynamic_shared_bytes: 0,
            attributes: Attributes::default(),
        }
    }

    pub fn blocks(&self) -> f64 {
        self.grid.into_iter().map(f64::from).product()
    }
}
