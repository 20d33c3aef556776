//! What a captured kernel's PTX and TTIR show of how it uses memory.

use tilespill_core::{files, triton_cache::entry::Entry, workload::element::Element};
use tilespill_ptx::memory::{self, Place};
use tilespill_ptx::scan::Module;
use tilespill_store::{Folder, Row, captured::CapturedKernel};
use tilespill_ttir::outline::Outline;

pub struct MemoryUse {
    /// Those of its module that it uses. A replay has them as they start out.
    pub variables: Vec<String>,
    /// Then its sums may come in any order, and its blocks may wait for each other.
    pub may_hear_from_other_blocks: bool,
    /// The floats that its atomics add up.
    pub atomic_sums: Vec<Element>,
    pub reads_its_grid_size: bool,
    pub pure_outputs: Vec<Place>,
    /// For each argument of a Triton kernel, the floats that it points to, if it does.
    pub floats: Option<Vec<Option<Element>>>,
    /// How much scratch memory Triton passes after those arguments.
    pub scratch_bytes: u64,
}

impl MemoryUse {
    /// Without PTX, nothing is ruled out.
    pub fn of(kernel: &CapturedKernel, row: &Row, folder: &Folder) -> Self {
        let ptx = row.ptx.as_ref().and_then(|stored| folder.artifacts().intact(stored));
        let ptx = files::decode(&ptx.unwrap_or_default());
        let module = Module::new(&ptx);
        let entry = module.entry(&kernel.identity.symbol);
        let entry = entry.as_ref();
        let source = kernel.source.as_ref().and_then(|source| folder.artifacts().locate(source).ok());
        let cached = source.and_then(|source| Entry::beside(&source));

        let blocks = kernel.identity.launch.blocks() as u64;
        Self {
            variables: entry.map(|entry| memory::variables_used(&module, entry)).unwrap_or_default(),
            may_hear_from_other_blocks: entry
                .is_none_or(|entry| memory::may_hear_from_other_blocks(&module, entry)),
            atomic_sums: entry
                .iter()
                .flat_map(|entry| memory::floats_summed_atomically(&module, entry))
                .filter_map(|name| float_named(&name))
                .collect(),
            reads_its_grid_size: entry.is_none_or(|entry| memory::reads_its_grid_size(&module, entry)),
            pure_outputs: entry.map(|entry| memory::pure_outputs(&module, entry)).unwrap_or_default(),
            floats: cached.as_ref().and_then(|cached| cached.outline.as_ref()).map(floats_in),
            scratch_bytes: cached.map_or(0, |cached| cached.scratch_bytes.saturating_mul(blocks)),
        }
    }

    /// Such as "the module's variable `scale`".
    pub fn variables_in_words(&self) -> Option<String> {
        let noun = if self.variables.len() > 1 { "variables" } else { "variable" };
        (!self.variables.is_empty()).then(|| format!("the module's {noun} `{}`", self.variables.join("`, `")))
    }
}

fn floats_in(outline: &Outline) -> Vec<Option<Element>> {
    let mut floats = Vec::new();
    for parameter in &outline.parameters {
        floats.push(parameter.element.as_deref().and_then(float_named));
        // A descriptor from the host is followed by a length and a stride for each dimension.
        floats.extend(std::iter::repeat_n(None, 2 * parameter.descriptor_rank.unwrap_or(0)));
    }
    floats
}

fn float_named(name: &str) -> Option<Element> {
    Some(match name {
        "f64" => Element::F64,
        "f32" => Element::F32,
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "f8E4M3FN" => Element::F8E4M3,
        "f8E5M2" => Element::F8E5M2,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_of_a_launch_gets_its_type() {
        let ttir = r#"module {
  tt.func public @k(%x: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc("x"(#loc)), %n: i32, %i: !tt.ptr<i64>, %y: !tt.ptr<f32, 1>) {
    tt.return
  }
}"#;
        assert_eq!(
            floats_in(&Outline::of(ttir).unwrap()),
            [Some(Element::Bf16), None, None, Some(Element::F32)]
        );
    }
}
