//! The static figures of one kernel: the fields that rows and `inspect` share.

mod from_log;
pub mod launchable;
pub mod local_memory;
mod tensor_memory;

use crate::occupancy::{
    BlockNeeds, MAX_REGISTERS, Occupancy, Resource, Sm, TENSOR_MEMORY_COLUMNS, register_budget,
};
use crate::stored::{HasFigures, Visit};
use crate::{Figure, Stated, files, text::percent};
use serde::{Deserialize, Serialize};
use tilespill_cubin::{DynamicShared, Kernel, Origin, Space, Traffic, tensor_memory::virtual_resources_held};
use tilespill_ptx::Arch;

/// A kernel that spills with no more registers than this, and no cap, may have collapsed.
const COLLAPSED_REGISTERS: u32 = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub threads: Figure<u32>,
    pub origin: Figure<Origin>,
    pub registers: Figure<u32>,
    pub stack_bytes: Figure<u32>,
    /// The frame, and those of its deepest chain of calls.
    pub call_stack_bytes: Figure<u32>,
    pub spill_store_bytes: Figure<u32>,
    pub spill_load_bytes: Figure<u32>,
    pub shared_spill_store_bytes: Figure<u32>,
    pub shared_spill_load_bytes: Figure<u32>,
    /// Loads and stores inside loops, of arrays in local memory.
    pub loop_array_bytes: Figure<u32>,
    /// Static and dynamic.
    pub shared_bytes: Figure<u32>,
    pub dynamic_shared_bytes: Figure<u32>,
    pub tensor_memory_columns: Figure<u32>,
    /// Those that a block holds while it computes.
    pub virtual_resources: Figure<u32>,
    pub occupancy: Figure<f64>,
    pub occupancy_limit: Figure<Resource>,
    pub blocks_per_sm: Figure<u32>,
    pub warp_specialised: Figure<bool>,
    pub launches: Figure<bool>,
    /// Why not, where `launches` is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_problem: Option<String>,
    /// The input does not show whether the kernel has any dynamic shared memory at all.
    #[serde(skip)]
    pub dynamic_shared_not_shown: bool,
    /// What limits the occupancy if it has none of the dynamic shared or tensor memory that the input cannot show.
    #[serde(skip)]
    pub limit_at_best: Option<Resource>,
}

impl HasFigures for Figures {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        visit("threads", &mut self.threads);
        visit("origin", &mut self.origin);
        visit("registers", &mut self.registers);
        visit("stack_bytes", &mut self.stack_bytes);
        visit("call_stack_bytes", &mut self.call_stack_bytes);
        visit("spill_store_bytes", &mut self.spill_store_bytes);
        visit("spill_load_bytes", &mut self.spill_load_bytes);
        visit("shared_spill_store_bytes", &mut self.shared_spill_store_bytes);
        visit("shared_spill_load_bytes", &mut self.shared_spill_load_bytes);
        visit("loop_array_bytes", &mut self.loop_array_bytes);
        visit("shared_bytes", &mut self.shared_bytes);
        visit("dynamic_shared_bytes", &mut self.dynamic_shared_bytes);
        visit("tensor_memory_columns", &mut self.tensor_memory_columns);
        visit("virtual_resources", &mut self.virtual_resources);
        visit("occupancy", &mut self.occupancy);
        visit("occupancy_limit", &mut self.occupancy_limit);
        visit("blocks_per_sm", &mut self.blocks_per_sm);
        visit("warp_specialised", &mut self.warp_specialised);
        visit("launches", &mut self.launches);
    }
}

const DYNAMIC_NOT_SHOWN: &str = "the input does not show whether it has dynamic shared memory; give that with --dynamic-shared, even if 0";
const DYNAMIC_USED: &str = "its dynamic shared memory is not known; give it with --dynamic-shared";

impl Figures {
    /// Every one unknown, for the same reason.
    pub fn unknown(why: &str) -> Self {
        let mut figures = Self::default();
        figures.each_figure(&mut |_, figure| figure.explain(why, None));
        figures
    }

