//! The options that an entry was compiled with.

use serde::Serialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// Keys of the metadata that are not passed on. All others are, so that a later release's options need no
/// change here.
const NOT_OPTIONS: [&str; 17] = [
    // What the entry is, and what came of compiling it.
    "hash",
    "name",
    "triton_version",
    "shared",
    "tmem_size",
    "global_scratch_size",
    "global_scratch_align",
    "profile_scratch_size",
    "profile_scratch_align",
    // What follows from the GPU.
    "arch",
    "backend_name",
    "warp_size",
    "max_num_imprecise_acc_default",
    // What has had its effect by the time there is TTIR.
    "default_dot_input_precision",
    "sanitize_overflow",
    // Names of files on the machine that wrote the entry.
    "ir_override",
    "extern_libs",
];

/// Triton records some environment variables in the metadata. These change the code after TTIR. Others,
/// such as `LLVM_PASS_PLUGIN_PATH`, would let a cache choose what this machine runs.
const VARIABLES: [&str; 10] = [
    "ALLOW_LHS_TMEM_LAYOUT_CONVERSION",
    "DISABLE_FAST_REDUCTION",
    "DISABLE_LLVM_OPT",
    "DISABLE_MMA_V3",
    "DISABLE_MMA_V5",
    "DISABLE_PTXAS_OPT",
    "ENABLE_LHS_TO_TMEM",
    "TRITON_DISABLE_LINE_INFO",
    "TRITON_DISABLE_RESHAPE_ENCODING_INFERENCE",
    "TRITON_PREFER_TMEM_16x256_LAYOUT",
];

/// Options that are on unless the user turns them off.
const USUALLY_ON: [&str; 2] = ["enable_fp_fusion", "enable_reflect_ftz"];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CompileOptions {
    /// As `triton.compile` takes them: `num_warps`, `num_stages`, `maxnreg`, `ptx_options`, …
    pub options: BTreeMap<String, Value>,
    pub variables: BTreeMap<String, String>,
}

impl CompileOptions {
    pub(super) fn of_metadata(metadata: &Map<String, Value>) -> Self {
        let mut found = Self::default();
        for (key, value) in metadata {
            let is_scalar = value.is_number() || value.is_boolean() || value.is_string();
            let is_variable = key.starts_with(|first: char| first.is_ascii_uppercase());
            if let Some(text) = value.as_str().filter(|_| VARIABLES.contains(&key.as_str())) {
                found.variables.insert(key.clone(), text.into());
            } else if is_scalar && !is_variable && !NOT_OPTIONS.contains(&key.as_str()) {
                found.options.insert(key.clone(), value.clone());
            }
        }
        found
    }

    pub fn number(&self, option: &str) -> Option<u32> {
        self.options.get(option)?.as_u64()?.try_into().ok()
    }

    /// The same, with one option set.
    pub fn with(mut self, option: &str, value: impl Into<Value>) -> Self {
        self.options.insert(option.into(), value.into());
        self
    }

    /// Each variable that changes the code, with `None` for those that must be unset.
    pub(super) fn environment(&self) -> BTreeMap<&str, Option<&String>> {
        VARIABLES.into_iter().map(|name| (name, self.variables.get(name))).collect()
    }

    /// A path among the flags for ptxas, which would have it read or write a file of this machine.
    pub(super) fn path_for_ptxas(&self) -> Option<&str> {
        self.options.get("ptx_options")?.as_str()?.split_whitespace().find(|flag| flag.contains('/'))
    }

    /// Whether one of the options that are usually on was turned off.
    pub fn is_off(&self, option: &str) -> bool {
        self.options.get(option) == Some(&Value::Bool(false))
    }

    /// The options and variables that say something: all but those left at nothing, or on as usual.
    pub(super) fn telling(&self) -> BTreeMap<String, Value> {
        let mut telling = BTreeMap::new();
        for (option, value) in &self.options {
            let is_usual = match value {
                Value::Bool(is_on) => *is_on == USUALLY_ON.contains(&option.as_str()),
                _ => value == "" || (value == 0 && option != "num_stages"),
            };
            if !is_usual {
                telling.insert(option.clone(), value.clone());
            }
        }
        for (variable, value) in &self.variables {
            telling.insert(variable.clone(), value.as_str().into());
        }
        telling
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_cache_names_no_file_or_program_for_the_compiler() {
        let metadata = json!({
            "num_warps": 8, "arch": "sm90", "maxnreg": null, "a_later_option": true, "DISABLE_MMA_V3": "true",
            "ir_override": "k.ttgir", "extern_libs": [["libdevice", "a.bc"]], "LLVM_PASS_PLUGIN_PATH": "a.so",
        });
        let found = CompileOptions::of_metadata(metadata.as_object().unwrap());
        let expected = json!({
            "options": {"num_warps": 8, "a_later_option": true},
            "variables": {"DISABLE_MMA_V3": "true"},
        });
        assert_eq!(json!(found), expected);
    }
}
