//! From a cubin's sections and symbols to its kernels.

use super::attributes::{self, Attribute};
use super::sass::{Code, INSTRUCTION_BYTES, Space, Transfer};
use super::{Callee, Cubin, Kernel, Malformed, Origin, Spill, u16_at, u32_at};
use crate::base::text::pattern;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use tilespill_ptx::{Arch, Suffix, scan::threads_in};

const EM_CUDA: u16 = 190;
/// The ELF type of a cubin that needs no linking.
const EXECUTABLE: u16 = 2;
/// In a symbol's `st_other`: the function is an entry.
const ENTRY: u8 = 0x10;
const LANGUAGE_TILE_IR: u32 = 7;
/// The kind of annotation that marks a spill or a refill.
const SPILL_MARK: u32 = 1;
/// A record's length has 16 bits, and ptxas lets it wrap: of 8,192 n + r marks, it writes the first r.
const MARKS_WRAP_AT: usize = 8192;
/// ptxas marks spills from 12.6 on.
const FIRST_MARKING_RELEASE: u32 = 126;
/// From Hopper on, a linked shared section starts with the driver's reserved bytes.
const RESERVED_SHARED_BYTES: u32 = 1024;

pub fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && u16_at(bytes, 18) == Some(EM_CUDA)
}

/// A function symbol. Several can share a section: an entry and what was compiled with it.
struct Function<'a> {
    name: &'a str,
    section: usize,
    range: Range<u32>,
    entry: bool,
}

struct Reader<'a, 'f> {
    sections: HashMap<&'a str, ElfSection64<'a, 'f, LittleEndian>>,
    functions: HashMap<u32, Function<'a>>,
    /// Symbols of the functions in each section, in order of address.
    by_section: HashMap<usize, Vec<u32>>,
    /// Module-wide attributes by kind and symbol.
    totals: HashMap<(u8, u32), u32>,
    /// The callees of each symbol that lie in sections of their own.
    calls: HashMap<u32, Vec<u32>>,
    sm: u32,
    marks_spills: bool,
    reserves_shared: bool,
}

pub fn parse(bytes: &[u8]) -> Result<Cubin<'_>, Malformed> {
    if !is_cubin(bytes) {
        return Err(Malformed("it is not a cubin".into()));
    }
    let file = ElfFile64::<LittleEndian>::parse(bytes)?;
    let (abi, release, flags) = (bytes[8], u32_at(bytes, 20).unwrap_or(0), u32_at(bytes, 48).unwrap_or(0));
    // ABI 8 came with Blackwell, and moved the architecture within the flags.
    let (sm, specific) =
        if abi >= 8 { (flags >> 8 & 0xff, flags & 0x8 != 0) } else { (flags & 0xff, flags & 0x800 != 0) };
    if sm < 10 {
        return Err(Malformed("its header names no architecture".into()));
    }
    let mut reader = Reader {
        sections: file
            .sections()
            .map(|section| Ok((section.name()?, section)))
            .collect::<Result<_, Malformed>>()?,
        functions: HashMap::new(),
        by_section: HashMap::new(),
        totals: HashMap::new(),
        calls: HashMap::new(),
        sm,
        marks_spills: abi >= 8 || release >= FIRST_MARKING_RELEASE,
        reserves_shared: sm >= 90 && u16_at(bytes, 16) == Some(EXECUTABLE),
    };
    for symbol in file.symbols() {
        let name = symbol.name()?;
        if let (SymbolKind::Text, Some(section)) = (symbol.kind(), symbol.section_index()) {
            let range = symbol.address() as u32..symbol.address().saturating_add(symbol.size()) as u32;
            let entry = symbol.elf_symbol().st_other.0 & ENTRY != 0;
            reader
                .functions
                .insert(symbol.index().0 as u32, Function { name, section: section.0, range, entry });
            reader.by_section.entry(section.0).or_default().push(symbol.index().0 as u32);
        }
    }
    for symbols in reader.by_section.values_mut() {
        symbols.sort_by_key(|symbol| reader.functions[symbol].range.start);
    }
    for attribute in reader.attributes(".nv.info")? {
        reader.totals.extend(attribute.word(0).map(|symbol| (attribute.id, symbol)).zip(attribute.word(1)));
    }
    // Pairs of symbols; a negative callee starts a list of another kind.
    for pair in reader.data(".nv.callgraph")?.chunks_exact(8) {
        let [caller, callee] = [0, 4].map(|at| u32_at(pair, at).unwrap_or(0));
        if reader.functions.contains_key(&callee) {
            reader.calls.entry(caller).or_default().push(callee);
        } else if callee as i32 <= -2 {
            break;
        }
    }

    // The `f` suffix is recorded only in the note that repeats ptxas's command line.
    let note = String::from_utf8_lossy(reader.data(".note.nv.tkinfo")?);
    let accelerated = |attribute: &Attribute<'_>| {
        attribute.id == attributes::ACCELERATOR_TARGET && attribute.short() == Some(1)
    };
    let suffix = if specific || reader.attributes(".nv.compat")?.iter().any(accelerated) {
        Suffix::Specific
    } else if pattern!(r"-arch sm_[0-9]+f").is_match(&note) {
        Suffix::Family
    } else {
        Suffix::Plain
    };
    let noted = pattern!(r", V([0-9]+\.[0-9]+\.[0-9]+)").captures(&note).map(|found| found[1].to_owned());
    let assembler_version = noted.or((abi < 8).then(|| format!("{}.{}", release / 10, release % 10)));

    let mut entries: Vec<u32> =
        reader.functions.iter().filter(|(_, function)| function.entry).map(|(symbol, _)| *symbol).collect();
    entries.sort_unstable();
    let kernels = entries.into_iter().map(|symbol| reader.kernel(symbol)).collect::<Result<_, _>>()?;
    Ok(Cubin { target: Arch { sm, suffix }, assembler_version, marks_spills: reader.marks_spills, kernels })
}

