//! Fatbins, and the host files that embed them.

use super::file::{Findings, Walker};
use super::format::FileContent;
use super::part::{Holds, Place};
use rayon::prelude::*;
use tilespill_core::kernel::read::{damaged, parse};
use tilespill_core::{Error, Result, Skipped, files, ptx_text};
use tilespill_cubin::fatbin::{self, Container, Kind, Member};
use tilespill_cubin::{Extent, host_file, host_file::DeviceCode, is_cubin};
use tilespill_ptx::{Arch, Suffix};

pub fn walk_host_file<T: Send>(
    file: Extent<'_>,
    place: Place<'_>,
    walker: Walker<'_, T>,
) -> Result<Findings<T>> {
    let sections = host_file::device_code(file).map_err(|problem| damaged(place.source, problem))?;
    if sections.is_empty() {
        let fix = "name a file that nvcc or clang built with CUDA code; if the program loads PTX or cubins itself, name those";
        return Err(Error::no_code(place.source, "it has no section of device code", fix));
    }
    let walk_one = |section: &DeviceCode<'_>| {
        let place = Place { file: None, object: section.member.as_deref(), ..place };
        let is_a_cubin = section.extent.start(files::START_BYTES).is_some_and(|start| is_cubin(&start));
        match is_a_cubin.then(|| section.extent.bytes()).flatten() {
            Some(cubin) => walker.content(&FileContent::new(&cubin), place),
            None => walk(section.extent, place, walker),
        }
    };
    let of_sections: Vec<Findings<T>> = sections.par_iter().map(walk_one).collect::<Result<_>>()?;
    Ok(of_sections.into_iter().flatten().collect())
}

pub fn walk<T: Send>(fatbin: Extent<'_>, place: Place<'_>, walker: Walker<'_, T>) -> Result<Findings<T>> {
    let containers = fatbin::containers(fatbin).map_err(|problem| damaged(place.source, problem))?;
    let place = Place { file: None, ..place };
    let mut findings = Vec::new();
    let mut chosen = Vec::new();
    for container in &containers {
        let members = choose(container, walker.selection.arch);
        if members.is_empty() {
            for member in &container.members {
                findings.push(Ok(walker.visit(Holds::NotLoadable(member.target), place)?));
            }
        }
        chosen.extend(members.into_iter().map(|member| (container, member)));
    }
    let walk_one = |&(container, member)| {
        walk_member(member, Place { fatbin: Some((container, member)), ..place }, walker)
    };
    let of_members: Vec<Findings<T>> = chosen.par_iter().map(walk_one).collect::<Result<_>>()?;
    findings.extend(of_members.into_iter().flatten());
    Ok(findings)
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

fn walk_member<T: Send>(member: &Member<'_>, place: Place<'_>, walker: Walker<'_, T>) -> Result<Findings<T>> {
    let (source, target) = (place.source, member.target);
    let skip = |why: String, fix: &str| {
        let digest = member.packed().ok().map(|bytes| files::short_digest(&[&bytes]));
        Ok(vec![Err(Skipped { source: source.into(), why, fix: fix.into(), digest })])
    };
    let unpack = || member.unpack().map_err(|problem| damaged(source, problem));
    let has_none_that_is_selected = || {
        let functions = walker.selection.name.as_ref().and_then(|_| member.functions());
        functions.is_some_and(|symbols| !symbols.iter().any(|symbol| walker.selection.wants_symbol(symbol)))
    };
    match member.kind {
        Kind::Cubin if has_none_that_is_selected() => Ok(Vec::new()),
        Kind::Cubin => {
            let bytes = unpack()?;
            let mut cubin = parse(&bytes, source)?;
            if target.sm == cubin.target.sm && target.suffix != Suffix::Plain {
                cubin.target = target;
            }
            Ok(vec![Ok(walker.visit(Holds::Cubin(&cubin), place)?)])
        }
        Kind::Ptx => match &ptx_text::modules(&files::decode(&unpack()?))[..] {
            [] => skip(
                format!("its PTX for {target} is not plain text"),
                "give a build with cubins, or the output of `nvcc -ptx`",
            ),
            modules => walker.ptx(modules, place).or_else(|error| {
                let (why, fix) = error.cause_and_fix();
                skip(format!("its PTX for {target} was not assembled: {why}"), &fix)
            }),
        },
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
