//! Expressions in braces, such as `{4 * size}`, by which a `[source]` and its workload follow the axes.

use super::python::Expression;
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use tilespill_core::{pattern, text::shortened};
use tilespill_motifs::params::Value;

/// Of an expression, in a message.
const MOST_SHOWN_BYTES: usize = 120;

/// Values by name.
pub type Values = BTreeMap<String, Value>;

fn braces() -> &'static regex::Regex {
    pattern!(r"\{([^{}]+)\}")
}

pub fn is_in(text: &str) -> bool {
    braces().is_match(text)
}

/// The names that the expressions in `text` use.
pub fn names_in(text: &str) -> Vec<String> {
    let parsed = braces().captures_iter(text).filter_map(|found| Expression::parse(&found[1]).ok());
    parsed.flat_map(|expression| expression.names).collect()
}

/// What is wrong with the first expression in `text` that has no value, whatever the axes are.
pub fn fault_in(text: &str) -> Option<String> {
    braces()
        .captures_iter(text)
        .find_map(|found| Some(refusal(&found[1], &Expression::parse(&found[1]).err()?)))
}

fn refusal(text: &str, why: &str) -> String {
    format!("`{{{}}}` has no value: {why}", shortened(text, MOST_SHOWN_BYTES))
}

/// `text` with each expression replaced by its value.
pub fn fill_in(text: &str, values: &Values) -> Result<String, String> {
    let mut filled = String::new();
    let mut done = 0;
    for found in braces().captures_iter(text) {
        filled += &text[done..found.get_match().start()];
        filled += &as_value(evaluate(&found[1], values)?).to_string();
        done = found.get_match().end();
    }
    Ok(filled + &text[done..])
}

/// A text that is one expression and nothing else gives a value of that expression's type.
pub fn json_of(text: &str, values: &Values) -> Result<Json, String> {
    match braces().captures(text).filter(|found| found.get_match().len() == text.len()) {
        Some(whole) => evaluate(&whole[1], values),
        None => fill_in(text, values).map(Json::String),
    }
}

pub fn value_of(text: &str, values: &Values) -> Result<Value, String> {
    json_of(text, values).map(as_value)
}

/// As in a sweep file, a fraction is kept as its text.
fn as_value(json: Json) -> Value {
    serde_json::from_value(json.clone()).unwrap_or_else(|_| Value::Word(json.to_string()))
}

fn as_json(value: &Value) -> Json {
    let fraction = value.to_string().parse::<serde_json::Number>().ok().filter(serde_json::Number::is_f64);
    fraction.map_or_else(|| json!(value), Json::Number)
}

fn evaluate(text: &str, values: &Values) -> Result<Json, String> {
    let refuse = |why: String| refusal(text, &why);
    let expression = Expression::parse(text).map_err(refuse)?;
    if let Some(name) = expression.names.iter().find(|name| !values.contains_key(*name)) {
        let known: Vec<&str> = values.keys().map(String::as_str).collect();
        return Err(refuse(format!("`{name}` is none of {}", known.join(", "))));
    }
    expression
        .value(&values.iter().map(|(name, value)| (name.as_str(), as_json(value))).collect())
        .map_err(refuse)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values() -> Values {
        Values::from([("size".into(), Value::Number(48)), ("T".into(), Value::Word("bf16".into()))])
    }

    #[test]
    fn a_whole_expression_keeps_its_type_and_a_part_becomes_text() {
        assert_eq!(json_of("{cdiv(100, size)}", &values()), Ok(json!(3)));
        let fraction = Values::from([("scale".into(), Value::Word("0.5".into()))]);
        assert_eq!(json_of("{(4 * scale) | f32}", &fraction), Ok(json!("00000040")));
        assert_eq!(json_of("{2 ** 3 ** 2} {100 + -8 ** 2}", &values()), Ok(json!("512 36")));
        assert_eq!(json_of("{[1, 2][T == 'bf16'] if true else 0}", &values()), Ok(json!(2)));
        assert_eq!(json_of("{size > 32}", &values()), Ok(json!(true)));
        assert_eq!(json_of("*{T}:{size // 3}", &values()), Ok(json!("*bf16:16")));
        assert_eq!(json_of("{size | i32}{2 | f32}", &values()), Ok(json!("3000000000000040")));
    }

    #[test]
    fn what_has_no_value_is_refused() {
        for text in ["{sise}", "{size // 0}", "{cdiv(size, 0)}", "{size +}", "{(size * 2 ** 31) | i32}"] {
            assert!(json_of(text, &values()).is_err(), "{text}");
        }
    }
}
