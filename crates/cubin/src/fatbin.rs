//! Fatbins: containers of cubins and PTX, each for one target.
//!
//! A fatbin has a container for each translation unit, and a container has a member for each target. Members
//! may be compressed with LZ4 or zstd, and their sizes are checked before anything is unpacked.

use crate::bytes::{u16_at, u32_at, u64_at};
use crate::{Extent, Malformed};
use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use tilespill_ptx::{Arch, Suffix};
use zstd::zstd_safe::{DCtx, ResetDirective};

const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const ELF_HEADER_BYTES: usize = 64;
const CONTAINER_HEADER_BYTES: u64 = 16;
const MEMBER_HEADER_BYTES: usize = 64;
/// Most headers, and most padding between containers, end within this many bytes.
const LOOK_AHEAD: u64 = 256;

// The kinds of member.
const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LINK_TIME_IR: u16 = 8;
/// `nvcc --concat` packs several members into one of this kind, so that they compress together.
const BUNDLE: u16 = 256;

// A member's flags.
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SPECIFIC_TARGET: u64 = 0x10_0000;
const FAMILY_TARGET: u64 = 0x20_0000;

/// No LZ4 block unpacks to more than this many times its size.
const LZ4_MAX_RATIO: u64 = 255;
const MAX_MEMBER_BYTES: u64 = 1 << 30;
/// A fatbin may unpack to this much, and to [`MAX_RATIO`] times its own size beyond it.
const FREE_BYTES: u64 = 128 << 20;
const MAX_RATIO: u64 = 256;

/// Whether `bytes` start as a fatbin does.
pub fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// What a member holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// PTX text.
    Ptx,
    /// Machine code.
    Cubin,
    /// NVVM IR for link-time optimisation, which has no registers yet.
    LinkTimeIr,
    /// A kind that is not known here, by its number.
    Unknown(u16),
}

/// Bytes as they lie in the file.
#[derive(Clone, Copy)]
struct Packed<'a> {
    extent: Extent<'a>,
    flags: u64,
    unpacked_size: u64,
}

/// One build of one translation unit.
#[derive(Clone)]
pub struct Member<'a> {
    /// What it holds.
    pub kind: Kind,
    /// What it is for. The driver goes by this, not by what the content says.
    pub target: Arch,
    packed: Packed<'a>,
    /// For a member of a bundle, where it lies once that is unpacked.
    part: Option<Range<u64>>,
}

/// The builds of one translation unit, of which the driver loads one.
pub struct Container<'a> {
    /// With those of its bundles taken apart.
    pub members: Vec<Member<'a>>,
}

fn damaged() -> Malformed {
    Malformed::new("its fat binary is cut off or damaged")
}

/// All the containers that lie end to end in `fatbin`. Only their headers are read.
pub fn containers<'a>(fatbin: impl Into<Extent<'a>>) -> Result<Vec<Container<'a>>, Malformed> {
    let whole = fatbin.into();
    let mut containers = Vec::new();
    let mut rest = without_padding(whole).ok_or_else(damaged)?;
    while rest.size() > 0 {
        let (container, after) = container(rest).ok_or_else(damaged)?;
        containers.push(container);
        rest = without_padding(after).ok_or_else(damaged)?;
    }
    refuse_a_bomb(&containers, whole.size())?;
    Ok(containers)
}

