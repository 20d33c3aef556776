//! Tile IR bytecode, read only as far as is needed to change an entry's hints.
//!
//! A file is a header and sections. Each function states its hints before its body, as a dictionary by
//! architecture whose keys are indices into the section of strings.

use std::collections::BTreeMap;

const MAGIC: &[u8] = b"\x7fTileIR\0";
/// The magic, the major and the minor version, and two more bytes.
const HEADER_BYTES: usize = 12;
/// Later versions lay a function out differently.
const NEWEST: [u8; 2] = [13, 4];

// Sections.
const END: u8 = 0;
const STRINGS: u8 = 1;
const FUNCTIONS: u8 = 2;
const TYPES: u8 = 5;
/// In a section's first byte: an alignment follows its length.
const ALIGNED: u8 = 0x80;
const PADDING: u8 = 0xcb;
const MOST_ALIGNMENT: usize = 4096;

// Attributes.
const INTEGER: u8 = 1;
const DICTIONARY: u8 = 0x0a;
const HINTS: u8 = 0x0b;

/// In a function's flags.
const HAS_HINTS: u8 = 4;
const I32: &[u8] = &[3];
/// The key of the hints that hold on every architecture.
const ANY_ARCHITECTURE: &str = "default";

/// By their names in the bytecode.
pub type Hints = BTreeMap<String, usize>;

#[derive(Clone)]
pub struct Bytecode {
    header: Vec<u8>,
    sections: Vec<BytecodeSection>,
    strings: Vec<Vec<u8>>,
    types: Vec<Vec<u8>>,
    functions: Vec<BytecodeFunction>,
}

#[derive(Clone)]
struct BytecodeSection {
    id: u8,
    alignment: Option<usize>,
    data: Vec<u8>,
}

#[derive(Clone)]
struct BytecodeFunction {
    name: usize,
    signature: usize,
    flags: u8,
    location: usize,
    /// By architecture.
    hints: BTreeMap<String, Hints>,
    body: Vec<u8>,
}

pub fn is_bytecode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

impl Bytecode {
    /// The error says why its hints cannot be changed.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        match bytes.get(MAGIC.len()..MAGIC.len() + 2) {
            Some(&[major, minor]) if [major, minor] > NEWEST => {
                Err(format!("its Tile IR bytecode is of version {major}.{minor}, which is not known here"))
            }
            _ => Self::read(bytes).ok_or("its Tile IR bytecode is cut off or damaged".into()),
        }
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let mut reader = ByteReader { bytes, at: 0 };
        let header = reader.take(HEADER_BYTES)?.to_vec();
        let mut sections = Vec::new();
        while let id @ 1.. = reader.byte()? {
            let length = reader.number()?;
            let alignment = if id & ALIGNED == 0 { None } else { Some(reader.number()?) };
            reader.align(alignment.unwrap_or(1))?;
            sections.push(BytecodeSection {
                id: id & !ALIGNED,
                alignment,
                data: reader.take(length)?.to_vec(),
            });
        }
        let section =
            |id| Some(ByteReader { bytes: &sections.iter().find(|section| section.id == id)?.data, at: 0 });
        let strings = section(STRINGS)?.table()?;
        let types = section(TYPES)?.table()?;
        let mut reader = section(FUNCTIONS)?;
        let functions = (0..reader.number()?).map(|_| reader.function(&strings)).collect::<Option<_>>()?;
        Some(Self { header, sections, strings, types, functions })
    }

    fn position_of(&self, entry: &str) -> Option<usize> {
        let is_named = |index: usize| self.strings.get(index).is_some_and(|name| name == entry.as_bytes());
        self.functions.iter().position(|function| is_named(function.name))
    }

    /// Those that hold for one entry on sm_`sm`.
    pub fn hints(&self, entry: &str, sm: u32) -> Hints {
        let Some(index) = self.position_of(entry) else { return Hints::new() };
        let stated = &self.functions[index].hints;
        let applying = [stated.get(ANY_ARCHITECTURE), stated.get(&format!("sm_{sm}"))];
        applying.into_iter().flatten().flat_map(Hints::clone).collect()
    }

    /// Replaces all of one entry's hints with these, for sm_`sm`.
    pub fn set_hints(&mut self, entry: &str, sm: u32, hints: Hints) {
        if let Some(index) = self.position_of(entry) {
            self.functions[index].hints = [(format!("sm_{sm}"), hints)].into();
            self.functions[index].flags |= HAS_HINTS;
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut strings = self.strings.clone();
        let mut types = self.types.clone();
        let i32_type = index_in(&mut types, I32);
        let mut functions = ByteWriter::default();
        functions.number(self.functions.len());
        for function in &self.functions {
            functions.function(function, &mut strings, i32_type);
        }
        let mut file = ByteWriter(self.header.clone());
        for section in &self.sections {
            let data = match section.id {
                STRINGS => &ByteWriter::table(&strings),
                TYPES => &ByteWriter::table(&types),
                FUNCTIONS => &functions.0,
                _ => &section.data,
            };
            file.0.push(if section.alignment.is_some() { section.id | ALIGNED } else { section.id });
            file.number(data.len());
            if let Some(alignment) = section.alignment {
                file.number(alignment);
                file.align(alignment);
            }
            file.0.extend(data);
        }
        file.0.push(END);
        file.0
    }
}

