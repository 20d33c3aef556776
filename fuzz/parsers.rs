//! Fuzzes the parser that `TILESPILL_FUZZ` names, or all of them. docs/architecture.md has the command.

#![no_main]

use std::sync::LazyLock;
use tilespill::fuzz::{PARSERS, Parser, parse_all};

static CHOSEN: LazyLock<Option<Parser>> = LazyLock::new(|| {
    let name = std::env::var("TILESPILL_FUZZ").ok()?;
    let (_, parser) =
        PARSERS.iter().find(|(known, _)| *known == name).expect("TILESPILL_FUZZ names a parser");
    Some(*parser)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match *CHOSEN {
        Some(parser) => _ = parser(bytes),
        None => _ = parse_all(bytes),
    }
});
