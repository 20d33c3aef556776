//! Reads attributes.

use super::{cursor::Cursor, types};
use crate::error::Result;
use crate::ir::{Attribute, Attributes};

/// `{name = value : type, flag}`, whose entries are added to `attributes`.
pub fn dictionary(cursor: &mut Cursor<'_>, attributes: &mut Attributes) -> Result<()> {
    cursor.expect("{")?;
    let entries = cursor.list("}", |cursor| {
        let name = cursor.name()?;
        Ok((name, if cursor.eat("=") { typed_value(cursor)? } else { Attribute::Opaque }))
    })?;
    attributes.0.extend(entries);
    Ok(())
}

fn typed_value(cursor: &mut Cursor<'_>) -> Result<Attribute> {
    let parsed = value(cursor)?;
    if cursor.eat(":") {
        types::parse(cursor)?;
    }
    Ok(parsed)
}

pub fn value(cursor: &mut Cursor<'_>) -> Result<Attribute> {
    cursor.nested(|cursor| {
        if cursor.sees("\"") {
            cursor.string().map(Attribute::Text)
        } else if cursor.eat("@") {
            cursor.name().map(Attribute::Word)
        } else if cursor.eat("[") {
            cursor.list("]", typed_value).map(Attribute::List)
        } else if cursor.eat("dense<") {
            dense(cursor)
        } else if cursor.eat("array<") {
            types::parse(cursor)?;
            cursor.eat(":");
            cursor.list(">", value).map(Attribute::List)
        } else if cursor.sees("{") {
            dictionary(cursor, &mut Attributes::default()).map(|()| Attribute::Opaque)
        } else {
            let is_a_dialects = cursor.eat("#");
            let word = cursor.word()?;
            let is_plain = cursor.angle_brackets()?.is_empty() && !is_a_dialects;
            Ok(if is_plain { Attribute::Word(word.into()) } else { Attribute::Opaque })
        }
    })
}

fn dense(cursor: &mut Cursor<'_>) -> Result<Attribute> {
    let elements = match value(cursor)? {
        Attribute::List(elements) => elements,
        same_for_all => vec![same_for_all],
    };
    cursor.expect(">")?;
    Ok(Attribute::List(elements))
}