impl<'a> Reader<'a, '_> {
    /// A section's bytes; none if there is no such section.
    fn data(&self, name: &str) -> Result<&'a [u8], Malformed> {
        Ok(self.sections.get(name).map(ObjectSection::data).transpose()?.unwrap_or_default())
    }

    fn attributes(&self, section: &str) -> Result<Vec<Attribute<'a>>, Malformed> {
        attributes::parse(self.data(section)?)
    }

    fn code(&self, function: &str) -> Result<Code<'a>, Malformed> {
        Ok(Code { text: self.data(&format!(".text.{function}"))?, sm: self.sm })
    }

    /// The spills in a function's section, or `None` if they cannot be told from other accesses.
    fn marks(&self, code: Code<'a>, info: &[Attribute<'a>]) -> Option<Vec<Spill>> {
        let annotations = info.iter().filter(|attribute| attribute.id == attributes::ANNOTATIONS);
        let marks = annotations.flat_map(|attribute| {
            attribute.payload.chunks_exact(8).take_while(|mark| u32_at(mark, 0) == Some(SPILL_MARK))
        });
        let spill = |offset| Some(Spill { offset, access: code.at(offset)?.access()? });
        let mut spills: Vec<_> = marks.map(|mark| spill(u32_at(mark, 4)?)).collect::<Option<_>>()?;
        let after = spills.last().map_or(0, |last| last.offset + INSTRUCTION_BYTES);
        if (code.bytes() - after) / INSTRUCTION_BYTES < MARKS_WRAP_AT as u32 {
            return (self.marks_spills || !spills.is_empty()).then_some(spills);
        }
        // If a whole number of wraps of local accesses follows the last mark, they are the lost ones.
        let to_shared = spills.iter().any(|spill| spill.access.space == Space::Shared);
        let rest = code.instructions(after..code.bytes()).filter_map(|(offset, _)| spill(offset));
        let rest: Vec<_> = rest.filter(|found| to_shared || found.access.space == Space::Local).collect();
        let wrapped = rest.len() >= MARKS_WRAP_AT;
        let recovered = wrapped && !to_shared && rest.len().is_multiple_of(MARKS_WRAP_AT);
        spills.extend(rest.into_iter().filter(|_| recovered));
        (self.marks_spills && wrapped == recovered).then_some(spills)
    }

    fn kernel(&self, symbol: u32) -> Result<Kernel<'a>, Malformed> {
        let Function { name, section, .. } = self.functions[&symbol];
        let lacks = |what| Malformed(format!("kernel {name} has no {what}"));
        let header =
            self.sections.get(&*format!(".text.{name}")).ok_or_else(|| lacks("code"))?.elf_section_header();
        let (code, info) = (self.code(name)?, self.attributes(&format!(".nv.info.{name}"))?);
        let find = |id| info.iter().copied().find(|attribute| attribute.id == id);
        // Before these were attributes, they were packed into the code section's header.
        let old_registers = Some(header.sh_info.get(LittleEndian) >> 24).filter(|&count| count > 0);
        let old_barriers = (header.sh_flags.get(LittleEndian).0 >> 20 & 0x1f) as u32;
        let registers = self.totals.get(&(attributes::REGCOUNT, symbol)).copied().or(old_registers);
        let stack_bytes = self.totals.get(&(attributes::FRAME_SIZE, symbol)).copied().unwrap_or(0);
        let shared =
            self.sections.get(&*format!(".nv.shared.{name}")).map_or(0, |section| section.size() as u32);
        let tile_ir = match find(attributes::LANGUAGE) {
            Some(language) => language.word(0) == Some(LANGUAGE_TILE_IR),
            None => self.sections.contains_key(".nv.host"),
        };
        let inner: Vec<_> = self.by_section[&section]
            .iter()
            .map(|other| &self.functions[other])
            .filter(|other| other.range.start > 0)
            .collect();
        let mut kernel = Kernel {
            name,
            origin: if tile_ir { Origin::TileIr } else { Origin::Ptx },
            registers: registers.ok_or_else(|| lacks("register count"))?,
            stack_bytes,
            shared_bytes: shared.saturating_sub(if self.reserves_shared { RESERVED_SHARED_BYTES } else { 0 }),
            barriers: find(attributes::NUM_BARRIERS).and_then(Attribute::short).unwrap_or(old_barriers),
            required_block: find(attributes::REQNTID).and_then(Attribute::sides),
            max_threads: find(attributes::MAX_THREADS).and_then(Attribute::sides).map(threads_in),
            max_regs: find(attributes::MAXREG_COUNT).and_then(Attribute::short),
            parameter_bytes: parameter_bytes(&info),
            section,
            code,
            subroutines: inner.iter().map(|function| function.range.clone()).collect(),
            spills: None,
            callees: Vec::new(),
            recursive: false,
        };
        let marks = self.marks(code, &info);
        // With no frame, there is nowhere to spill to but shared memory, which only marking releases do.
        kernel.spills = spills_in(marks.as_deref(), code, 0..kernel.own_end())
            .or((stack_bytes == 0 && !self.marks_spills).then(Vec::new));
        for function in inner {
            // A function compiled with its entry is named `$entry$function`.
            let name = function.name.rsplit('$').next().unwrap_or(function.name);
            kernel.callees.push(callee(name, code, marks.as_deref(), function.range.clone()));
            let calls_itself = Some(Transfer::Call(function.range.start));
            let mut body = code.instructions(function.range.clone());
            kernel.recursive |= body
                .any(|(offset, instruction)| instruction.transfer(offset).map(|(to, _)| to) == calls_itself);
        }
        self.add_linked_callees(symbol, &mut kernel)?;
        Ok(kernel)
    }

    /// Adds the functions that separate compilation leaves in sections of their own.
    fn add_linked_callees(&self, entry: u32, kernel: &mut Kernel<'a>) -> Result<(), Malformed> {
        let (mut seen, mut waiting) = (BTreeSet::from([entry]), vec![entry]);
        while let Some(caller) = waiting.pop() {
            for &symbol in self.calls.get(&caller).into_iter().flatten() {
                let function = &self.functions[&symbol];
                kernel.recursive |= symbol == caller;
                if seen.insert(symbol) && function.section != kernel.section {
                    let (code, info) =
                        (self.code(function.name)?, self.attributes(&format!(".nv.info.{}", function.name))?);
                    kernel.callees.push(callee(
                        function.name,
                        code,
                        self.marks(code, &info).as_deref(),
                        0..code.bytes(),
                    ));
                    waiting.push(symbol);
                }
            }
        }
        Ok(())
    }
}

