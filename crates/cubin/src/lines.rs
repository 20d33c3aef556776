//! Source lines from a cubin's DWARF line table, which `-lineinfo` adds.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Each section is given this much room in one address space, so that its rows can be told apart.
const SECTION_SHIFT: u32 = 32;

/// Where a new source line starts.
struct LineStart {
    offset: u32,
    /// An index into [`Lines::files`].
    file: usize,
    line: u64,
}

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
    /// For each code section, by offset.
    starts: HashMap<usize, Vec<LineStart>>,
}

impl Lines {
    /// A cubin with no table, or a damaged one, has no lines.
    pub fn of(cubin: &[u8]) -> Self {
        let mut lines = Self::default();
        let Some(table) = relocated_table(cubin) else { return lines };
        let mut offset = 0;
        while let Some(length) = lines.read_program(&table, offset) {
            offset += length;
        }
        for starts in lines.starts.values_mut() {
            starts.sort_by_key(|start| start.offset);
        }
        lines
    }

    /// That of the instruction at `offset` of a section.
    pub fn at(&self, section: usize, offset: u32) -> Option<Line> {
        let starts = self.starts.get(&section)?;
        let begun = starts.partition_point(|start| start.offset <= offset);
        let start = starts[..begun].last()?;
        let SourceFile { folder, name } = &self.files[start.file];
        Some(Line { label: format!("{name}:{}", start.line), path: Path::new(folder).join(name) })
    }

    /// Reads the line program at `offset`, and returns its length.
    fn read_program(&mut self, table: &[u8], offset: usize) -> Option<usize> {
        let section = gimli::DebugLine::new(table, gimli::LittleEndian);
        let program = section.program(gimli::DebugLineOffset(offset), 8, None, None).ok()?;
        let header = program.header();
        let length = header.unit_length() + usize::from(header.format().initial_length_size());

        let mut known_files = HashMap::new();
        let mut rows = program.rows();
        while let Ok(Some((header, row))) = rows.next_row() {
            let path = row.file(header).map(gimli::FileEntry::path_name);
            let Some(gimli::AttributeValue::String(name)) = path else { continue };
            let Some(line) = row.line().filter(|_| !row.end_sequence()) else { continue };
            let file = *known_files.entry(row.file_index()).or_insert(self.files.len());
            if file == self.files.len() {
                let folder = match row.file(header).and_then(|file| file.directory(header)) {
                    Some(gimli::AttributeValue::String(folder)) => folder.to_string_lossy().into_owned(),
                    _ => String::new(),
                };
                self.files.push(SourceFile { folder, name: name.to_string_lossy().into_owned() });
            }
            let section = (row.address() >> SECTION_SHIFT) as usize;
            let start = LineStart { offset: row.address() as u32, file, line: line.get() };
            self.starts.entry(section).or_default().push(start);
        }
        Some(length)
    }
}

/// The line table, with each function's address filled in.
fn relocated_table(cubin: &[u8]) -> Option<Vec<u8>> {
    let file = ElfFile64::<LittleEndian>::parse(cubin).ok()?;
    let section = file.section_by_name(".debug_line")?;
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
