//! From an instruction to the lines of the user's source that it stems from.

use super::{SourceFile, Sources, Syntax};
use crate::Input;
use crate::code::Function;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use tilespill_cubin::lines::Lines;
use tilespill_cubin::sass::Work;
use tilespill_ptx::locations::{Location, Locations, Position};

/// Code that has this share of a function's instructions is the function, and what calls it only a wrapper.
const NEARLY_ALL: f64 = 0.9;

/// The calls through which an instruction was inlined, from the outermost, and then its own line.
/// Libraries are left out, and so it is empty where no line of the user's is known.
pub type Chain = Rc<[Position]>;

pub struct Locator {
    pub sources: Sources,
    table: Table,
    /// The lines of the PTX that have a `wgmma`.
    warpgroup_products: Vec<u32>,
}

enum Table {
    /// The PTX's own directives. They tell the calls of a helper apart, which ptxas's table does not always do.
    ThroughPtx(Lines, Locations),
    OfTheCubin(Lines),
    /// PTX without line information is its own source.
    PtxItself(Lines),
}

impl Locator {
    pub fn of(input: &Input<'_>) -> Self {
        let bytes = input.cubin.bytes();
        let ptx = input.ptx.filter(|_| !input.cubin.embedded_ptx.is_empty());
        let products =
            (1..).zip(ptx.unwrap_or_default().lines()).filter(|(_, text)| text.contains("wgmma.mma_async"));
        let warpgroup_products = products.map(|(line, _)| line).collect();
        let locations = Locations::of(ptx.unwrap_or_default());
        let file = |path: String, used| SourceFile::new(path, input, used);

        let (files, table) = if locations.all.iter().any(|location| !location.chain.is_empty()) {
            let mut used = vec![BTreeSet::new(); locations.paths.len()];
            for Location { chain, column, .. } in &locations.all {
                for (position, column) in chain.iter().zip([*column].into_iter().chain(std::iter::repeat(0)))
                {
                    used[position.file].insert((position.line, column));
                }
            }
            let files =
                locations.paths.iter().zip(used).map(|(path, used)| file(path.clone(), used)).collect();
            (files, Table::ThroughPtx(Lines::in_ptx(bytes), locations))
        } else {
            let lines = Lines::of(bytes);
            let mut used = vec![BTreeSet::new(); lines.paths().count()];
            lines.positions().for_each(|position| _ = used[position.file].insert((position.line, 0)));
            match ptx.filter(|_| used.is_empty()) {
                Some(ptx) => (vec![SourceFile::of_ptx(input, ptx)], Table::PtxItself(Lines::in_ptx(bytes))),
                None => {
                    let files =
                        lines.paths().zip(used).map(|(path, used)| file(path.display().to_string(), used));
                    (files.collect(), Table::OfTheCubin(lines))
                }
            }
        };
        Self { sources: Sources(files), table, warpgroup_products }
    }

    pub fn is_ptx_itself(&self) -> bool {
        matches!(self.table, Table::PtxItself(_))
    }

    /// For each step.
    pub fn chains(&self, function: &Function<'_>) -> Vec<Chain> {
        let chains = self.chains_through(function, |file| !file.is_library);
        // A C++ kernel that only calls a library, such as CUTLASS, has its variables there.
        let is_cpp = self.sources.0.iter().any(|file| file.syntax() == Some(Syntax::Cpp));
        if is_cpp
            && self.sources.0.iter().any(|file| file.is_library)
            && commonest(chains.iter().map(|it| it.last())).is_some()
        {
            return self.chains_through(function, |_| true);
        }
        chains
    }

