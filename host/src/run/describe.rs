//! Fills a row from its cubin, and checks that the cubin is what the point asked for.

use super::{Row, Status, predict};
use crate::assemble::Assembler;
use crate::cubin::{Cubin, Kernel, Origin};
use crate::diagnose::report::{self, Reported};
use crate::figures::{Figures, UNMARKED};
use crate::motif::params::{self as axis, Params};
use crate::occupancy::Resource;

type Stop = (Status, String);

impl Row {
    /// `log` is the assembler's own report, where it gives one.
    pub fn describe(&mut self, cubin: &[u8], log: Option<&str>) {
        if let Err((status, message)) = self.try_describe(cubin, log) {
            self.stop(status, message);
        }
    }

    /// Why a kernel cannot belong to this row, if it cannot.
    pub fn mislabel(&self, kernel: &Kernel<'_>) -> Option<String> {
        let expected = match self.point.assembler {
            Assembler::Command => return None,
            Assembler::TileIrAs => Origin::TileIr,
            Assembler::Ptxas(_) | Assembler::Jit => Origin::Ptx,
        };
        let (frontend, found) = (&self.point.frontend, kernel.origin.name());
        (kernel.origin != expected).then(|| {
            format!("{frontend} should give a cubin of origin {}, and this one's is {found}", expected.name())
        })
    }

    fn try_describe(&mut self, bytes: &[u8], log: Option<&str>) -> Result<(), Stop> {
        let cubin = Cubin::parse(bytes)
            .map_err(|error| (Status::BuildFailed, format!("the cubin is unreadable: {error}")))?;
        let kernel = self.choose(&cubin)?;
        self.symbol = Some(kernel.name.into());
        self.launch.iter_mut().for_each(|launch| launch.symbol = kernel.name.into());
        (self.target, self.assembler_version) = (Some(cubin.target), cubin.assembler_version.clone());
        self.figures.origin = Some(kernel.origin);
        if let Some(why) = self.mislabel(kernel) {
            return Err((Status::Mislabelled, why));
        }
        if cubin.target.sm != self.point.arch.sm {
            return Err((
                Status::Mislabelled,
                format!("the cubin is for {}, not {}", cubin.target, self.point.arch),
            ));
        }

        let params = self.point.params.clone();
        let stated = params.get(axis::THREADS);
        let threads =
            if kernel.required_block.is_some() { kernel.threads() } else { stated.or(kernel.threads()) };
        let dynamic_shared = self.launch.as_ref().map_or(0, |launch| launch.dynamic_shared_bytes);
        self.figures = Figures::of(kernel, cubin.target, threads, dynamic_shared);
        if let Some(reported) =
            log.map(report::parse).unwrap_or_default().iter().find(|entry| entry.name == kernel.name)
        {
            self.cross_check(reported, cubin.marks_spills);
        } else if log.is_some() {
            self.warn("the assembler's log has no report on this kernel to compare with".into());
        }

        let workload = self.point.workload();
        let fit = self
            .launch
            .as_ref()
            .zip(workload.as_ref())
            .map(|(launch, workload)| launch.fits(&kernel.parameter_bytes, workload));
        let runnable = fit.unwrap_or(Err("it is not a built-in motif".into()));
        let workload = workload.filter(|_| runnable.is_ok());
        let ctas = params.number(axis::NUM_CTAS);
        let prediction = workload.as_ref().zip(threads).ok_or("its work is not known".to_owned()).and_then(
            |(workload, threads)| {
                let warps = ctas * predict::worker_warps(kernel, threads);
                self.live_values = Some(workload.block_values.div_ceil(32 * warps));
                predict::spill_instructions(kernel, workload, warps)
            },
        );
        self.predicted_spill_instructions = prediction.as_ref().ok().copied();

        (self.status, self.message) = (Status::Ok, None);
        self.give_reasons(UNMARKED);
        let reasons = [
            ("live_values", "its work is not known"),
            ("predicted_spill_instructions", prediction.as_ref().err().map_or("", String::as_str)),
            ("timing", runnable.as_ref().err().map_or("not measured", String::as_str)),
            ("profile", "not profiled"),
            ("peak_live_registers", "not asked for"),
        ];
        for (field, reason) in reasons {
            self.unknown.entry(field.into()).and_modify(|stored| *stored = reason.into());
        }
        if runnable.is_err() {
            self.launch = None;
        }
        if self.point.frontend != "command" {
            self.confirm_code(kernel, &params);
            self.confirm_limits(&params)?;
        }
        Ok(())
    }