    pub fn of(kernel: &Kernel<'_>, target: Arch, stated: Stated) -> Self {
        let threads = kernel.threads_when_asked(stated.threads);
        let mut figures = Self {
            origin: Figure::Known(kernel.origin),
            registers: plausible_registers(kernel.registers),
            stack_bytes: Figure::Known(kernel.frame_bytes),
            call_stack_bytes: Figure::Known(kernel.call_stack_bytes),
            loop_array_bytes: local_memory::loop_array_bytes(kernel),
            tensor_memory_columns: tensor_memory::columns(kernel, stated.tensor_memory_columns),
            virtual_resources: Figure::Known(virtual_resources_held(kernel)),
            warp_specialised: Figure::Known(!kernel.register_trades().is_empty()),
            ..Self::default()
        };
        [figures.spill_store_bytes, figures.spill_load_bytes] = local_memory::spills(kernel, Space::Local);
        [figures.shared_spill_store_bytes, figures.shared_spill_load_bytes] =
            local_memory::spills(kernel, Space::Shared);
        figures.set_shared(kernel.static_shared_bytes, kernel.dynamic_shared, stated.dynamic_shared_bytes);
        figures.place(Some(target), threads, kernel.barriers);
        if let Some(problem) = launchable::problem_in_code(kernel, stated) {
            figures.refuse_launch(problem);
        }
        figures
    }

    pub fn set_shared(&mut self, static_bytes: u32, shown: DynamicShared, stated_dynamic: Option<u32>) {
        self.dynamic_shared_bytes = match (stated_dynamic, shown) {
            (Some(bytes), _) => Figure::Known(bytes),
            (None, DynamicShared::Unused) => Figure::Known(0),
            (None, DynamicShared::Used) => Figure::unknown(DYNAMIC_USED),
            (None, DynamicShared::NotShown) => Figure::unknown(DYNAMIC_NOT_SHOWN),
        };
        self.dynamic_shared_not_shown = stated_dynamic.is_none() && shown == DynamicShared::NotShown;
        self.shared_bytes = match self.dynamic_shared_bytes.require() {
            Ok(dynamic) => Figure::Known(static_bytes.saturating_add(*dynamic)),
            Err(why) => Figure::Bounded { least: static_bytes, most: None, why: why.into() },
        };
    }

    /// Finds how blocks of `threads` fit on an SM, from the registers and the shared memory.
    pub fn place(&mut self, target: Option<Arch>, threads: Option<u32>, barriers: u32) {
        self.threads = Figure::or_unknown(threads, "the block size is not recorded; give it with --threads");
        self.launch_problem = None;
        self.limit_at_best = None;
        match (self.best_occupancy(target, barriers), self.shared_bytes.why().map(String::from)) {
            (Ok(occupancy), None) => {
                self.set_occupancy(occupancy);
                self.allow_for_more_tensor_memory(occupancy);
                self.launches = Figure::Known(true);
            }
            (Ok(best), Some(why)) => {
                self.set_occupancy_at_most(best, &why);
                self.launches = Figure::unknown(why);
                self.limit_at_best = self.dynamic_shared_not_shown.then_some(best.limit);
            }
            (Err(why), _) => {
                self.occupancy = Figure::unknown(&why);
                self.blocks_per_sm = Figure::unknown(&why);
                self.occupancy_limit = Figure::unknown(&why);
                self.launches = Figure::unknown(why);
            }
        }
        let problem =
            launchable::problem_with_resources(target, threads, &self.registers, &self.shared_bytes);
        if let Some(problem) = problem {
            self.refuse_launch(problem);
        }
    }

    /// `best` is the occupancy with the fewest columns that the kernel may take.
    fn allow_for_more_tensor_memory(&mut self, best: Occupancy) {
        if let Figure::Bounded { most: Some(most), why, .. } = &self.tensor_memory_columns
            && best.blocks.saturating_mul(*most) > TENSOR_MEMORY_COLUMNS
        {
            self.set_occupancy_at_most(best, &why.clone());
        }
    }

    fn set_occupancy_at_most(&mut self, best: Occupancy, why: &str) {
        self.occupancy = Figure::at_most(best.fraction, why);
        self.blocks_per_sm = Figure::at_most(best.blocks, why);
        // If no block fits at best, the limit is certain.
        self.occupancy_limit = Figure::or_unknown((best.blocks == 0).then_some(best.limit), why);
    }

    /// With the least shared memory that the kernel can have.
    fn best_occupancy(&self, target: Option<Arch>, barriers: u32) -> Result<Occupancy, String> {
        let block = self.least_needs(barriers)?;
        let target = target.ok_or("the architecture is not recorded; give it with --arch")?;
        let sm = Sm::of(target).ok_or_else(|| format!("the limits of {target} are not known"))?;
        Ok(sm.occupancy(block))
    }

