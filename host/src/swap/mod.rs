//! Runs a program with the winners of `tune` in place of its own kernels.

mod plan;

use crate::base::{error::Result, sync::lock};
use crate::capture::{image::Unpacked, launch_of};
use crate::program::{Answer, Ended, Peer, Program, in_words};
use crate::run::tuned::TunedKernel;
use crate::toolchain::Toolchain;
use plan::Choice;
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use tilespill_ptx::Arch;
use tilespill_record::protocol::{Interest, Job, Report, Site};

pub use plan::Plan;

/// What became of the plan, in all processes.
#[derive(Default)]
pub struct Account {
    /// Places in the plan.
    swapped: BTreeSet<usize>,
    /// Symbols, each with why some of its launches were left as they are.
    pub left: BTreeSet<(String, String)>,
}

impl Account {
    /// The kernels with a winner that was swapped in, and those with one that was not.
    pub fn winners<'a>(&self, plan: &'a Plan) -> [Vec<&'a TunedKernel>; 2] {
        [true, false].map(|was_swapped| {
            let places = (0..plan.kernels.len()).filter(|place| self.swapped.contains(place) == was_swapped);
            places.map(|place| &plan.kernels[place]).filter(|kernel| kernel.swap.is_some()).collect()
        })
    }
}

pub fn run(plan: &Plan, program: &Program, tools: &Toolchain) -> Result<(Ended, Account)> {
    let symbols = plan.kernels.iter().map(|kernel| kernel.identity.symbol.clone()).collect();
    let account = Mutex::default();
    let process = || Process {
        plan,
        account: &account,
        images: HashMap::new(),
        hashes: HashMap::new(),
        offered: HashMap::new(),
    };
    let ended = program.run(Job::Swap(symbols), tools, process)?;
    Ok((ended, std::mem::take(&mut lock(&account))))
}

struct Process<'a> {
    plan: &'a Plan,
    account: &'a Mutex<Account>,
    images: HashMap<u32, Vec<u8>>,
    /// Of each image's code on each architecture.
    hashes: HashMap<(u32, u32), Option<String>>,
    /// The place in the plan of the winner that each site was given.
    offered: HashMap<u32, usize>,
}

impl Process<'_> {
    fn on_site(&mut self, site: Site) -> Interest {
        let mut code = None;
        if let Some(image) = site.image {
            let Some(bytes) = self.images.get(&image) else {
                return Interest { wants_image: true, swap: None };
            };
            let hash = || Unpacked::of(bytes, Arch::plain(site.sm)).ok().map(|unpacked| unpacked.hash());
            code = self.hashes.entry((image, site.sm)).or_insert_with(hash).as_deref();
        }
        match self.plan.choose(&site.name, code, &site.gpu, launch_of(site.shape)) {
            Choice::Swap(place, swap) => {
                self.offered.insert(site.number, place);
                return Interest { wants_image: false, swap: Some(swap) };
            }
            Choice::Leave => {}
            Choice::Mismatch(why) => drop(lock(self.account).left.insert((site.name, why))),
        }
        Interest::default()
    }
}

impl Peer for Process<'_> {
    fn hear(&mut self, report: Report) -> Answer {
        match report {
            Report::Site(site) => return Answer::Interest(self.on_site(site)),
            Report::Image(image) => drop(self.images.insert(image.number, image.bytes)),
            Report::Swapped(site) => lock(self.account).swapped.extend(self.offered.get(&site)),
            Report::Skipped(skipped) => {
                if let Some(&place) = self.offered.get(&skipped.site) {
                    let why = format!("its variant did not load: {}", in_words(&skipped.obstacle));
                    lock(self.account).left.insert((self.plan.kernels[place].identity.symbol.clone(), why));
                }
            }
            _ => {}
        }
        Answer::Nothing
    }

    fn part(self) {}
}