    fn choose<'c, 'a>(&self, cubin: &'c Cubin<'a>) -> Result<&'c Kernel<'a>, Stop> {
        let named = self.symbol.as_ref().and_then(|symbol| cubin.kernel(symbol));
        let only = cubin.kernels.first().filter(|only| {
            cubin.kernels.len() == 1 && (self.symbol.is_none() || self.mislabel(only).is_some())
        });
        named.or(only).ok_or_else(|| {
            let names: Vec<_> = cubin.kernels.iter().map(|kernel| kernel.name).take(20).collect();
            (
                Status::BuildFailed,
                format!(
                    "the cubin's kernels are [{}]; name one with `kernel` in [command]",
                    names.join(", ")
                ),
            )
        })
    }

    /// Compares what was read from the cubin with what the assembler said.
    fn cross_check(&mut self, reported: &Reported, marks_spills: bool) {
        let (frame, figures) = (reported.frame, &mut self.figures);
        if let (None, Some(frame)) = (figures.spill_store_bytes, frame) {
            figures.take_spills_from(frame, !marks_spills);
        }
        let pairs = [
            ("registers", figures.registers, reported.registers),
            ("stack_bytes", figures.stack_bytes, frame.map(|frame| frame.stack_bytes)),
            ("spill_store_bytes", figures.spill_store_bytes, frame.map(|frame| frame.spill_store_bytes)),
            ("spill_load_bytes", figures.spill_load_bytes, frame.map(|frame| frame.spill_load_bytes)),
        ];
        for (field, read, said) in pairs {
            if let Some((read, said)) = read.zip(said).filter(|(read, said)| read != said) {
                self.warn(format!("{field} is {read} in the cubin and {said} in the assembler's report"));
            }
        }
        reported.notices.iter().for_each(|notice| self.warn(format!("ptxas: {}", notice.text)));
    }

    /// A limit that did not take effect would give a point that is not what its parameters say.
    fn confirm_limits(&self, params: &Params) -> Result<(), Stop> {
        let Figures {
            registers: Some(registers),
            blocks_per_sm: Some(blocks),
            occupancy_limit: Some(limit),
            ..
        } = self.figures
        else {
            return Ok(());
        };
        let wanted = params.get(axis::MIN_BLOCKS).unwrap_or(1);
        let problem = match params.get(axis::MAX_REGS) {
            Some(cap) if registers > cap => {
                format!("ptxas cannot go down to {cap} registers; it used {registers}")
            }
            _ if blocks == 0 && limit == Resource::SharedMemory => {
                format!("one block needs more shared memory than {} has", self.point.arch)
            }
            _ if blocks < wanted => {
                format!("{} leave room for {blocks} blocks on an SM, not {wanted}", limit.name())
            }
            _ => return Ok(()),
        };
        Err((Status::Unsupported, problem))
    }

    /// Looks in the machine code for the math mode and the kind of access that were asked for.
    fn confirm_code(&mut self, kernel: &Kernel<'_>, params: &Params) {
        let has = |axis: axis::Axis| params.0.contains_key(axis.name);
        let instructions = || kernel.own_instructions().map(|(_, instruction)| instruction);
        if has(axis::FTZ) {
            // A few instructions inside a division or a root go their own way, whatever the mode.
            let flushing = instructions().filter_map(|instruction| instruction.flushes_to_zero());
            let balance: i64 = flushing.map(|flushes| if flushes { 1 } else { -1 }).sum();
            if (balance > 0) != params.flag(axis::FTZ) {
                self.warn(format!(
                    "ftz={} is not what most of the f32 arithmetic does",
                    params.flag(axis::FTZ)
                ));
            }
        }
        // Correctly rounded division and roots have a slow path; approximate ones have none.
        let exact = kernel.callees.iter().any(|callee| callee.name.contains("slowpath"));
        if has(axis::APPROX) && exact == params.flag(axis::APPROX) {
            self.warn(format!("approx={exact} is not what the code's division does"));
        }
        let tma = instructions().any(|instruction| instruction.loads_through_tma());
        if has(axis::ACCESS) && tma != params.uses_descriptors() {
            self.warn(
                if tma {
                    "the compiler used TMA for pointers"
                } else {
                    "the compiler did not use TMA for the descriptors"
                }
                .into(),
            );
        }
    }
}
