//! A rewrite of a kernel's PTX, as one of its changes.

use std::fmt;
use tilespill_core::Kernel;
use tilespill_core::text::list;
use tilespill_ptx::scan::{Bounds, Module};
use tilespill_rewrite::{Action, ActionKind, Rewritten};

/// A longer list of names is cut.
const MOST_NAMES: usize = 3;

pub struct Rewrite {
    /// Its number.
    pub strategy: u32,
    /// Those that it was planned for.
    pub registers: u32,
    /// They hold ptxas to that, where the kernel's own do not.
    pub bounds: Option<Bounds>,
    /// The words of the body that it is proved equal to.
    pub replaces: String,
    pub rewritten: Rewritten,
}

/// The body of an entry, whatever its comments and its spacing.
pub fn words_of(ptx: &str, symbol: &str) -> Option<String> {
    let module = Module::new(ptx);
    let body = module.entry(symbol)?.body;
    Some(Vec::from_iter(module.code[body].split_whitespace()).join(" "))
}

/// Its key.
impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rewrite={}/{}", self.strategy, self.registers)
    }
}

impl Rewrite {
    /// `None` if another change has given the kernel other code.
    pub fn applied_to(&self, ptx: &str, symbol: &str) -> Option<String> {
        words_of(ptx, symbol).filter(|words| *words == self.replaces)?;
        let Rewritten { body, shared_bytes, .. } = &self.rewritten;
        let banner = format!(
            "// Rewritten by TileSpill ({self}), with {shared_bytes} more bytes of static shared memory."
        );
        tilespill_ptx::edit::with_body(ptx, symbol, &format!("\n{banner}{body}"))
    }

    /// Values go by the names that `why` found for them in `kernel`.
    pub fn what_it_does(&self, kernel: &Kernel) -> String {
        let clauses = Vec::from_iter(self.rewritten.actions.iter().map(|action| clause(action, kernel)));
        if clauses.is_empty() {
            "computes each value just before it is needed".into()
        } else {
            clauses.join("; ")
        }
    }
}

fn clause(action: &Action, kernel: &Kernel) -> String {
    let variables =
        kernel.pressure.known().into_iter().flat_map(|it| &it.peaks).flat_map(|peak| &peak.values);
    let mut names = Vec::new();
    for (file, line) in &action.lines {
        let made_there = variables
            .clone()
            .filter(|it| it.made_at.line == Some(*line) && it.made_at.file.as_ref() == Some(file));
        for name in made_there.filter_map(|variable| Some(format!("`{}`", variable.name.as_ref()?))) {
            names.extend((!names.contains(&name)).then_some(name));
        }
    }
    if names.len() > MOST_NAMES {
        names.splice(MOST_NAMES.., ["others".into()]);
    }
    let named_or = |otherwise: &str| if names.is_empty() { otherwise.into() } else { list(&names) };
    match action.kind {
        ActionKind::KeepsPacked => format!("keeps {} packed", named_or("loaded halves")),
        ActionKind::ComputesAgain => format!("computes {} again", named_or("cheap values")),
        ActionKind::LoadsAgain => format!("loads {} again", named_or("unchanged values")),
        ActionKind::ComputesAddressesAgain => "computes addresses and masks where they are used".into(),
        ActionKind::Parks => format!("parks {} in shared memory", named_or("idle values")),
        ActionKind::MergesCounters => "gives pointers that move in step one counter".into(),
        ActionKind::Selects => "turns short branches into selects".into(),
    }
}
