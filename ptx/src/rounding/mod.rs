//! Holds a kernel's rounding.
//!
//! ptxas may fuse a float `mul` and an `add` or `sub` that state no rounding, and which ones it fuses changes with its flags, its
//! release and the shape of the loops. PTX in which every such instruction has `.rn`, or has become an `fma.rn`, rounds alike in
//! all builds. Which products a build has fused is only guessed here. A guess is right if it assembles to that build's instructions.

mod division;
mod products;

use crate::edit;
use crate::pattern;
use crate::scan::{Entry, Module};
use crate::statement::{self, Located, Statement};
use products::{Product, Products};
use std::collections::BTreeSet;
use std::ops::Range;

/// A guess at what ptxas fuses. Each takes the products that only sums use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fusion {
    /// The sums may lie in other basic blocks than the product.
    across_blocks: bool,
    /// The product that ends a `div.full` counts as one.
    with_divisions: bool,
}

impl Fusion {
    /// The likeliest first.
    pub const GUESSES: [Self; 4] = [
        Self { across_blocks: false, with_divisions: true },
        Self { across_blocks: false, with_divisions: false },
        Self { across_blocks: true, with_divisions: true },
        Self { across_blocks: true, with_divisions: false },
    ];
}

/// A float `mul`, `add` or `sub` that states no rounding.
#[derive(Clone, Copy)]
struct Loose<'a> {
    is_product: bool,
    /// Such as `.ftz.f32`.
    modifiers: &'a str,
}

impl<'a> Loose<'a> {
    fn of(statement: &Statement<'a>) -> Option<Self> {
        let (operation, modifiers) = statement.opcode.split_at(statement.opcode.find('.')?);
        let is_arithmetic = matches!(operation, "mul" | "add" | "sub") && statement.operands.len() == 3;
        let is_loose = || pattern!(r"\A(?:\.ftz|\.sat|\.(?:f64|f32|b?f16)(?:x2)?)+\z").is_match(modifiers);
        (is_arithmetic && is_loose()).then_some(Self { is_product: operation == "mul", modifiers })
    }

    /// Such as `f32`.
    fn float(self) -> &'a str {
        self.modifiers.rsplit('.').next().unwrap_or_default()
    }

    fn bits(self) -> u32 {
        match self.float() {
            "f64" | "f32x2" => 64,
            "f16" | "bf16" => 16,
            _ => 32,
        }
    }
}

/// Whether two builds of it may round differently.
pub fn is_left_to_ptxas(module: &Module<'_>, entry: &Entry) -> bool {
    pattern!(r"\b(?:mul|add|sub)(?:\.ftz|\.sat)*\.(?:f64|f32|b?f16)").is_match(&module.code_reached(entry))
}

/// `text` with the rounding of one entry, and of the functions that it calls, written out as `fusion` guesses it.
pub fn pinned(text: &str, entry_name: &str, fusion: Fusion) -> String {
    let expanded;
    let mut text = text;
    if fusion.with_divisions {
        expanded = edit_bodies(text, entry_name, division::expand_those_that_are_summed);
        text = &expanded;
    }
    edit_bodies(text, entry_name, |statements, edits| pin(statements, fusion, edits))
}

/// The changes to one body.
#[derive(Default)]
struct Edits {
    /// The name of each new register, after its type.
    registers: BTreeSet<String>,
    replacements: Vec<(Range<usize>, String)>,
}

impl Edits {
    fn register(&mut self, kind: &str, name: String) -> String {
        self.registers.insert(format!(".{kind} {name}"));
        name
    }
}

