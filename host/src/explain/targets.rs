//! Messages about an architecture that the assembler, or an instruction, does not suit.

use super::Severity::Error;
use super::{Finding, Known};
use regex::Captures;
use tilespill_ptx::{Arch, Suffix};

pub fn unknown_architecture(found: &Captures<'_>, known: &Known<'_>) -> Finding {
    let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
    let arch = name.parse::<Arch>().ok();
    let accepted = known.ptxas.map_or(&[][..], |ptxas| &ptxas.abilities().targets);
    let this =
        known.ptxas.map_or("the tool that refused it".into(), |ptxas| format!("ptxas {}", ptxas.version));
    match arch {
        Some(arch) if !arch.suffix_exists() => Finding::new(
            "no-such-architecture",
            Error,
            format!("there is no {name}: `a` begins with sm_90, and `f` with sm_100"),
            format!("write sm_{}", arch.sm),
        ),
        Some(Arch { sm: 101, .. }) => Finding::new(
            "architecture-renamed",
            Error,
            "only CUDA 12.8 and 12.9 know sm_101; CUDA 13 calls that GPU sm_110",
            "write sm_110 with CUDA 13",
        ),
        // Every release since 2018 knows the targets up to sm_75 unless it has dropped them.
        Some(arch) if arch.sm < accepted.first().map_or(75, |oldest| oldest.sm) => {
            let last = match arch.sm {
                50.. => "12.9",
                35.. => "11.8",
                _ => "10.2",
            };
            Finding::new(
                "architecture-too-old",
                Error,
                format!("{name} is too old for {this}, which has dropped it"),
                format!("remove it from the build's targets, or use CUDA {last} or earlier for it"),
            )
        }
        Some(arch)
            if accepted.last().is_some_and(|newest| newest.sm > arch.sm)
                && !accepted.iter().any(|target| target.sm == arch.sm)
                && crate::occupancy::Sm::of(arch).is_none() =>
        {
            Finding::new(
                "no-such-architecture",
                Error,
                format!("{this} knows earlier and later targets, but no {name}"),
                "check the number; `tilespill doctor` lists the targets",
            )
        }
        _ => {
            let fix = "use a newer CUDA's ptxas; Triton bundles its own, which TRITON_PTXAS_PATH (or TRITON_PTXAS_BLACKWELL_PATH) replaces";
            Finding::new("architecture-too-new", Error, format!("{name} is too new for {this}"), fix)
        }
    }
}

/// The target that has an instruction family, if it is one that needs a suffix.
pub fn suffixed_target(instruction: &str, stated: Arch) -> Option<Arch> {
    let exists = match instruction.split(['.', ' ']).next() {
        Some("wgmma") => stated.sm == 90,
        Some("tcgen05") => (100..120).contains(&stated.sm),
        _ => stated.sm >= 90,
    };
    (exists && stated.suffix != Suffix::Specific).then_some(Arch { suffix: Suffix::Specific, ..stated })
}

pub fn lacking_instruction(found: &Captures<'_>, known: &Known<'_>) -> Finding {
    let stated = found[2].parse().unwrap_or(Arch::plain(0));
    let family = found[1].split(['.', ' ']).find(|part| !part.is_empty()).unwrap_or_default();
    match suffixed_target(&found[1], stated) {
        Some(target) if known.module.is_some() || ["wgmma", "tcgen05", "setmaxnreg"].contains(&family) => {
            Finding::new(
                "needs-suffix",
                Error,
                format!("the PTX uses instructions that plain {stated} lacks: the target must be {target}"),
                format!(
                    "compile for {target}; with nvcc, -gencode=arch=compute_{0}a,code=sm_{0}a",
                    stated.sm
                ),
            )
        }
        _ => Finding::new(
            "instruction-not-on-target",
            Error,
            format!("{stated} has no `{family}` instructions of this kind"),
            "wgmma is for sm_90a alone, and tcgen05 for sm_100a to sm_110a; try the `a` target, or use the kernel written for this GPU",
        ),
    }
}
