//! A launch in the parameters of the call that is making it.

use super::calls::Form;
use super::driver::Handle;
use crate::protocol::Shape;
use std::ffi::c_void;
use std::{ptr, slice};

// From cuda.h.
const PER_THREAD_STREAM: Handle = Handle(2);
const KERNEL_NODE: u32 = 0;
const ATTRIBUTE_COOPERATIVE: u32 = 2;
const ATTRIBUTE_CLUSTER: u32 = 4;
const EXTRA_END: usize = 0;
const EXTRA_BUFFER: usize = 1;

type Pointers = *const *const u8;

#[derive(Clone, Copy)]
#[repr(C)]
struct Sides {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
}

/// `cuLaunchCooperativeKernel_params`.
#[repr(C)]
struct Direct {
    function: Handle,
    sides: Sides,
    stream: Handle,
    arguments: Pointers,
}

/// `cuLaunchKernel_params`.
#[repr(C)]
struct Plain {
    direct: Direct,
    extra: Pointers,
}

/// `cuLaunchKernelEx_params`.
#[repr(C)]
struct Configured {
    config: *const Config,
    function: Handle,
    arguments: Pointers,
    extra: Pointers,
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    sides: Sides,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

/// The start of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct KernelNode {
    function: Handle,
    sides: Sides,
    arguments: Pointers,
    extra: Pointers,
    /// It counts where `function` is null.
    kernel: Handle,
}

/// The start of `CUgraphNodeParams`.
#[repr(C)]
struct AnyNode {
    kind: u32,
    _reserved: [u32; 3],
    kernel: KernelNode,
}

pub struct Launch {
    pub function: Handle,
    pub shape: Shape,
    /// `None` for a node of a graph.
    pub stream: Option<Handle>,
    arguments: Pointers,
    extra: Pointers,
}

impl Launch {
    /// `None` for a node that is no kernel, and for a call that the driver is about to refuse.
    ///
    /// # Safety
    /// `parameters` are those of a call of this form, which stays unfinished while the result is used.
    pub unsafe fn read(form: Form, parameters: *mut c_void) -> Option<Self> {
        let launch = |function, sides: Sides, stream, arguments, extra| {
            let Sides { grid, block, dynamic_shared_bytes } = sides;
            let shape = Shape { grid, block, dynamic_shared_bytes, cluster: None, cooperative: false };
            Self { function, shape, stream, arguments, extra }
        };
        let of_node = |node: &KernelNode| {
            let function = if node.function == Handle(0) { node.kernel } else { node.function };
            launch(function, node.sides, None, node.arguments, node.extra)
        };
        let named = |stream, is_per_thread| {
            Some(if is_per_thread && stream == Handle(0) { PER_THREAD_STREAM } else { stream })
        };
        // SAFETY: each form is read as the struct that CUPTI gives for it, and what that points to as the
        // driver is about to read it.
        let found = unsafe {
            match form {
                Form::Plain { is_per_thread } => {
                    let Plain { direct, extra } = &*parameters.cast();
                    let stream = named(direct.stream, is_per_thread);
                    launch(direct.function, direct.sides, stream, direct.arguments, *extra)
                }
                Form::Cooperative { is_per_thread } => {
                    let direct: &Direct = &*parameters.cast();
                    let stream = named(direct.stream, is_per_thread);
                    let mut found =
                        launch(direct.function, direct.sides, stream, direct.arguments, ptr::null());
                    found.shape.cooperative = true;
                    found
                }
                Form::Configured { is_per_thread } => {
                    let call: &Configured = &*parameters.cast();
                    let config = call.config.as_ref()?;
                    let stream = named(config.stream, is_per_thread);
                    let mut found = launch(call.function, config.sides, stream, call.arguments, call.extra);
                    if !config.attributes.is_null() {
                        found.add(slice::from_raw_parts(config.attributes, config.attribute_count as usize));
                    }
                    found
                }
                Form::KernelNode { word } => of_node(node_in(parameters, word)?),
                Form::AnyNode { word } => of_node(
                    &node_in::<AnyNode>(parameters, word).filter(|node| node.kind == KERNEL_NODE)?.kernel,
                ),
            }
        };
        Some(found).filter(|found| found.function != Handle(0))
    }

    fn add(&mut self, attributes: &[Attribute]) {
        for Attribute { id, value, .. } in attributes {
            match *id {
                ATTRIBUTE_COOPERATIVE => self.shape.cooperative = value[0] != 0,
                ATTRIBUTE_CLUSTER => self.shape.cluster = Some([value[0], value[1], value[2]]),
                _ => {}
            }
        }
    }

    /// The bytes of each argument. `None` if the call passes none for a kernel that takes some.
    ///
    /// # Safety
    /// `parameters` are the offset and the size of each of the kernel's.
    pub unsafe fn arguments(&self, parameters: &[(usize, usize)]) -> Option<Vec<Vec<u8>>> {
        let mut arguments = Vec::new();
        for (index, &(offset, size)) in parameters.iter().enumerate() {
            // SAFETY: the driver is about to read the same bytes.
            unsafe {
                let start = if self.arguments.is_null() {
                    self.packed()?.add(offset)
                } else {
                    *self.arguments.add(index)
                };
                arguments.push(slice::from_raw_parts(start.as_ref()?, size).to_vec());
            }
        }
        Some(arguments)
    }

    /// The one buffer of all arguments, which `extra` lists among pairs of a key and a value.
    fn packed(&self) -> Option<*const u8> {
        let mut pair = self.extra;
        // SAFETY: the list goes on until its end is marked.
        unsafe {
            while pair.as_ref()?.addr() != EXTRA_END {
                if (*pair).addr() == EXTRA_BUFFER {
                    return Some(*pair.add(1));
                }
                pair = pair.add(2);
            }
        }
        None
    }
}

/// A call's pointer to a node. All that comes before it takes a word each.
///
/// # Safety
/// That word of the parameters is null, or points to a `T` that outlives the result.
unsafe fn node_in<'a, T>(parameters: *mut c_void, word: usize) -> Option<&'a T> {
    // SAFETY: the caller vouches for it.
    unsafe { parameters.cast::<*const T>().add(word).read().as_ref() }
}
