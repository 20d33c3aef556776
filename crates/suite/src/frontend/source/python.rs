//! The part of Python that expressions are written in, with Python's own precedence and rounding.

use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{BoolOp, CmpOp, Expr, Number, Operator, UnaryOp};
use serde_json::{Value, json};
use std::cmp::Ordering;
use std::collections::BTreeMap;

const MOST_CHARACTERS: usize = 2000;
/// Of operations inside each other, which bounds the stack. A sum is as deep as it has terms.
const MOST_DEPTH: usize = 150;
const CEILING_DIVISION: &str = "cdiv";
/// After `|`, they give a number's bytes as a workload's `bytes` field wants them.
const FILTERS: [&str; 3] = ["i32", "i64", "f32"];
const TOO_LARGE: &str = "a number in it is too large";
const BY_ZERO: &str = "it divides by zero";

pub struct Expression {
    tree: Expr,
    /// The variables that it uses.
    pub names: Vec<String>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.chars().count() > MOST_CHARACTERS {
            return Err(format!("it is longer than the limit of {MOST_CHARACTERS} characters"));
        }
        let parsed =
            ruff_python_parser::parse_expression(text.trim()).map_err(|error| error.error.to_string())?;
        let mut survey = NameCollector::default();
        survey.visit_expr(parsed.expr());
        if survey.is_too_deep {
            return Err(format!("it chains more operations than the limit of {MOST_DEPTH}"));
        }
        Ok(Self { tree: parsed.into_expr(), names: survey.names })
    }

    pub fn value(&self, variables: &BTreeMap<&str, Value>) -> Result<Value, String> {
        Bindings(variables).value(&self.tree)
    }
}

#[derive(Default)]
struct NameCollector {
    names: Vec<String>,
    depth: usize,
    is_too_deep: bool,
}

impl<'a> Visitor<'a> for NameCollector {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.depth += 1;
        match (expression, filtered(expression)) {
            _ if self.depth > MOST_DEPTH => self.is_too_deep = true,
            (_, Some((number, _))) => self.visit_expr(number),
            (Expr::Call(call), _) => self.visit_arguments(&call.arguments),
            (Expr::Name(name), _) if name.id.parse::<bool>().is_err() => self.names.push(name.id.to_string()),
            _ => walk_expr(self, expression),
        }
        self.depth -= 1;
    }
}

/// The two sides of `number | filter`.
fn filtered(expression: &Expr) -> Option<(&Expr, &str)> {
    let pipe = expression.as_bin_op_expr().filter(|it| it.op == Operator::BitOr)?;
    let filter = pipe.right.as_name_expr()?.id.as_str();
    FILTERS.contains(&filter).then_some((&pipe.left, filter))
}

struct Bindings<'a>(&'a BTreeMap<&'a str, Value>);

