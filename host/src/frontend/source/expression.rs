//! Expressions in braces, such as `{4 * size}`, by which a `[source]` and its workload follow the axes.

use crate::base::text::pattern;
use crate::motif::params::Value;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, value::Serde};
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use std::sync::LazyLock;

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
    let mut names = Vec::new();
    for found in braces().captures_iter(text) {
        if let Ok(expression) = ENVIRONMENT.compile_expression_owned(found[1].to_owned()) {
            names.extend(expression.undeclared_variables(false));
        }
    }
    names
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
    let refuse = |why: &str| format!("`{{{text}}}` has no value: {why}");
    let failed = |error: Error| refuse(&error.detail().map_or(error.kind().to_string(), String::from));
    let expression = ENVIRONMENT.compile_expression_owned(text.to_owned()).map_err(failed)?;
    for name in expression.undeclared_variables(false) {
        if name != CEILING_DIVISION && !values.contains_key(&name) {
            let known: Vec<&str> = values.keys().map(String::as_str).collect();
            return Err(refuse(&format!("`{name}` is none of {}", known.join(", "))));
        }
    }
    let typed: BTreeMap<&String, Json> = values.iter().map(|(name, value)| (name, as_json(value))).collect();
    let value = expression.eval(Serde(typed)).map_err(failed)?;
    serde_json::to_value(&value).map_err(|error| refuse(&error.to_string()))
}

const CEILING_DIVISION: &str = "cdiv";

/// The filters give a number's bytes as a workload's `bytes` field wants them.
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_function(CEILING_DIVISION, ceiling_division);
    environment.add_filter("i32", |number: i32| hex::encode(number.to_le_bytes()));
    environment.add_filter("i64", |number: i64| hex::encode(number.to_le_bytes()));
    environment.add_filter("f32", |number: f64| hex::encode((number as f32).to_le_bytes()));
    environment
});

fn ceiling_division(dividend: u64, divisor: u64) -> Result<u64, Error> {
    if divisor == 0 {
        return Err(Error::new(ErrorKind::InvalidOperation, "it divides by zero"));
    }
    Ok(dividend.div_ceil(divisor))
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
