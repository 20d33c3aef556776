//! Fatbins, and the host files that embed them.

use super::cubin::{self, damaged};
use super::input::{Content, Request};
use super::ptx;
use super::reading::{Reading, Skipped};
use object::ReadRef;
use rayon::prelude::*;
use tilespill_core::{Error, Result, files};
use tilespill_cubin::fatbin::{self, Container, Kind, Member};
use tilespill_cubin::{Cubin, Suffix, host_file};
use tilespill_ptx::Arch;

pub fn recognises(content: &Content<'_>) -> bool {
    fatbin::is_fatbin(content.bytes)
}

pub fn recognises_host_file(content: &Content<'_>) -> bool {
    host_file::is_host_file(content.bytes)
}

pub fn read_host_content(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    read_host_file(content.bytes, request)?.ok_or_else(|| no_device_code(request.source))
}

pub fn no_device_code(source: &str) -> Error {
    let fix = "name a file that nvcc or clang built with CUDA code; if the program loads PTX or cubins itself, name those";
    Error::no_code(source, "it has no section of device code", fix)
}

/// `None` if it holds no device code.
pub fn read_host_file<'a>(file: impl ReadRef<'a>, request: &Request<'_>) -> Result<Option<Reading>> {
    let parts = host_file::device_code(file).map_err(|problem| damaged(request.source, problem))?;
    if parts.is_empty() {
        return Ok(None);
    }
    let mut reading = Reading::default();
    for part in parts {
        let content = Content::new(part.bytes);
        let mut of_part = if cubin::recognises(&content) {
            cubin::read(&content, request)?
        } else {
            read(&content, request)?
        };
        of_part.kernels.iter_mut().for_each(|kernel| kernel.member = part.member.map(files::decode));
        reading.add(of_part);
    }
    Ok(Some(reading))
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    let containers = fatbin::containers(content.bytes).map_err(|problem| damaged(request.source, problem))?;
    let mut reading = Reading::default();
    let mut chosen = Vec::new();
    for container in &containers {
        let members = choose(container, request.options.arch);
        if members.is_empty() {
            reading.not_loadable.extend(container.members.iter().map(|member| member.target));
        }
        let of_ptx = container.members.iter().filter(|member| member.kind == Kind::Ptx);
        let ptx_target = of_ptx.map(|member| member.target).min();
        chosen.extend(members.into_iter().map(|member| (member, ptx_target)));
    }
    let read_one = |&(member, ptx_target): &(&Member<'_>, _)| {
        let mut part = read_member(member, request)?;
        part.kernels.iter_mut().for_each(|kernel| kernel.ptx_target = ptx_target);
        Ok(part)
    };
    let parts: Vec<Reading> = chosen.par_iter().map(read_one).collect::<Result<_>>()?;
    reading.add(parts.into_iter().collect());
    Ok(reading)
}

/// The members to be read, or to be named as skipped.
///
/// For one GPU, that is what the driver would load. Otherwise it is every cubin, and whatever else is for
/// a later architecture than they are. A member of an unknown kind may be anything, so it is always named.
fn choose<'c, 'a>(container: &'c Container<'a>, gpu: Option<Arch>) -> Vec<&'c Member<'a>> {
    let of_kind = |kind: Kind| container.members.iter().filter(move |member| member.kind == kind);
    let mut chosen = Vec::new();
    if let Some(gpu) = gpu {
        chosen.extend(container.loaded_on(gpu));
        if chosen.is_empty() {
            chosen.extend(of_kind(Kind::LinkTimeIr).filter(|member| member.target.ptx_compiles_for(gpu)));
        }
    } else {
        for kind in [Kind::Cubin, Kind::Ptx, Kind::LinkTimeIr] {
            let newest_so_far = chosen.iter().map(|member: &&Member<'_>| member.target.sm).max();
            chosen.extend(of_kind(kind).filter(|member| Some(member.target.sm) > newest_so_far));
        }
    }
    chosen.extend(container.members.iter().filter(|member| matches!(member.kind, Kind::Unknown(_))));
    chosen
}

fn read_member(member: &Member<'_>, request: &Request<'_>) -> Result<Reading> {
    let Request { source, options, .. } = *request;
    let target = member.target;
    let skip = |why: String, fix: &str| {
        let digest = Some(files::short_digest(&[member.packed()]));
        Ok(Skipped { source: source.into(), why, fix: fix.into(), digest }.into())
    };
    let unpack = || member.unpack().map_err(|problem| damaged(source, problem));
    match member.kind {
        Kind::Cubin => {
            let bytes = unpack()?;
            let mut parsed = Cubin::parse(&bytes).map_err(|problem| damaged(source, problem))?;
            if target.sm == parsed.target.sm && target.suffix != Suffix::Plain {
                parsed.target = target;
            }
            Ok(cubin::kernels(&parsed, source, |_| options.stated).into())
        }
        Kind::Ptx => {
            let bytes = unpack()?;
            let content = Content::new(&bytes);
            if !ptx::recognises(&content) {
                return skip(
                    format!("its PTX for {target} is not plain text"),
                    "inspect a build with cubins",
                );
            }
            ptx::read(&content, request).or_else(|error| {
                let Skipped { why, fix, .. } = Skipped::of(source, &error, None);
                skip(format!("its PTX for {target} was not assembled: {why}"), &fix)
            })
        }
        Kind::LinkTimeIr => skip(
            format!("its device code for {target} is link-time IR, which has no registers yet"),
            "inspect the linked program",
        ),
        Kind::Unknown(number) => skip(
            format!(
                "a member of its fat binary is of a kind that is not known here ({number}), such as Tile IR"
            ),
            "inspect the cubins that are made from it",
        ),
    }
}
