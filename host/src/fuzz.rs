//! Every parser behind one function, for the fuzzer and the property tests. None may panic or run a tool.

use crate::cubin::fatbin;
use crate::inspect::{self, Options};
use crate::sweep::{Plan, Sweep};
use crate::{base::files, diagnose::ncu, explain};
use tilespill_ptx::edit::{self, Tuning};

/// Gives `bytes` to each parser, and returns how many of them found something in it.
pub fn parse_all(bytes: &[u8]) -> usize {
    let (text, options) = (files::decode(bytes), Options { threads: Some(128), ..Options::default() });
    let cubin = |bytes: &[u8]| {
        inspect::kernels_of_cubin(bytes, "", &options)
            .is_ok_and(|kernels| !inspect::view::render(&kernels).is_empty())
    };
    let modules = inspect::ptx::modules(&text);
    let found = [
        cubin(bytes),
        fatbin::members(bytes).is_ok_and(|members| {
            members.iter().filter(|member| member.unpack().is_ok_and(|bytes| cubin(&bytes))).count() > 0
        }),
        modules.iter().any(|module| {
            edit::tune(module, |_, tuning| Some(Tuning { smem_spilling: true, ..tuning })) != *module
        }),
        !inspect::kernels_of_log(&text, "", &options).is_empty(),
        ncu::parse(&text).is_ok_and(|launches| !launches.is_empty()),
        !explain::of_output(&text, None).is_empty(),
        Sweep::parse("fuzz.toml".as_ref(), &text).is_ok_and(|sweep| Plan::of(&sweep, None).is_ok()),
    ];
    found.into_iter().filter(|&found| found).count()
}
