//! Modules, and launching their kernels. cudarc's own owners give no JIT log and no launch attributes.

use crate::driver::{self, DriverError, During, Result, Stream};
use cudarc::driver::sys::{self, CUjit_option as JitOption, CUlaunchAttributeID as AttributeId, CUresult};
use std::ffi::{CString, c_void};
use std::ptr;
use std::rc::Rc;
use tilespill_core::kernel::substitution::DEFAULT_SHARED_BYTES;
use tilespill_core::workload::shape::{ClusterScheduling, Shape};

const LOG_BYTES: usize = 1 << 16;
/// Larger clusters must be asked for.
const LARGEST_PORTABLE_CLUSTER: u32 = 8;

pub struct LoadedModule {
    handle: sys::CUmodule,
    stream: Stream,
}

/// A kernel. It keeps its module loaded.
pub struct Function {
    handle: sys::CUfunction,
    parameter_bytes: Vec<usize>,
    module: Rc<LoadedModule>,
}

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct AlignedChunk([u8; 128]);

/// One argument's bytes, aligned as a tensor map needs.
pub struct ArgumentBytes {
    chunks: Vec<AlignedChunk>,
    length: usize,
}

impl ArgumentBytes {
    pub fn new(bytes: &[u8]) -> Self {
        let mut chunks = Vec::new();
        for part in bytes.chunks(size_of::<AlignedChunk>()) {
            let mut chunk = AlignedChunk([0; _]);
            chunk.0[..part.len()].copy_from_slice(part);
            chunks.push(chunk);
        }
        Self { chunks, length: bytes.len() }
    }
}

impl From<u32> for ArgumentBytes {
    fn from(value: u32) -> Self {
        Self::new(&value.to_le_bytes())
    }
}

impl From<u64> for ArgumentBytes {
    fn from(value: u64) -> Self {
        Self::new(&value.to_le_bytes())
    }
}

impl LoadedModule {
    /// Loads a cubin, or compiles PTX with the driver's JIT. The log comes back either way.
    ///
    /// # Safety
    /// The driver is given no length. `image` must be text, or a cubin whose offsets all lie within it.
    pub unsafe fn load(stream: &Stream, image: &[u8]) -> (Result<Rc<Self>>, String) {
        // Text ends at a NUL, and the driver reads a header's worth of even an empty image.
        let image = [image, &[0; 64]].concat();
        let mut info = vec![0_u8; LOG_BYTES];
        let mut errors = vec![0_u8; LOG_BYTES];
        let number = ptr::without_provenance_mut::<c_void>;
        let settings = [
            (JitOption::CU_JIT_INFO_LOG_BUFFER, info.as_mut_ptr().cast()),
            (JitOption::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES)),
            (JitOption::CU_JIT_ERROR_LOG_BUFFER, errors.as_mut_ptr().cast()),
            (JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES)),
            (JitOption::CU_JIT_LOG_VERBOSE, number(1)),
        ];
        let mut options = settings.map(|(option, _)| option);
        let mut values = settings.map(|(_, value)| value);
        let mut handle = ptr::null_mut();
        let loaded = driver::enter(stream).and_then(|()| {
            let count = settings.len() as u32;
            // SAFETY: the caller vouches for the image. Each option has its value, and each log its size.
            let result = unsafe {
                sys::cuModuleLoadDataEx(
                    &mut handle,
                    image.as_ptr().cast(),
                    count,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            };
            result.during("cuModuleLoadDataEx")
        });
        let mut logs = vec![text_before_nul(&info), text_before_nul(&errors)];
        logs.retain(|log| !log.is_empty());
        (loaded.map(|()| Rc::new(Self { handle, stream: stream.clone() })), logs.join("\n"))
    }

    /// Compiles PTX with the driver's JIT.
    pub fn from_ptx(stream: &Stream, ptx: &str) -> (Result<Rc<Self>>, String) {
        // Of the driver's binary formats, only ELF has a magic number that is valid UTF-8.
        let text = if ptx.starts_with("\x7fELF") { "" } else { ptx };
        // SAFETY: it is text.
        unsafe { Self::load(stream, text.as_bytes()) }
    }

    pub fn function(self: &Rc<Self>, name: &str) -> Result<Function> {
        driver::enter(&self.stream)?;
        // No kernel has an empty name, so one with a NUL in it is not found.
        let name = CString::new(name).unwrap_or_default();
        let mut handle = ptr::null_mut();
        // SAFETY: the module is loaded, and the name ends in a NUL.
        unsafe { sys::cuModuleGetFunction(&mut handle, self.handle, name.as_ptr()) }
            .during("cuModuleGetFunction")?;
        let mut function = Function { handle, parameter_bytes: Vec::new(), module: Rc::clone(self) };
        while let Some(bytes) = function.ask_parameter_bytes(function.parameter_bytes.len())? {
            function.parameter_bytes.push(bytes);
        }
        Ok(function)
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        if driver::enter(&self.stream).is_ok() {
            // SAFETY: it is unloaded once, and every `Function` of it has gone, since each holds it.
            let _ = unsafe { sys::cuModuleUnload(self.handle) };
        }
    }
}

fn text_before_nul(log: &[u8]) -> String {
    let end = log.iter().position(|&byte| byte == 0).unwrap_or(log.len());
    String::from_utf8_lossy(&log[..end]).into_owned()
}

