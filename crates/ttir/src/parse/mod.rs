//! Reads TTIR as Triton prints it.

mod attributes;
mod body;
mod cursor;
mod locations;
mod results;
mod types;

use crate::error::Result;
use crate::ir::{Attributes, Function, Module, Op};
use body::Reader;
use cursor::Cursor;

pub fn module(text: &str) -> Result<Module> {
    let mut reader = Reader::new(locations::Aliases::of(text)?);
    let cursor = &mut Cursor::new(text, 1);
    cursor.skip_blank_lines();
    while cursor.eat("#") {
        cursor.take_while(|character| character != '\n');
        cursor.skip_blank_lines();
    }
    cursor.expect("module")?;
    skip_attributes(cursor)?;
    cursor.expect("{")?;
    let mut functions = Vec::new();
    loop {
        cursor.skip_blank_lines();
        if cursor.eat("}") {
            return Ok(Module { functions, types: reader.types });
        }
        functions.push(function(&mut reader, cursor)?);
    }
}

/// `tt.func public @name(parameters) -> types attributes {…} { body } loc(…)`
fn function(reader: &mut Reader<'_>, cursor: &mut Cursor<'_>) -> Result<Function> {
    let mut op = Op { name: "tt.func".into(), line: cursor.line, ..Op::default() };
    cursor.expect("tt.func")?;
    let is_kernel = !cursor.eat_word("private");
    cursor.eat_word("public");
    cursor.expect("@")?;
    let name = cursor.name()?;
    cursor.expect("(")?;
    let parameters = cursor.list(")", |cursor| reader.parameter(cursor))?;
    // What it returns has these types, so they need not be kept.
    if cursor.eat("->") {
        if cursor.eat("(") {
            cursor.list(")", types::parse)?;
        } else {
            types::parse(cursor)?;
        }
    }
    skip_attributes(cursor)?;
    let arguments = parameters.iter().map(|parameter| parameter.value).collect();
    op.regions.push(reader.region(cursor, arguments)?);
    reader.place(cursor, &mut op)?;
    Ok(Function { name, is_kernel, parameters, op })
}

fn skip_attributes(cursor: &mut Cursor<'_>) -> Result<()> {
    if cursor.eat_word("attributes") {
        attributes::dictionary(cursor, &mut Attributes::default())?;
    }
    Ok(())
}