/// Those of a section's `marks` that lie in `range`. Code with no local access has none, marked or not.
fn spills_in(marks: Option<&[Spill]>, code: Code<'_>, range: Range<u32>) -> Option<Vec<Spill>> {
    let Some(marks) = marks else {
        let mut accesses = code.instructions(range).filter_map(|(_, instruction)| instruction.access());
        return (code.readable() && accesses.all(|access| access.space != Space::Local)).then(Vec::new);
    };
    Some(marks.iter().copied().filter(|spill| range.contains(&spill.offset)).collect())
}

fn callee<'a>(name: &'a str, code: Code<'_>, marks: Option<&[Spill]>, range: Range<u32>) -> Callee<'a> {
    let accesses = code.instructions(range.clone()).filter_map(|(_, instruction)| instruction.access());
    let spills =
        spills_in(marks, code, range).map(|spills| spills.iter().map(|spill| spill.access).collect());
    Callee { name, spills, local: accesses.filter(|access| access.space == Space::Local).collect() }
}

/// The size of each parameter, in order.
fn parameter_bytes(info: &[Attribute<'_>]) -> Vec<u32> {
    let parameter = |attribute: &Attribute<'_>| {
        let bytes = match attribute.id {
            attributes::KPARAM_INFO => attribute.word(2)? >> 18,
            attributes::KPARAM_INFO_V2 => attribute.word(2)? & 0xffff,
            _ => return None,
        };
        Some((u16_at(attribute.payload, 4)?, bytes))
    };
    let mut parameters: Vec<_> = info.iter().filter_map(parameter).collect();
    parameters.sort_unstable();
    parameters.into_iter().map(|(_, bytes)| bytes).collect()
}
