//! Cubins, fatbins, and the host files that embed them.

use super::{Kernel, Options, ptx};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::cubin::fatbin::{self, Kind, Member};
use crate::cubin::{Cubin, Malformed, is_cubin, lines::Lines};
use crate::toolchain::Toolchain;
use object::{FileKind, Object, ObjectSection, ReadRef, read::archive::ArchiveFile};
use rayon::prelude::*;
use tilespill_ptx::Arch;

/// Linked code, and code still to be linked. PE cuts section names to eight letters.
const SECTIONS: [&str; 4] = [".nv_fatbin", ".nv_fatb", "__nv_relfatbin", "__nv_rel"];
const MAX_SECTION_BYTES: u64 = 4 << 30;

fn damaged(source: &str, problem: impl Into<Malformed>) -> Error {
    Error::input(source, problem.into(), "copy or build it again")
}

pub fn is_device_file(start: &[u8]) -> bool {
    is_cubin(start) || start.starts_with(&fatbin::MAGIC)
}

pub fn is_host_file(start: &[u8]) -> bool {
    !is_device_file(start) && (start.starts_with(b"\x7fELF") || FileKind::parse(start).is_ok())
}

pub fn kernels_of_cubin(bytes: &[u8], source: &str, options: &Options) -> Result<Vec<Kernel>> {
    let cubin = Cubin::parse(bytes).map_err(|problem| damaged(source, problem))?;
    let any_spills =
        cubin.kernels.iter().any(|kernel| kernel.spills.as_ref().is_some_and(|spills| !spills.is_empty()));
    let lines = if any_spills { Lines::of(bytes) } else { Lines::default() };
    Ok(cubin
        .kernels
        .iter()
        .map(|kernel| Kernel::of_cubin(kernel, cubin.target, &lines, source, options))
        .collect())
}

pub fn kernels_of_device_file(
    bytes: &[u8],
    source: &str,
    options: &Options,
    tools: &Toolchain,
) -> Result<Vec<Kernel>> {
    if is_cubin(bytes) {
        let mut kernels = kernels_of_cubin(bytes, source, options)?;
        kernels.retain(|kernel| {
            options.arch.zip(kernel.target).is_none_or(|(gpu, target)| target.cubin_loads_on(gpu))
        });
        return Ok(kernels);
    }
    let members = fatbin::members(bytes).map_err(|problem| damaged(source, problem))?;
    let chosen: Vec<&Member<'_>> = members
        .chunk_by(|a, b| a.container == b.container)
        .flat_map(|container| choose(container, options.arch))
        .collect();
    if chosen.is_empty() && members.iter().all(|member| member.kind == Kind::Other) {
        return Err(Error::input(
            source,
            "its device code is link-time IR or Tile IR, which has no registers yet",
            "inspect the linked program",
        ));
    }
    let read = |member: &&Member<'_>| {
        let unpacked = member.unpack().map_err(|problem| damaged(source, problem))?;
        match member.kind {
            Kind::Cubin => kernels_of_cubin(&unpacked, source, options),
            _ => ptx::kernels_of_modules(&ptx::modules(&files::decode(&unpacked)), source, options, tools),
        }
    };
    Ok(chosen.par_iter().map(read).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// All the cubins, or for one GPU what the driver would pick: its best cubin, or else the newest PTX that suits it.
fn choose<'m, 'a>(container: &'m [Member<'a>], gpu: Option<Arch>) -> Vec<&'m Member<'a>> {
    let of = |kind| container.iter().filter(move |member| member.kind == kind);
    let loadable =
        || of(Kind::Cubin).filter(|member| gpu.is_none_or(|gpu| Arch::plain(member.sm).cubin_loads_on(gpu)));
    match loadable().map(|member| member.sm).max() {
        Some(best) => loadable().filter(|member| gpu.is_none() || member.sm == best).collect(),
        None => of(Kind::Ptx)
            .filter(|member| gpu.is_none_or(|gpu| member.sm <= gpu.sm))
            .max_by_key(|member| member.sm)
            .into_iter()
            .collect(),
    }
}

pub fn kernels_of_host_file<'a>(
    data: impl ReadRef<'a>,
    source: &str,
    options: &Options,
    tools: &Toolchain,
) -> Result<Vec<Kernel>> {
    let sections = match ArchiveFile::parse(data) {
        Ok(archive) => {
            let objects = archive
                .members()
                .map(|member| member?.data(data))
                .collect::<Result<Vec<_>, _>>()
                .map_err(|error| damaged(source, error))?;
            let found = objects
                .into_iter()
                .filter(|object| is_host_file(object))
                .map(|object| device_section(object, source));
            found.collect::<Result<Vec<_>>>()?
        }
        Err(_) => vec![device_section(data, source)?],
    };
    if sections.iter().all(Option::is_none) {
        let fix = "name a file that nvcc or clang built with CUDA code; if the program loads PTX or cubins itself, name those";
        return Err(Error::input(source, "it has no section of device code", fix));
    }
    let read = |section| kernels_of_device_file(section, source, options, tools);
    Ok(sections.into_iter().flatten().map(read).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn device_section<'a>(data: impl ReadRef<'a>, source: &str) -> Result<Option<&'a [u8]>> {
    let file = object::File::parse(data).map_err(|error| damaged(source, error))?;
    let Some(section) = SECTIONS.iter().find_map(|name| file.section_by_name(name)) else { return Ok(None) };
    if section.size() > MAX_SECTION_BYTES {
        return Err(Error::input(
            source,
            "its device code is larger than the limit of 4 GiB",
            "inspect the objects that it was linked from",
        ));
    }
    section.data().map(Some).map_err(|error| damaged(source, error))
}
