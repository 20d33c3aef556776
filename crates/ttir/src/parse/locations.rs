//! Reads `loc(…)`, which says where in the Python source an operation came from.

use super::cursor::Cursor;
use crate::error::Result;
use crate::ir::Source;
use std::collections::HashMap;

/// Calls that go deeper than this lose their innermost places.
const MAX_CALLS: usize = 32;

/// A place, and then the places that called it.
pub type Stack = Vec<Source>;

/// What each `#loc12` stands for.
#[derive(Default)]
pub struct Aliases<'a>(HashMap<&'a str, Stack>);

impl<'a> Aliases<'a> {
    /// Most aliases are defined below the module that uses them, so they are read first.
    pub fn of(text: &'a str) -> Result<Self> {
        let mut aliases = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            let cursor = &mut Cursor::new(line, number);
            if cursor.eat("#") {
                let name = cursor.word()?;
                cursor.expect("=")?;
                let stack = aliases.location(cursor)?;
                aliases.0.insert(name, stack);
            }
        }
        Ok(aliases)
    }

    /// The location that stands here. It is empty if there is none, or if it is unknown.
    pub fn location(&self, cursor: &mut Cursor<'_>) -> Result<Stack> {
        if !cursor.eat("loc(") {
            return Ok(Stack::new());
        }
        let mut stack = self.stack(cursor)?;
        cursor.expect(")")?;
        stack.drain(..stack.len().saturating_sub(MAX_CALLS));
        Ok(stack)
    }

    fn stack(&self, cursor: &mut Cursor<'_>) -> Result<Stack> {
        cursor.nested(|cursor| {
            if cursor.eat("#") {
                Ok(self.0.get(cursor.word()?).cloned().unwrap_or_default())
            } else if cursor.eat("callsite(") {
                let callee = self.stack(cursor)?;
                cursor.expect("at")?;
                let callers = self.stack(cursor)?;
                cursor.expect(")")?;
                Ok([callee, callers].concat())
            } else if cursor.eat("fused") {
                cursor.angle_brackets()?;
                cursor.expect("[")?;
                let merged = cursor.list("]", |cursor| self.stack(cursor))?;
                Ok(merged.into_iter().find(|stack| !stack.is_empty()).unwrap_or_default())
            } else if cursor.eat("unknown") {
                Ok(Stack::new())
            } else {
                self.file_or_name(cursor)
            }
        })
    }

    /// `"file":line:column`, or the `"name"` of a variable with perhaps its place in brackets.
    fn file_or_name(&self, cursor: &mut Cursor<'_>) -> Result<Stack> {
        let file = cursor.string()?;
        if cursor.eat("(") {
            let stack = self.stack(cursor)?;
            cursor.expect(")")?;
            return Ok(stack);
        }
        if !cursor.eat(":") {
            return Ok(Stack::new());
        }
        let line = cursor.number()?;
        let column = if cursor.eat(":") { cursor.number()? } else { 0 };
        Ok(vec![Source { file, line, column }])
    }
}

/// The innermost place that lies in the same file as the outermost: the user's line, not that of
/// a function of Triton's own that it calls.
pub fn users_place(stack: Stack) -> Option<Source> {
    let file = stack.last()?.file.clone();
    stack.into_iter().find(|source| source.file == file)
}
