//! Flags of ptxas, by option rather than by spelling.

use crate::{pattern, toolchain::ptxas::Ptxas, triton, triton_cache::entry::Entry};
use std::fmt;

pub const OPT_LEVEL: &str = "--opt-level";
pub const USAGE_LEVEL: &str = "--register-usage-level";
pub const REG_ALLOC: &str = "--regAllocOptLevel";
pub const MAX_REGISTERS: &str = "--maxrregcount";
pub const LINE_INFO: &str = "--generate-line-info";
pub const COMPILE_ONLY: &str = "--compile-only";
pub const DEBUG: &str = "--device-debug";
pub const FMAD: &str = "--fmad";

/// The options that steer the code, each with its short name. None of them names a file.
const STEERING: [(&str, &str); 24] = [
    (OPT_LEVEL, "-O"),
    (USAGE_LEVEL, "-regUsageLevel"),
    (REG_ALLOC, "-regAllocOptLevel"),
    (MAX_REGISTERS, "-maxrregcount"),
    (LINE_INFO, "-lineinfo"),
    (COMPILE_ONLY, "-c"),
    (FMAD, "-fmad"),
    ("--Ofast-compile", "-Ofc"),
    ("--allow-expensive-optimizations", "-allow-expensive-optimizations"),
    ("--def-load-cache", "-dlcm"),
    ("--def-store-cache", "-dscm"),
    (DEBUG, "-g"),
    ("--disable-optimizer-constants", "-disable-optimizer-consts"),
    ("--dont-merge-basicblocks", "-no-bb-merge"),
    ("--extensible-whole-program", "-ewp"),
    ("--force-load-cache", "-flcm"),
    ("--force-store-cache", "-fscm"),
    ("--maxntid", "-maxntid"),
    ("--minnctapersm", "-minnctapersm"),
    ("--optimize-float-atomics", "-opt-fp-atomics"),
    ("--override-directive-values", "-override-directive-values"),
    ("--position-independent-code", "-pic"),
    ("--return-at-end", "-ret-end"),
    ("--suppress-debug-info", "-suppress-debug-info"),
];

/// The options that `advise` sets itself.
const RESERVED: [&str; 6] = ["--gpu-name", "-arch", "--output-file", "-o", "--entry", "-e"];

#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    /// The long name, where it is known here.
    option: String,
    value: Option<String>,
}

impl Flag {
    pub fn new(option: &str, value: impl ToString) -> Self {
        Self { option: option.into(), value: Some(value.to_string()) }
    }

    pub fn switch(option: &str) -> Self {
        Self { option: option.into(), value: None }
    }

    /// At the level that Triton passes. ptxas does not document it, and its levels have given the same code.
    pub fn of_the_allocator() -> Self {
        Self::new(REG_ALLOC, 2)
    }

    pub fn option(&self) -> &str {
        &self.option
    }

    fn parse(word: &str) -> Self {
        let level = word.strip_prefix("-O").filter(|level| level.parse::<u32>().is_ok());
        let (name, value) = match (level, word.split_once('=')) {
            (Some(level), _) => (OPT_LEVEL, Some(level)),
            (None, Some((name, value))) => (name, Some(value)),
            (None, None) => (word, None),
        };
        let long = STEERING.iter().find(|(_, short)| *short == name).map_or(name, |(long, _)| long);
        Self { option: long.into(), value: value.map(String::from) }
    }
}

/// As people usually spell it.
impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.option.as_str(), &self.value) {
            (OPT_LEVEL, Some(level)) => write!(f, "-O{level}"),
            (LINE_INFO, None) => f.write_str("-lineinfo"),
            (option, Some(value)) => write!(f, "{option}={value}"),
            (option, None) => f.write_str(option),
        }
    }
}

/// Each option once. As with ptxas, its last value holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags(Vec<Flag>);

