//! What `doctor` found, for programs and for the terminal.

use super::{mismatches::Mismatch, tool::Tool};
use serde::Serialize;
use tilespill_core::text::{one_line, or_dash};
use tilespill_core::{GpuInfo, Table};

/// Architectures before Maxwell would only widen the table.
const OLDEST_SHOWN: u32 = 50;

#[derive(Serialize)]
pub struct Diagnosis {
    pub(super) gpus: Vec<GpuInfo>,
    pub(super) tools: Vec<Tool>,
    pub(super) mismatches: Vec<Mismatch>,
}

impl Diagnosis {
    pub fn terminal(&self) -> String {
        let mut text = String::new();
        for (number, gpu) in self.gpus.iter().enumerate() {
            text += &format!("GPU {number}: {}, {}, {} SMs\n", gpu.model(), gpu.arch, gpu.sms);
        }
        text += &self.table().terminal();
        text += "\n";
        for mismatch in &self.mismatches {
            text += &format!("mismatch: {}\n  fix: {}\n", one_line(&mismatch.problem), mismatch.fix);
        }
        if self.mismatches.is_empty() {
            text += "No mismatches.\n";
        }
        text
    }

    fn table(&self) -> Table {
        let mut table =
            Table::new(["tool", "version", "PTX up to", "architectures", "from", "where, or why not"]);
        for tool in &self.tools {
            table.add([
                tool.name.to_string(),
                or_dash(tool.version.as_ref()),
                or_dash(tool.max_ptx),
                architecture_numbers(tool),
                tool.from.to_string(),
                note_or_path(tool),
            ]);
        }
        table
    }
}

/// `sm_90` and `sm_90a` are one number.
fn architecture_numbers(tool: &Tool) -> String {
    let shown = tool.archs.iter().filter(|arch| arch.sm >= OLDEST_SHOWN);
    let mut numbers: Vec<String> = shown.map(|arch| arch.sm.to_string()).collect();
    numbers.dedup();
    numbers.join(" ")
}

fn note_or_path(tool: &Tool) -> String {
    match (&tool.note, &tool.path) {
        (Some(note), _) => note.clone(),
        (None, Some(path)) => path.display().to_string(),
        (None, None) => String::new(),
    }
}