fn edit_bodies(text: &str, entry_name: &str, change: impl Fn(&[Located<'_>], &mut Edits)) -> String {
    let module = Module::new(text);
    let mut replacements = Vec::new();
    for body in module.entry(entry_name).iter().flat_map(|entry| module.bodies_reached(entry)) {
        let mut edits = Edits::default();
        change(&statement::in_body(&module, body.clone()), &mut edits);
        let declarations = edits.registers.iter().map(|register| format!("\n\t.reg {register};"));
        replacements.push((body.start + 1..body.start + 1, declarations.collect()));
        replacements.extend(edits.replacements);
    }
    edit::apply(text, replacements)
}

fn guard_of(statement: &Statement<'_>) -> String {
    statement.guard.map_or(String::new(), |(predicate, is_set)| {
        format!("@{}{predicate} ", if is_set { "" } else { "!" })
    })
}

/// Each statement stays on its line, so that the line information still holds.
fn pin(statements: &[Located<'_>], fusion: Fusion, edits: &mut Edits) {
    let products = Products::of(statements);
    let fused: Vec<_> = (0..statements.len()).map(|sum| products.fused_into(sum, fusion)).collect();
    let factors_are_needed: BTreeSet<usize> =
        fused.iter().flatten().map(|(_, product)| product.index).collect();
    for (index, Located { statement, place, .. }) in statements.iter().enumerate() {
        let Some(loose) = Loose::of(statement) else { continue };
        if !loose.is_product && products.adds_only_powers_and_constants(index) {
            continue;
        }
        let mut text = String::new();
        if factors_are_needed.contains(&index) {
            // Their registers may hold something else by the time of the sum.
            for side in [1, 2].into_iter().filter(|&side| is_register(statement.operands[side])) {
                let kind = format!("b{}", loose.bits());
                let copy = edits.register(&kind, factor(statements, index, side));
                text += &format!("mov.{kind} {copy}, {}; ", statement.operands[side]);
            }
        }
        text += &match fused[index] {
            Some((side, product)) => fused_sum(statements, index, loose, side, product, edits),
            None => {
                let (guard, operands) = (guard_of(statement), statement.operands.join(", "));
                format!("{guard}{}.rn{} {operands}", statement.operation(), loose.modifiers)
            }
        };
        edits.replacements.push((place.clone(), text));
    }
}

fn is_register(operand: &str) -> bool {
    !operand.starts_with(|first: char| first.is_ascii_digit() || first == '-')
}

/// A constant, or the copy of a register.
fn factor(statements: &[Located<'_>], product: usize, side: usize) -> String {
    let operand = statements[product].statement.operands[side];
    if is_register(operand) { format!("%factor{side}_{product}") } else { operand.into() }
}

/// The sum at `index` as an `fma`. Its operand on `side` is `product`.
fn fused_sum(
    statements: &[Located<'_>],
    index: usize,
    loose: Loose<'_>,
    side: usize,
    product: Product,
    edits: &mut Edits,
) -> String {
    let sum = &statements[index].statement;
    let subtracts = sum.operation() == "sub";
    let mut text = String::new();
    let mut negated_if = |is_negated: bool, operand: String, role: &str| {
        if !is_negated {
            return operand;
        }
        let negated = edits.register(&format!("b{}", loose.bits()), format!("%minus_{role}{index}"));
        text += &format!("neg.{} {negated}, {operand}; ", loose.float());
        negated
    };
    let [first, second] = [1, 2].map(|side| factor(statements, product.index, side));
    let second = negated_if(product.is_negated != (subtracts && side == 2), second, "factor");
    let addend = negated_if(subtracts && side == 1, sum.operands[3 - side].into(), "addend");
    format!(
        "{text}{}fma.rn{} {}, {first}, {second}, {addend}",
        guard_of(sum),
        loose.modifiers,
        sum.operands[0]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITHIN_BLOCKS: Fusion = Fusion::GUESSES[0];
    const ACROSS_BLOCKS: Fusion = Fusion::GUESSES[2];

    /// The opcodes of the arithmetic in a body, once it is pinned.
    fn arithmetic(body: &str, fusion: Fusion) -> String {
        let text = pinned(&format!(".entry k() {{ {body} }}"), "k", fusion);
        let opcodes = pattern!(r"\b(?:mul|add|sub|fma|neg|div)\.[\w.]+").find_iter(&text);
        opcodes.map(|opcode| opcode.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_product_is_fused_if_only_sums_use_it() {
        let after_a_product = |rest: &str| arithmetic(&format!("mul.f32 %p, %a, %b; {rest}"), WITHIN_BLOCKS);
        assert_eq!(after_a_product("add.f32 %s, %c, %p;"), "mul.rn.f32 fma.rn.f32");
        assert_eq!(after_a_product("mov.b32 %q, %p; sub.f32 %s, %q, %c;"), "mul.rn.f32 neg.f32 fma.rn.f32");
        assert_eq!(after_a_product("add.f32 %s, %c, %p; st.f32 [%x], %p;"), "mul.rn.f32 add.rn.f32");
        assert_eq!(after_a_product("add.ftz.f32 %s, %c, %p;"), "mul.rn.f32 add.rn.ftz.f32");
        assert_eq!(
            after_a_product("add.rz.f32 %s, %c, %p; add.s32 %i, %i, 1;"),
            "mul.rn.f32 add.rz.f32 add.s32"
        );
    }

    #[test]
    fn only_some_guesses_fuse_across_blocks_and_none_round_a_loop() {
        let apart = "mul.f64 %p, %a, %b; @%skip bra L; st.u32 [%x], 1; L: add.f64 %s, %p, %c;";
        assert_eq!(arithmetic(apart, WITHIN_BLOCKS), "mul.rn.f64 add.rn.f64");
        assert_eq!(arithmetic(apart, ACROSS_BLOCKS), "mul.rn.f64 fma.rn.f64");
        let carried = "mov.f32 %p, 0f00000000; L: add.f32 %s, %s, %p; mul.f32 %p, %a, %b; @%more bra L;";
        assert_eq!(arithmetic(carried, ACROSS_BLOCKS), "add.rn.f32 mul.rn.f32");
    }

    #[test]
    fn a_factor_is_read_as_it_was_at_the_product() {
        let body = "mul.f32 %p, %a, 0f40000000; mov.f32 %a, %c; @!%on add.f32 %s, %p, %a;";
        let text = pinned(&format!(".entry k() {{ {body} }}"), "k", WITHIN_BLOCKS);
        assert!(text.contains("mov.b32 %factor1_0, %a; mul.rn.f32"), "{text}");
        assert!(text.contains("@!%on fma.rn.f32 %s, %factor1_0, 0f40000000, %a;"), "{text}");
    }

    #[test]
    fn its_callees_are_pinned_and_its_neighbours_are_not() {
        let text = ".func f() { add.f16x2 %s, %a, %b; }\n.entry k() { call f; }\n.entry other() { add.f32 %s, %a, %b; }";
        let is_loose = |text: &str, name: &str| {
            let module = Module::new(text);
            is_left_to_ptxas(&module, &module.entry(name).unwrap())
        };
        let held = pinned(text, "k", WITHIN_BLOCKS);
        assert_eq!(
            [is_loose(text, "k"), is_loose(&held, "k"), is_loose(&held, "other")],
            [true, false, true]
        );
    }

    #[test]
    fn a_body_that_is_cut_anywhere_is_no_trouble() {
        let whole = ".func f() { mul.f32 %p, %a, %b; }\n.entry k() { call f; div.full.f32 %q, %a, %b; L: sub.f32 %s, %q, %a; }";
        for end in 0..whole.len() {
            assert!(pinned(&whole[..end], "k", ACROSS_BLOCKS).len() >= end);
        }
    }
}
