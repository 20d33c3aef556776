//! Objects, archives, programs and libraries, which embed fatbins in a section.

use crate::{Malformed, fatbin, is_cubin};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, ReadRef};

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
    /// As it lies in the file.
    pub bytes: &'a [u8],
    /// The name of the archive's member that holds it.
    pub member: Option<&'a [u8]>,
}

/// The fatbins of a host file, and any cubins that an archive holds as members.
/// With an [`object::ReadCache`], nothing else of the file is read.
pub fn device_code<'a>(file: impl ReadRef<'a>) -> Result<Vec<DeviceCode<'a>>, Malformed> {
    let Ok(archive) = ArchiveFile::parse(file) else {
        return Ok(Vec::from_iter(device_section(file)?.map(|bytes| DeviceCode { bytes, member: None })));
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
            (is_cubin(bytes) || fatbin::is_fatbin(bytes)).then_some(bytes)
        };
        found.extend(code.map(|bytes| DeviceCode { bytes, member: Some(member.name()) }));
    }
    Ok(found)
}

fn device_section<'a>(data: impl ReadRef<'a>) -> Result<Option<&'a [u8]>, Malformed> {
    let file = object::File::parse(data)?;
    let Some(section) = SECTIONS.iter().find_map(|name| file.section_by_name(name)) else { return Ok(None) };
    if section.size() > MAX_SECTION_BYTES {
        return Err(Malformed::new("its device code is larger than the limit of 4 GiB"));
    }
    Ok(Some(section.data()?))
}
