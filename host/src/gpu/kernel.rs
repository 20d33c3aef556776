//! Modules, and launching their kernels.

use super::driver::{DriverError, Result, STREAM, cuda};
use cudarc::driver::sys::{self, CUjit_option as JitOption};
use std::ffi::{CString, c_void};

const LOG_BYTES: usize = 1 << 16;

pub struct Module(sys::CUmodule);

/// A kernel. It must not outlive its module, or its launches fail.
#[derive(Clone, Copy)]
pub struct Function(sys::CUfunction);

/// One argument's bytes, aligned as a tensor map needs.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct Slot(pub [u64; 16]);

impl From<u64> for Slot {
    fn from(value: u64) -> Self {
        // Hosts and GPUs are little-endian, so a shorter argument is the start of this one.
        Self([value; 16])
    }
}

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 2],
    pub block: u32,
    pub dynamic_shared_bytes: u32,
    pub cluster: u32,
}

impl Shape {
    pub fn linear(blocks: u32, block: u32) -> Self {
        Self { grid: [blocks, 1], block, dynamic_shared_bytes: 0, cluster: 1 }
    }
}

impl Module {
    /// Loads a cubin, or compiles PTX with the driver's JIT. The log comes back either way.
    /// The driver trusts the offsets in an image, so parse a cubin before passing it here.
    pub fn load(image: &[u8]) -> (Result<Self>, String) {
        let image = [image, &[0; 64]].concat();
        let (mut info, mut errors) = (vec![0_u8; LOG_BYTES], vec![0_u8; LOG_BYTES]);
        let number = std::ptr::without_provenance_mut::<c_void>;
        let (mut options, mut values): (Vec<_>, Vec<_>) = [
            (JitOption::CU_JIT_INFO_LOG_BUFFER, info.as_mut_ptr().cast()),
            (JitOption::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES)),
            (JitOption::CU_JIT_ERROR_LOG_BUFFER, errors.as_mut_ptr().cast()),
            (JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES)),
            (JitOption::CU_JIT_LOG_VERBOSE, number(1)),
        ]
        .into_iter()
        .unzip();
        let mut module = std::ptr::null_mut();
        let loaded = cuda!(cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            5,
            options.as_mut_ptr(),
            values.as_mut_ptr()
        ));
        let text = |log: &[u8]| {
            String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
        };
        let logs: Vec<_> = [text(&info), text(&errors)].into_iter().filter(|log| !log.is_empty()).collect();
        (loaded.map(|()| Self(module)), logs.join("\n"))
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let (name, mut function) = (CString::new(name).unwrap_or_default(), std::ptr::null_mut());
        cuda!(cuModuleGetFunction(&mut function, self.0, name.as_ptr())).map(|()| Function(function))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = cuda!(cuModuleUnload(self.0));
    }
}

impl Function {
    /// Lifts the default limit of 48 KiB.
    pub fn allow_dynamic_shared(self, bytes: u32) -> Result<()> {
        cuda!(cuFuncSetAttribute(
            self.0,
            sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            bytes as i32
        ))
    }

    /// Queues a launch. The driver reads a slot for each of the kernel's parameters, so `args` must have them all.
    pub fn launch(self, shape: Shape, args: &[Slot]) -> std::result::Result<(), DriverError> {
        let mut pointers: Vec<*mut c_void> =
            args.iter().map(|slot| std::ptr::from_ref(slot).cast_mut().cast()).collect();
        let mut cluster = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            pad: [0; 4],
            value: unsafe { std::mem::zeroed() },
        };
        (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) =
            (shape.cluster, 1, 1);
        let config = sys::CUlaunchConfig {
            gridDimX: shape.grid[0],
            gridDimY: shape.grid[1],
            gridDimZ: 1,
            blockDimX: shape.block,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: shape.dynamic_shared_bytes,
            hStream: STREAM,
            attrs: &mut cluster,
            numAttrs: u32::from(shape.cluster > 1),
        };
        cuda!(cuLaunchKernelEx(&config, self.0, pointers.as_mut_ptr(), std::ptr::null_mut()))
    }
}
