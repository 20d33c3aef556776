use crate::reach::Reach;
use std::ops::Range;

/// Of `%x` and `%y`, in a grid of 10 blocks where `%n` is 1,000. `%index` counts all 1,280 elements.
fn reach(body: &str) -> Vec<Option<Range<i64>>> {
    let ttir = format!(
        "module {{ tt.func public @k(%x: !tt.ptr<f32>, %y: !tt.ptr<i16>, %n: i32) {{
        %0 = arith.constant 0 : i32
        %128 = arith.constant 128 : i32
        %pid = tt.get_program_id x : i32
        %first = arith.muli %pid, %128 : i32
        %lanes = tt.make_range {{end = 128 : i32, start = 0 : i32}} : tensor<128xi32>
        %firsts = tt.splat %first : i32 -> tensor<128xi32>
        %index = arith.addi %firsts, %lanes : tensor<128xi32>
        %xs = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
        {body}
        tt.return
        }} }}"
    );
    let arguments = [vec![0; 8], vec![0; 8], 1000_i32.to_le_bytes().into()];
    Reach::of(&ttir).unwrap().in_launch(&arguments, [10, 1, 1])
}

/// Of `%x`, which is loaded at the `%at` that `body` makes.
fn reach_at(body: &str) -> Option<Range<i64>> {
    let load = "%p = tt.addptr %xs, %at : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
        %v = tt.load %p : tensor<128x!tt.ptr<f32>>";
    reach(&format!("{body}\n{load}")).swap_remove(0)
}

#[test]
fn the_grid_and_the_scalars_bound_an_index() {
    let with = |operation: &str, number: i64| {
        reach_at(&format!(
            "%c = arith.constant dense<{number}> : tensor<128xi32>\n%at = arith.{operation} %index, %c : tensor<128xi32>"
        ))
    };
    assert_eq!(with("addi", 0), Some(0..4 * 1280));
    assert_eq!(with("subi", 3), Some(-12..4 * 1277));
    assert_eq!(with("muli", -2), Some(-8 * 1279..4));
    assert_eq!(with("remsi", 96), Some(0..4 * 96));
    assert_eq!(with("divsi", 96), Some(0..4 * 14));
    let by_n = "%c = tt.splat %n : i32 -> tensor<128xi32>\n%at = arith.minsi %index, %c : tensor<128xi32>";
    assert_eq!(reach_at(by_n), Some(0..4 * 1001));

    let any_i32 = Some(-4 << 31..4 << 31);
    assert_eq!(with("muli", 1 << 21), any_i32, "it overflows");
    assert_eq!(with("xori", 1), any_i32, "it has no rule");
}

#[test]
fn a_loops_counter_stays_below_its_end() {
    let body = "scf.for %i = %0 to %n step %128 : i32 {
        %p = tt.addptr %y, %i : !tt.ptr<i16>, i32
        %v = tt.load %p : !tt.ptr<i16>
    }";
    assert_eq!(reach(body), [Some(0..0), Some(0..2000), None]);
}

#[test]
fn a_loaded_index_may_be_any_of_its_type() {
    let body = "%i = tt.load %y : !tt.ptr<i16>
        %wide = arith.extsi %i : i16 to i32
        %at = tt.splat %wide : i32 -> tensor<128xi32>";
    assert_eq!(reach_at(body), Some(-4 << 15..4 << 15));
}

/// Eight trips, each of which loads at `%p` and at `%j` of `%y`, and makes `%next` of `%p` as `step` says.
fn carrying(step: &str) -> String {
    format!(
        "%last:2 = scf.for %i = %0 to %n step %128 iter_args(%p = %x, %j = %pid) -> (!tt.ptr<f32>, i32) : i32 {{
        %v = tt.load %p : !tt.ptr<f32>
        %q = tt.addptr %y, %j : !tt.ptr<i16>, i32
        %w = tt.load %q : !tt.ptr<i16>
        %k = arith.addi %128, %j : i32
        %next = {step}
        scf.yield %next, %k : !tt.ptr<f32>, i32
        }}"
    )
}

#[test]
fn what_a_loop_carries_moves_by_its_stride() {
    let by_n = carrying("tt.addptr %p, %n : !tt.ptr<f32>, i32");
    assert_eq!(reach(&by_n), [Some(0..4 * 7001), Some(0..2 * (10 + 7 * 128)), None]);
    assert_eq!(reach(&(by_n + "\n%after = tt.load %last#0 : !tt.ptr<f32>"))[0], Some(0..4 * 8001));
}

#[test]
fn a_pointer_that_is_not_followed_may_reach_anywhere() {
    for step in ["tt.addptr %p, %j : !tt.ptr<f32>, i32", "tt.addptr %x, %i : !tt.ptr<f32>, i32"] {
        assert_eq!(reach(&carrying(step))[0], None, "{step}");
    }
    assert_eq!(reach("%address = tt.ptr_to_int %x : !tt.ptr<f32> -> i64"), [None, Some(0..0), None]);
}
