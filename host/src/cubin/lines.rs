//! Source lines from a cubin's DWARF line table, which `-lineinfo` adds.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::HashMap;

/// Each section is given this much room in one address space, so that its rows can be told apart.
const SECTION_SHIFT: u32 = 32;

/// For each code section, the offsets at which a new source line starts.
#[derive(Default)]
pub struct Lines {
    files: Vec<String>,
    rows: HashMap<usize, Vec<(u32, usize, u64)>>,
}

impl Lines {
    /// A cubin with no table, or a damaged one, has no lines.
    pub fn of(cubin: &[u8]) -> Self {
        let mut lines = Self::default();
        if let Some(table) = relocated_table(cubin) {
            let mut offset = 0;
            while let Some(length) = lines.read_program(&table, offset) {
                offset += length;
            }
        }
        lines.rows.values_mut().for_each(|rows| rows.sort_by_key(|(offset, ..)| *offset));
        lines
    }

    /// `file:line` of the instruction at `offset` of a section.
    pub fn at(&self, section: usize, offset: u32) -> Option<String> {
        let rows = self.rows.get(&section)?;
        let (_, file, line) = rows[..rows.partition_point(|(start, ..)| *start <= offset)].last()?;
        Some(format!("{}:{line}", self.files[*file]))
    }

    /// Reads the line program at `offset`, and returns its length.
    fn read_program(&mut self, table: &[u8], offset: usize) -> Option<usize> {
        let section = gimli::DebugLine::new(table, gimli::LittleEndian);
        let program = section.program(gimli::DebugLineOffset(offset), 8, None, None).ok()?;
        let length =
            program.header().unit_length() + usize::from(program.header().format().initial_length_size());
        let (mut rows, mut known_files) = (program.rows(), HashMap::new());
        while let Ok(Some((header, row))) = rows.next_row() {
            let (Some(gimli::AttributeValue::String(name)), Some(line), false) =
                (row.file(header).map(gimli::FileEntry::path_name), row.line(), row.end_sequence())
            else {
                continue;
            };
            let file = *known_files.entry(row.file_index()).or_insert_with(|| {
                self.files.push(name.to_string_lossy().into_owned());
                self.files.len() - 1
            });
            let section = (row.address() >> SECTION_SHIFT) as usize;
            self.rows.entry(section).or_default().push((row.address() as u32, file, line.get()));
        }
        Some(length)
    }
}

fn relocated_table(cubin: &[u8]) -> Option<Vec<u8>> {
    let file = ElfFile64::<LittleEndian>::parse(cubin).ok()?;
    let section = file.section_by_name(".debug_line")?;
    let mut table = section.data().ok()?.to_vec();
    for (at, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let symbol = file.symbol_by_index(symbol).ok()?;
        if symbol.kind() == object::SymbolKind::Text {
            let address =
                ((symbol.section_index()?.0 as u64) << SECTION_SHIFT).wrapping_add(symbol.address());
            let place = table.get_mut(usize::try_from(at).ok()?..)?.first_chunk_mut()?;
            *place = address
                .wrapping_add(u64::from_le_bytes(*place))
                .wrapping_add_signed(relocation.addend())
                .to_le_bytes();
        }
    }
    Some(table)
}
