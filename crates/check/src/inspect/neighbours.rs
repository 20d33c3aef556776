//! What the files beside a cubin say of it.

use super::reading::Reading;
use crate::walk::part::Place;
use crate::why::analysis::Ptx;
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use tilespill_core::{Kernel, Skipped, files, triton_cache::entry::Entry};
use tilespill_cubin::Cubin;

/// The PTX beside a cubin that lies among other files. Triton loads only an entry's cubin, and compiles anew for another GPU.
pub fn ptx_that_may_be_loaded(place: &Place<'_>) -> Option<PathBuf> {
    let is_a_cubin = place.file?.extension()? == "cubin";
    let is_tritons = || place.entry.is_some() || place.beside("ttir").or(place.beside("ttgir")).is_some();
    (is_a_cubin && !place.is_named && !is_tritons()).then(|| place.beside("ptx"))?
}

/// For a file of Triton's whose metadata is gone or damaged. Read in silence, it would pass a gate though it cannot launch.
pub fn lost_metadata(
    path: &Path,
    source: &str,
    reading: &Reading,
    is_for_a_named_gpu: bool,
) -> Option<Skipped> {
    let has = |extension| path.with_extension(extension).is_file();
    let has_tritons_marks = reading.kernels.iter().any(|kernel| kernel.ptx_digest.is_some());
    if path == path.with_extension("json")
        || !(has("ttir") || has("ttgir") || (has("json") && has_tritons_marks))
    {
        return None;
    }
    let fault = Entry::id_beside(path).err()?;
    let fix = "copy the entry's .json file too; if Triton did not finish the entry, remove its folder";
    let (consequence, digest) = if is_for_a_named_gpu && !reading.not_loadable.is_empty() {
        ("it cannot be built for another GPU", None)
    } else {
        reading.kernels.iter().find(|kernel| !kernel.figures.launches.is_known())?;
        let [code, metadata] =
            [path, &path.with_extension("json")].map(|file| files::read(file).unwrap_or_default());
        ("whether it launches is not known", Some(files::short_digest(&[&code, &metadata])))
    };
    let why = format!("Triton's metadata beside it {fault}, so {consequence}");
    Some(Skipped { source: source.into(), why, fix: fix.into(), digest })
}

/// Whether a kernel of some PTX says nothing that the cubin beside it does not. A cubin may be stale, and a program may load either.
pub fn is_covered_by(of_the_cubin: &[Kernel], of_ptx: &Kernel) -> bool {
    let (ptx, spills) = (&of_ptx.figures, of_ptx.all_spill_bytes().least());
    of_the_cubin.iter().filter(|kernel| kernel.name == of_ptx.name).any(|kernel| {
        let cubin = &kernel.figures;
        // A cap on the command line is not in the PTX.
        let fits_as_often = kernel.max_regs.is_some()
            || (of_ptx.largest_block >= kernel.largest_block
                && ptx.blocks_per_sm.most() >= cubin.blocks_per_sm.most());
        (of_ptx.ptx_digest.is_some() && of_ptx.ptx_digest == kernel.ptx_digest)
            || (fits_as_often
                && kernel.all_spill_bytes().most().is_none_or(|most| spills <= most)
                && ptx.whole_stack().least() <= cubin.whole_stack().least()
                && of_ptx.static_shared_bytes() <= kernel.static_shared_bytes())
    })
}

/// What a cubin with line information may have been assembled from.
pub fn ptx_of(cubin: &Cubin<'_>, place: &Place<'_>) -> Ptx<'static> {
    let (bytes, name) = match place.fatbin {
        _ if cubin.embedded_ptx.is_empty() => return None,
        Some((container, member)) => {
            (container.ptx_for(member.target)?.unpack().ok()?.into_owned(), place.source.into())
        }
        None => (
            files::read(&place.beside("ptx")?).ok()?,
            Path::new(place.source).with_extension("ptx").display().to_string(),
        ),
    };
    // The lines of a fatbin's own PTX are nothing that a user could look up.
    Some((files::decode(&bytes).into(), name))
        .filter(|(text, _): &(Cow<'_, str>, _)| place.fatbin.is_none() || text.contains(".loc"))
}
