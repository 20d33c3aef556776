//! An approximate division ends in a product that ptxas does not show, and fuses like any other.

use super::{Edits, Loose};
use crate::statement::Located;
use std::collections::HashSet;

/// 2¹²⁶ and 2⁻¹²⁶. The reciprocal of a divisor outside them would not be a normal number.
const LARGEST: &str = "0f7E800000";
const SMALLEST: &str = "0f00800000";
/// Such a divisor and its dividend are first scaled by ¼, or by 2²⁴.
const SCALE_DOWN: &str = "0f3E800000";
const SCALE_UP: &str = "0f4B800000";

/// Writes out each `div.full` whose quotient a loose sum uses, as ptxas does it.
pub fn expand_those_that_are_summed(statements: &[Located<'_>], edits: &mut Edits) {
    let sums = statements.iter().filter(|it| Loose::of(&it.statement).is_some_and(|loose| !loose.is_product));
    let summed: HashSet<&str> = sums.flat_map(|sum| sum.statement.operands[1..].iter().copied()).collect();
    for (index, Located { statement, place, .. }) in statements.iter().enumerate() {
        let ("div.full.f32", None, &[quotient, dividend, divisor]) =
            (statement.opcode, statement.guard, &statement.operands[..])
        else {
            continue;
        };
        if !summed.contains(quotient) {
            continue;
        }
        let [above, below, size, inverse] = ["above", "below", "size", "inverse"]
            .map(|name| edits.register("f32", format!("%{name}{index}")));
        let [is_large, is_small] =
            ["is_large", "is_small"].map(|name| edits.register("pred", format!("%{name}{index}")));
        let scaled = |part: &str| {
            format!(
                "@{is_large} mul.rn.f32 {part}, {part}, {SCALE_DOWN}; @{is_small} mul.rn.f32 {part}, {part}, {SCALE_UP}"
            )
        };
        let steps = [
            format!("mov.b32 {below}, {divisor}"),
            format!("abs.f32 {size}, {below}"),
            format!("setp.gt.f32 {is_large}, {size}, {LARGEST}"),
            format!("setp.lt.f32 {is_small}, {size}, {SMALLEST}"),
            scaled(&below),
            format!("rcp.approx.ftz.f32 {inverse}, {below}"),
            format!("mov.b32 {above}, {dividend}"),
            scaled(&above),
            format!("mul.f32 {quotient}, {inverse}, {above}"),
        ];
        edits.replacements.push((place.clone(), steps.join("; ")));
    }
}
