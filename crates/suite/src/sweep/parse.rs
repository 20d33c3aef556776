//! Reads the parts of a sweep file.

use super::part::{SweepPart, check_frontend, parse_arch};
use super::toml_reader::{Node, Reader};
use super::{axes, source_table};
use crate::frontend::settings::{BUILT_IN_PLACEHOLDERS, CommandTable};
use serde::Deserialize;
use std::ops::Range;
use std::path::Path;
use tilespill_core::{Assembler, Result, error::At, pattern, text};
use tilespill_motifs::params::SIZE;
use toml::de::DeTable;

const MAX_PARTS: usize = 5000;

/// The keys at the top of a file. A part takes all but the last.
const KEYS: [&str; 10] = [
    "description",
    "motif",
    "frontends",
    "archs",
    "assemblers",
    "refine_onset",
    "axes",
    "command",
    "source",
    "part",
];

/// A part's own table and then the top of the file, whose settings it inherits.
struct Scope<'a> {
    reader: &'a Reader<'a>,
    tables: Vec<&'a DeTable<'a>>,
    span: Range<usize>,
}

pub fn parts(path: &Path, text: &str, warnings: &mut Vec<String>) -> Result<Vec<SweepPart>> {
    let reader = &Reader { path, text, values_read: Default::default() };
    let top = DeTable::parse(text).map_err(|error| {
        let fix = "correct the TOML; text needs straight quotes, as in motif = \"unroll\"";
        reader.error(error.span().unwrap_or_default(), error.message(), fix)
    })?;
    let top = top.get_ref();
    reader.check_keys(top, &KEYS, place_of_an_axis)?;
    let Some(listed) = top.get("part") else {
        return Ok(vec![Scope { reader, tables: vec![top], span: 0..0 }.part(warnings)?]);
    };
    let nodes = reader.list(listed)?;
    if nodes.len() > MAX_PARTS {
        let problem = format!("it has more than the limit of {MAX_PARTS} parts");
        return Err(reader.error(listed.span(), problem, "make their differences axes, or split the file"));
    }
    let mut parts = Vec::new();
    for node in nodes {
        let own = reader.table(node, "[[part]]")?;
        reader.check_keys(own, &KEYS[..KEYS.len() - 1], place_of_an_axis)?;
        parts.push(Scope { reader, tables: vec![own, top], span: node.span() }.part(warnings)?);
    }
    Ok(parts)
}

fn place_of_an_axis(key: &str) -> Option<&'static str> {
    axes::built_in().any(|axis| axis.name == key).then_some("[axes]")
}

impl<'a> Scope<'a> {
    fn find(&self, key: &str) -> Option<&'a Node<'a>> {
        self.tables.iter().find_map(|table| table.get(key))
    }

    fn need(&self, key: &str, example: &str) -> Result<&'a Node<'a>> {
        self.find(key).ok_or_else(|| {
            let fix = format!("add {key} = {example} above [axes]");
            self.reader.error(self.span.clone(), format!("`{key}` is missing"), fix)
        })
    }

    fn part(&self, warnings: &mut Vec<String>) -> Result<SweepPart> {
        let reader = self.reader;
        // A key typed below [axes] lands inside it, which explains a missing one better than its absence does.
        let axis_tables = self.axis_tables()?;
        let motif = self.need("motif", "\"unroll\"")?;
        let mut part = SweepPart {
            motif: reader.word(motif).trim().into(),
            frontends: reader.words(
                self.need("frontends", "[\"rust\", \"ptx\"]")?,
                "a front end",
                check_frontend,
            )?,
            archs: reader.words(
                self.need("archs", "[\"sm_90\"]")?,
                "a supported architecture",
                parse_arch,
            )?,
            assemblers: vec![Assembler::Ptxas(None)],
            ..SweepPart::default()
        };
        if let Some(node) = self.find("assemblers") {
            part.assemblers = reader.words(node, "an assembler", str::parse)?;
        }
        if let Some(node) = self.find("refine_onset") {
            part.refine_onset = reader.switch(node, "refine_onset")?;
        }
        let needed_table = part.each_frontend().find_map(|frontend| frontend.missing_table(&part.tables));
        let table_node = needed_table.map(|key| self.need(key, "{ run = [\"nvcc\", …] }")).transpose()?;
        if let Some(node) = table_node {
            part.tables.command = Some(command_table(reader, node)?);
        }
        let sources: Vec<&Node<'_>> = self.tables.iter().filter_map(|table| table.get("source")).collect();
        if let Some(own) = sources.first() {
            part.tables.source = Some(source_table::read(reader, &sources)?);
            part.places.insert("source".into(), reader.place(&own.span()));
        }
        check_motif(reader, &part, motif)?;

        for (key, node) in axis_tables.into_iter().flatten() {
            let values = axes::read(reader, &part, key, node, warnings)?;
            part.axes.insert(key.get_ref().to_string(), values);
            part.places.insert(key.get_ref().to_string(), reader.place(&key.span()));
        }
        if !part.axes.contains_key(SIZE.name) && part.tables.source.is_none() {
            return Err(reader.error(
                self.span.clone(),
                "there is no `size` axis",
                "add size = [64, 128] under [axes]",
            ));
        }
        if let Some(node) = table_node {
            check_placeholders(reader, &part, node)?;
        }
        Ok(part)
    }