impl Bindings<'_> {
    fn value(&self, expression: &Expr) -> Result<Value, String> {
        if let Some((number, filter)) = filtered(expression) {
            return bytes_of(&self.value(number)?, filter).map(|bytes| hex::encode(bytes).into());
        }
        let all = |items: &[Expr]| items.iter().map(|item| self.value(item)).collect::<Result<Vec<_>, _>>();
        Ok(match expression {
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(whole) => whole.as_i64().ok_or(TOO_LARGE)?.into(),
                Number::Float(fraction) => finite(*fraction)?,
                Number::Complex { .. } => return Err("it has a complex number".into()),
            },
            Expr::BooleanLiteral(literal) => literal.value.into(),
            Expr::StringLiteral(literal) => literal.value.to_str().into(),
            // A sweep file's own `true` and `false` are good too.
            Expr::Name(name) => match self.0.get(name.id.as_str()) {
                Some(value) => value.clone(),
                None => name.id.parse::<bool>().map_err(|_| format!("`{}` has no value", name.id))?.into(),
            },
            Expr::List(list) => all(&list.elts)?.into(),
            Expr::Tuple(tuple) => all(&tuple.elts)?.into(),
            Expr::Subscript(subscript) => {
                item(&self.value(&subscript.value)?, whole(&self.value(&subscript.slice)?)?)?
            }
            Expr::UnaryOp(unary) => match (unary.op, self.value(&unary.operand)?) {
                (UnaryOp::Not, value) => (!is_true(&value)).into(),
                (UnaryOp::Invert, value) => (!whole(&value)?).into(),
                (UnaryOp::UAdd, value) => arithmetic(&json!(1), Operator::Mult, &value)?,
                (UnaryOp::USub, value) => arithmetic(&json!(-1), Operator::Mult, &value)?,
            },
            Expr::BinOp(binary) => {
                arithmetic(&self.value(&binary.left)?, binary.op, &self.value(&binary.right)?)?
            }
            Expr::BoolOp(chain) => self.first_that_decides(&chain.values, chain.op == BoolOp::Or)?,
            Expr::Compare(chain) => self.all_hold(&chain.left, &chain.ops, &chain.comparators)?.into(),
            Expr::If(choice) => {
                self.value(if is_true(&self.value(&choice.test)?) { &choice.body } else { &choice.orelse })?
            }
            Expr::Call(call) if call.func.as_name_expr().is_some_and(|name| name.id == CEILING_DIVISION) => {
                let [dividend, divisor] = &all(&call.arguments.args)?[..] else {
                    return Err(format!("`{CEILING_DIVISION}` takes two whole numbers"));
                };
                fitting(-floor_division(-i128::from(whole(dividend)?), whole(divisor)?.into())?)?
            }
            _ => {
                return Err(format!(
                    "it may have only arithmetic, comparisons, `if`, lists and `{CEILING_DIVISION}`"
                ));
            }
        })
    }

    fn first_that_decides(&self, operands: &[Expr], deciding: bool) -> Result<Value, String> {
        let mut value = Value::Null;
        for operand in operands {
            value = self.value(operand)?;
            if is_true(&value) == deciding {
                break;
            }
        }
        Ok(value)
    }

    fn all_hold(&self, first: &Expr, comparisons: &[CmpOp], others: &[Expr]) -> Result<bool, String> {
        let mut left = self.value(first)?;
        for (&comparison, right) in comparisons.iter().zip(others) {
            let right = self.value(right)?;
            if !holds(&left, comparison, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }
}

fn is_true(value: &Value) -> bool {
    real(value).map_or(*value != json!("") && *value != json!([]) && !value.is_null(), |number| number != 0.0)
}

fn whole(value: &Value) -> Result<i64, String> {
    value.as_i64().or(value.as_bool().map(i64::from)).ok_or_else(|| format!("{value} is no whole number"))
}

fn real(value: &Value) -> Result<f64, String> {
    value.as_f64().or(value.as_bool().map(f64::from)).ok_or_else(|| format!("{value} is no number"))
}

fn fitting(number: i128) -> Result<Value, String> {
    Ok(i64::try_from(number).map_err(|_| TOO_LARGE)?.into())
}

fn finite(number: f64) -> Result<Value, String> {
    serde_json::Number::from_f64(number).map(Value::Number).ok_or("it gives no finite number".into())
}

fn item(list: &Value, index: i64) -> Result<Value, String> {
    let items = list.as_array().ok_or_else(|| format!("{list} is no list"))?;
    let place = usize::try_from(if index < 0 { index + items.len() as i64 } else { index });
    place
        .ok()
        .and_then(|place| items.get(place).cloned())
        .ok_or_else(|| format!("{list} has no item {index}"))
}

fn floor_division(dividend: i128, divisor: i128) -> Result<i128, &'static str> {
    (dividend * divisor.signum()).checked_div_euclid(divisor.abs()).ok_or(BY_ZERO)
}

fn arithmetic(left: &Value, operator: Operator, right: &Value) -> Result<Value, String> {
    if let (Some(start), Operator::Add, Some(end)) = (left.as_str(), operator, right.as_str()) {
        return Ok(format!("{start}{end}").into());
    }
    match (whole(left), operator, whole(right)) {
        (_, Operator::Div, _) | (_, Operator::Pow, Ok(..0)) | (Err(_), ..) | (.., Err(_)) => {
            of_reals(real(left)?, operator, real(right)?)
        }
        (Ok(left), _, Ok(right)) => fitting(of_wholes(left.into(), operator, right.into())?),
    }
}

fn of_wholes(left: i128, operator: Operator, right: i128) -> Result<i128, &'static str> {
    let count = || u32::try_from(right).map_err(|_| "a shift or a power is negative, or too large");
    Ok(match operator {
        Operator::Add => left + right,
        Operator::Sub => left - right,
        Operator::Mult => left * right,
        Operator::FloorDiv => floor_division(left, right)?,
        Operator::Mod => left - right * floor_division(left, right)?,
        Operator::Pow => left.checked_pow(count()?).ok_or(TOO_LARGE)?,
        Operator::LShift => left << count()?.min(64),
        Operator::RShift => left >> count()?.min(64),
        Operator::BitAnd => left & right,
        Operator::BitOr => left | right,
        Operator::BitXor => left ^ right,
        Operator::Div | Operator::MatMult => return Err("numbers have no `@`"),
    })
}

fn of_reals(left: f64, operator: Operator, right: f64) -> Result<Value, String> {
    // The remainder is exact, and takes the divisor's sign.
    let rest = left % right;
    let remainder = if rest * right < 0.0 { rest + right } else { rest };
    finite(match operator {
        Operator::Div | Operator::FloorDiv | Operator::Mod if right == 0.0 => return Err(BY_ZERO.into()),
        Operator::Add => left + right,
        Operator::Sub => left - right,
        Operator::Mult => left * right,
        Operator::Div => left / right,
        Operator::FloorDiv => ((left - remainder) / right).round(),
        Operator::Mod => remainder,
        Operator::Pow => left.powf(right),
        _ => return Err(format!("`{operator}` takes whole numbers")),
    })
}