/// The linker puts zeros between containers.
fn without_padding(mut extent: Extent<'_>) -> Option<Extent<'_>> {
    loop {
        let zeros = extent.start(LOOK_AHEAD)?.iter().take_while(|&&byte| byte == 0).count() as u64;
        extent = extent.after(zeros)?;
        if zeros < LOOK_AHEAD {
            return Some(extent);
        }
    }
}

/// Judges by the stated sizes, beyond which no member is ever unpacked.
fn refuse_a_bomb(containers: &[Container<'_>], packed_size: u64) -> Result<(), Malformed> {
    let mut total = 0_u64;
    for member in containers.iter().flat_map(|container| &container.members) {
        // Each part of a bundle is reached by unpacking all that lies before it.
        let size = member.part.as_ref().map_or(member.packed.unpacked_size, |part| part.end);
        if size > MAX_MEMBER_BYTES {
            return Err(Malformed::new("a member of its fat binary unpacks to more than the limit of 1 GiB"));
        }
        total = total.saturating_add(size);
    }
    if total > FREE_BYTES + MAX_RATIO * packed_size {
        let problem =
            format!("its fat binary of {packed_size} bytes would unpack to {total}, which is past the limit");
        return Err(Malformed::new(problem));
    }
    Ok(())
}

/// The `length` bytes after a header, and what follows them.
fn split(extent: Extent<'_>, header_size: u64, length: u64) -> Option<(Extent<'_>, Extent<'_>)> {
    let end = header_size.checked_add(length)?;
    extent.part(header_size..end).zip(extent.after(end))
}

/// The container at the start of `extent`, and what follows it.
fn container(extent: Extent<'_>) -> Option<(Container<'_>, Extent<'_>)> {
    let header = extent.start(CONTAINER_HEADER_BYTES)?;
    let header_size = u64::from(u16_at(&header, 6)?);
    if !is_fatbin(&header) || header_size < CONTAINER_HEADER_BYTES {
        return None;
    }
    let (mut body, after) = split(extent, header_size, u64_at(&header, 8)?)?;
    let mut members = Vec::new();
    while body.size() > 0 {
        let header_size = u32_at(&body.start(8)?, 4).filter(|&size| size as usize >= MEMBER_HEADER_BYTES)?;
        let header = body.part(0..header_size.into())?.bytes()?;
        let (payload, rest) = split(body, header_size.into(), u64_at(&header, 8)?)?;
        let packed = Packed::of(&header, payload)?;
        if u16_at(&header, 0)? == BUNDLE {
            members.extend(bundled_members(&header, packed)?);
        } else {
            members.push(Member::of(&header, packed, None)?);
        }
        body = rest;
    }
    Some((Container { members }, after))
}

/// A bundle's header holds a count, a length, and then a header for each part. There the place of the
/// header's size gives the part's offset instead. Names and options of any length follow each header, so
/// the next one is found by its version and by starting where the last part ended.
fn bundled_members<'a>(header: &[u8], packed: Packed<'a>) -> Option<Vec<Member<'a>>> {
    let table = header.get(u32_at(header, 20)? as usize..)?;
    let count = u32_at(table, 0)?;
    let version = u16_at(header, 2)?;
    let mut rest = table.get(8..)?;
    let mut offset = 0_u64;
    let mut members = Vec::new();
    for _ in 0..count {
        while u16_at(rest, 2)? != version || u64::from(u32_at(rest, 4)?) != offset {
            rest = rest.get(8..)?;
        }
        let end = offset.checked_add(u64_at(rest, 8)?).filter(|&end| end <= packed.unpacked_size)?;
        members.push(Member::of(rest, packed, Some(offset..end))?);
        offset = end;
        rest = rest.get(MEMBER_HEADER_BYTES..)?;
    }
    // Parts that do not add up would leave code unread.
    (offset == packed.unpacked_size).then_some(members)
}

/// Making a context takes longer than unpacking a small cubin, so each thread keeps one.
fn with_zstd<T>(work: impl FnOnce(&mut DCtx<'static>) -> Option<T>) -> Option<T> {
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok()?;
        work(context)
    })
}

impl<'a> Packed<'a> {
    fn of(header: &[u8], payload: Extent<'a>) -> Option<Self> {
        let flags = u64_at(header, 40)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(Self { extent: payload, flags, unpacked_size: payload.size() });
        }
        let extent = payload.part(0..u32_at(header, 16)?.into())?;
        Some(Self { extent, flags, unpacked_size: u64_at(header, 56)? })
    }

    /// Unpacks no more than `read` takes. `None` for LZ4, whose blocks unpack only as a whole.
    fn stream<T>(self, read: impl FnOnce(&mut dyn Read) -> Option<T>) -> Option<T> {
        if self.flags & ZSTD != 0 {
            with_zstd(|context| {
                read(
                    &mut zstd::Decoder::with_context(BufReader::new(self.extent), context)
                        .take(self.unpacked_size),
                )
            })
        } else if self.flags & LZ4 != 0 {
            None
        } else {
            read(&mut self.extent.clone())
        }
    }

    /// `None` unless all of `part` is there. [`refuse_a_bomb`] has bounded its size.
    fn unpack(self, part: Range<u64>) -> Option<Cow<'a, [u8]>> {
        let places = part.start as usize..part.end as usize;
        if self.flags & ZSTD != 0 {
            // Memory that a false size asks for is never touched.
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(places.len()).ok()?;
            if part == (0..self.unpacked_size) {
                with_zstd(|context| context.decompress(&mut bytes, &self.extent.bytes()?).ok())?;
            } else {
                self.stream(|stream| {
                    std::io::copy(&mut stream.take(part.start), &mut std::io::sink()).ok()?;
                    stream.take(part.end - part.start).read_to_end(&mut bytes).ok()
                })?;
            }
            (bytes.len() == places.len()).then_some(bytes.into())
        } else if self.flags & LZ4 != 0 {
            if self.unpacked_size > MAX_MEMBER_BYTES.min(LZ4_MAX_RATIO * self.extent.size()) {
                return None;
            }
            let mut whole = lz4_flex::decompress(&self.extent.bytes()?, self.unpacked_size as usize).ok()?;
            whole.get(places.clone())?;
            whole.truncate(places.end);
            whole.drain(..places.start);
            Some(whole.into())
        } else {
            self.extent.part(part)?.bytes()
        }
    }
}

