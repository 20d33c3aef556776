//! Fits a sweep to the GPU that will time it.

use super::{file::Sweep, part::SweepPart};
use std::collections::BTreeSet;
use tilespill_core::{Assembler, Error, GpuInfo, Result, Toolchain, toolchain::PINNED_CUDA};
use tilespill_core::{toolchain::ptxas::is_of_release, workload::LEAST_DATA_PER_L2};
use tilespill_motifs::{Axis, INSTRUCTION, Params, params::Value, roles::SMS};

/// A memory-bound motif reads one f32 and writes one for each element.
const BYTES_MOVED_PER_ELEMENT: u64 = 8;
/// Its input, its output, and the input of the copy that it is held against.
const BYTES_HELD_PER_ELEMENT: u64 = 12;
/// Sizes are round, so that cards with nearly the same L2 get the same one.
const ELEMENTS_STEP: u64 = 1 << 24;
const FEWEST_ELEMENTS: u64 = 1 << 20;

/// Changes what would not work on this GPU, or not mean the same. Gives a note on each change.
pub fn fit(sweep: &mut Sweep, gpu: &GpuInfo, tools: &Toolchain) -> Result<BTreeSet<String>> {
    let mut notes = BTreeSet::new();
    if !sweep.parts.iter().flat_map(|part| &part.archs).any(|arch| arch.cubin_loads_on(gpu.arch)) {
        return Ok(notes);
    }
    let default_ptxas = default_ptxas_version(gpu, tools)?;
    for part in &mut sweep.parts {
        notes.extend(use_a_ptxas_that_loads(part, &default_ptxas, gpu));
        notes.extend(add_the_jits_own_ptxas(part, &default_ptxas, gpu));
        notes.extend(size_the_data(part, gpu));
        notes.extend(count_the_sms(part, gpu));
    }
    Ok(notes)
}

/// That of plain `ptxas`. One that the user has named is never replaced, so it must do for the driver.
fn default_ptxas_version(gpu: &GpuInfo, tools: &Toolchain) -> Result<String> {
    if tools.choices.ptxas.is_none() {
        return Ok(PINNED_CUDA.into());
    }
    let own = tools.ptxas(None)?;
    match gpu.why_not_loading(&own.version) {
        None => Ok(own.version.clone()),
        Some(problem) => Err(Error::input(
            own.path.display(),
            problem,
            "leave --ptxas out, and one that the driver loads is fetched; or pass --no-gpu to only compile",
        )),
    }
}

fn of_the_driver(gpu: &GpuInfo) -> Assembler {
    Assembler::Ptxas(Some(gpu.cuda.clone()))
}

fn use_a_ptxas_that_loads(part: &mut SweepPart, default_ptxas: &str, gpu: &GpuInfo) -> Option<String> {
    let problem = gpu.why_not_loading(default_ptxas)?;
    let default = part.assemblers.iter_mut().find(|assembler| **assembler == Assembler::Ptxas(None))?;
    *default = of_the_driver(gpu);
    Some(format!("{problem}, so {default} takes the place of the pinned ptxas"))
}

/// Against a ptxas of another release, a difference may be the release's and not the JIT's.
fn add_the_jits_own_ptxas(part: &mut SweepPart, default_ptxas: &str, gpu: &GpuInfo) -> Option<String> {
    let mut versions = Vec::new();
    for assembler in &part.assemblers {
        if let Assembler::Ptxas(release) = assembler {
            versions.push(release.as_deref().unwrap_or(default_ptxas));
        }
    }
    let compares_the_jit = part.assemblers.contains(&Assembler::Jit) && !versions.is_empty();
    if !compares_the_jit || versions.iter().any(|version| is_of_release(version, &gpu.cuda)) {
        return None;
    }
    let added = of_the_driver(gpu);
    let note = format!("{added} is added, to compare the driver's JIT with the ptxas of its own release");
    part.assemblers.push(added);
    Some(note)
}

fn size_the_data(part: &mut SweepPart, gpu: &GpuInfo) -> Option<String> {
    let axis = tilespill_motifs::find(&part.motif)?.elements_through_memory?;
    let elements = elements_for(axis, gpu);
    if part.axes.contains_key(axis.name) || elements == axis.default() {
        return None;
    }
    let note = format!("{} has {}={elements}, for this GPU's L2 and free memory", part.motif, axis.name);
    part.axes.insert(axis.name.into(), vec![elements]);
    Some(note)
}

/// A persistent kernel's grid is made for a number of SMs.
fn count_the_sms(part: &mut SweepPart, gpu: &GpuInfo) -> Option<String> {
    let frontend = part.each_frontend().find(|frontend| frontend.builds_own_kernels())?;
    let instructions = part.axes.get(INSTRUCTION.name).cloned().unwrap_or(vec![INSTRUCTION.default()]);
    let motif = tilespill_motifs::find(&part.motif)?;
    let is_for_another_count = |instruction| {
        let params = part.completed(frontend, Params::default().with(INSTRUCTION.name, instruction));
        params.get(SMS).is_some_and(|sms| sms != gpu.sms)
            && (motif.target_of_own_kernels)(&params, gpu.arch).is_ok()
    };
    if part.axes.contains_key(SMS.name) || !instructions.into_iter().any(is_for_another_count) {
        return None;
    }
    part.axes.insert(SMS.name.into(), vec![Value::Number(gpu.sms.into())]);
    Some(format!("{} has {}={}, as this GPU has", part.motif, SMS.name, gpu.sms))
}

