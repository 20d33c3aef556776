//! Text that is not TTIR, or that has no form in Tile IR, gets an error and never a panic.

use super::{options, ttir};
use crate::lower;
use proptest::prelude::*;

fn error(text: &str) -> String {
    lower(text, &options()).err().expect("an error").to_string()
}

#[test]
fn a_refusal_names_the_operation_and_the_users_line() {
    let op = "%h = tt.histogram %n : i32 -> tensor<4xi32>";
    let places = "#callee = loc(\"standard.py\":9:1)\n#caller = loc(\"a \\22b\\22.py\":12:4)\n";
    let located = format!("{places}{}", ttir(&format!("{op} loc(callsite(#callee at #caller))")));
    assert!(error(&located).starts_with("`tt.histogram` at a \"b\".py:12 cannot be lowered"));
    assert!(error(&ttir(op)).starts_with("`tt.histogram` at line 6 of the TTIR"));
}

#[test]
fn each_mistake_is_named() {
    for (text, says) in [
        (String::new(), "expected `module`, and found the end of the text"),
        (".version 9.0".into(), "line 1 of the TTIR: expected `module`"),
        ("module {\n}".into(), "no public function"),
        (ttir("%v = arith.addi %n, %m : i32"), "line 6 of the TTIR: `%m` is not defined"),
        (ttir("%v = arith.addi %n : i32"), "`arith.addi` needs 2 operands"),
        (ttir("%v = arith.constant 1.0 : f8E4M3FNUZ"), "Tile IR lacks `f8E4M3FNUZ`"),
        (ttir("%v = arith.constant dense<[1, 2]> : tensor<2xi32>"), "not all the same"),
        (ttir("cf.br ^again\n^again:\ncf.br ^again\n^end:"), "it is recursive"),
        (ttir(&"scf.if %n {\n".repeat(1000)), "nests more than"),
    ] {
        assert!(error(&text).contains(says), "{}", error(&text));
    }
}

const MUCH_SYNTAX: &str = r#"%r = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %ps = tt.splat %x : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
    %at = tt.addptr %ps, %r {tt.contiguity = dense<16> : tensor<1xi32>, tt.divisibility = dense<16> : tensor<1xi32>} : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
    %v = tt.descriptor_load %d[%n] : !tt.tensordesc<16xf32> -> tensor<16xf32>
    %w = scf.for %i = %0 to %n step %1 iter_args(%sum = %v) -> (tensor<16xf32>) : i32 {
      %e = math.erf %sum : tensor<16xf32>
      scf.yield %e : tensor<16xf32>
    }
    %s = "tt.scan"(%w) <{axis = 0 : i32, reverse = true}> ({
    ^bb0(%l: f32, %m: f32):
      %c = arith.addf %l, %m : f32
      tt.scan.return %c : f32
    }) : (tensor<16xf32>) -> tensor<16xf32>
    %u = scf.while (%j = %pid) : (i32) -> i32 {
      %goes = arith.cmpi slt, %j, %n : i32
      scf.condition(%goes) %j : i32
    } do {
    ^bb0(%k: i32):
      %old = tt.atomic_rmw fadd, relaxed, cta, %y, %a : (!tt.ptr<f32>, f32) -> f32
      scf.yield %n : i32
    }
    tt.store %at, %s : tensor<16x!tt.ptr<f32>>"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn words_in_the_wrong_places_cause_no_panic(swaps: [(prop::sample::Index, prop::sample::Index); 2]) {
        let text = ttir(MUCH_SYNTAX);
        prop_assert!(lower(&text, &options()).is_ok());
        let mut words: Vec<&str> = text.split_inclusive([' ', '\n']).filter(|word| *word != " ").collect();
        for (to, from) in swaps {
            let to = to.index(words.len());
            words[to] = words[from.index(words.len())];
        }
        if let Err(error) = lower(&words.concat(), &options()) {
            prop_assert!(error.to_string().contains("TTIR"), "{error}");
        }
    }
}
