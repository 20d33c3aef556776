//! A workload: everything that one launch of a kernel needs, and what counts as right, as plain data.
//!
//! It is stored in the run folder. Motifs produce one, and the launcher consumes one and knows no motif.
//! The field names are a stored format; docs/workloads.md defines them.

pub mod argument;
pub mod buffer;
pub mod check;
pub mod element;
pub mod formula;
pub mod held;
pub mod random;
pub mod shape;
pub mod trusted;
mod validate;

use argument::Argument;
use buffer::{Buffer, Fill, Reference};
use element::Element;
use serde::{Deserialize, Serialize};
use shape::Shape;
use tilespill_cubin::{Kernel, trips::KnownLaunch};
use trusted::TrustedCubin;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub buffers: Vec<Buffer>,
    pub arguments: Vec<Argument>,
    pub launch: Shape,
    /// The floating-point operations of one launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flops: Option<u64>,
    /// The bytes that one launch must move to or from memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

/// With less data than this many times L2, a memory-bound kernel is partly timing the cache.
pub const LEAST_DATA_PER_L2: u64 = 8;

/// The best that the GPU could do with the same work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Fp32Peak,
    /// A device-to-device copy of this many bytes.
    DeviceCopy(u64),
    /// cuBLAS SGEMM on m, n and k.
    CublasSgemm([u32; 3]),
    /// cuBLAS's product of fp16 matrices, with f32 accumulators.
    CublasHgemm([u32; 3]),
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32Peak => "fp32_peak",
            Self::DeviceCopy(_) => "device_copy",
            Self::CublasSgemm(_) => "cublas_sgemm",
            Self::CublasHgemm(_) => "cublas_hgemm",
        }
    }

    /// The type and the sides of cuBLAS's product, if it is one.
    pub fn product(self) -> Option<(Element, [u32; 3])> {
        match self {
            Self::CublasSgemm(sides) => Some((Element::F32, sides)),
            Self::CublasHgemm(sides) => Some((Element::F16, sides)),
            Self::Fp32Peak | Self::DeviceCopy(_) => None,
        }
    }

    pub fn is_memory_bandwidth(self) -> bool {
        matches!(self, Self::DeviceCopy(_))
    }
}

impl Workload {
    /// Reads the stored form, which may have been written by anyone.
    pub fn parse(json: &str) -> Result<Self, String> {
        let workload: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        workload.validate()?;
        Ok(workload)
    }

    /// Whether it can be launched and checked as it stands.
    pub fn validate(&self) -> Result<(), String> {
        validate::buffers(&self.buffers)?;
        validate::arguments(&self.arguments, &self.buffers)?;
        validate::shape(&self.launch)
    }

    /// Whether its arguments are the ones that a kernel with these parameters takes.
    pub fn fits(&self, parameter_bytes: &[u32]) -> Result<(), String> {
        let given: Vec<u32> = self.arguments.iter().map(|argument| argument.size).collect();
        if given != parameter_bytes {
            return Err(format!(
                "the kernel takes parameters of {parameter_bytes:?} bytes, and its workload gives {given:?}"
            ));
        }
        Ok(())
    }

    /// What the loops of a kernel that it [fits](Self::fits) may count with.
    pub fn known_launch(&self, kernel: &Kernel<'_>) -> KnownLaunch {
        let arguments = Vec::from_iter(self.arguments.iter().map(Argument::known_bytes));
        KnownLaunch::new(kernel, self.launch.grid, self.launch.block, &arguments)
    }

    /// The same buffers, with the arguments and the launch that this reference takes.
    pub fn for_trusted(&self, trusted: &TrustedCubin) -> Self {
        Self {
            arguments: trusted.arguments.as_ref().unwrap_or(&self.arguments).clone(),
            launch: trusted.launch.unwrap_or(self.launch),
            ..self.clone()
        }
    }

    /// The paths of the files that it names: recorded bytes, and cubins to compare with.
    pub fn files_mut(&mut self) -> Vec<&mut String> {
        let mut paths = Vec::new();
        for buffer in &mut self.buffers {
            if let Some(Fill::Recorded(path)) = &mut buffer.fill {
                paths.push(path);
            }
            match buffer.expect.as_mut().map(|expect| &mut expect.reference) {
                Some(Reference::Recorded(path)) => paths.push(path),
                Some(Reference::Cubin(trusted)) => paths.push(&mut trusted.file),
                Some(Reference::Formula(_)) | None => {}
            }
        }
        paths
    }

    pub fn files(&self) -> Vec<String> {
        self.clone().files_mut().into_iter().map(std::mem::take).collect()
    }
}
