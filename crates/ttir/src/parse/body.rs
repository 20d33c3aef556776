//! Reads regions and their operations, and gives each name its value.
//!
//! Each operation has a syntax of its own, and Triton changes these between releases. All are made of
//! the same few parts, though, so one grammar reads them, and also those that are not known here.

use super::locations::{Aliases, users_place};
use super::{attributes, cursor::Cursor, results::Signature, types};
use crate::error::Result;
use crate::ir::{Attributes, Block, Op, Parameter, Region, Successor, Type, ValueId};
use std::collections::HashMap;

/// No operation of Triton's has nearly as many results.
const MAX_RESULTS: u32 = 1 << 14;

pub struct Reader<'a> {
    aliases: Aliases<'a>,
    /// MLIR uses a name again only where its earlier value is out of reach, so one table is enough.
    names: HashMap<String, ValueId>,
    pub types: Vec<Type>,
}

/// Which list the next type of an operation belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Types {
    NotBegun,
    Stated,
    Yielded,
}

impl<'a> Reader<'a> {
    pub fn new(aliases: Aliases<'a>) -> Self {
        Self { aliases, names: HashMap::new(), types: Vec::new() }
    }

    fn define(&mut self, name: String, its_type: Type) -> ValueId {
        let value = ValueId(self.types.len());
        self.types.push(its_type);
        self.names.insert(name, value);
        value
    }

    fn look_up(&self, cursor: &Cursor<'_>, name: &str) -> Result<ValueId> {
        self.names.get(name).copied().ok_or_else(|| cursor.error(format!("`%{name}` is not defined")))
    }

    fn operand(&self, cursor: &mut Cursor<'_>) -> Result<ValueId> {
        let name = value_name(cursor)?;
        self.look_up(cursor, &name)
    }

    /// `%name: type {attributes} loc(…)`
    pub fn parameter(&mut self, cursor: &mut Cursor<'_>) -> Result<Parameter> {
        let name = value_name(cursor)?;
        cursor.expect(":")?;
        let start = cursor.rest();
        let value = self.define(name.clone(), types::parse(cursor)?);
        let written_type = start[..start.len() - cursor.rest().len()].trim().into();
        let mut its_attributes = Attributes::default();
        if cursor.sees("{") {
            attributes::dictionary(cursor, &mut its_attributes)?;
        }
        self.aliases.location(cursor)?;
        Ok(Parameter { name, value, written_type, attributes: its_attributes })
    }

    /// `arguments` are the entry block's, where the operation itself has named them.
    pub fn region(&mut self, cursor: &mut Cursor<'_>, arguments: Vec<ValueId>) -> Result<Region> {
        cursor.expect("{")?;
        cursor.skip_blank_lines();
        let mut blocks = Vec::new();
        let mut block =
            if cursor.sees("^") { self.label(cursor)? } else { Block { arguments, ..Block::default() } };
        loop {
            cursor.skip_blank_lines();
            if cursor.eat("}") {
                blocks.push(block);
                return Ok(Region(blocks));
            } else if cursor.sees("^") {
                blocks.push(block);
                block = self.label(cursor)?;
            } else {
                block.ops.push(cursor.nested(|cursor| self.operation(cursor))?);
            }
        }
    }

    /// `^name(parameters):`
    fn label(&mut self, cursor: &mut Cursor<'_>) -> Result<Block> {
        cursor.expect("^")?;
        let mut block = Block { label: cursor.word()?.into(), ..Block::default() };
        if cursor.eat("(") {
            block.arguments = cursor.list(")", |cursor| Ok(self.parameter(cursor)?.value))?;
        }
        cursor.expect(":")?;
        Ok(block)
    }

    fn operation(&mut self, cursor: &mut Cursor<'_>) -> Result<Op> {
        let names = if cursor.sees("%") { cursor.list("=", result_names)?.concat() } else { Vec::new() };
        let mut op = Op { line: cursor.line, name: cursor.name()?, ..Op::default() };
        let signature = self.parts(cursor, &mut op)?;
        for (index, name) in names.into_iter().enumerate() {
            op.results.push(self.define(name, signature.result(&op.name, index)));
        }
        Ok(op)
    }

