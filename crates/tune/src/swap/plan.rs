//! Which module, if any, is loaded in the place of an image.

use crate::capture::image::Unpacked;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use tilespill_core::{Error, Result, gpu_info::why_not_loading, kernel::substitution::digest_of_contents};
use tilespill_cubin::Cubin;
use tilespill_ptx::{Arch, scan::Module};
use tilespill_record::protocol::{Loading, Wanted};
use tilespill_store::captured::Identity;
use tilespill_store::tuned::{Swap, Tuned, TunedKernel, read_winner};

/// A fatbin holds a module's code for each architecture, and its PTX. One that is larger than so many cubins is another module.
const MOST_CUBINS_IN_A_FATBIN: u64 = 32;

pub struct SwapPlan {
    pub winners: Vec<Winner>,
    /// Those of an earlier release that are not sure to be safe, each with the reason.
    pub withheld: Vec<(Identity, &'static str)>,
    pub is_finished: bool,
    /// The hashes of all modules that `tune` saw.
    known: HashSet<String>,
    /// That of the driver which it tuned on.
    cuda: Option<String>,
}

/// A module in which some kernels are faster.
pub struct Winner {
    /// One shape of each of those kernels.
    pub kernels: Vec<TunedKernel>,
    pub cubin: Vec<u8>,
    swap: Swap,
    assembler_version: Option<String>,
}

/// What is done with an image.
pub enum Decision {
    /// For the winner at this place.
    Swap(usize),
    /// It has these kernels with a winner, which does not apply for this reason. There may be none.
    Leave(Vec<String>, String),
}

impl SwapPlan {
    /// It needs only tuned.json and the cubins which that names, unless an earlier release wrote the folder.
    pub fn read(root: &Path) -> Result<Self> {
        let fix = "name a folder that `tilespill tune` wrote; a capture is tuned with `tilespill tune DIR`";
        let tuned = Tuned::read(root)?.ok_or(Error::input(root.display(), "it has no tuned.json", fix))?;

        let known = tuned.kernels.iter().filter_map(|kernel| kernel.identity.code.clone()).collect();
        let mut winners: Vec<Winner> = Vec::new();
        for kernel in tuned.kernels {
            let Some(swap) = &kernel.swap else { continue };
            match winners.iter_mut().find(|winner| winner.kernels[0].identity.code == kernel.identity.code) {
                Some(winner) if winner.symbols().any(|symbol| *symbol == kernel.identity.symbol) => {}
                Some(winner) => winner.kernels.push(kernel),
                None => winners.push(Winner::read(swap.clone(), kernel, root)?),
            }
        }
        Ok(Self {
            winners,
            withheld: tuned.withheld.unwrap_or_default(),
            is_finished: tuned.finished,
            known,
            cuda: tuned.cuda,
        })
    }

    pub fn wanted(&self) -> Wanted {
        let symbols: BTreeSet<&String> = self.winners.iter().flat_map(Winner::symbols).collect();
        let largest = self
            .winners
            .iter()
            .filter(|winner| winner.swap.may_be_in_a_fatbin)
            .map(|winner| winner.cubin.len())
            .max();
        let most_fatbin_bytes = MOST_CUBINS_IN_A_FATBIN * largest.unwrap_or(0) as u64;
        Wanted { symbols: symbols.into_iter().cloned().collect(), most_fatbin_bytes }
    }

    pub fn choose(&self, loading: &Loading) -> Decision {
        let unpacked =
            loading.gpus.first().and_then(|gpu| Unpacked::of(&loading.bytes, Arch::plain(gpu.sm)).ok());
        let Some(unpacked) = unpacked else { return Decision::Leave(Vec::new(), String::new()) };
        let code = unpacked.hash(&loading.jit_options);
        let has_it = |winner: &Winner| winner.kernels[0].identity.code.as_ref() == Some(&code);
        let Some(place) = self.winners.iter().position(has_it) else {
            let namesakes =
                if self.known.contains(&code) { Vec::new() } else { self.namesakes_in(&unpacked) };
            return Decision::Leave(namesakes, "its code is not what was tuned".into());
        };
        let winner = &self.winners[place];
        match self.why_not(winner, &unpacked, loading) {
            Some(why) => Decision::Leave(winner.symbols().cloned().collect(), why),
            None => Decision::Swap(place),
        }
    }

    fn namesakes_in(&self, unpacked: &Unpacked) -> Vec<String> {
        let names: Vec<String> = match unpacked.cubin.as_deref().map(Cubin::parse) {
            Some(cubin) => {
                cubin.iter().flat_map(|cubin| &cubin.kernels).map(|kernel| kernel.name.into()).collect()
            }
            None => Module::new(unpacked.ptx.as_deref().unwrap_or_default())
                .entries()
                .into_iter()
                .map(|it| it.name)
                .collect(),
        };
        self.winners
            .iter()
            .flat_map(Winner::symbols)
            .filter(|symbol| names.contains(symbol))
            .cloned()
            .collect()
    }

    /// For an image with the winner's hash.
    fn why_not(&self, winner: &Winner, unpacked: &Unpacked, loading: &Loading) -> Option<String> {
        let tuned_on = &winner.kernels[0].identity.gpu;
        if let Some(other) = loading.gpus.iter().find(|gpu| gpu.name != *tuned_on) {
            let hint = if loading.gpus.len() > 1 { "; hide that with CUDA_VISIBLE_DEVICES" } else { "" };
            return Some(format!("it was tuned on {tuned_on}, and is loaded for {}{hint}", other.name));
        }
        let cuda = format!("{}.{}", loading.cuda / 1000, loading.cuda % 1000 / 10);
        match &unpacked.cubin {
            Some(cubin) if digest_of_contents(cubin) != winner.swap.replaces => {
                Some("its module's variables or launch bounds are not what was tuned".into())
            }
            None if self.cuda.as_ref() != Some(&cuda) => Some(format!(
                "the JIT of CUDA {cuda} may make other code of its PTX than the one that was tuned"
            )),
            _ => why_not_loading(&cuda, winner.assembler_version.as_ref()?),
        }
    }
}

impl Winner {
    fn read(swap: Swap, kernel: TunedKernel, root: &Path) -> Result<Self> {
        let cubin = read_winner(root, &swap.cubin)?;
        let lacks_it = || {
            let problem = format!("it is no cubin with {}", kernel.identity.name);
            Error::input(root.join(&swap.cubin).display(), problem, "run `tilespill tune` on a new capture")
        };
        let parsed =
            Cubin::parse(&cubin).ok().filter(|parsed| parsed.kernel(&kernel.identity.symbol).is_some());
        let assembler_version = parsed.ok_or_else(lacks_it)?.assembler_version;
        Ok(Self { kernels: vec![kernel], cubin, swap, assembler_version })
    }

    pub fn symbols(&self) -> impl Iterator<Item = &String> {
        self.kernels.iter().map(|kernel| &kernel.identity.symbol)
    }
}
