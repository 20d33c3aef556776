//! The source of the crate that instantiates a user's kernel.

use super::declaration::Declaration;
use crate::frontend::{language::per_thread::POINTER, source::expression::Values};
use tilespill_core::build::source::{HEADER, PANIC_HANDLER};

pub const FILE: &str = "tilespill_entry.rs";

pub fn source(kernel: &Declaration, values: &Values, handles_panics: bool) -> Result<String, String> {
    let mut arguments = Vec::new();
    for name in &kernel.generics {
        arguments.push(values.get(name).ok_or_else(|| format!("`{name}` has no value"))?.to_string());
    }
    let instance = format!("source::{}::<{}>", kernel.path, arguments.join(", "));
    let mut source = format!("{HEADER}use source::*;\n");
    if !handles_panics {
        source += PANIC_HANDLER;
    }
    source += &format!("#[unsafe(no_mangle)]\npub static mut {POINTER}: *const () = ");
    if kernel.is_entry {
        return Ok(source + &format!("{instance} as *const ();\n"));
    }
    Ok(source + &entry_that_calls(&instance, kernel.parameters))
}

/// The parameters' types are inferred through a closure, since their names may mean nothing in this crate.
fn entry_that_calls(instance: &str, parameters: usize) -> String {
    let each = |form: fn(usize) -> String| (0..parameters).map(form).collect::<Vec<_>>().join(", ");
    let names = each(|index| format!("p{index}"));
    let types = each(|index| format!("P{index}"));
    let typed_names = each(|index| format!("p{index}: P{index}"));
    format!(
        "entry_for(#[inline(always)] |{names}| unsafe {{ {instance}({names}) }});
const fn entry_for<F: Copy + Fn({types}), {types}>(_: F) -> *const () {{
    entry::<F, {types}> as *const ()
}}
unsafe extern \"ptx-kernel\" fn entry<F: Copy + Fn({types}), {types}>({typed_names}) {{
    // The closure captures nothing, so it has no bytes.
    let kernel: F = unsafe {{ core::mem::zeroed() }};
    kernel({names})
}}
"
    )
}
