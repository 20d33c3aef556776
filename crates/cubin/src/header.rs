//! What a cubin says of itself: its target, and the ptxas that made it.

use crate::Malformed;
use crate::attributes::ACCELERATOR_TARGET;
use crate::bytes::{u16_at, u32_at};
use crate::elf::Elf;
use tilespill_ptx::{Arch, Suffix, pattern};

const EM_CUDA: u16 = 190;
/// The ELF type of a cubin that needs no linking.
const EXECUTABLE: u16 = 2;
/// This ABI came with Blackwell. It moved the architecture within the flags, and the release into a note.
const BLACKWELL_ABI: u8 = 8;
/// ptxas marks spills from 12.6 on.
const FIRST_MARKING_RELEASE: u32 = 126;

/// Whether `bytes` start as a cubin does.
pub fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && u16_at(bytes, 18) == Some(EM_CUDA)
}

pub struct Header {
    pub target: Arch,
    pub assembler_version: Option<String>,
    pub assembler_flags: Option<String>,
    pub marks_spills: bool,
    pub linked: bool,
    /// nvlink may have written it, from any number of modules. Older cubins do not say.
    pub made_by_linker: bool,
}

impl Header {
    /// `bytes` are the file that `elf` was parsed from, so they hold a whole ELF header.
    pub fn read(bytes: &[u8], elf: &Elf<'_>) -> Result<Self, Malformed> {
        let new_abi = bytes[8] >= BLACKWELL_ABI;
        let release = u32_at(bytes, 20).unwrap_or_default();
        let flags = u32_at(bytes, 48).unwrap_or_default();
        let sm = if new_abi { flags >> 8 & 0xff } else { flags & 0xff };
        if sm < 10 {
            return Err(Malformed::new("its header names no architecture"));
        }

        // The note repeats ptxas's version and command line. Only there is the `f` suffix recorded.
        let note = String::from_utf8_lossy(elf.data(".note.nv.tkinfo"));
        let flagged_specific = flags & if new_abi { 0x8 } else { 0x800 } != 0;
        let compat = elf.attributes(".nv.compat")?;
        let listed_specific = compat.iter().any(|it| it.id == ACCELERATOR_TARGET && it.short() == Some(1));
        let suffix = if flagged_specific || listed_specific {
            Suffix::Specific
        } else if pattern!(r"-arch sm_[0-9]+f").is_match(&note) {
            Suffix::Family
        } else {
            Suffix::Plain
        };

        let assembler_version = match pattern!(r", V([0-9]+\.[0-9]+\.[0-9]+)").captures(&note) {
            Some(found) => Some(found[1].to_owned()),
            None if new_abi => None,
            None => Some(format!("{}.{}", release / 10, release % 10)),
        };
        // The tool's name, its release, its build and its command line each end in a NUL.
        let command_line = pattern!(r"\x00ptxas\x00[^\x00]*\x00[^\x00]*\x00([^\x00]*)").captures(&note);
        Ok(Self {
            target: Arch { sm, suffix },
            assembler_version,
            assembler_flags: command_line.map(|found| found[1].to_owned()),
            marks_spills: new_abi || release >= FIRST_MARKING_RELEASE,
            linked: u16_at(bytes, 16) == Some(EXECUTABLE),
            made_by_linker: note.contains("nvlink") || !new_abi,
        })
    }
}
