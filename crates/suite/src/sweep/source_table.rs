//! Reads the `[source]` table of a sweep file. Nothing here opens the source itself.

use super::axes;
use super::toml_reader::{Node, Reader};
use crate::frontend::amount::Amount;
use crate::frontend::source::table::{Location, SourceTable};
use std::collections::BTreeMap;
use tilespill_core::{Result, error::At, pattern};
use tilespill_motifs::params::Value;
use toml::de::DeTable;

const KEYS: [&str; 10] = [
    "file",
    "module",
    "kernel",
    "size",
    "signature",
    "constants",
    "autotune",
    "flags",
    "dynamic_shared",
    "workload",
];

/// A part's own `[source]` and then that of the top of the file, whose keys it inherits.
struct Keys<'a> {
    reader: &'a Reader<'a>,
    tables: Vec<&'a DeTable<'a>>,
}

/// `nodes` are the part's table, the file's, or both.
pub fn read<'a>(reader: &'a Reader<'a>, nodes: &[&'a Node<'a>]) -> Result<SourceTable> {
    let mut keys = Keys { reader, tables: Vec::new() };
    for node in nodes {
        let table = reader.table(node, "[source]")?;
        reader.check_keys(table, &KEYS, better_place)?;
        keys.tables.push(table);
    }
    let refuse = |problem: &str, fix: &str| reader.error(nodes[0].span(), problem, fix);
    let location = match (keys.text("file")?, keys.text("module")?) {
        (Some(file), None) => Location::File(file),
        (None, Some(module)) => Location::Module(module),
        _ => {
            let fix = "write file = \"kernel.py\", or for an installed one module = \"package.kernels\"";
            return Err(refuse("[source] needs one of `file` and `module`", fix));
        }
    };
    let kernel = keys.text("kernel")?;
    let mut table = SourceTable {
        location,
        kernel: kernel.ok_or_else(|| refuse("[source] has no `kernel`", "add kernel = \"NAME\""))?,
        size: keys.text("size")?,
        signature: BTreeMap::new(),
        constants: keys.values("constants")?,
        autotune: keys.find("autotune").map_or(Ok(true), |node| reader.switch(node, "autotune"))?,
        flags: keys.flags()?,
        dynamic_shared: keys.dynamic_shared()?,
        workload: keys.text("workload")?,
        folder: std::path::absolute(reader.path).at("find", reader.path)?.with_file_name(""),
    };
    for (name, value) in keys.values("signature")? {
        match value {
            // Signatures that were written for Triton itself list the constants too.
            Value::Word(word) if word == "constexpr" => {}
            Value::Word(word) => drop(table.signature.insert(name, word)),
            fixed => drop(table.constants.insert(name, fixed)),
        }
    }
    if table.workload.is_some() && table.dynamic_shared.is_some() {
        let fix = "give the shared memory in the workload's `launch` alone";
        return Err(refuse("it has both `workload` and `dynamic_shared`", fix));
    }
    Ok(table)
}

fn better_place(key: &str) -> Option<&'static str> {
    let is_a_constant =
        pattern!(r"^[A-Z][A-Z0-9_]*$").is_match(key) && !KEYS.contains(&key.to_lowercase().as_str());
    (is_a_constant || axes::built_in().any(|axis| axis.name == key)).then_some("[axes]")
}

impl<'a> Keys<'a> {
    fn find(&self, key: &str) -> Option<&'a Node<'a>> {
        self.tables.iter().find_map(|table| table.get(key))
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        self.find(key).map(|node| self.line_of_text(node, key)).transpose()
    }

    fn line_of_text(&self, node: &Node<'_>, key: &str) -> Result<String> {
        match node.get_ref().as_str().map(str::trim) {
            Some(text) if !text.is_empty() && !text.contains(char::is_control) => Ok(text.into()),
            _ => {
                let fix = if key == "size" {
                    "name the constant here, and list the sizes under [axes]"
                } else {
                    "write it in quotes"
                };
                Err(self.reader.error(node.span(), format!("`{key}` must be a line of text"), fix))
            }
        }
    }

    fn flags(&self) -> Result<Vec<String>> {
        let Some(node) = self.find("flags") else { return Ok(Vec::new()) };
        let items = node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items);
        items.iter().map(|item| self.line_of_text(item, "flags")).collect()
    }

    fn dynamic_shared(&self) -> Result<Option<Amount>> {
        let Some(node) = self.find("dynamic_shared") else { return Ok(None) };
        if let Some(template) = node.get_ref().as_str() {
            return Ok(Some(Amount::Template(template.into())));
        }
        let bytes = u32::try_from(self.reader.integer(node)?).map_err(|_| {
            self.reader.error(node.span(), "`dynamic_shared` is no number of bytes", "write one such as 4096")
        })?;
        Ok(Some(Amount::Fixed(bytes)))
    }

    fn values(&self, key: &str) -> Result<BTreeMap<String, Value>> {
        let mut values = BTreeMap::new();
        let Some(node) = self.find(key) else { return Ok(values) };
        for (name, item) in self.reader.table(node, &format!("{key} = {{"))? {
            if item.get_ref().is_array() || item.get_ref().is_table() {
                let problem = format!("`{}` takes one value here", name.get_ref());
                return Err(self.reader.error(
                    item.span(),
                    problem,
                    "to vary a constant, move it under [axes]",
                ));
            }
            let value = match axes::value_of(self.reader, item)? {
                Value::Word(word) if word == "None" => Value::Unset,
                other => other,
            };
            values.insert(name.get_ref().to_string(), value);
        }
        Ok(values)
    }
}
