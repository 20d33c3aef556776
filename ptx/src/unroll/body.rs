//! An entry's body as basic blocks.

use crate::pattern;
use crate::scan::{Entry, Module};
use crate::statement::{Item, Statement, items};
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

/// One statement, or a brace.
pub struct Line<'a> {
    pub text: &'a str,
    pub statement: Statement<'a>,
    /// Inside braces, where a name may stand for another register than it does outside.
    pub is_scoped: bool,
}

#[derive(Default)]
pub struct Block<'a> {
    pub lines: Vec<Line<'a>>,
    /// The `bra`, `ret` or `exit` that ends it. Without one, it runs into the next block.
    pub last: Option<Line<'a>>,
}

#[derive(Default)]
pub struct Body<'a> {
    /// The entry's registers and variables, which must be declared only once.
    pub declarations: Vec<&'a str>,
    pub blocks: Vec<Block<'a>>,
    /// The block that each label starts.
    pub labels: BTreeMap<&'a str, usize>,
}

/// The blocks from a label to the last branch back to it.
pub type Loop = RangeInclusive<usize>;

impl<'a> Body<'a> {
    /// `None` for a body whose blocks cannot be copied as text: one that branches through a table, or has
    /// labels or branches inside braces.
    pub fn parse(module: &'a Module<'_>, entry: &Entry) -> Option<Self> {
        let mut body = Self { blocks: vec![Block::default()], ..Self::default() };
        let mut depth = 0_u32;
        for (item, mut place) in items(&module.code, entry.body.start + 1..entry.body.end) {
            let mut statement = Statement::parse("");
            match item {
                Item::Label(_) if depth > 0 => return None,
                Item::Label(label) => {
                    body.start_block(label);
                    continue;
                }
                Item::Open => depth += 1,
                Item::Close => depth = depth.checked_sub(1)?,
                // With its semicolon.
                Item::Statement(parsed) => (statement, place.end) = (parsed, place.end + 1),
            }
            body.add(Line { text: module.text.get(place)?, statement, is_scoped: depth > 0 })?;
        }
        let mut branches = body.blocks.iter().filter(|block| block.branches());
        branches.all(|block| body.target_of(block).is_some()).then_some(body)
    }

    fn start_block(&mut self, label: &'a str) {
        if self.blocks.last().is_some_and(|block| !block.lines.is_empty()) {
            self.blocks.push(Block::default());
        }
        self.labels.insert(label, self.blocks.len() - 1);
    }

    fn add(&mut self, line: Line<'a>) -> Option<()> {
        let opcode = line.statement.opcode;
        let ends_a_block = ["bra", "ret", "exit"].contains(&line.statement.operation());
        let is_declaration = opcode.starts_with('.') && !opcode.starts_with(".pragma");
        let is_indirect =
            opcode.starts_with("brx") || opcode.ends_with("targets") || opcode == ".callprototype";
        if is_indirect || (ends_a_block && line.is_scoped) {
            return None;
        }
        if is_declaration && !line.is_scoped {
            self.declarations.push(line.text);
        } else if ends_a_block {
            self.blocks.last_mut()?.last = Some(line);
            self.blocks.push(Block::default());
        } else {
            self.blocks.last_mut()?.lines.push(line);
        }
        Some(())
    }

    /// The block that this one branches to, if it does.
    pub fn target_of(&self, block: &Block<'a>) -> Option<usize> {
        let label = block.last.as_ref().filter(|_| block.branches())?.statement.operands.first()?;
        self.labels.get(label).copied()
    }

    /// Shortest first, so that a loop comes before those round it.
    pub fn loops(&self) -> Vec<Loop> {
        let mut ends = HashMap::new();
        for (index, block) in self.blocks.iter().enumerate() {
            if let Some(head) = self.target_of(block).filter(|&target| target <= index) {
                ends.insert(head, index);
            }
        }
        let mut loops: Vec<Loop> = ends.into_iter().map(|(head, end)| head..=end).collect();
        loops.sort_by_key(|blocks| (blocks.end() - blocks.start(), *blocks.start()));
        loops
    }

    /// The names of its arrays in local memory.
    pub fn local_arrays(&self) -> Vec<&'a str> {
        let array = pattern!(r"\A\.local\b[^\[]*?([\w$%]+)\s*\[");
        let names = self.declarations.iter().filter_map(|declaration| array.captures(declaration)?.get(1));
        names.map(|name| name.as_str()).collect()
    }
}

impl Block<'_> {
    fn branches(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.statement.operation() == "bra")
    }
}