    fn chains_through(&self, function: &Function<'_>, counts: impl Fn(&SourceFile) -> bool) -> Vec<Chain> {
        let outermost_first = |inner_first: Vec<Position>| -> Chain {
            let own = inner_first.into_iter().rev().filter(|it| counts(&self.sources.0[it.file]));
            own.take_while(|it| it.line > 0).collect()
        };
        match &self.table {
            Table::OfTheCubin(lines) => {
                let chain = |offset| outermost_first(lines.chain(function.body.section, offset).collect());
                function.steps.iter().map(|step| chain(step.offset)).collect()
            }
            Table::ThroughPtx(lines, locations) => {
                let mut known = HashMap::new();
                let chain = |line| {
                    let directive = locations.in_force_at(line);
                    let stated =
                        || directive.map(|index| locations.all[index].chain.clone()).unwrap_or_default();
                    Chain::clone(known.entry(directive).or_insert_with(|| outermost_first(stated())))
                };
                self.ptx_lines(function, lines).into_iter().map(chain).collect()
            }
            Table::PtxItself(lines) => self.first_of_their_kind(function, &self.ptx_lines(function, lines)),
        }
    }

    /// An HGMMA that accumulates has no row, but they keep the order of the PTX.
    fn ptx_lines(&self, function: &Function<'_>, lines: &Lines) -> Vec<u32> {
        let line = |offset| lines.chain(function.body.section, offset).next().map_or(0, |it| it.line);
        let mut found = Vec::from_iter(function.steps.iter().map(|step| line(step.offset)));
        let known = || found.iter().copied().filter(|&line| line > 0);
        let own = known().min().unwrap_or_default()..=known().max().unwrap_or_default();
        let in_ptx = Vec::from_iter(self.warpgroup_products.iter().filter(|line| own.contains(line)));
        let is_a_product = |&at: &usize| {
            function.steps[at].work == Work::MatrixProduct && !function.steps[at].writes.is_empty()
        };
        let in_code = Vec::from_iter((0..found.len()).filter(is_a_product));
        if in_ptx.len() == in_code.len() {
            in_code.into_iter().zip(in_ptx).for_each(|(at, &line)| found[at] = line);
        }
        found
    }

    /// PTX has a line for each word. The first in a block stands for all that do the same to registers of one name.
    fn first_of_their_kind(&self, function: &Function<'_>, ptx_lines: &[u32]) -> Vec<Chain> {
        let kind = |at: usize| {
            let statement = self.sources.0[0].statements_at(ptx_lines[at]).first()?;
            Some((function.block_of(at), statement.reads.first(), &statement.targets))
        };
        let mut first = HashMap::new();
        for (at, &line) in ptx_lines.iter().enumerate() {
            first.entry(kind(at)).and_modify(|first: &mut u32| *first = line.min(*first)).or_insert(line);
        }
        let chain =
            |at| kind(at).map(|kind| Position { file: 0, line: first[&Some(kind)] }).into_iter().collect();
        (0..ptx_lines.len()).map(chain).collect()
    }
}

/// The calls that nearly all of a function lies within.
pub fn wrapper_depth(chains: &[Chain]) -> usize {
    let located = || chains.iter().filter(|chain| !chain.is_empty());
    let is_a_wrapper = |&depth: &usize| {
        commonest(located().map(|chain| chain.get(..=depth).filter(|_| chain.len() > depth + 1)))
            .flatten()
            .is_some()
    };
    (0..).take_while(is_a_wrapper).count()
}

/// The item that nearly all are, if there is one.
fn commonest<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let all: u32 = counts.values().sum();
    counts
        .into_iter()
        .find(|&(_, count)| f64::from(count) >= NEARLY_ALL * f64::from(all))
        .map(|(item, _)| item)
}

/// Whether the cubin was assembled from this very text. Its own copy keeps each instruction on its line.
pub fn is_line_for_line(ptx: &str, embedded: &[u8]) -> bool {
    let mut own_lines = ptx.lines();
    let agrees = |line: &[u8]| {
        let own = own_lines.next().unwrap_or_default();
        let start = line.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        !line.ends_with(b";") || own.as_bytes().windows(start.len().max(1)).any(|it| it == start)
    };
    embedded.split(|&byte| byte == 0).all(agrees)
}
