//! Source lines from a cubin's DWARF line tables, which `-lineinfo` adds.

use gimli::{AttributeValue, LineInstruction, LineRow};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tilespill_ptx::locations::{MOST_INLINED, Position};

/// Each section is given this much room in one address space, so that its rows can be told apart.
const SECTION_SHIFT: u32 = 32;
/// NVIDIA's extension. Its first number is the row of the call that the next rows were inlined at, from 1 in each sequence.
const INLINED_CALL: gimli::DwLne = gimli::DwLne(0x90);

/// Where a new source line starts.
struct LineStart {
    offset: u32,
    position: Position,
    /// An index into [`Lines::rows`], of an earlier one.
    inlined_at: Option<usize>,
}

type Bytes<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

#[derive(PartialEq)]
struct SourceFile {
    folder: String,
    name: String,
}

/// A line of a source file.
pub struct Line {
    /// `file:line`, without the file's folder.
    pub label: String,
    /// As the compiler recorded it.
    pub path: PathBuf,
}

/// The source lines of a cubin's code.
#[derive(Default)]
pub struct Lines {
    files: Vec<SourceFile>,
    rows: Vec<LineStart>,
    /// The rows of each code section, by offset.
    by_section: HashMap<usize, Vec<usize>>,
}

impl Lines {
    /// A cubin with no table, or a damaged one, has no lines.
    pub fn of(cubin: &[u8]) -> Self {
        Self::of_table(cubin, ".debug_line")
    }

    /// The lines of the PTX that it was assembled from.
    pub fn in_ptx(cubin: &[u8]) -> Self {
        Self::of_table(cubin, ".nv_debug_line_sass")
    }

    fn of_table(cubin: &[u8], name: &str) -> Self {
        let mut lines = Self::default();
        let Some(table) = relocated_table(cubin, name) else { return lines };
        let mut offset = 0;
        while let Some(length) = lines.read_program(&table, offset) {
            offset += length;
        }
        for rows in lines.by_section.values_mut() {
            rows.sort_by_key(|&row| lines.rows[row].offset);
        }
        lines
    }

    /// The files that positions count, as the compiler recorded them.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(SourceFile::path)
    }

    /// Those of all its rows.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.rows.iter().map(|row| row.position)
    }

    /// The rows that begin at `offset` or before, the nearest first.
    fn rows_before(&self, section: usize, offset: u32) -> impl Iterator<Item = &LineStart> {
        let rows = self.by_section.get(&section).map_or(&[][..], Vec::as_slice);
        let begun = rows.partition_point(|&row| self.rows[row].offset <= offset);
        rows[..begun].iter().rev().map(|&row| &self.rows[row])
    }

    /// That of the instruction at `offset` of a section. One that has none takes that of the code before it.
    pub fn at(&self, section: usize, offset: u32) -> Option<Line> {
        let Position { file, line } =
            self.rows_before(section, offset).find(|row| row.position.line > 0)?.position;
        let file = &self.files[file];
        Some(Line { label: format!("{}:{line}", file.name), path: file.path() })
    }

    /// Whether a row begins with this instruction.
    pub fn starts_at(&self, section: usize, offset: u32) -> bool {
        self.rows_before(section, offset).next().is_some_and(|row| row.offset == offset)
    }

    /// The position of an instruction, and then those of the calls through which it was inlined.
    pub fn chain(&self, section: usize, offset: u32) -> impl Iterator<Item = Position> {
        let own = self.rows_before(section, offset).next();
        let rows = std::iter::successors(own, |inner| inner.inlined_at.map(|call| &self.rows[call]));
        rows.map(|row| row.position).take(MOST_INLINED)
    }

    /// Its index. Each function's program may list a file again.
    fn file_of(&mut self, row: &LineRow, header: &gimli::LineProgramHeader<Bytes<'_>>) -> usize {
        let text = |value: Option<AttributeValue<Bytes<'_>>>| match value {
            Some(AttributeValue::String(text)) => text.to_string_lossy().into_owned(),
            _ => String::new(),
        };
        let entry = row.file(header);
        let folder = text(entry.and_then(|entry| entry.directory(header)));
        let file = SourceFile { folder, name: text(entry.map(gimli::FileEntry::path_name)) };
        self.files.iter().position(|known| *known == file).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        })
    }

    /// Reads the line program at `offset`, and returns its length.
    fn read_program(&mut self, table: &[u8], offset: usize) -> Option<usize> {
        let section = gimli::DebugLine::new(table, gimli::LittleEndian);
        let mut program = section.program(gimli::DebugLineOffset(offset), 8, None, None).ok()?;
        let header = program.header().clone();
        let mut known_files = HashMap::new();

        let mut row = LineRow::new(&header);
        let (mut sequence_start, mut inlined_at) = (self.rows.len(), None);
        let mut instructions = header.instructions();
        while let Ok(Some(instruction)) = instructions.next_instruction(&header) {
            if let LineInstruction::UnknownExtended(INLINED_CALL, mut numbers) = instruction {
                let call =
                    gimli::leb128::read::unsigned(&mut numbers).ok().and_then(|row| row.checked_sub(1));
                let call = call.and_then(|call| sequence_start.checked_add(call as usize));
                inlined_at = call.filter(|&call| call < self.rows.len());
            }
            if !row.execute(instruction, &mut program).ok()? {
                continue;
            }
            if row.end_sequence() {
                (sequence_start, inlined_at) = (self.rows.len(), None);
            } else {
                let file =
                    *known_files.entry(row.file_index()).or_insert_with(|| self.file_of(&row, &header));
                let position = Position { file, line: row.line().map_or(0, |line| line.get() as u32) };
                self.by_section
                    .entry((row.address() >> SECTION_SHIFT) as usize)
                    .or_default()
                    .push(self.rows.len());
                self.rows.push(LineStart { offset: row.address() as u32, position, inlined_at });
            }
            row.reset(&header);
        }
        Some(header.unit_length() + usize::from(header.format().initial_length_size()))
    }
}

impl SourceFile {
    fn path(&self) -> PathBuf {
        Path::new(&self.folder).join(&self.name)
    }
}

/// The line table, with each function's address filled in.
fn relocated_table(cubin: &[u8], name: &str) -> Option<Vec<u8>> {
    let file = ElfFile64::<LittleEndian>::parse(cubin).ok()?;
    let section = file.section_by_name(name)?;
    let mut table = section.data().ok()?.to_vec();
    for (at, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let symbol = file.symbol_by_index(symbol).ok()?;
        if symbol.kind() != object::SymbolKind::Text {
            continue;
        }
        let section_address = (symbol.section_index()?.0 as u64) << SECTION_SHIFT;
        let function_address = section_address.wrapping_add(symbol.address());
        let place = table.get_mut(usize::try_from(at).ok()?..)?.first_chunk_mut()?;
        let offset = u64::from_le_bytes(*place).wrapping_add_signed(relocation.addend());
        *place = function_address.wrapping_add(offset).to_le_bytes();
    }
    Some(table)
}
