//! `capture.json`: the kernels that a program launched. The field names are a contract; docs/programs.md has them.

use crate::formats::Format;
use serde::{Deserialize, Serialize};
use std::path::Path;
use tilespill_core::stored::{HasFigures, Visit};
use tilespill_core::workload::argument::{Argument, Content};
use tilespill_core::workload::buffer::{Buffer, Expectation, Fill, Reference, Role};
use tilespill_core::workload::{element::Element, shape::Shape};
use tilespill_core::{Figure, Result, statistics::significant, workload::Workload};

pub const CAPTURE: &str = "capture.json";
/// Each module with PTX has a folder in here. That of a Triton kernel is an entry of a cache.
pub const KERNELS: &str = "kernels";
/// The parameter that holds the key of how a variant's row differs from the program's own build.
pub const CHANGE: &str = "change";
/// The parameter that marks the variant which `advise` puts first.
pub const ADVISED: &str = "advised";
pub const NO_CHANGE: &str = "as captured";

/// The key of a build through Tile IR with the change of this key.
pub fn through_tile_ir(change: &str) -> String {
    format!("tile_ir+{change}")
}

#[derive(Serialize, Deserialize)]
pub struct Capture {
    /// Those that took most time first.
    #[serde(with = "tilespill_core::stored::each")]
    pub kernels: Vec<CapturedKernel>,
    /// The time of kernels whose launch was not seen, such as those that the GPU launches itself.
    pub other_us: f64,
    /// Why the disk did not take all that was to be recorded. Such a capture may be made again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Captured {
    Recorded,
    /// An autotuner tried it, and chose another.
    Discarded,
    Skipped,
}

/// What tells one kernel in one shape from all others.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// Of its row.
    pub id: String,
    pub name: String,
    pub symbol: String,
    /// The hash of its module's code. `None` if the loading of that was not seen.
    pub code: Option<String>,
    /// The name of the GPU that it ran on.
    pub gpu: String,
    pub launch: Shape,
}

impl Identity {
    /// Whether it is the same code, in whatever shape.
    pub fn is_same_kernel(&self, other: &Self) -> bool {
        self.code == other.code && self.symbol == other.symbol
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CapturedKernel {
    #[serde(flatten)]
    pub identity: Identity,
    pub calls: u64,
    /// Of all its calls, in the program.
    pub gpu_us: Figure<f64>,
    pub status: Captured,
    pub message: Option<String>,
    /// The file from which it can be built again.
    pub source: Option<String>,
    /// The program asked how many of its blocks fit on the GPU. `None` in a capture that did not note it.
    #[serde(default)]
    pub occupancy_asked: Option<bool>,
    pub recording: Option<Recording>,
}

impl CapturedKernel {
    /// Whether another occupancy may lead to another grid. Where that was not noted, it is so for a kernel that `takes_any_grid`.
    pub fn may_follow_its_occupancy(&self, takes_any_grid: bool) -> bool {
        self.occupancy_asked.unwrap_or(takes_any_grid)
    }
}

impl HasFigures for CapturedKernel {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        visit("gpu_us", &mut self.gpu_us);
    }
}

/// One launch, as it happened.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recording {
    pub arguments: Vec<Argument>,
    pub buffers: Vec<RecordedBuffer>,
}

/// An allocation, or the part of one that the kernel can reach. It may hold several tensors.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedBuffer {
    pub name: String,
    pub bytes: u64,
    /// The artifacts with its content. Each is named by its digest, so they are one if it did not change.
    pub before: String,
    pub after: String,
}

/// A pointer among the arguments.
pub struct PointerAt {
    pub argument: usize,
    pub at: u32,
    /// Where it points.
    pub offset: u64,
}

impl RecordedBuffer {
    pub fn has_changed(&self) -> bool {
        self.before != self.after
    }
}

impl Recording {
    /// Its artifacts. One that did not change stands twice.
    pub fn files(&self) -> Vec<String> {
        self.buffers.iter().flat_map(|buffer| [buffer.before.clone(), buffer.after.clone()]).collect()
    }

    pub fn changed_buffers(&self) -> usize {
        self.buffers.iter().filter(|buffer| buffer.has_changed()).count()
    }

    /// The pointers into one buffer, in the order of their offsets.
    pub fn pointers_into(&self, buffer: &str) -> Vec<PointerAt> {
        let mut pointers = Vec::new();
        for (argument, Argument { fields, .. }) in self.arguments.iter().enumerate() {
            for field in fields {
                if let Content::Pointer(pointer) = &field.content
                    && pointer.buffer == buffer
                {
                    pointers.push(PointerAt { argument, at: field.at, offset: pointer.offset });
                }
            }
        }
        pointers.sort_by_key(|pointer| pointer.offset);
        pointers
    }

    /// It asks for the very bits that were recorded. It is not valid if the launch changed nothing.
    pub fn workload(&self, launch: Shape) -> Workload {
        let mut buffers = Vec::new();
        for recorded in &self.buffers {
            let expect = Expectation::exactly(Reference::Recorded(recorded.after.clone()));
            buffers.push(Buffer {
                name: recorded.name.clone(),
                element: Element::U8,
                shape: vec![recorded.bytes],
                role: if recorded.has_changed() { Role::ReadWrite } else { Role::Read },
                fill: Some(Fill::Recorded(recorded.before.clone())),
                expect: recorded.has_changed().then_some(expect),
            });
        }
        Workload { buffers, arguments: self.arguments.clone(), launch, flops: None, bytes: None, limit: None }
    }
}

impl Capture {
    /// `None` for a run folder that holds none.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        let fix = "restore it, or capture the program again into a new folder";
        Format::Capture.read(&root.join(CAPTURE), fix)
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        Format::Capture.write(&root.join(CAPTURE), self)
    }

    /// A kernel's part of all the time that kernels are known to have taken.
    pub fn share(&self, kernel: &CapturedKernel) -> Figure<f64> {
        let known_us: f64 = self.kernels.iter().filter_map(|kernel| kernel.gpu_us.value()).sum();
        kernel.gpu_us.require().map(|us| significant(us / (known_us + self.other_us))).into()
    }
}
