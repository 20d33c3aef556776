//! Adds to kernels, as they are read, what only following their code shows.

use super::changes;
use crate::walk::selection::Selection;
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;
use tilespill_core::kernel::{names::demangle, read::parse};
use tilespill_core::{Figure, Kernel, build::Recipe};
use tilespill_cubin::{Cubin, Kernel as KernelCode};
use tilespill_why::frame::{self, Kind};
use tilespill_why::{Analyser, Input};

/// How far the code of kernels is followed.
#[derive(Clone, Debug, Default)]
pub enum Depth {
    /// Not at all.
    Figures,
    /// Frames that hold more than spills.
    #[default]
    Frames,
    /// Those, and the peaks of kernels that spill.
    Spills,
    Peaks {
        with_curves: bool,
        /// Only of the kernels with these digests.
        of: Option<Arc<HashSet<String>>>,
    },
}

impl Depth {
    pub fn is_for_peaks(&self) -> bool {
        matches!(self, Self::Peaks { .. })
    }

    fn wants_the_peaks_of(&self, kernel: &Kernel, has_lines: bool) -> bool {
        match self {
            Self::Figures | Self::Frames => false,
            Self::Spills => has_lines && kernel.spills().is_true(),
            Self::Peaks { of, .. } => {
                of.as_ref().is_none_or(|of| kernel.digest.as_ref().is_some_and(|it| of.contains(it)))
            }
        }
    }

    fn wants_the_frame_of(&self, kernel: &Kernel) -> bool {
        matches!(self, Self::Frames | Self::Spills)
            && kernel.frame.iter().any(|part| part.kind == Kind::Unknown)
    }
}

/// The PTX that a cubin may have been assembled from, and the file that holds it.
pub type Ptx<'a> = Option<(Cow<'a, str>, String)>;

/// One cubin whose kernels have been read.
pub struct Build<'a> {
    pub cubin: &'a Cubin<'a>,
    /// Its input.
    pub source: &'a str,
    /// The user's source was compiled just now.
    pub is_fresh: bool,
    /// Following every frame there would take longer than all the rest.
    pub is_of_a_large_library: bool,
    /// That of its one kernel, if the record goes by another name.
    pub symbol: Option<&'a str>,
}

impl<'a> Build<'a> {
    pub fn of(cubin: &'a Cubin<'a>, source: &'a str) -> Self {
        Self { cubin, source, is_fresh: false, is_of_a_large_library: false, symbol: None }
    }

    /// `ptx` is asked only if there is something to follow.
    pub fn analyse<'p>(&self, kernels: &mut [Kernel], selection: &Selection, ptx: impl FnOnce() -> Ptx<'p>) {
        let (depth, has_lines) = (&selection.depth, !self.cubin.embedded_ptx.is_empty());
        let follows_frames = has_lines || selection.name.is_some() || !self.is_of_a_large_library;
        let is_due = |kernel: &&mut Kernel| {
            let is_wanted = depth.wants_the_peaks_of(kernel, has_lines)
                || (follows_frames && depth.wants_the_frame_of(kernel));
            is_wanted && selection.wants(kernel)
        };
        let due = Vec::from_iter(kernels.iter_mut().filter(is_due));
        if due.is_empty() {
            return;
        }
        let ptx = ptx();
        let analyser = Analyser::new(Input {
            cubin: self.cubin,
            ptx: ptx.as_ref().map(|(text, _)| &**text),
            name: ptx.as_ref().map_or(self.source, |(_, name)| name),
            built: if self.is_fresh { SystemTime::now() } else { modified(self.source) },
        });
        for kernel in due {
            if let Some(code) = self.cubin.kernel(self.symbol.unwrap_or(&kernel.name)) {
                add_frame(kernel, code, &analyser);
                if depth.wants_the_peaks_of(kernel, has_lines) {
                    add_peaks(
                        kernel,
                        code,
                        &analyser,
                        matches!(depth, Depth::Peaks { with_curves: true, .. }),
                    );
                }
            }
        }
    }
}

/// A wheel's member is named `wheel!member`, and has the wheel's time.
fn modified(source: &str) -> SystemTime {
    let mut files = std::iter::successors(Some(source), |name| Some(name.rsplit_once('!')?.0));
    files.find_map(|file| std::fs::metadata(file).ok()?.modified().ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// For a cubin that was just built from `recipe`.
pub fn analyse_built(
    kernels: &mut [Kernel],
    cubin: &[u8],
    recipe: &Recipe,
    source: &str,
    is_fresh: bool,
    selection: &Selection,
) {
    let Ok(cubin) = parse(cubin, source) else { return };
    let ptx = || recipe.assembly().map(|assembly| (assembly.ptx.as_str().into(), source.into()));
    Build { is_fresh, ..Build::of(&cubin, source) }.analyse(kernels, selection, ptx);
}

fn add_frame(kernel: &mut Kernel, code: &KernelCode<'_>, analyser: &Analyser<'_>) {
    if !frame::holds_only_spills(code) {
        kernel.frame = analyser.frame(code);
        for part in kernel.frame.iter_mut().filter(|part| matches!(part.kind, Kind::Call | Kind::Helper)) {
            part.name = part.name.as_deref().map(demangle);
        }
    }
}

fn add_peaks(kernel: &mut Kernel, code: &KernelCode<'_>, analyser: &Analyser<'_>, with_a_curve: bool) {
    let mut pressure = match analyser.pressure(code, with_a_curve) {
        Ok(pressure) => pressure,
        Err(why) => return kernel.pressure = Figure::Unknown(why),
    };
    for peak in &mut pressure.peaks {
        peak.function = peak.function.as_deref().map(demangle);
    }
    let most_spilled = pressure.peaks.iter().flat_map(|peak| &peak.values).max_by_key(|it| it.spilled);
    let first_change = changes::of(kernel, &pressure).into_iter().next();
    for part in kernel.frame.iter_mut().filter(|part| part.kind == Kind::Spill) {
        if let Some(variable) = most_spilled.filter(|variable| variable.spilled > 0) {
            (part.name, part.at) = (variable.name.clone(), variable.made_at.clone());
        }
        part.cure = first_change.as_ref().map_or(part.cure.clone(), |change| change.change.clone());
    }
    kernel.pressure = Figure::Known(Arc::new(pressure));
}