    /// What a block needs at the least, or why that is not known.
    pub fn least_needs(&self, barriers: u32) -> Result<BlockNeeds, &str> {
        let registers = *self.registers.require()?;
        let threads = *self.threads.require()?;
        Ok(BlockNeeds {
            threads,
            registers,
            shared_bytes: self.shared_bytes.least(),
            barriers,
            tensor_memory_columns: self.tensor_memory_columns.least(),
            virtual_resources: self.virtual_resources.least(),
        })
    }

    fn set_occupancy(&mut self, occupancy: Occupancy) {
        self.occupancy = Figure::Known(occupancy.fraction);
        self.occupancy_limit = Figure::Known(occupancy.limit);
        self.blocks_per_sm = Figure::Known(occupancy.blocks);
    }

    pub fn refuse_launch(&mut self, problem: String) {
        self.launches = Figure::Known(false);
        self.launch_problem.get_or_insert(problem);
    }

    /// Takes the local spills from the assembler's report.
    pub fn set_local_spills(&mut self, reported: Traffic) {
        self.spill_store_bytes = Figure::Known(reported.store_bytes);
        self.spill_load_bytes = Figure::Known(reported.load_bytes);
    }

    /// "25%", "≤ 25%", or nothing if it is not known.
    pub fn occupancy_in_words(&self) -> Option<String> {
        let bound = if self.occupancy.is_known() { "" } else { "≤ " };
        Some(format!("{bound}{}", percent(self.occupancy.most()?)))
    }

    /// The most that are resident at once.
    pub fn threads_per_sm(&self) -> Option<u32> {
        Some(self.blocks_per_sm.most()? * self.threads.value()?)
    }

    /// Bytes of spill stores, to local and shared memory together.
    pub fn spill_stores(&self) -> Figure<u32> {
        self.spill_store_bytes.plus(&self.shared_spill_store_bytes)
    }

    pub fn spill_loads(&self) -> Figure<u32> {
        self.spill_load_bytes.plus(&self.shared_spill_load_bytes)
    }

    pub fn spills(&self) -> Figure<bool> {
        self.spill_stores().plus(&self.spill_loads()).is_positive()
    }

    /// The stack with its callees', or its own frame in a record that has only that.
    pub fn whole_stack(&self) -> &Figure<u32> {
        if matches!(self.call_stack_bytes, Figure::Unknown(_)) {
            &self.stack_bytes
        } else {
            &self.call_stack_bytes
        }
    }

    pub fn has_array_in_loop(&self) -> Figure<bool> {
        // An array needs a frame, which settles it for inputs that show no loops.
        if *self.whole_stack() == Figure::Known(0) {
            Figure::Known(false)
        } else {
            self.loop_array_bytes.is_positive()
        }
    }

    /// Whether values that belong in registers live in memory: as spills, or as an array inside a loop.
    pub fn is_past_onset(&self) -> Figure<bool> {
        self.spills().or(self.has_array_in_loop())
    }

    /// Whether it is known to spill heavily with far fewer registers than its block size allows,
    /// and not because of `cap`.
    pub fn has_collapsed(&self, cap: Option<u32>) -> bool {
        let Some(registers) = self.registers.value() else { return false };
        let budget = self.threads.value().map_or(MAX_REGISTERS, |threads| register_budget(threads, 1));
        let has_few_registers = registers <= COLLAPSED_REGISTERS && 2 * registers <= budget;
        let spills_more_than_it_holds = self.spill_stores().least() > 4 * registers;
        let is_at_its_cap = cap.is_some_and(|cap| cap <= registers);
        has_few_registers && spills_more_than_it_holds && !is_at_its_cap
    }
}

/// Of all that decides how the kernel runs, and nothing that depends on where it was built.
pub fn digest(kernel: &Kernel<'_>) -> String {
    let resources =
        [kernel.registers, kernel.call_stack_bytes, kernel.static_shared_bytes].map(u32::to_le_bytes);
    let mut parts = vec![resources.as_flattened()];
    for body in kernel.bodies() {
        parts.push(&body.code.bytes()[body.range.start as usize..body.range.end as usize]);
    }
    files::short_digest(&parts)
}

/// A stated count of registers, unless no thread can have so many.
pub fn plausible_registers(stated: u32) -> Figure<u32> {
    if (1..=MAX_REGISTERS).contains(&stated) {
        Figure::Known(stated)
    } else {
        Figure::unknown(format!("the input states {stated} registers, and a thread has 1 to {MAX_REGISTERS}"))
    }
}