impl Flags {
    /// What the user typed. The error says what is wrong with it.
    pub fn typed(text: &str) -> Result<Self, String> {
        let (flags, stray) = Self::parse(text);
        if let Some(word) = stray {
            return Err(format!("`{word}` is not a flag"));
        }
        match RESERVED.iter().find(|option| flags.has(option)) {
            Some(option) => Err(format!("`{option}` is set by advise itself")),
            None => Ok(flags),
        }
    }

    /// What an input records. Only flags that steer the code are kept, so that no input can name a file.
    pub fn recorded(text: &str) -> Self {
        let (mut flags, _) = Self::parse(text);
        flags.0.retain(|flag| STEERING.iter().any(|(long, _)| *long == flag.option));
        flags
    }

    /// What a compiler was seen to pass.
    pub fn passed(words: &[String]) -> Self {
        Self::parse(&words.join(" ")).0
    }

    /// Words that ptxas gets exactly as they are.
    pub fn verbatim(words: &[String]) -> Self {
        Self(words.iter().map(|word| Flag::switch(word)).collect())
    }

    /// What the compiler that wrote this PTX would pass, as far as the text shows.
    pub fn called_for_by(ptx: &str, ptxas: &Ptxas) -> Self {
        let mut flags = if triton::wrote(ptx) { Self::of_triton(ptxas) } else { Self::default() };
        if pattern!(r"(?m)^\s*\.loc\s").is_match(ptx) {
            flags.set(Flag::switch(LINE_INFO));
        }
        flags
    }

    /// Triton passes the allocator's flag, which moves spills, to the releases that heed it.
    pub fn of_triton(ptxas: &Ptxas) -> Self {
        Self(Vec::from_iter(ptxas.heeds_the_allocators_flag().then(Flag::of_the_allocator)))
    }

    /// What the user gave Triton as `ptx_options`.
    pub fn of_ptx_options(entry: &Entry) -> Self {
        let text = entry.options.options.get("ptx_options").and_then(|value| value.as_str());
        Self::recorded(text.unwrap_or_default())
    }

    /// Also gives the first word that is neither an option nor the value of one.
    fn parse(text: &str) -> (Self, Option<&str>) {
        let mut flags = Self::default();
        let mut stray = None;
        for word in text.split_whitespace() {
            match flags.0.last_mut() {
                _ if word.starts_with('-') => flags.set(Flag::parse(word)),
                Some(Flag { value: value @ None, .. }) => *value = Some(word.into()),
                _ => stray = stray.or(Some(word)),
            }
        }
        (flags, stray)
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|flag| flag.option == option)
    }

    pub fn value(&self, option: &str) -> Option<u32> {
        self.0.iter().find(|flag| flag.option == option)?.value.as_ref()?.parse().ok()
    }

    pub fn forbid_fusing(&self) -> bool {
        self.0.contains(&Flag::new(FMAD, false))
    }

    pub fn set(&mut self, flag: Flag) {
        self.remove(&flag.option);
        self.0.push(flag);
    }

    pub fn remove(&mut self, option: &str) {
        self.0.retain(|flag| flag.option != option);
    }

    pub fn with(mut self, flag: Flag) -> Self {
        self.set(flag);
        self
    }

    /// These, with `later` ones after them.
    pub fn then(&self, later: &Self) -> Self {
        later.0.iter().cloned().fold(self.clone(), Self::with)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(Flag::to_string).collect()
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_option_replace_each_other() {
        let flags =
            Flags::typed("-O 3 -maxrregcount 64 --opt-level=2 --maxrregcount=72 -O1 -lineinfo").unwrap();
        assert_eq!(flags.to_string(), "--maxrregcount=72 -O1 -lineinfo");
    }

    #[test]
    fn an_input_names_no_file_for_ptxas() {
        let recorded =
            Flags::recorded("-v  -o out -optf more.txt --options-file=x -arch sm_90a -fmad false k.ptx");
        assert_eq!(recorded.to_string(), "--fmad=false");
    }
}
