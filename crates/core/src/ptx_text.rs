//! PTX as people have it: in dumps, inside cubins, and for another assembler than ours.

use crate::{files, pattern};
use std::borrow::Cow;
use tilespill_cubin::Cubin;
use tilespill_ptx::{Arch, PtxVersion, Suffix, edit, scan::Module};

/// The modules in `text`: one, several from `cuobjdump -ptx`, or none if it is not PTX.
pub fn modules(text: &str) -> Vec<String> {
    let dump_header = pattern!(
        r"(?m)^(?:Fatbin \w+ code|member \S+):\r?\n(?:(?:=+|[\w ]+ = .*|compressed|has debug info|)\r?\n)*"
    );
    let starts_with_its_version = pattern!(r"\A(?:\s|//[^\n]*\n|/\*(?s:.*?)\*/)*\.version\s");
    let mut modules = Vec::new();
    for part in dump_header.split(text) {
        if starts_with_its_version.is_match(part) {
            modules.push(part.trim_end_matches(['\0', '\n', '\r', ' ']).replace("\r\n", "\n") + "\n");
        }
    }
    modules
}

/// The module that `-lineinfo` left in a cubin.
pub fn embedded_in(cubin: &Cubin<'_>) -> Option<String> {
    modules(&edit::from_embedded(&files::decode(cubin.embedded_ptx))).pop()
}

/// What to assemble for, so that PTX written for `stated` runs on `gpu`.
pub fn target_for(stated: Arch, gpu: Option<Arch>) -> Arch {
    match gpu {
        Some(gpu) if gpu.suffix == Suffix::Plain && stated.ptx_compiles_for(gpu) => {
            Arch { sm: gpu.sm, suffix: stated.suffix }
        }
        Some(gpu) => gpu,
        None => stated,
    }
}

/// `text` with each character outside ASCII turned into a space.
pub fn text_in_ascii(text: &str) -> Cow<'_, str> {
    pattern!(r"[^\x00-\x7f]").replace_all(text, " ")
}

/// PTX with a `.version` no newer than `newest`, and a note if it had to be lowered. Generators state
/// the latest version that they know; an assembler that really lacks an instruction still says so.
pub fn within_version(ptx: &str, newest: Option<PtxVersion>) -> (String, Option<String>) {
    let header = &ptx[..ptx.floor_char_boundary(4096)];
    match (Module::new(header).version(), newest) {
        (Some(stated), Some(newest)) if stated > newest => {
            let note = format!(
                "its `.version {stated}` was lowered to {newest}, the newest that this assembler reads"
            );
            (edit::with_version(ptx, newest), Some(note))
        }
        _ => (ptx.into(), None),
    }
}
