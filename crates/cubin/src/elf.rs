//! A cubin as an ELF file: its sections, its functions, and who calls whom.

use crate::Malformed;
use crate::attributes::{self, Attribute};
use crate::bytes::u32_at;
use foldhash::{HashMap, HashMapExt};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;
use std::ops::Range;

/// In a symbol's `st_other`: the function is an entry.
const ENTRY: u8 = 0x10;

/// The index of a symbol.
pub type Symbol = u32;

pub struct Section<'a> {
    data: &'a [u8],
    pub size: u64,
    pub alignment: u64,
    pub info: u32,
    pub flags: u64,
}

/// A function symbol. Several can share a section: an entry and what was compiled with it.
pub struct Function<'a> {
    pub name: &'a str,
    pub section: usize,
    pub range: Range<u32>,
    pub is_entry: bool,
}

pub struct Elf<'a> {
    sections: HashMap<&'a str, Section<'a>>,
    pub functions: BTreeMap<Symbol, Function<'a>>,
    /// The names of the functions that are only declared.
    pub undefined: HashMap<Symbol, &'a str>,
    /// The functions of each section, in order of address.
    by_section: HashMap<usize, Vec<Symbol>>,
    /// The attributes of `.nv.info`, each of which gives one figure of one function.
    figures: HashMap<(u8, Symbol), u32>,
    calls: HashMap<Symbol, Vec<Symbol>>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        let mut elf = Self {
            sections: sections(&file)?,
            functions: BTreeMap::new(),
            undefined: HashMap::new(),
            by_section: HashMap::new(),
            figures: HashMap::new(),
            calls: HashMap::new(),
        };
        elf.read_functions(&file)?;
        for (&symbol, function) in &elf.functions {
            elf.by_section.entry(function.section).or_default().push(symbol);
        }
        for symbols in elf.by_section.values_mut() {
            symbols.sort_by_key(|symbol| elf.functions[symbol].range.start);
        }
        for attribute in elf.attributes(".nv.info")? {
            if let (Some(symbol), Some(value)) = (attribute.word(0), attribute.word(1)) {
                elf.figures.insert((attribute.id, symbol), value);
            }
        }
        elf.read_call_graph();
        Ok(elf)
    }

    fn read_functions(&mut self, file: &ElfFile64<'a, LittleEndian>) -> Result<(), Malformed> {
        for symbol in file.symbols() {
            let (name, index) = (symbol.name()?, symbol.index().0 as Symbol);
            match (symbol.kind(), symbol.section_index()) {
                (SymbolKind::Text, Some(section)) => {
                    let range =
                        symbol.address() as u32..symbol.address().saturating_add(symbol.size()) as u32;
                    let is_entry = symbol.elf_symbol().st_other.0 & ENTRY != 0;
                    self.functions.insert(index, Function { name, section: section.0, range, is_entry });
                }
                (SymbolKind::Text, None) => _ = self.undefined.insert(index, name),
                _ => {}
            }
        }
        Ok(())
    }

    /// The graph is pairs of symbols. A callee of -2 or less starts a list of another kind.
    fn read_call_graph(&mut self) {
        for pair in self.data(".nv.callgraph").chunks_exact(8) {
            let (Some(caller), Some(callee)) = (u32_at(pair, 0), u32_at(pair, 4)) else { break };
            if callee.cast_signed() <= -2 {
                break;
            }
            if self.functions.contains_key(&callee) {
                self.calls.entry(caller).or_default().push(callee);
            }
        }
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.get(name)
    }

    /// A section's bytes; none if there is no such section.
    pub fn data(&self, name: &str) -> &'a [u8] {
        self.section(name).map_or(&[], |section| section.data)
    }

    pub fn attributes(&self, section: &str) -> Result<Vec<Attribute<'a>>, Malformed> {
        attributes::parse(self.data(section))
    }

    pub fn figure(&self, attribute: u8, function: Symbol) -> Option<u32> {
        self.figures.get(&(attribute, function)).copied()
    }

    /// The functions that follow an entry in its own section.
    pub fn compiled_with(&self, entry: &Function<'a>) -> Vec<&Function<'a>> {
        let neighbours = self.by_section[&entry.section].iter().map(|symbol| &self.functions[symbol]);
        neighbours.filter(|function| function.range.start > 0).collect()
    }

    pub fn called_by(&self, caller: Symbol) -> &[Symbol] {
        self.calls.get(&caller).map_or(&[], Vec::as_slice)
    }
}

fn sections<'a>(file: &ElfFile64<'a, LittleEndian>) -> Result<HashMap<&'a str, Section<'a>>, Malformed> {
    let mut sections = HashMap::with_capacity(file.elf_section_table().len());
    for section in file.sections() {
        let (name, header) = (section.name()?, section.elf_section_header());
        let found = Section {
            data: section_data(&section, name)?,
            size: section.size(),
            alignment: section.align(),
            info: header.sh_info.get(LittleEndian),
            flags: header.sh_flags.get(LittleEndian).0,
        };
        sections.insert(name, found);
    }
    Ok(sections)
}

/// Before linking, memory that starts empty has a size and no bytes, under types of NVIDIA's own.
fn section_data<'a>(section: &ElfSection64<'a, '_, LittleEndian>, name: &str) -> Result<&'a [u8], Malformed> {
    let name = name.strip_prefix(".nv.merc").unwrap_or(name);
    let kind = name.strip_prefix(".nv.").or_else(|| name.strip_prefix(".nv_debug.")).unwrap_or_default();
    let starts_empty = kind.starts_with("shared") || kind.starts_with("local") || kind == "global";
    if starts_empty { Ok(&[]) } else { Ok(section.data()?) }
}
