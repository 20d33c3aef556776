//! What the library in a program and the `tilespill` process say to each other.
//!
//! Each process of the program has a connection of its own, and the numbers in its messages hold only there.

use crate::wire::{messages, records};

/// The variable by which the driver finds the library.
pub const LIBRARY_VARIABLE: &str = "CUDA_INJECTION64_PATH";
/// The variable by which the library finds the socket.
pub const SOCKET_VARIABLE: &str = "TILESPILL_SOCKET";

messages! {
    /// What the library says. Only those that name an answer get one.
    pub enum Report {
        /// It has been loaded. The answer is an `Option<Welcome>`; with `None` it stands aside.
        Hello(Hello) = 0,
        /// Something does not work in this process.
        Trouble(String) = 1,
        /// A kernel is launched in a new shape. The answer is a `bool`: whether its image is wanted first.
        Site(Site) = 2,
        /// That image. The site is then reported again.
        Image(Image) = 3,
        /// The driver has loaded this cubin. For PTX, it is what the JIT made.
        Loaded(Vec<u8>) = 4,
        /// A launch is being made.
        Launched(Launched) = 5,
        /// These have ended.
        Ran(Vec<Execution>) = 6,
        /// A launch could be recorded. The answer is the `Vec<Span>` to record, which is empty for no.
        Offer(Offer) = 7,
        /// The next bytes of those spans: first all as they were before the launch, then as they were after.
        Content(Vec<u8>) = 8,
        /// A launch was not recorded.
        Skipped(Skipped) = 9,
        /// The program has asked how many blocks of the kernel with this symbol fit on the GPU.
        OccupancyAsked(String) = 10,
        /// The driver has refused the launch with this [`Launched::call`].
        Refused(u32) = 11,
        /// A graph's node has been copied, as each is when its graph is made ready to run.
        NodeCopied(NodeCopy) = 12,
        /// An image that may have a winner is about to be loaded. The answer is an `Option<Replacement>`.
        Loading(Loading) = 13,
        /// The driver was given a replacement.
        Replaced(Replaced) = 14,
    }

    /// What the library is to do in this process.
    pub enum Job {
        /// Record, and wait this many milliseconds at most for the GPU each time.
        Record(u64) = 0,
        /// Offer the images that may be these, as they are loaded.
        Swap(Wanted) = 1,
    }
}