    /// All that follows an operation's name.
    fn parts(&mut self, cursor: &mut Cursor<'_>, op: &mut Op) -> Result<Signature> {
        let mut signature = Signature::default();
        let mut section = Types::NotBegun;
        let mut region_arguments = Vec::new();
        while !cursor.is_at_line_end() {
            if cursor.sees("%") {
                self.operand_or_argument(cursor, op, &mut region_arguments)?;
            } else if cursor.eat("^") {
                op.successors.push(self.successor(cursor)?);
            } else if cursor.sees_region() {
                op.regions.push(self.region(cursor, std::mem::take(&mut region_arguments))?);
            } else if cursor.sees("{") {
                attributes::dictionary(cursor, &mut op.attributes)?;
            } else if cursor.sees("loc(") {
                self.place(cursor, op)?;
            } else if cursor.eat(":") {
                section = Types::Stated;
            } else if cursor.eat("->") || (section == Types::Stated && cursor.eat_word("to")) {
                section = Types::Yielded;
            } else if section == Types::Stated && types::is_next(cursor) {
                signature.stated.push(types::parse(cursor)?);
            } else if section == Types::Yielded && types::is_next(cursor) {
                signature.yielded.push(types::parse(cursor)?);
            } else if !["(", ")", "[", "]", "<", ">", ",", "*"].iter().any(|mark| cursor.eat(mark)) {
                literal_or_attribute(cursor, op)?;
            }
        }
        Ok(signature)
    }

    pub fn place(&self, cursor: &mut Cursor<'_>, op: &mut Op) -> Result<()> {
        op.source = users_place(self.aliases.location(cursor)?);
        Ok(())
    }

    /// A loop writes `%argument = %operand` for each value that its body starts from.
    fn operand_or_argument(
        &mut self,
        cursor: &mut Cursor<'_>,
        op: &mut Op,
        region_arguments: &mut Vec<ValueId>,
    ) -> Result<()> {
        let name = value_name(cursor)?;
        if cursor.eat("=") {
            let first = self.operand(cursor)?;
            op.operands.push(first);
            region_arguments.push(self.define(name, self.types[first.0].clone()));
        } else {
            op.operands.push(self.look_up(cursor, &name)?);
        }
        Ok(())
    }

    /// `name(%a, %b : i32, i32)`
    fn successor(&self, cursor: &mut Cursor<'_>) -> Result<Successor> {
        let mut successor = Successor { label: cursor.word()?.into(), arguments: Vec::new() };
        if cursor.eat("(") {
            successor.arguments = cursor.list(":", |cursor| self.operand(cursor))?;
            cursor.list(")", types::parse)?;
        }
        Ok(successor)
    }
}

/// `%name`, or `%name#1` for one of several results.
fn value_name(cursor: &mut Cursor<'_>) -> Result<String> {
    cursor.expect("%")?;
    let name = cursor.word()?;
    Ok(if cursor.eat("#") { format!("{name}#{}", cursor.number()?) } else { name.into() })
}

/// `%name`, or `%name:2` for several.
fn result_names(cursor: &mut Cursor<'_>) -> Result<Vec<String>> {
    let name = value_name(cursor)?;
    if !cursor.eat(":") {
        return Ok(vec![name]);
    }
    match cursor.number()? {
        count @ ..MAX_RESULTS => Ok((0..count).map(|index| format!("{name}#{index}")).collect()),
        count => Err(cursor.error(format!("{count} results are too many"))),
    }
}

/// `keyword`, or `name = value`.
fn literal_or_attribute(cursor: &mut Cursor<'_>, op: &mut Op) -> Result<()> {
    let name = cursor.next_word();
    let literal = attributes::value(cursor)?;
    if cursor.eat("=") {
        op.attributes.0.insert(name.into(), attributes::value(cursor)?);
    } else {
        op.literals.push(literal);
    }
    Ok(())
}
