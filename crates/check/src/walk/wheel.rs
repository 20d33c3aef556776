//! Python's wheels, and any other zip archive. A member is unpacked only if it may hold device code.

use super::file::{Findings, Walker, format_at};
use super::format::{DeviceCodeHolder, InputFormat};
use super::part::Place;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::{Error, Result, Scratch, Skipped, error::At, files::START_BYTES};
use zip::ZipArchive;

/// All that is unpacked may take this many times the archive's size, or else [`LEAST_ROOM`].
const MOST_GROWTH: u64 = 64;
const LEAST_ROOM: u64 = 1 << 30;
/// The extensions of the files that bear on one of the same stem.
const NEIGHBOURS: [&str; 5] = ["cubin", "ptx", "json", "ttir", "ttgir"];

pub fn walk<T: Send>(
    mut wheel: impl Read + Seek,
    source: &str,
    walker: Walker<'_, T>,
) -> Result<Findings<T>> {
    let length = wheel.seek(io::SeekFrom::End(0)).at("read", Path::new(source))?;
    let mut archive = ZipArchive::new(wheel).map_err(|error| damaged(source, &error))?;
    let mut room = length.saturating_mul(MOST_GROWTH).max(LEAST_ROOM);
    let mut parts = Vec::new();
    for index in 0..archive.len() {
        let name = archive.by_index_raw(index).map_err(|error| damaged(source, &error))?.name_raw().to_vec();
        let name = String::from_utf8_lossy(&name);
        let has_its_cubin = name
            .strip_suffix(".ptx")
            .is_some_and(|stem| archive.index_for_name(&format!("{stem}.cubin")).is_some());
        if has_its_cubin {
            continue;
        }
        let label = format!("{source}!{name}");
        let outcome =
            unpack_with_neighbours(&mut archive, index, &name, &label, &mut room).and_then(|unpacked| {
                unpacked.map_or(Ok(Vec::new()), |(folder, path)| walk_member(folder, &path, &label, walker))
            });
        parts.extend(outcome.unwrap_or_else(|error| vec![Err(Skipped::of(&label, &error, None))]));
    }
    if parts.is_empty() {
        let fix = "if its kernels are compiled as it runs, as Triton's are, run it and name their cache";
        return Err(Error::no_code(source, "none of its files holds device code", fix));
    }
    Ok(parts)
}

fn walk_member<T: Send>(
    folder: Scratch,
    path: &Path,
    label: &str,
    walker: Walker<'_, T>,
) -> Result<Findings<T>> {
    // It can only be a file that is named like device code, and archives within archives might have no end.
    if format_at(path)? == Some(InputFormat::Wheel) {
        return Err(Error::input(label, "it is an archive within an archive", "unpack the outer one"));
    }
    let folder = Arc::new(folder);
    let entry = Entry::beside(path).map(|entry| entry.unpacked_into(Arc::clone(&folder)));
    walker.file_among_others(path, Place { entry: entry.as_ref(), ..walker.place(label) })
}

/// If the member may hold device code, a folder with it and with the members that bear on it, and its path there.
fn unpack_with_neighbours(
    archive: &mut ZipArchive<impl Read + Seek>,
    index: usize,
    name: &str,
    label: &str,
    room: &mut u64,
) -> Result<Option<(Scratch, PathBuf)>> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let mut member = archive.by_index(index).map_err(|error| damaged(label, &error))?;
    let mut start = Vec::new();
    (&mut member).take(START_BYTES).read_to_end(&mut start).map_err(|error| damaged(label, &error))?;
    if DeviceCodeHolder::of(&start, extension).is_none() {
        return Ok(None);
    }
    // No name from the archive becomes a path.
    let folder = Scratch::new()?;
    let has_neighbours = NEIGHBOURS.contains(&extension);
    let path = folder.join("member").with_extension(if has_neighbours { extension } else { "" });
    unpack(start.chain(member), label, &path, room)?;
    for other in NEIGHBOURS.into_iter().filter(|&other| has_neighbours && other != extension) {
        if let Some(index) = archive.index_for_name(&format!("{stem}.{other}")) {
            let member = archive.by_index(index).map_err(|error| damaged(label, &error))?;
            unpack(member, label, &path.with_extension(other), room)?;
        }
    }
    Ok(Some((folder, path)))
}

fn unpack(member: impl Read, label: &str, to: &Path, room: &mut u64) -> Result<()> {
    let mut file = File::create(to).at("create", to)?;
    let written = io::copy(&mut member.take(*room + 1), &mut file).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull => {
            Error::input(label, "there is no room to unpack it", "set TMPDIR to a larger disk")
        }
        _ => damaged(label, &error),
    })?;
    let fits = written <= *room;
    *room = room.saturating_sub(written);
    if !fits {
        let problem = format!("the archive unpacks to over {MOST_GROWTH} times its size");
        return Err(Error::input(label, problem, "if you trust it, unpack it and name the folder"));
    }
    Ok(())
}

fn damaged(source: &str, error: &dyn std::error::Error) -> Error {
    Error::input(source, format!("it cannot be unpacked: {error}"), "download or build it again")
}