impl<'a> Member<'a> {
    fn of(header: &[u8], packed: Packed<'a>, part: Option<Range<u64>>) -> Option<Self> {
        let kind = match u16_at(header, 0)? {
            PTX => Kind::Ptx,
            CUBIN => Kind::Cubin,
            LINK_TIME_IR => Kind::LinkTimeIr,
            other => Kind::Unknown(other),
        };
        let flags = u64_at(header, 40)?;
        let suffix = if flags & SPECIFIC_TARGET != 0 {
            Suffix::Specific
        } else if flags & FAMILY_TARGET != 0 {
            Suffix::Family
        } else {
            Suffix::Plain
        };
        Some(Self { kind, target: Arch { sm: u32_at(header, 28)?, suffix }, packed, part })
    }

    /// Its content.
    pub fn unpack(&self) -> Result<Cow<'a, [u8]>, Malformed> {
        let part = self.part.clone().unwrap_or(0..self.packed.unpacked_size);
        self.packed.unpack(part).ok_or_else(damaged)
    }

    /// The symbols of a cubin's functions, without unpacking the rest. `None` where that cannot be done.
    pub fn functions(&self) -> Option<Vec<String>> {
        if self.kind != Kind::Cubin || self.part.is_some() {
            return None;
        }
        self.packed.stream(|cubin| functions_at_the_start(BufReader::new(cubin)))
    }

    /// Its bytes as they lie in the file; for a part of a bundle, the bundle's.
    pub fn packed(&self) -> Result<Cow<'a, [u8]>, Malformed> {
        self.packed.extent.bytes().ok_or_else(damaged)
    }
}

/// ptxas and nvlink put the sections' names first. These have ended once the symbols' names begin, which until CUDA 13.4 is with
/// `.shstrtab` again, and at the latest where the text ends. An empty name is no end: ptxas 12.9 puts some among them for Blackwell.
fn functions_at_the_start(mut cubin: impl BufRead) -> Option<Vec<String>> {
    cubin.read_exact(&mut [0; ELF_HEADER_BYTES + 1]).ok()?;
    let mut names = cubin.split(0).map(Result::ok);
    names.next()?.filter(|first| first == b".shstrtab")?;
    let mut functions = Vec::new();
    loop {
        let name = names.next()??;
        if name == b".shstrtab" || name.iter().any(u8::is_ascii_control) {
            return Some(functions).filter(|functions| !functions.is_empty());
        }
        if let Some(function) = name.strip_prefix(b".text.") {
            functions.push(String::from_utf8(function.into()).ok()?);
        }
    }
}

impl<'a> Container<'a> {
    /// What the driver would load on a GPU: the closest cubin that runs there, or else the closest PTX
    /// that compiles for it. Of two with the same number, `a` is closer than `f`, and `f` than neither.
    pub fn loaded_on(&self, gpu: Arch) -> Option<&Member<'a>> {
        self.closest(Kind::Cubin, Arch::cubin_loads_on, gpu).or_else(|| self.ptx_for(gpu))
    }

    /// The closest PTX that compiles for a target.
    pub fn ptx_for(&self, target: Arch) -> Option<&Member<'a>> {
        self.closest(Kind::Ptx, Arch::ptx_compiles_for, target)
    }

    fn closest(&self, kind: Kind, suits: fn(Arch, Arch) -> bool, gpu: Arch) -> Option<&Member<'a>> {
        let suited = self.members.iter().filter(|member| member.kind == kind && suits(member.target, gpu));
        suited.max_by_key(|member| member.target)
    }
}
