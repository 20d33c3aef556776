//! Objects, archives, programs and libraries, which embed fatbins in a section.

use crate::{Extent, Malformed, fatbin, is_cubin};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, ReadCache, ReadRef};
use std::ops::Range;

/// Linked code, and code still to be linked. PE cuts section names to eight letters.
const SECTIONS: [&str; 4] = [".nv_fatbin", ".nv_fatb", "__nv_relfatbin", "__nv_rel"];
const MAX_SECTION_BYTES: u64 = 4 << 30;

/// Whether a file that starts with these bytes is one for the host.
pub fn is_host_file(start: &[u8]) -> bool {
    if is_cubin(start) || fatbin::is_fatbin(start) {
        return false;
    }
    start.starts_with(b"\x7fELF") || FileKind::parse(start).is_ok()
}

/// A fatbin or a cubin.
pub struct DeviceCode<'a> {
    /// Where it lies in the file.
    pub extent: Extent<'a>,
    /// The name of the archive's member that holds it.
    pub member: Option<Vec<u8>>,
}

/// The fatbins of a whole host file, and any cubins that an archive holds as members.
pub fn device_code(whole: Extent<'_>) -> Result<Vec<DeviceCode<'_>>, Malformed> {
    match whole {
        Extent::Memory(bytes) => locate(bytes, whole),
        Extent::File { file, .. } => locate(&ReadCache::new(file), whole),
    }
}

fn locate<'r, 'a>(file: impl ReadRef<'r>, whole: Extent<'a>) -> Result<Vec<DeviceCode<'a>>, Malformed> {
    let part_of = |outer: Option<Extent<'a>>, range| {
        outer.and_then(|outer| outer.part(range)).ok_or_else(|| Malformed::new("its device code is cut off"))
    };
    let Ok(archive) = ArchiveFile::parse(file) else {
        let extent = device_section(file)?.map(|range| part_of(Some(whole), range)).transpose()?;
        return Ok(Vec::from_iter(extent.map(|extent| DeviceCode { extent, member: None })));
    };
    if archive.is_thin() {
        return Err(Malformed::new("it is a thin archive, which only names its objects"));
    }
    let mut found = Vec::new();
    for member in archive.members() {
        let member = member?;
        let bytes = member.data(file)?;
        let code = if is_host_file(bytes) {
            device_section(bytes)?
        } else {
            (is_cubin(bytes) || fatbin::is_fatbin(bytes)).then_some(0..bytes.len() as u64)
        };
        if let Some(range) = code {
            let extent = part_of(whole.after(member.file_range().0), range)?;
            found.push(DeviceCode { extent, member: Some(member.name().into()) });
        }
    }
    Ok(found)
}

fn device_section<'a>(data: impl ReadRef<'a>) -> Result<Option<Range<u64>>, Malformed> {
    let file = object::File::parse(data)?;
    let Some(section) = SECTIONS.iter().find_map(|name| file.section_by_name(name)) else { return Ok(None) };
    if section.size() > MAX_SECTION_BYTES {
        return Err(Malformed::new("its device code is larger than the limit of 4 GiB"));
    }
    // A file of debugging information keeps the section's header, and none of its bytes.
    let (start, size) = section.file_range().unwrap_or_default();
    Ok(Some(start..start.saturating_add(size)))
}
