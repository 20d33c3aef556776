//! Fatbins, and the objects, programs and libraries that embed them. Each cubin goes with the PTX beside it.

use super::input::{Input, Part};
use super::{cubin, ptx};
use crate::inspect::input::{Content, Request};
use crate::inspect::reading::Skipped;
use crate::{advise::language::Language, inspect::cubin::damaged, inspect::ptx::modules};
use object::ReadRef;
use tilespill_core::{Error, Result, files};
use tilespill_cubin::fatbin::{self, Container, Kind, Member};
use tilespill_cubin::{Cubin, host_file};
use tilespill_ptx::Arch;

pub fn recognises(content: &Content<'_>) -> bool {
    fatbin::is_fatbin(content.bytes)
}

/// `None` if it holds no device code.
pub fn read_host_file<'a>(file: impl ReadRef<'a>, request: &Request<'_>) -> Result<Option<Vec<Part>>> {
    let sections = host_file::device_code(file).map_err(|problem| damaged(request.source, problem))?;
    let mut parts = Vec::new();
    for content in sections.iter().map(|section| Content::new(section.bytes)) {
        if recognises(&content) {
            parts.extend(read(&content, request)?);
        } else {
            parts.push(or_skipped(cubin::input(content.bytes, None, request), request));
        }
    }
    Ok((!sections.is_empty()).then_some(parts))
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Vec<Part>> {
    let containers = fatbin::containers(content.bytes).map_err(|problem| damaged(request.source, problem))?;
    let mut parts = Vec::new();
    for container in &containers {
        for member in loaded(container, request.options.arch) {
            let input = read_member(member, container, request).transpose();
            parts.extend(input.map(|input| or_skipped(input.map(from_nvcc), request)));
        }
    }
    Ok(parts)
}

fn or_skipped(input: Result<Input>, request: &Request<'_>) -> Part {
    input.map_err(|error| Skipped::of(request.source, &error, None))
}

/// nvcc strips its banner from the PTX that it packs.
fn from_nvcc(input: Input) -> Input {
    if input.language == Language::Ptx { Input { language: Language::Cuda, ..input } } else { input }
}

/// What the driver would load on one GPU, or on each that the container is built for.
fn loaded<'c, 'a>(container: &'c Container<'a>, gpu: Option<Arch>) -> Vec<&'c Member<'a>> {
    let mut gpus: Vec<Arch> = match gpu {
        Some(gpu) => vec![gpu],
        None => container.members.iter().map(|member| Arch::plain(member.target.sm)).collect(),
    };
    gpus.sort_unstable();
    let mut members: Vec<&Member<'a>> = gpus.into_iter().filter_map(|gpu| container.loaded_on(gpu)).collect();
    members.dedup_by(|one, other| std::ptr::eq(*one, *other));
    members
}

/// `None` for a cubin with no kernel that was asked for.
fn read_member(
    member: &Member<'_>,
    container: &Container<'_>,
    request: &Request<'_>,
) -> Result<Option<Input>> {
    let source = request.source;
    let text_of = |member: &Member<'_>| -> Result<Option<String>> {
        let bytes = member.unpack().map_err(|problem| damaged(source, problem))?;
        Ok(modules(&files::decode(&bytes)).pop())
    };
    if member.kind == Kind::Ptx {
        let problem = format!("its PTX for {} is not plain text", member.target);
        let text = text_of(member)?
            .ok_or_else(|| Error::input(source, problem, "give the output of `nvcc -ptx`"))?;
        return Ok(Some(ptx::input(text, request)));
    }
    let bytes = member.unpack().map_err(|problem| damaged(source, problem))?;
    let parsed = Cubin::parse(&bytes).map_err(|problem| damaged(source, problem))?;
    if !parsed.kernels.iter().any(|kernel| request.options.wants_symbol(kernel.name)) {
        return Ok(None);
    }
    // The PTX that the cubin holds is its own. That beside it may have been written for an earlier GPU.
    let text = match container.ptx_for(member.target) {
        Some(ptx) if ptx.target == member.target || parsed.embedded_ptx.is_empty() => text_of(ptx)?,
        _ => None,
    };
    cubin::input(&bytes, text, request).map(Some)
}
