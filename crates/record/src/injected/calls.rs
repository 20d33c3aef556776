//! The driver's calls that matter here, by CUPTI's numbers in cupti_driver_cbid.h.

/// What remains to be done when a call returns, with its status.
pub type Sequel = Box<dyn FnOnce(u32)>;

/// How a call passes a launch.
#[derive(Clone, Copy)]
pub enum Form {
    /// In its own parameters.
    Plain {
        is_per_thread: bool,
    },
    Cooperative {
        is_per_thread: bool,
    },
    /// In a `CUlaunchConfig`.
    Configured {
        is_per_thread: bool,
    },
    /// In a graph's `CUDA_KERNEL_NODE_PARAMS`, to which this word of its parameters points.
    KernelNode {
        word: usize,
    },
    /// The same, in a `CUgraphNodeParams` that may be of any type.
    AnyNode {
        word: usize,
    },
}

/// What a call that loads code gives, and so how it takes options.
#[derive(Clone, Copy, PartialEq)]
pub enum Loads {
    Module,
    ModuleWithOptions,
    Library,
}

#[derive(Clone, Copy)]
pub enum Call {
    Launch(Form),
    /// Its parameters begin with the place for a handle, and the image.
    LoadImage(Loads),
    /// The same, with a path.
    LoadFile(Loads),
    /// This word of its parameters is the function.
    AskOccupancy {
        word: usize,
    },
    Unload,
    ModuleOfLibrary,
    FunctionOfKernel,
    LinkData,
    BeginCapture,
    EndCapture,
}

/// In the calls that end in `_ptsz`, stream 0 is the thread's own.
pub const ALL: [(u32, Call); 38] = [
    (307, Call::Launch(Form::Plain { is_per_thread: false })), // cuLaunchKernel
    (442, Call::Launch(Form::Plain { is_per_thread: true })),  // cuLaunchKernel_ptsz
    (477, Call::Launch(Form::Cooperative { is_per_thread: false })), // cuLaunchCooperativeKernel
    (478, Call::Launch(Form::Cooperative { is_per_thread: true })), // cuLaunchCooperativeKernel_ptsz
    (652, Call::Launch(Form::Configured { is_per_thread: false })), // cuLaunchKernelEx
    (653, Call::Launch(Form::Configured { is_per_thread: true })), // cuLaunchKernelEx_ptsz
    (689, Call::Launch(Form::KernelNode { word: 4 })),         // cuGraphAddKernelNode_v2
    (691, Call::Launch(Form::KernelNode { word: 1 })),         // cuGraphKernelNodeSetParams_v2
    (692, Call::Launch(Form::KernelNode { word: 2 })),         // cuGraphExecKernelNodeSetParams_v2
    (712, Call::Launch(Form::AnyNode { word: 4 })),            // cuGraphAddNode
    (713, Call::Launch(Form::AnyNode { word: 1 })),            // cuGraphNodeSetParams
    (714, Call::Launch(Form::AnyNode { word: 2 })),            // cuGraphExecNodeSetParams
    (723, Call::Launch(Form::AnyNode { word: 5 })),            // cuGraphAddNode_v2
    (18, Call::LoadFile(Loads::Module)),                       // cuModuleLoad
    (19, Call::LoadImage(Loads::Module)),                      // cuModuleLoadData
    (20, Call::LoadImage(Loads::ModuleWithOptions)),           // cuModuleLoadDataEx
    (21, Call::LoadImage(Loads::Module)),                      // cuModuleLoadFatBinary
    (678, Call::LoadImage(Loads::Library)),                    // cuLibraryLoadData
    (679, Call::LoadFile(Loads::Library)),                     // cuLibraryLoadFromFile
    (374, Call::AskOccupancy { word: 1 }),                     // cuOccupancyMaxActiveBlocksPerMultiprocessor
    (451, Call::AskOccupancy { word: 1 }), // cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    (384, Call::AskOccupancy { word: 2 }), // cuOccupancyMaxPotentialBlockSize
    (452, Call::AskOccupancy { word: 2 }), // cuOccupancyMaxPotentialBlockSizeWithFlags
    (543, Call::AskOccupancy { word: 1 }), // cuOccupancyAvailableDynamicSMemPerBlock
    (675, Call::AskOccupancy { word: 1 }), // cuOccupancyMaxPotentialClusterSize
    (676, Call::AskOccupancy { word: 1 }), // cuOccupancyMaxActiveClusters
    (22, Call::Unload),                    // cuModuleUnload
    (680, Call::Unload),                   // cuLibraryUnload
    (682, Call::ModuleOfLibrary),          // cuLibraryGetModule
    (683, Call::FunctionOfKernel),         // cuKernelGetFunction
    (382, Call::LinkData),                 // cuLinkAddData_v2
    (495, Call::BeginCapture),             // cuStreamBeginCapture
    (539, Call::BeginCapture),             // cuStreamBeginCapture_v2
    (540, Call::BeginCapture),             // cuStreamBeginCapture_v2_ptsz
    (720, Call::BeginCapture),             // cuStreamBeginCaptureToGraph
    (721, Call::BeginCapture),             // cuStreamBeginCaptureToGraph_ptsz
    (497, Call::EndCapture),               // cuStreamEndCapture
    (498, Call::EndCapture),               // cuStreamEndCapture_ptsz
];

/// How the names of the other calls begin that can write or free the GPU's memory.
const WRITERS: [&[u8]; 5] = [b"cuMemcpy", b"cuMemset", b"cuMemFree", b"cuMemUnmap", b"cuGraphLaunch"];

pub fn find(id: u32) -> Option<Call> {
    ALL.iter().find(|(known, _)| *known == id).map(|(_, call)| *call)
}

pub fn writes_memory(name: &[u8]) -> bool {
    WRITERS.iter().any(|start| name.starts_with(start))
}