fn holds(left: &Value, comparison: CmpOp, right: &Value) -> Result<bool, String> {
    if left.is_array() {
        return Err("lists are not compared".into());
    }
    // A large whole number has no exact float, but a large float is whole.
    let exactly = |value: &Value| {
        whole(value)
            .map(i128::from)
            .ok()
            .or(value.as_f64().filter(|it| it.fract() == 0.0).map(|it| it as i128))
            .ok_or(())
    };
    let order = |right: &Value| match (exactly(left), exactly(right)) {
        (Ok(left), Ok(right)) => Ok(left.cmp(&right)),
        _ => Ok::<_, String>(real(left)?.partial_cmp(&real(right)?).unwrap_or(Ordering::Equal)),
    };
    let equals = |right: &Value| order(right).map_or(left == right, Ordering::is_eq);
    let is_among =
        || Ok::<_, String>(right.as_array().ok_or_else(|| format!("{right} is no list"))?.iter().any(equals));
    Ok(match comparison {
        CmpOp::Eq => equals(right),
        CmpOp::NotEq => !equals(right),
        CmpOp::Lt => order(right)?.is_lt(),
        CmpOp::LtE => order(right)?.is_le(),
        CmpOp::Gt => order(right)?.is_gt(),
        CmpOp::GtE => order(right)?.is_ge(),
        CmpOp::In => is_among()?,
        CmpOp::NotIn => !is_among()?,
        CmpOp::Is | CmpOp::IsNot => return Err("compare with `==`, and not with `is`".into()),
    })
}

fn bytes_of(number: &Value, filter: &str) -> Result<Vec<u8>, String> {
    // A quotient that comes out even is as good as a whole number.
    let integer = || {
        whole(number)
            .or_else(|why| real(number).ok().filter(|it| it.fract() == 0.0).map(|it| it as i64).ok_or(why))
    };
    Ok(match filter {
        "i32" => i32::try_from(integer()?)
            .map_err(|_| format!("{number} does not fit in an i32"))?
            .to_le_bytes()
            .into(),
        "i64" => integer()?.to_le_bytes().into(),
        _ => (real(number)? as f32).to_le_bytes().into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{process::Command, time::Duration};
    use tilespill_core::process;

    fn random(depth: u32, random: &mut fastrand::Rng) -> String {
        let operators = "+ - * // % / & | ^ >> < == >= and or".split(' ');
        let mut text = String::new();
        for place in 0..random.usize(1..4) {
            if place > 0 {
                text += &format!(" {} ", random.choice(Vec::from_iter(operators.clone())).unwrap());
            }
            text += random.choice(["", "", "", "-", "~"]).unwrap();
            text += &match random.u32(0..if depth == 0 { 4 } else { 6 }) {
                0 => "size".into(),
                1 => format!("{} ** {} ** 2", random.u32(0..4), random.i32(-1..3)),
                2 => "2.5".into(),
                3 => random.u32(0..9).to_string(),
                _ => format!("({})", self::random(depth - 1, random)),
            };
        }
        text
    }

    #[test]
    fn random_expressions_have_the_values_that_python_gives_them() {
        let mut seeded = fastrand::Rng::with_seed(1);
        let texts: Vec<String> = (0..1500).map(|_| random(2, &mut seeded)).collect();
        let script = "import json, sys\nfor text in sys.argv[1:]:\n try: value = eval(text, {'size': 48})\n \
            except (ArithmeticError, TypeError, ValueError): value = None\n print(json.dumps(value))";
        let printed =
            process::ask(Command::new("python3").args(["-c", script]).args(&texts), Duration::from_secs(60));
        let variables = BTreeMap::from([("size", json!(48))]);
        let mut valued = 0;
        for (text, line) in texts.iter().zip(printed.unwrap().lines()) {
            let ours = Expression::parse(text).unwrap().value(&variables).unwrap_or_default();
            // In Python, `&` of two truths is a truth.
            let plain = |value: &Value| (real(value).ok(), value.is_f64());
            assert_eq!(plain(&ours), plain(&serde_json::from_str(line).unwrap()), "{text}");
            valued += usize::from(!ours.is_null());
        }
        assert!(valued > 700, "{valued}");
    }

    #[test]
    fn the_longest_expression_fits_the_stack_and_a_longer_one_is_refused() {
        let value = |text: String| Expression::parse(&text)?.value(&BTreeMap::new());
        assert_eq!(value("-".repeat(149) + "1"), Ok(json!(-1)));
        assert_eq!(value(["1"; 150].join("+")), Ok(json!(150)));
        for text in ["-".repeat(1999) + "1", ["1"; 1000].join("+"), ["1"; 10_000].join("+")] {
            assert!(value(text).is_err_and(|why| why.contains("than the limit of")));
        }
        assert_eq!(value("(".repeat(999) + "1" + &")".repeat(999)).unwrap_or(json!(1)), 1);
    }
}
