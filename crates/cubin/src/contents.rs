//! All of a cubin that a program can tell from another, and nothing that depends on where it was built.

use crate::Malformed;
use crate::attributes::{self, Attribute};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::BTreeMap;

/// How the names of the sections begin that hold code, constants and the first values of variables.
pub const LOADED_SECTIONS: [&str; 3] = [".text", ".nv.constant", ".nv.global.init"];
/// The attributes that say which launches a kernel takes.
const OF_THE_LAUNCH: [u8; 7] = [
    attributes::MAX_THREADS,
    attributes::REQNTID,
    attributes::KPARAM_INFO,
    attributes::KPARAM_INFO_V2,
    attributes::CTA_PER_CLUSTER,
    attributes::EXPLICIT_CLUSTER,
    attributes::MAX_CLUSTER_RANK,
];

/// By the name of each part: code, constants, variables, shared memory, and the launches that each kernel takes.
/// Either of two cubins with equal contents can stand for the other.
pub fn contents(cubin: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, Malformed> {
    let file = ElfFile64::<LittleEndian>::parse(cubin)?;
    let mut parts = BTreeMap::new();
    for section in file.sections().filter(|section| section.size() > 0) {
        let name = section.name()?;
        if LOADED_SECTIONS.iter().any(|start| name.starts_with(start)) {
            parts.insert(name.into(), section.data()?.to_vec());
            for (offset, relocation) in section.relocations() {
                if let RelocationTarget::Symbol(symbol) = relocation.target() {
                    parts.insert(
                        format!("{name} at {offset}"),
                        file.symbol_by_index(symbol)?.name_bytes()?.to_vec(),
                    );
                }
            }
        } else if name.starts_with(".nv.shared.") {
            parts.insert(name.into(), section.size().to_le_bytes().to_vec());
        } else if name.starts_with(".nv.info.") {
            let mut stated: Vec<Attribute<'_>> = attributes::parse(section.data()?)?;
            stated.retain(|attribute| OF_THE_LAUNCH.contains(&attribute.id));
            stated.sort_by_key(|attribute| (attribute.id, attribute.payload));
            parts.insert(name.into(), stated.iter().flat_map(|it| [&[it.id], it.payload].concat()).collect());
        }
    }
    for symbol in file.symbols().filter(|symbol| symbol.size() > 0) {
        let Some(index) = symbol.section_index() else { continue };
        let section = file.section_by_index(index)?.name()?;
        if section.starts_with(".nv.global") || section == ".nv.constant3" {
            parts.insert(format!("{section} has {}", symbol.name()?), symbol.size().to_le_bytes().to_vec());
        }
    }
    Ok(parts)
}