/// The item is added if the table lacks it.
fn index_in(table: &mut Vec<Vec<u8>>, item: &[u8]) -> usize {
    table.iter().position(|known| known == item).unwrap_or_else(|| {
        table.push(item.to_vec());
        table.len() - 1
    })
}

struct ByteReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> ByteReader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..length)?;
        self.at += length;
        Some(taken)
    }

    fn byte(&mut self) -> Option<u8> {
        Some(self.take(1)?[0])
    }

    fn expect(&mut self, tag: u8) -> Option<()> {
        (self.byte()? == tag).then_some(())
    }

    /// Seven bits a byte, lowest first.
    fn number(&mut self) -> Option<usize> {
        let mut number = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn align(&mut self, alignment: usize) -> Option<()> {
        self.at = self.at.checked_next_multiple_of(alignment).filter(|_| alignment <= MOST_ALIGNMENT)?;
        Some(())
    }

    /// A count, where each item starts, and then the items.
    fn table(mut self) -> Option<Vec<Vec<u8>>> {
        let count = self.number()?;
        self.align(4)?;
        let (starts, _) = self.take(count.checked_mul(4)?)?.as_chunks();
        let items = self.bytes.get(self.at..)?;
        let mut limits: Vec<usize> = starts.iter().map(|&start| u32::from_le_bytes(start) as usize).collect();
        limits.push(items.len());
        limits.windows(2).map(|pair| Some(items.get(pair[0]..pair[1])?.to_vec())).collect()
    }

    fn function(&mut self, strings: &[Vec<u8>]) -> Option<BytecodeFunction> {
        let (name, signature, flags, location) =
            (self.number()?, self.number()?, self.byte()?, self.number()?);
        let mut hints = BTreeMap::new();
        if flags & HAS_HINTS != 0 {
            self.expect(HINTS)?;
            for _ in 0..self.number()? {
                hints.insert(self.string(strings)?, self.hints(strings)?);
            }
        }
        let length = self.number()?;
        Some(BytecodeFunction { name, signature, flags, location, hints, body: self.take(length)?.to_vec() })
    }

    fn hints(&mut self, strings: &[Vec<u8>]) -> Option<Hints> {
        let mut hints = Hints::new();
        self.expect(DICTIONARY)?;
        for _ in 0..self.number()? {
            let name = self.string(strings)?;
            self.expect(INTEGER)?;
            let _type = self.number()?;
            hints.insert(name, self.number()?);
        }
        Some(hints)
    }

    fn string(&mut self, strings: &[Vec<u8>]) -> Option<String> {
        String::from_utf8(strings.get(self.number()?)?.clone()).ok()
    }
}

#[derive(Default)]
struct ByteWriter(Vec<u8>);

impl ByteWriter {
    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn align(&mut self, alignment: usize) {
        self.0.resize(self.0.len().next_multiple_of(alignment), PADDING);
    }

    fn table(items: &[Vec<u8>]) -> Vec<u8> {
        let mut table = Self::default();
        table.number(items.len());
        table.align(4);
        let mut start = 0;
        for item in items {
            table.0.extend((start as u32).to_le_bytes());
            start += item.len();
        }
        [table.0, items.concat()].concat()
    }

    fn function(&mut self, function: &BytecodeFunction, strings: &mut Vec<Vec<u8>>, i32_type: usize) {
        self.number(function.name);
        self.number(function.signature);
        self.0.push(function.flags);
        self.number(function.location);
        if function.flags & HAS_HINTS != 0 {
            self.0.push(HINTS);
            self.number(function.hints.len());
            for (architecture, hints) in &function.hints {
                self.number(index_in(strings, architecture.as_bytes()));
                self.0.push(DICTIONARY);
                self.number(hints.len());
                for (name, &value) in hints {
                    self.number(index_in(strings, name.as_bytes()));
                    self.0.push(INTEGER);
                    self.number(i32_type);
                    self.number(value);
                }
            }
        }
        self.number(function.body.len());
        self.0.extend(&function.body);
    }
}
