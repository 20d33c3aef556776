//! Fills the record from a cubin, and from what its PTX and its assembler's log add.

use super::{Callee, Form, names::demangle};
use crate::figures::launchable::{split_of, starvation};
use crate::figures::local_memory::{self, frame_exceeds_spills};
use crate::tool_output::ptxas_log::{self, Reported};
use crate::{Error, Figure, Figures, Kernel, Result, Stated, cost::assumed::Assumed, figures::digest};
use crate::{occupancy::MAX_REGISTERS, triton, workload::Workload};
use std::collections::HashMap;
use tilespill_cubin::{Cubin, Kernel as KernelCode, Malformed, Traffic, lines::Lines};
use tilespill_language::Language;
use tilespill_ptx::scan::{Entry, Module};
use tilespill_ptx::{Arch, setmaxnreg::Split};
use tilespill_why::frame;

pub fn parse<'a>(bytes: &'a [u8], source: &str) -> Result<Cubin<'a>> {
    Cubin::parse(bytes).map_err(|problem| damaged(source, problem))
}

pub fn damaged(source: &str, problem: Malformed) -> Error {
    Error::input(source, problem, "copy or build it again")
}

/// `stated_of` gives what is known of the launch of the kernel with that symbol.
pub fn of_cubin(cubin: &Cubin<'_>, source: &str, stated_of: impl Fn(&str) -> Stated) -> Vec<Kernel> {
    of_part_of_cubin(cubin, source, stated_of, |_| true, Extras { digests: true, trip_counts: true })
}

/// What takes longer to find than all of a kernel's figures.
#[derive(Clone, Copy)]
pub struct Extras {
    pub digests: bool,
    /// Without them, no loop has a count.
    pub trip_counts: bool,
}

/// Only the kernels whose symbol `is_wanted`.
pub fn of_part_of_cubin(
    cubin: &Cubin<'_>,
    source: &str,
    stated_of: impl Fn(&str) -> Stated,
    is_wanted: impl Fn(&str) -> bool,
    extras: Extras,
) -> Vec<Kernel> {
    let wanted = Vec::from_iter(cubin.kernels.iter().filter(|code| is_wanted(code.name)));
    let any_spills = wanted.iter().any(|code| code.body.spills.as_ref().is_ok_and(|all| !all.is_empty()));
    let lines = if any_spills { Lines::of(cubin.bytes()) } else { Lines::default() };
    let ptx_digest = triton::digest_of_embedded_ptx(cubin);
    let language = Language::of_cubin(cubin, "").told();
    let read = |code: &KernelCode<'_>| Kernel {
        digest: extras.digests.then(|| digest(code)),
        assumed_traffic: if extras.trip_counts { Assumed::of(code, None) } else { Assumed::uncounted(code) },
        ptx_digest: ptx_digest.clone(),
        language,
        ..Kernel::of(code, cubin.target, source, stated_of(code.name), &lines)
    };
    wanted.into_iter().map(read).collect()
}

/// The kernels of a cubin, with what only its PTX and the assembler's log say of them.
pub fn of_assembly(ptx: &str, cubin: &[u8], log: &str, source: &str, stated: Stated) -> Result<Vec<Kernel>> {
    let module = Module::new(ptx);
    let entries: HashMap<String, Entry> =
        module.entries().into_iter().map(|entry| (entry.name.clone(), entry)).collect();
    let mut reports: HashMap<String, Reported> =
        ptxas_log::parse(log).into_iter().map(|reported| (reported.name.clone(), reported)).collect();

    let dynamic_names = module.dynamic_shared_names();
    let callees_may_use_them = !dynamic_names.is_empty() && module.defines_functions();
    let stated_of = |symbol: &str| {
        let body = entries.get(symbol).map_or(&module.code[..], |entry| &module.code[entry.body.clone()]);
        let uses_none = !callees_may_use_them && !dynamic_names.iter().any(|name| body.contains(name));
        Stated { dynamic_shared_bytes: stated.dynamic_shared_bytes.or(uses_none.then_some(0)), ..stated }
    };

    let mut kernels = of_cubin(&parse(cubin, source)?, source, stated_of);
    let ptx_digest = if triton::wrote(ptx) { triton::digest_of_ptx(ptx) } else { None };
    let language = Language::of(ptx).told();
    for kernel in &mut kernels {
        kernel.form = Some(Form::Ptx);
        kernel.language = language;
        kernel.ptx_digest.clone_from(&ptx_digest);
        if let Some(reported) = reports.remove(&kernel.name) {
            kernel.add_report(&reported);
        }
        if let Some(entry) = entries.get(&kernel.name) {
            kernel.add_roles(&module, entry);
        }
    }
    Ok(kernels)
}