    /// The inherited one first, so that the part's own values replace its.
    fn axis_tables(&self) -> Result<Vec<&'a DeTable<'a>>> {
        let mut found = Vec::new();
        for node in self.tables.iter().rev().filter_map(|table| table.get("axes")) {
            let table = self.reader.table(node, "[axes]")?;
            if let Some(key) = table.keys().find(|key| KEYS.contains(&key.get_ref().as_ref())) {
                let problem = format!("`{}` is not an axis", key.get_ref());
                return Err(self.reader.error(key.span(), problem, "move it above [axes]"));
            }
            found.push(table);
        }
        Ok(found)
    }
}

/// A motif is a built-in one, or any plain name where all the code is the user's own.
fn check_motif(reader: &Reader<'_>, part: &SweepPart, node: &Node<'_>) -> Result<()> {
    let has_a_source = part.tables.source.is_some();
    let is_users = has_a_source || part.each_frontend().all(|frontend| frontend.builds_users_code());
    let is_built_in = tilespill_motifs::find(&part.motif).is_some();
    let is_a_plain_name = pattern!(r"^[\w.-]{1,64}$").is_match(&part.motif);
    let (problem, fix) = if has_a_source && is_built_in {
        ("is a built-in motif", format!("give your own kernel another name, such as \"my_{}\"", part.motif))
    } else if is_built_in || (is_users && is_a_plain_name) {
        return Ok(());
    } else if is_users {
        ("is no plain name", "use up to 64 letters, digits, `_`, `.` and `-`".into())
    } else {
        let choices = text::suggest(&part.motif, tilespill_motifs::ALL.iter().map(|motif| motif.name));
        ("is not a motif", format!("{choices}; or add a [source] table"))
    };
    Err(reader.error(node.span(), format!("`{}` {problem}", part.motif), fix))
}

fn command_table(reader: &Reader<'_>, node: &Node<'_>) -> Result<CommandTable> {
    reader.check_keys(reader.table(node, "[command]")?, &CommandTable::KEYS, place_of_an_axis)?;
    let fix = "write run = [\"program\", \"argument\", …] with a string for each word, writes = \"ptx\" or \"cubin\", \
        and dynamic_shared as a number of bytes";
    let parsed = CommandTable::deserialize(toml::de::ValueDeserializer::from(node.clone()));
    let mut table =
        parsed.map_err(|error| reader.error(error.span().unwrap_or(node.span()), error.message(), fix))?;
    if table.run.is_empty() {
        return Err(reader.error(node.span(), "`run` is empty", fix));
    }
    if table.workload.is_some() && table.dynamic_shared.is_some() {
        let problem = "it has both `workload` and `dynamic_shared`";
        return Err(reader.error(
            node.span(),
            problem,
            "give the shared memory in the workload's `launch` alone",
        ));
    }
    table.folder = std::path::absolute(reader.path).at("find", reader.path)?.with_file_name("");
    Ok(table)
}

fn check_placeholders(reader: &Reader<'_>, part: &SweepPart, table: &Node<'_>) -> Result<()> {
    let known: Vec<&str> =
        BUILT_IN_PLACEHOLDERS.into_iter().chain(part.axes.keys().map(String::as_str)).collect();
    let mut used = part.each_frontend().flat_map(|frontend| frontend.free_axes(&part.tables));
    match used.find(|name| !known.contains(name)) {
        Some(name) => Err(reader.error(
            table.span(),
            format!("`{{{name}}}` is not an axis"),
            text::suggest(name, known),
        )),
        None => Ok(()),
    }
}
