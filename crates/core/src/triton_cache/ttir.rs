//! What the text of TTIR shows of the constants and types that its kernel was specialised for.
//!
//! The names and values of `tl.constexpr` parameters are not recorded, but their effects are.

use crate::{files, pattern};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The shapes of its matrix products as MxNxK, or if it has none, that of its largest tensor.
    pub tiles: Vec<String>,
    /// The element types that its pointers and descriptors point to, each once.
    pub types: Vec<String>,
    /// The type of each argument by its name, with `:16` if it is known to be a multiple of 16.
    pub arguments: BTreeMap<String, String>,
    pub constants: BTreeSet<String>,
    /// The names of its operations, in their order.
    pub operations: Vec<String>,
    /// The name and line of the source file.
    pub place: Option<String>,
    /// Of all but its source locations.
    pub digest: String,
}

impl Outline {
    pub fn of(ttir: &str) -> Self {
        let code = without_locations(ttir);
        let signature = code.lines().find(|line| line.contains("tt.func public")).unwrap_or_default();
        let constants = pattern!(r"arith\.constant (?:dense<)?(-?[0-9][0-9a-zA-Z.+-]*)").captures_iter(&code);
        let place = pattern!(r#"#loc = loc\("(?:[^"\n]*/)?([^"/\n]*)":([0-9]+)"#).captures(ttir);
        Self {
            tiles: tiles(&code),
            types: element_types(signature),
            arguments: arguments(signature),
            constants: constants.map(|found| plain_number(&found[1])).collect(),
            operations: operations(&code),
            place: place.map(|found| format!("{}:{}", &found[1], &found[2])),
            digest: files::short_digest(&[code.as_bytes()]),
        }
    }
}

fn without_locations(ttir: &str) -> String {
    let mut code = String::new();
    for line in ttir.lines().filter(|line| !line.starts_with("#loc")) {
        code += &pattern!(r" loc\((?:[^()]|\([^()]*\))*\)").replace_all(line, "");
        code.push('\n');
    }
    code
}

fn push_if_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn tiles(code: &str) -> Vec<String> {
    let product =
        pattern!(r"tt\.dot.* : tensor<(?:[0-9]+x)?[0-9]+x([0-9]+)x[a-z].* -> tensor<((?:[0-9]+x)+)[a-z]");
    let mut products = Vec::new();
    for found in product.captures_iter(code) {
        push_if_new(&mut products, format!("{}{}", &found[2], &found[1]));
    }
    if !products.is_empty() {
        return products;
    }
    let shapes: BTreeSet<&str> =
        pattern!(r"tensor<[0-9]+(?:x[0-9]+)*").find_iter(code).map(|found| found.as_str()).collect();
    let shapes = shapes.into_iter().map(|shape| shape.trim_start_matches("tensor<"));
    let largest = shapes.max_by_key(|shape| (elements(shape), Reverse(shape.len())));
    largest.map(String::from).into_iter().collect()
}

fn elements(shape: &str) -> u64 {
    shape.split('x').filter_map(|side| side.parse().ok()).fold(1, u64::saturating_mul)
}

fn element_types(signature: &str) -> Vec<String> {
    let mut types = Vec::new();
    let pointee = pattern!(r"!tt\.(?:ptr|tensordesc)<(?:tensor<)?(?:[0-9]+x)*([a-zA-Z0-9]+)");
    for found in pointee.captures_iter(signature) {
        push_if_new(&mut types, found[1].into());
    }
    types
}

fn arguments(signature: &str) -> BTreeMap<String, String> {
    let mut arguments = BTreeMap::new();
    for found in pattern!(r"%([\w.$-]+): ([^ ,)]+)(?: \{([^}]*)\})?").captures_iter(signature) {
        let mut kind = pattern!(r"^!tt\.ptr<(\w+)>?").replace(&found[2], "*$1").into_owned();
        let attributes = found.get(3).map_or("", |attributes| attributes.as_str());
        if let Some(divisor) = pattern!(r"tt\.divisibility = ([0-9]+)").captures(attributes) {
            kind += &format!(":{}", &divisor[1]);
        }
        arguments.insert(found[1].into(), kind);
    }
    arguments
}

/// MLIR writes 0.5 as 5.000000e-01.
fn plain_number(text: &str) -> String {
    match text.parse::<f32>() {
        Ok(number) if text.contains('.') => format!("{number:?}"),
        _ => text.into(),
    }
}

fn operations(code: &str) -> Vec<String> {
    let operation = pattern!(r#"(?m)^ *(?:%[^=\n]*= )?"?([a-z]+\.[a-z_0-9.]+)"#);
    let ends_a_region = |name: &String| name.ends_with(".return") || name == "scf.yield";
    operation
        .captures_iter(code)
        .map(|found| found[1].to_owned())
        .filter(|name| !ends_a_region(name))
        .collect()
}