impl Kernel {
    pub fn of(code: &KernelCode<'_>, target: Arch, source: &str, stated: Stated, lines: &Lines) -> Self {
        let mut kernel = Self::named(code.name, Some(target), source, Form::Cubin, "");
        kernel.figures = Figures::of(code, target, stated);
        kernel.local_array_or_call = local_memory::holds_array_or_call(code);
        kernel.recursive = code.recursive;
        kernel.stub = code.is_a_stub();
        kernel.spills_beside_mbarriers =
            kernel.figures.spills().is_true() && code.body.instructions().any(|(_, it)| it.uses_mbarrier());
        kernel.max_regs = code.max_regs.filter(|&cap| cap < MAX_REGISTERS);
        kernel.split = split_of(code, kernel.figures.threads.value());
        kernel.add_callees(code);
        kernel.add_places(code, lines);
        kernel.outline_its_frame(code);
        kernel.find_limits(code.barriers);
        if let (Some(largest), Some(compiled_for)) = (&mut kernel.largest_block, code.threads()) {
            *largest = compiled_for.min(*largest);
        }
        kernel
    }

    fn add_callees(&mut self, code: &KernelCode<'_>) {
        for callee in &code.callees {
            let [stores, loads] = local_memory::callee_spills(&callee.body);
            let marked = Traffic { store_bytes: stores.least(), load_bytes: loads.least() };
            let unmarked = Traffic {
                store_bytes: stores.most().map_or(0, |most| most - marked.store_bytes),
                load_bytes: loads.most().map_or(0, |most| most - marked.load_bytes),
            };
            self.callees.extend(Callee::of(callee.name, marked));
            self.callees_using_local_memory.extend(Callee::of(callee.name, unmarked));
        }
    }

    /// As far as that shows without following its code.
    pub fn outline_its_frame(&mut self, code: &KernelCode<'_>) {
        let (bytes, in_loop) =
            (code.call_stack_bytes, self.spills_from_depth(1).is_some_and(|it| it.instructions > 0));
        self.frame = Vec::from_iter(if frame::holds_only_spills(code) {
            (bytes > 0).then(|| frame::Part::of_spills(bytes, in_loop))
        } else {
            Some(frame::Part::unknown(bytes, "its code was not followed"))
        });
    }

    /// Where in its loops and in its source the kernel spills.
    pub fn add_places(&mut self, code: &KernelCode<'_>, lines: &Lines) {
        let body = &code.body;
        let spills = body.spills.as_deref().unwrap_or_default();
        let others = if code.frame_bytes > 0 { body.other_local_accesses() } else { &[] };
        if spills.is_empty() && others.is_empty() {
            return;
        }
        let flow = body.flow();
        for &spill in spills {
            let depth = flow.depth_at(spill.offset);
            self.spills_by_loop_depth.entry(depth.to_string()).or_default().add(spill);
            self.memory_by_depth.entry(depth).or_default().add(spill);
            if let Some(line) = lines.at(body.section, spill.offset) {
                self.spills_by_line.entry(line.label.clone()).or_default().add(spill);
                self.paths_of_lines.insert(line.label, line.path);
            }
        }
        for &access in others {
            let depth = flow.depth_at(access.offset);
            let may_be_a_spill = body.spills.is_err();
            if depth > 0 || may_be_a_spill {
                self.memory_by_depth.entry(depth).or_default().add(access);
            }
        }
    }

    /// Counts its spills again, with the trips that its loops make in this launch. One that does not fit it changes nothing.
    pub fn add_launch(&mut self, code: &KernelCode<'_>, workload: &Workload) {
        if workload.fits(&code.parameter_bytes).is_ok() {
            self.assumed_traffic = Assumed::of(code, Some(workload));
        }
    }

    pub fn add_report(&mut self, reported: &Reported) {
        // For a callee, the log tells spills from arrays, which the cubin does not.
        let logged: Vec<String> = reported.callees.iter().map(|(name, _)| demangle(name)).collect();
        let is_not_logged = |callee: &Callee| !logged.contains(&callee.name);
        self.callees_using_local_memory.retain(is_not_logged);
        self.callees.retain(is_not_logged);
        self.callees.extend(Callee::spilling_in(reported));

        if let Some(spills) = reported.frame.and_then(|frame| frame.spills)
            && !self.figures.spill_store_bytes.is_known()
        {
            self.figures.set_local_spills(spills);
            let holds_more = frame_exceeds_spills(self.figures.stack_bytes.least(), spills.store_bytes);
            self.local_array_or_call = Figure::Known(holds_more);
            if !holds_more {
                self.figures.loop_array_bytes = Figure::Known(0);
            }
        }
        self.notices.clone_from(&reported.notices);
    }

    /// Finds which warpgroup makes which `setmaxnreg` trade, which proves more than the cubin's list of them.
    pub fn add_roles(&mut self, module: &Module<'_>, entry: &Entry) {
        let (Some(in_cubin), Some(threads)) = (&self.split, self.figures.threads.value()) else { return };
        let traced = Split::of_entry(module, entry, threads);
        // Trades in a callee are not traced.
        if !in_cubin.trades().is_subset(&traced.trades()) {
            return;
        }
        if let Some(problem) = starvation(&traced, self.figures.registers.least()) {
            self.figures.launch_problem = None;
            self.figures.refuse_launch(problem);
        }
        self.split = Some(traced);
    }
}
