//! From an instruction to the lines of the user's source that it stems from.

use super::cubin_table::{CubinTable, Located, embedded_lines};
use super::{SourceFile, Sources, Syntax};
use crate::Input;
use crate::code::{Function, step::Step};
use crate::counting::commonest;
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
    in_ptx: Lines,
    table: Table,
    /// The lines of the PTX that have a `wgmma`.
    warpgroup_products: Vec<u32>,
}

/// From a line of the PTX to the source.
enum Table {
    Directives(Locations),
    OfTheCubin(CubinTable),
    /// PTX without line information is its own source.
    PtxItself,
}

impl Locator {
    pub fn of(input: &Input<'_>) -> Self {
        let ptx = input.ptx.filter(|_| !input.cubin.embedded_ptx.is_empty());
        let locations = Locations::of(ptx.unwrap_or_default());
        let (files, table) = if locations.all.iter().any(|location| !location.chain.is_empty()) {
            let with_columns = |Location { chain, column, .. }: &Location| {
                Vec::from_iter(chain.iter().copied().zip([*column].into_iter().chain(std::iter::repeat(0))))
            };
            let files = files(input, locations.paths.clone(), locations.all.iter().flat_map(with_columns));
            (files, Table::Directives(locations))
        } else {
            let table = CubinTable::of(input.cubin);
            let paths = Vec::from_iter(table.lines.paths().map(|path| path.display().to_string()));
            match ptx.filter(|_| paths.is_empty()) {
                Some(ptx) => (vec![SourceFile::of_ptx(input, ptx)], Table::PtxItself),
                None => (
                    files(input, paths, table.positions_to_check().map(|it| (it, 0))),
                    Table::OfTheCubin(table),
                ),
            }
        };
        let is_a_product =
            |(_, text): &(u32, &[u8])| memchr::memmem::find(text, b"wgmma.mma_async").is_some();
        let warpgroup_products =
            embedded_lines(input.cubin).filter(is_a_product).map(|(line, _)| line).collect();
        Self {
            sources: Sources(files),
            in_ptx: Lines::in_ptx(input.cubin.bytes()),
            table,
            warpgroup_products,
        }
    }

    pub fn is_ptx_itself(&self) -> bool {
        matches!(self.table, Table::PtxItself)
    }

    /// For each step.
    pub fn chains(&self, function: &Function<'_>) -> Vec<Chain> {
        let chains = self.chains_through(function, |file| !file.is_library);
        // A C++ kernel that only calls a library, such as CUTLASS, has its variables there.
        let is_cpp = self.sources.0.iter().any(|file| file.syntax() == Some(Syntax::Cpp));
        if is_cpp
            && self.sources.0.iter().any(|file| file.is_library)
            && of_nearly_all(chains.iter().map(|it| it.last())).is_some()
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
        let instructions = self.locate(function);
        match &self.table {
            Table::Directives(locations) => {
                let mut known = HashMap::new();
                let chain = |instruction: &Located| {
                    let directive = locations.in_force_at(instruction.ptx_line);
                    let stated =
                        || directive.map(|index| locations.all[index].chain.clone()).unwrap_or_default();
                    Chain::clone(known.entry(directive).or_insert_with(|| outermost_first(stated())))
                };
                instructions.iter().map(chain).collect()
            }
            Table::OfTheCubin(table) => {
                table.chains(function.body.section, &instructions).into_iter().map(outermost_first).collect()
            }
            Table::PtxItself => {
                self.first_of_their_kind(function, &Vec::from_iter(instructions.iter().map(|it| it.ptx_line)))
            }
        }
    }

    /// An HGMMA that accumulates has no row, but they keep the order of the PTX.
    fn locate(&self, function: &Function<'_>) -> Vec<Located> {
        let mut found = Vec::from_iter(function.steps.iter().map(|&Step { offset, .. }| {
            let line = self.in_ptx.chain(function.body.section, offset).next().map_or(0, |it| it.line);
            Located { offset, stated_line: line, ptx_line: line }
        }));
        let known = || found.iter().map(|it| it.stated_line).filter(|&line| line > 0);
        let own = known().min().unwrap_or_default()..=known().max().unwrap_or_default();
        let in_ptx = Vec::from_iter(self.warpgroup_products.iter().filter(|line| own.contains(line)));
        let is_a_product = |&at: &usize| {
            function.steps[at].work == Work::MatrixProduct && !function.steps[at].writes.is_empty()
        };
        let in_code = Vec::from_iter((0..found.len()).filter(is_a_product));
        if in_ptx.len() == in_code.len() {
            in_code.into_iter().zip(in_ptx).for_each(|(at, &line)| found[at].ptx_line = line);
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

/// `used` are the positions that the code has, each with its column or 0.
fn files(
    input: &Input<'_>,
    paths: Vec<String>,
    used: impl Iterator<Item = (Position, u32)>,
) -> Vec<SourceFile> {
    let mut of_each = vec![BTreeSet::new(); paths.len()];
    for (Position { file, line }, column) in used {
        of_each[file].insert((line, column));
    }
    paths.into_iter().zip(of_each).map(|(path, used)| SourceFile::new(path, input, used)).collect()
}

/// The calls that nearly all of a function lies within.
pub fn wrapper_depth(chains: &[Chain]) -> usize {
    let located = || chains.iter().filter(|chain| !chain.is_empty());
    let is_a_wrapper = |&depth: &usize| {
        of_nearly_all(located().map(|chain| chain.get(..=depth).filter(|_| chain.len() > depth + 1)))
            .flatten()
            .is_some()
    };
    (0..).take_while(is_a_wrapper).count()
}

/// The item that nearly all are, if there is one.
fn of_nearly_all<T: Ord>(items: impl Iterator<Item = T> + Clone) -> Option<T> {
    let all = items.clone().count();
    commonest(items).filter(|&(_, count)| count as f64 >= NEARLY_ALL * all as f64).map(|(item, _)| item)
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