records! {
    /// The first report.
    pub struct Hello {
        /// As the driver gives it: 13000 for CUDA 13.0.
        pub cuda: u32,
        /// The program has loaded a libcupti of its own, which is then the one to use.
        pub has_cupti: bool,
    }

    /// The answer to it.
    pub struct Welcome {
        /// What to do.
        pub job: Job,
        /// The libcupti to load, if the program has none.
        pub cupti: Option<String>,
    }

    /// The shape of a launch.
    #[derive(Copy)]
    pub struct Shape {
        /// In blocks.
        pub grid: [u32; 3],
        /// In threads.
        pub block: [u32; 3],
        /// For each block.
        pub dynamic_shared_bytes: u32,
        /// In blocks, where the launch states it.
        pub cluster: Option<[u32; 3]>,
        /// All its blocks must be resident at once.
        pub cooperative: bool,
    }

    /// One kernel, launched in one shape.
    pub struct Site {
        /// Later reports name it by this.
        pub number: u32,
        /// The kernel's symbol.
        pub name: String,
        /// The number of the image that it was loaded from, if that was seen.
        pub image: Option<u32>,
        /// How it is launched.
        pub shape: Shape,
        /// Where it runs.
        pub gpu: Gpu,
    }

    /// One device.
    pub struct Gpu {
        /// As the driver gives it.
        pub name: String,
        /// The 90 of sm_90.
        pub sm: u32,
    }

    /// What a program gave the driver to load: a cubin, a fatbin or PTX.
    pub struct Image {
        /// As in [`Site::image`].
        pub number: u32,
        /// All of it.
        pub bytes: Vec<u8>,
        /// What the program asks of the JIT that may change the code: each option's number, and then its value.
        pub jit_options: Vec<u64>,
        /// The PTX that the driver's linker was given just before, from which it may have been made.
        pub linked_ptx: Option<Vec<u8>>,
        /// How many [`Report::Loaded`] had been sent before its loading began.
        pub loaded_before: u32,
        /// The folder of its file, and Triton's cache as the program has set it.
        pub folders: Vec<String>,
    }

    /// What tells the images that may have a winner from the gigabytes that libraries load.
    pub struct Wanted {
        /// A cubin or PTX has one of these.
        pub symbols: Vec<String>,
        /// A fatbin may be compressed, and so shows only its size.
        pub most_fatbin_bytes: u64,
    }

    /// An image that the driver has not seen yet.
    pub struct Loading {
        /// All of it.
        pub bytes: Vec<u8>,
        /// As in [`Image::jit_options`].
        pub jit_options: Vec<u64>,
        /// Those that it may come to run on.
        pub gpus: Vec<Gpu>,
        /// As in [`Hello::cuda`].
        pub cuda: u32,
    }

    /// A whole module to load in an image's place.
    pub struct Replacement {
        /// The same for the same module.
        pub number: u32,
        /// Its content.
        pub cubin: Vec<u8>,
        /// A file with that content, for the calls that take a path.
        pub path: String,
    }

    /// What came of it.
    pub struct Replaced {
        /// As in [`Replacement::number`].
        pub number: u32,
        /// The driver's, which is 0 for success.
        pub status: u32,
    }

    /// One launch.
    pub struct Launched {
        /// Its site's number.
        pub site: u32,
        /// CUPTI's number for the call. `None` if the launch went into a graph, and has not run.
        pub call: Option<u32>,
        /// CUPTI's number for the node, if the launch made one.
        pub node: Option<u64>,
    }

    /// One run of a kernel, as the GPU timed it.
    pub struct Execution {
        /// As in [`Launched::call`].
        pub call: u32,
        /// `None` if the GPU gave no time.
        pub nanoseconds: Option<u64>,
        /// For a graph's kernel, whose `call` is the whole graph's.
        pub node: Option<Node>,
    }

    /// What tells the kernels of a graph apart.
    pub struct Node {
        /// As in [`Launched::node`] or [`NodeCopy::copy`].
        pub number: u64,
        /// The symbol.
        pub name: String,
        /// In blocks.
        pub grid: [u32; 3],
    }

    /// CUPTI's numbers for two nodes.
    pub struct NodeCopy {
        /// It may be a copy itself.
        pub original: u64,
        /// The new one.
        pub copy: u64,
    }

    /// A launch that is about to be made.
    pub struct Offer {
        /// Its site's number.
        pub site: u32,
        /// Which launch of the site it is in this process, from 1.
        pub nth: u64,
        /// The bytes of each.
        pub arguments: Vec<Vec<u8>>,
        /// The GPU's memory that any of them points into.
        pub memory: Vec<Span>,
    }

    /// A range of the GPU's addresses.
    #[derive(Copy, PartialOrd, Ord)]
    pub struct Span {
        /// The first.
        pub start: u64,
        /// One past the last.
        pub end: u64,
    }

    /// Why something was not done.
    pub struct Skipped {
        /// The site's number.
        pub site: u32,
        /// What stood in the way.
        pub obstacle: Obstacle,
    }
}

messages! {
    /// What can stand in the way, each with its details.
    pub enum Obstacle {
        /// A stream was being captured into a graph, which waiting for the GPU would have spoilt.
        GraphCapture(()) = 0,
        /// Earlier work did not end within so many milliseconds.
        Busy(u64) = 1,
        /// The kernel itself did not.
        Unending(u64) = 2,
        /// This argument, counted from 0, points to memory of the host or of another GPU.
        ForeignMemory(u32) = 3,
        /// A call of the driver failed.
        Driver(String) = 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wire;

    #[test]
    fn a_report_is_read_back_whole_or_not_at_all() {
        let memory = vec![Span { start: 1 << 40, end: u64::MAX }];
        let offer = Report::Offer(Offer { site: 7, nth: 2, arguments: vec![vec![1, 2], vec![]], memory });
        let node = Some(Node { number: 1 << 33, name: "é".into(), grid: [1, 2, 3] });
        let ran = Report::Ran(vec![Execution { call: 3, nanoseconds: None, node }]);
        for report in [offer, ran, Report::Content(vec![9; 100])] {
            let mut bytes = Vec::new();
            report.put(&mut bytes).unwrap();
            assert_eq!(Report::take(&mut &bytes[..]).unwrap(), report);
            assert!((0..bytes.len()).all(|cut| Report::take(&mut &bytes[..cut]).is_err()));
        }
    }
}
