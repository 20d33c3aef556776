//! Fat binaries: containers of cubins and PTX, alone or in a host file's `.nv_fatbin` section.

use super::{Malformed, u16_at, u32_at, u64_at};
use crate::base::files::MAX_INPUT_BYTES;
use std::{borrow::Cow, io::Read};

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// No LZ4 block unpacks to more than this many times its size.
const LZ4_MAX_RATIO: u64 = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    Cubin,
    /// Link-time IR or Tile IR, which has no registers yet.
    Other,
}

/// One member, still packed.
pub struct Member<'a> {
    pub kind: Kind,
    pub sm: u32,
    /// Which container it came from. One container is one translation unit.
    pub container: usize,
    payload: &'a [u8],
    flags: u64,
    unpacked_bytes: u64,
}

fn cut_off() -> Malformed {
    Malformed("its fat binary is cut off or damaged".into())
}

/// The members of all the containers that lie end to end in `bytes`.
pub fn members(mut bytes: &[u8]) -> Result<Vec<Member<'_>>, Malformed> {
    let mut members = Vec::new();
    for container in 0.. {
        // The linker pads between containers.
        bytes = &bytes[bytes.iter().position(|&byte| byte != 0).unwrap_or(bytes.len())..];
        if bytes.is_empty() {
            break;
        }
        let header = u16_at(bytes, 6).filter(|&length| length >= 16 && bytes.starts_with(&MAGIC));
        let (mut body, rest) = split(bytes, header.map(u64::from), u64_at(bytes, 8)).ok_or_else(cut_off)?;
        while !body.is_empty() {
            let (member, rest) = member(body, container).ok_or_else(cut_off)?;
            members.push(member);
            body = rest;
        }
        bytes = rest;
    }
    Ok(members)
}

/// The `length` bytes after a header, and what follows them.
fn split(bytes: &[u8], header: Option<u64>, length: Option<u64>) -> Option<(&[u8], &[u8])> {
    bytes.get(usize::try_from(header?).ok()?..)?.split_at_checked(usize::try_from(length?).ok()?)
}

fn member(bytes: &[u8], container: usize) -> Option<(Member<'_>, &[u8])> {
    let header = u32_at(bytes, 4).filter(|&length| length >= 64);
    let (mut payload, rest) = split(bytes, header.map(u64::from), u64_at(bytes, 8))?;
    let flags = u64_at(bytes, 40)?;
    if flags & (LZ4 | ZSTD) != 0 {
        payload = payload.get(..u32_at(bytes, 16)? as usize)?;
    }
    let kind = match u16_at(bytes, 0)? {
        1 => Kind::Ptx,
        2 => Kind::Cubin,
        _ => Kind::Other,
    };
    Some((
        Member {
            kind,
            sm: u32_at(bytes, 28)?,
            container,
            payload,
            flags,
            unpacked_bytes: u64_at(bytes, 56)?,
        },
        rest,
    ))
}

impl<'a> Member<'a> {
    pub fn unpack(&self) -> Result<Cow<'a, [u8]>, Malformed> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(self.payload.into());
        }
        if self.unpacked_bytes > MAX_INPUT_BYTES {
            return Err(Malformed(
                "a member of its fat binary unpacks to more than the limit of 1 GiB".into(),
            ));
        }
        let unpacked = if self.flags & ZSTD != 0 {
            // The stated size is not trusted with an allocation.
            let mut bytes = Vec::new();
            let decoder = zstd::Decoder::with_buffer(self.payload);
            decoder
                .and_then(|decoder| decoder.take(self.unpacked_bytes).read_to_end(&mut bytes))
                .ok()
                .map(|_| bytes)
        } else {
            let plausible = self.unpacked_bytes <= LZ4_MAX_RATIO * self.payload.len() as u64;
            plausible.then(|| lz4_flex::decompress(self.payload, self.unpacked_bytes as usize).ok()).flatten()
        };
        unpacked.filter(|bytes| bytes.len() as u64 == self.unpacked_bytes).map(Cow::from).ok_or_else(cut_off)
    }
}