impl Function {
    /// The size of each parameter, as the driver sees them.
    pub fn parameter_bytes(&self) -> &[usize] {
        &self.parameter_bytes
    }

    /// `None` past the last parameter.
    fn ask_parameter_bytes(&self, index: usize) -> Result<Option<usize>> {
        let mut offset = 0;
        let mut bytes = 0;
        // SAFETY: the function's module is loaded, and the driver writes the two numbers.
        let result = unsafe { sys::cuFuncGetParamInfo(self.handle, index, &mut offset, &mut bytes) };
        if result == CUresult::CUDA_ERROR_INVALID_VALUE {
            return Ok(None);
        }
        result.during("cuFuncGetParamInfo")?;
        Ok(Some(bytes))
    }

    /// Lifts the default limits on dynamic shared memory and on clusters, as far as `shape` needs.
    pub fn allow(&self, shape: &Shape) -> Result<()> {
        use sys::CUfunction_attribute as Attribute;
        // The driver lifts it by itself beside so much static shared memory. A program under `run` counts on that, so it is put to the test.
        let needs_no_leave = shape.dynamic_shared_bytes <= DEFAULT_SHARED_BYTES
            && self.get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? > DEFAULT_SHARED_BYTES;
        if shape.dynamic_shared_bytes > 0 && !needs_no_leave {
            self.set(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape.dynamic_shared_bytes)?;
        }
        let cluster_blocks = shape.cluster.unwrap_or([1; 3]).into_iter().fold(1, u32::saturating_mul);
        if cluster_blocks > LARGEST_PORTABLE_CLUSTER {
            self.set(Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        Ok(())
    }

    fn get(&self, attribute: sys::CUfunction_attribute) -> Result<u32> {
        driver::enter(&self.module.stream)?;
        let mut value = 0;
        // SAFETY: the function's module is loaded, and `value` outlives the call.
        unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.handle) }
            .during("cuFuncGetAttribute")?;
        Ok(value.cast_unsigned())
    }

    fn set(&self, attribute: sys::CUfunction_attribute, value: u32) -> Result<()> {
        driver::enter(&self.module.stream)?;
        // SAFETY: the function's module is loaded. The driver checks the value.
        unsafe { sys::cuFuncSetAttribute(self.handle, attribute, value as i32) }.during("cuFuncSetAttribute")
    }

    /// Queues a launch. Arguments of another number or size than the kernel's parameters are refused.
    ///
    /// # Safety
    /// With these arguments, the kernel must not write host memory that Rust holds a plain reference to.
    pub unsafe fn launch(&self, shape: &Shape, arguments: &[ArgumentBytes]) -> Result<()> {
        const CALL: &str = "cuLaunchKernelEx";
        let sizes = arguments.iter().map(|argument| argument.length);
        if !sizes.eq(self.parameter_bytes.iter().copied()) {
            return Err(DriverError { call: CALL, result: CUresult::CUDA_ERROR_INVALID_VALUE });
        }
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|argument| argument.chunks.as_ptr().cast_mut().cast()).collect();
        let mut attributes = launch_attributes(shape);
        let config = sys::CUlaunchConfig {
            gridDimX: shape.grid[0],
            gridDimY: shape.grid[1],
            gridDimZ: shape.grid[2],
            blockDimX: shape.block[0],
            blockDimY: shape.block[1],
            blockDimZ: shape.block[2],
            sharedMemBytes: shape.dynamic_shared_bytes,
            hStream: self.module.stream.cu_stream(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        driver::enter(&self.module.stream)?;
        // SAFETY: the driver copies each parameter's size from its pointer, and the sizes were just compared.
        // The caller vouches for what the kernel does.
        unsafe { sys::cuLaunchKernelEx(&config, self.handle, pointers.as_mut_ptr(), ptr::null_mut()) }
            .during(CALL)
    }
}

fn launch_attributes(shape: &Shape) -> Vec<sys::CUlaunchAttribute> {
    let mut attributes = Vec::new();
    // The value is a union, and each of the members that are used here is one to three 32-bit words.
    let mut add = |id: AttributeId, words: &[u32]| {
        let mut pad = [0; 64];
        for (place, byte) in pad.iter_mut().zip(words.iter().flat_map(|word| word.to_ne_bytes())) {
            *place = byte as std::ffi::c_char;
        }
        attributes.push(sys::CUlaunchAttribute {
            id,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { pad },
        });
    };
    if let Some(cluster) = shape.cluster {
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster);
    }
    let asked = shape.attributes;
    if asked.cooperative {
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &[1]);
    }
    if asked.programmatic_serialization {
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &[1]);
    }
    if let Some(priority) = asked.priority {
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_PRIORITY, &[priority.cast_unsigned()]);
    }
    if let Some(scheduling) = asked.cluster_scheduling {
        use sys::CUclusterSchedulingPolicy as Policy;
        let policy = match scheduling {
            ClusterScheduling::Spread => Policy::CU_CLUSTER_SCHEDULING_POLICY_SPREAD,
            ClusterScheduling::LoadBalancing => Policy::CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING,
        };
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, &[policy as u32]);
    }
    if let Some(percent) = asked.shared_carveout_percent {
        add(AttributeId::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, &[percent]);
    }
    attributes
}
