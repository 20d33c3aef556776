//! What a kernel was written in, and how the steps of a change are put together there.

use crate::walk::module::UserModule;
use tilespill_core::build::flags::{Flag, Flags};
use tilespill_cubin::Cubin;
use tilespill_why::Language;

/// One thing for the user to do.
pub enum Step {
    /// In so many words.
    Write(String),
    /// A keyword argument, such as `maxnreg=128`: of the launch in Triton, and of the kernel in Tile IR.
    Keyword(String),
    Pass(Flag),
    /// Something that the language has no way to ask for, in terms of its PTX.
    OutOfReach(String),
}

pub fn of_module(module: &UserModule, ptx: &str) -> Language {
    let cubin = module.cubin.as_deref().and_then(|bytes| Cubin::parse(bytes).ok());
    match cubin.map_or_else(|| Language::of(ptx), |cubin| Language::of_cubin(&cubin, ptx)) {
        _ if module.entry.is_some() => Language::Triton,
        // nvcc strips its banner from the PTX that it packs.
        Language::Ptx if module.is_from_a_fatbin => Language::Cuda,
        shown => shown,
    }
}

/// `ptx_options` are those that the user gives Triton now, which new ones must repeat.
pub fn sentence(language: Language, steps: Vec<Step>, ptx_options: &Flags) -> String {
    let mut clauses = Vec::new();
    let mut keywords = Vec::new();
    let mut flags = Flags::default();
    for step in steps {
        match step {
            Step::Write(words) | Step::OutOfReach(words) => clauses.push(words),
            Step::Keyword(keyword) => keywords.push(keyword),
            Step::Pass(flag) => flags.set(flag),
        }
    }
    match language {
        _ if flags.is_empty() => {}
        Language::Triton => keywords.push(format!("ptx_options=\"{}\"", ptx_options.then(&flags))),
        Language::Cuda => clauses.push(format!("compile with `-Xptxas {}`", flags.words().join(","))),
        Language::Ptx | Language::Rust | Language::TileIr => clauses.push(format!("give ptxas `{flags}`")),
    }
    if !keywords.is_empty() {
        let verb = if language == Language::TileIr { "give it the hint" } else { "launch with" };
        clauses.insert(0, format!("{verb} `{}`", keywords.join(", ")));
    }

    clauses.join(", and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_worded_as_each_build_takes_them() {
        let own = Flags::typed("-O2 --fmad=false").unwrap();
        let worded = |language: Language| {
            let steps = [("--opt-level", 1), ("--register-usage-level", 0)]
                .map(|(option, value)| Step::Pass(Flag::new(option, value)));
            sentence(language, steps.into(), &own)
        };
        assert_eq!(worded(Language::Ptx), "give ptxas `-O1 --register-usage-level=0`");
        assert_eq!(worded(Language::Cuda), "compile with `-Xptxas -O1,--register-usage-level=0`");
        assert_eq!(
            worded(Language::Triton),
            r#"launch with `ptx_options="--fmad=false -O1 --register-usage-level=0"`"#
        );
    }
}
