//! Fuzzes every parser. docs/architecture.md has the command.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tilespill::fuzz::parse_all(bytes);
});
