//! TTIR in memory: functions of operations on typed values.

use crate::error::Error;
use cutile_ir::ir::TileType;
use std::collections::BTreeMap;

/// An index into [`Module::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Numbers or pointers. A scalar is a tile with no dimensions, as in Tile IR.
    Tile(TileType),
    /// A tensor descriptor, which moves one `block` at a time.
    Descriptor { block: TileType, is_unsigned: bool },
    /// One that Tile IR lacks, as it was written.
    Foreign(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// A number, a boolean, a keyword or a symbol, as it was written.
    Word(String),
    Text(String),
    /// An array, or the elements of a dense tensor. One element stands for all.
    List(Vec<Attribute>),
    /// A flag, or a dialect's own attribute.
    Opaque,
}

#[derive(Clone, Debug, Default)]
pub struct Attributes(pub BTreeMap<String, Attribute>);

impl Attributes {
    /// A keyword or a string.
    pub fn word(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Attribute::Word(word) | Attribute::Text(word) => Some(word),
            _ => None,
        }
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.word(name) == Some("true")
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.word(name)?.parse().ok()
    }

    /// A list of integers, or a lone one.
    pub fn integers(&self, name: &str) -> Option<Vec<i64>> {
        let Attribute::List(items) = self.0.get(name)? else { return Some(vec![self.integer(name)?]) };
        let integer = |item: &Attribute| match item {
            Attribute::Word(word) => word.parse().ok(),
            _ => None,
        };
        items.iter().map(integer).collect()
    }
}

/// A place in the kernel's Python source.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Default)]
pub struct Op {
    /// Such as `arith.addf`.
    pub name: String,
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// What stands in it with no name, in order: predicates, memory orders, a constant's value.
    pub literals: Vec<Attribute>,
    pub attributes: Attributes,
    pub regions: Vec<Region>,
    pub successors: Vec<Successor>,
    /// In the TTIR, counted from 1.
    pub line: u32,
    pub source: Option<Source>,
}

/// Where a branch leads, and what it passes to that block.
#[derive(Debug)]
pub struct Successor {
    pub label: String,
    pub arguments: Vec<ValueId>,
}

/// The first block is the entry.
#[derive(Debug, Default)]
pub struct Region(pub Vec<Block>);

#[derive(Debug, Default)]
pub struct Block {
    pub label: String,
    pub arguments: Vec<ValueId>,
    pub ops: Vec<Op>,
}

pub struct Parameter {
    pub name: String,
    pub value: ValueId,
    /// As it was written. That of its value is the nearest that Tile IR has.
    pub written_type: String,
    pub attributes: Attributes,
}

pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub parameters: Vec<Parameter>,
    /// The `tt.func` itself, whose one region is the body.
    pub op: Op,
}

pub struct Module {
    pub functions: Vec<Function>,
    /// The type of each value.
    pub types: Vec<Type>,
}

impl Module {
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0]
    }
}

impl Op {
    /// The literal at this position, if it is a word or a string.
    pub fn keyword(&self, position: usize) -> Result<&str, Error> {
        match self.literals.get(position) {
            Some(Attribute::Word(word) | Attribute::Text(word)) => Ok(word),
            _ => Err(self.malformed("lacks a keyword")),
        }
    }

    pub fn has_keyword(&self, word: &str) -> bool {
        self.literals.contains(&Attribute::Word(word.into()))
    }

    pub fn integer(&self, name: &str) -> Result<i64, Error> {
        self.attributes.integer(name).ok_or_else(|| self.malformed(&format!("lacks its `{name}`")))
    }

    /// The one value of an `arith.constant`, as it was written.
    pub fn constant(&self) -> Option<&str> {
        let value = match self.literals.first().filter(|_| self.name == "arith.constant")? {
            Attribute::List(elements) if elements.len() == 1 => &elements[0],
            scalar => scalar,
        };
        if let Attribute::Word(word) = value { Some(word) } else { None }
    }

    /// The block of a region that has just one.
    pub fn block(&self, region: usize) -> Result<&Block, Error> {
        match self.regions.get(region).map(|region| &region.0[..]) {
            Some([block]) => Ok(block),
            _ => Err(self.malformed("needs a region of one block")),
        }
    }

    /// It and all operations inside it, in the order of the text.
    pub fn walk(&self) -> Vec<&Self> {
        let inner = self.regions.iter().flat_map(|region| &region.0).flat_map(|block| &block.ops);
        [self].into_iter().chain(inner.flat_map(Self::walk)).collect()
    }

    pub fn has_no_rule(&self) -> Error {
        self.unsupported("there is no rule for it")
    }

    pub fn malformed(&self, problem: &str) -> Error {
        Error::Malformed { line: self.line, problem: format!("`{}` {problem}", self.name) }
    }

    pub fn lacks_type(&self, name: &str) -> Error {
        self.unsupported(format!("Tile IR lacks `{name}`"))
    }

    pub fn misplaced_descriptor(&self) -> Error {
        self.unsupported("Tile IR cannot pass a tensor descriptor through a loop, a branch or a choice")
    }

    pub fn unsupported(&self, why: impl ToString) -> Error {
        Error::Unsupported { operation: self.name.clone(), place: self.place(), why: why.to_string() }
    }

    /// Where it comes from, for messages.
    pub fn place(&self) -> String {
        match &self.source {
            Some(Source { file, line, .. }) => format!("{file}:{line}"),
            None => format!("line {} of the TTIR", self.line),
        }
    }
}

impl Type {
    /// The error names `op`, which needs a tile here.
    pub fn as_tile(&self, op: &Op) -> Result<&TileType, Error> {
        match self {
            Self::Tile(tile) => Ok(tile),
            Self::Descriptor { .. } => Err(op.misplaced_descriptor()),
            Self::Foreign(name) => Err(op.lacks_type(name)),
        }
    }
}