/// The default, or more where L2 would hold too much of that, or less where memory is short.
fn elements_for(axis: Axis, gpu: &GpuInfo) -> Value {
    let default = axis.default().number().map_or(0, u64::from);
    let beyond_l2 = (LEAST_DATA_PER_L2 * gpu.l2_bytes).div_ceil(BYTES_MOVED_PER_ELEMENT);
    let mut elements = default.max(beyond_l2.next_multiple_of(ELEMENTS_STEP));
    // The other half is for the L2 flush and for the frames of spilling threads, which can take gigabytes.
    let room = gpu.free_bytes.unwrap_or(gpu.memory_bytes) / 2;
    let fits = |elements: u64| {
        BYTES_HELD_PER_ELEMENT * elements <= room && axis.allows(&Value::Number(elements.cast_signed()))
    };
    while !fits(elements) && elements / 2 >= FEWEST_ELEMENTS {
        elements /= 2;
    }
    Value::Number(elements.cast_signed())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use std::path::Path;

    const GIB: u64 = 1 << 30;

    fn fitted(extra: &str, cuda: &str, l2_bytes: u64, free_bytes: u64) -> SweepPart {
        let text = format!("motif = 'reduction'\nfrontends = 'ptx'\narchs = 120\naxes.size = 4096\n{extra}");
        let mut sweep = Sweep::parse(Path::new("test"), &text).unwrap();
        let gpu = json!({
            "name": "G", "arch": "sm_120", "pci_bus": "", "sms": 1, "cuda": cuda,
            "l2_bytes": l2_bytes, "memory_bytes": 100 * GIB, "free_bytes": free_bytes,
        });
        fit(&mut sweep, &serde_json::from_value(gpu).unwrap(), Toolchain::for_tests()).unwrap();
        sweep.parts.remove(0)
    }

    #[test]
    fn the_assemblers_follow_the_driver() {
        let assemblers = |listed: &str, cuda| {
            let part = fitted(&format!("assemblers = [{listed}]"), cuda, 1, 80 * GIB);
            part.assemblers.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
        };
        let all = "'ptxas', 'ptxas@13.0.88', 'jit'";
        assert_eq!(assemblers(all, "13.0"), "ptxas ptxas@13.0.88 jit");
        assert_eq!(assemblers(all, "13.5"), "ptxas ptxas@13.0.88 jit");
        assert_eq!(assemblers(all, "13.2"), "ptxas ptxas@13.0.88 jit ptxas@13.2");
        assert_eq!(assemblers(all, "12.9"), "ptxas@12.9 ptxas@13.0.88 jit");
        assert_eq!(assemblers("'ptxas'", "12.8"), "ptxas@12.8");
        assert_eq!(assemblers("'ptxas'", "13.2"), "ptxas");
        assert_eq!(assemblers("'jit'", "13.2"), "jit");
    }

    #[test]
    fn only_a_persistent_kernel_that_the_gpu_can_run_is_given_its_sms() {
        let sms = |axes: &str, sms: u32| {
            let text =
                format!("motif = 'matmul'\nfrontends = 'rust'\narchs = 90\naxes = {{ size = 64, {axes} }}");
            let mut part = Sweep::parse(Path::new("test"), &text).unwrap().parts.remove(0);
            let gpu = json!({
                "name": "G", "arch": "sm_90", "pci_bus": "", "sms": sms, "cuda": "13.0", "l2_bytes": 1, "memory_bytes": 1,
            });
            count_the_sms(&mut part, &serde_json::from_value(gpu).unwrap());
            part.axes.get("sms").and_then(|values| values[0].number())
        };
        assert_eq!(sms("instruction = ['mma', 'wgmma']", 114), Some(114));
        assert_eq!(sms("instruction = 'wgmma', sms = 64", 114), Some(64));
        assert_eq!(sms("instruction = ['wgmma', 'tcgen05']", 132), None);
        assert_eq!(sms("threads = 256", 114), None);
    }

    #[test]
    fn memory_bound_data_follows_l2_and_free_memory_unless_the_file_sets_it() {
        let elements = |extra, l2_bytes, free_bytes| {
            fitted(extra, "13.0", l2_bytes, free_bytes)
                .axes
                .get("elements")
                .and_then(|values| values[0].number())
        };
        assert_eq!(elements("", 50 << 20, 80 * GIB), None);
        assert_eq!(elements("", 135_528_448, 80 * GIB), Some(9 << 24));
        assert_eq!(elements("", 50 << 20, 2 * GIB), Some(1 << 26));
        assert_eq!(elements("axes.elements = 2048", 135_528_448, 80 * GIB), Some(2048));
    }
}
