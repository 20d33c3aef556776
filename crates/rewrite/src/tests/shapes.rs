//! What the passes do to kernels of known shapes, and what they leave alone.

use super::rewrite;
use crate::{ActionKind, Refusal, Rewriter, Room, Strategy};
use std::sync::LazyLock;

fn entry(body: &str) -> String {
    format!(
        ".version 8.7\n.target sm_90a\n.address_size 64\n.visible .entry k(.param .u64 x, .param .u32 n) .reqntid 64 {{\n\
         .reg .b32 %r<99>, %w<16>, %v<32>, %sum<32>; .reg .b64 %a<9>; .reg .b16 %h<2>; .reg .pred %p<4>;\n\
         ld.param.u64 %a0, [x]; ld.param.u32 %r0, [n]; mov.u32 %r1, %tid.x; mad.wide.u32 %a1, %r1, 16, %a0; setp.lt.u32 %p0, %r1, %r0;\n\
         {body}\nret;\n}}\n"
    )
}

fn each(count: usize, statement: impl Fn(usize) -> String) -> String {
    (0..count).map(statement).collect::<Vec<_>>().join("\n")
}

/// The backward pass of a row norm: 32 converted halves and 32 sums are alive across a barrier.
pub static NORM: LazyLock<String> = LazyLock::new(|| {
    let four = |name: &str, first: usize| {
        each(4, |it| format!("%{name}{},", 4 * first + it)).trim_end_matches(',').to_owned()
    };
    let body = [
        each(32, |it| format!("mov.f32 %sum{it}, 0f00000000;")),
        "add.s64 %a2, %a1, 1048576; mov.u32 %r2, 0; again: mov.f32 %r3, 0f00000000;".into(),
        each(4, |it| format!("@%p0 ld.global.v4.b32 {{{}}}, [%a1+{}];", four("w", it), 1024 * it)),
        each(16, |it| format!("mov.b32 {{%h0, %h1}}, %w{it}; cvt.f32.bf16 %v{}, %h0; cvt.f32.bf16 %v{}, %h1;", 2 * it, 2 * it + 1)),
        each(32, |it| format!("fma.rn.f32 %r3, %v{it}, %v{it}, %r3;")),
        "mov.u32 %r4, exchange; @%p0 st.shared.f32 [%r4], %r3; bar.sync 0; ld.shared.f32 %r3, [%r4+4];".into(),
        each(32, |it| format!("mul.rn.f32 %v{it}, %v{it}, %r3; add.rn.f32 %sum{it}, %sum{it}, %v{it};")),
        each(8, |it| format!("@%p0 st.global.v4.f32 [%a2+{}], {{{}}};", 1024 * it, four("v", it))),
        "add.s64 %a1, %a1, 65536; add.s64 %a2, %a2, 65536; add.s32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, %r0; @%p1 bra again;".into(),
        each(8, |it| format!("st.global.v4.f32 [%a2+{}], {{{}}};", 1024 * it, four("sum", it))),
    ];
    let zeroed = each(16, |it| format!("mov.b32 %w{it}, 0;"));
    entry(&body.join("\n").replace("again:", &format!("again: {zeroed}")))
        .replace(".visible", ".shared .b8 exchange[8];\n.visible")
});

fn opcodes(body: &str, stems: &[&str]) -> Vec<String> {
    let words = body.split_whitespace().filter(|word| stems.iter().any(|stem| word.starts_with(stem)));
    words.map(|word| word.trim_end_matches(';').to_owned()).collect()
}

#[test]
fn packing_and_parking_each_lower_the_peak() {
    let [reordered, packed, parked] =
        [Strategy::REORDER, Strategy::RECOMPUTE, Strategy::PARK].map(|strategy| rewrite(&NORM, strategy, 40));

    assert!(
        reordered.peak_words >= 64 && packed.peak_words <= 58 && parked.peak_words <= 36,
        "{} {} {}",
        reordered.peak_words,
        packed.peak_words,
        parked.peak_words
    );
    let kinds = Vec::from_iter(parked.actions.iter().map(|action| action.kind));
    assert!(
        [ActionKind::KeepsPacked, ActionKind::Parks, ActionKind::MergesCounters]
            .iter()
            .all(|it| kinds.contains(it))
    );
    assert_eq!((packed.shared_bytes, parked.shared_bytes % 1024), (0, 0));
}

#[test]
fn nothing_is_computed_twice_or_parked_where_registers_are_enough() {
    let rewritten = rewrite(&NORM, Strategy::PARK, 255);
    assert_eq!((opcodes(&rewritten.body, &["cvt.f32"]).len(), rewritten.shared_bytes), (32, 0));
}

#[test]
fn parking_stays_within_its_room_and_out_of_the_amounts_that_would_not_launch() {
    let parked = |text: &str, shared_bytes, unusable_shared_bytes| {
        let room = Room { registers: 40, shared_bytes, unusable_shared_bytes };
        Rewriter::new(text, "k").unwrap().rewrite(&Strategy::PARK, &room).unwrap().shared_bytes
    };
    assert_eq!(parked(&NORM, 3000, (0, 0)), 2048);
    assert_eq!(parked(&NORM, 60_000, (2049, 49_153)), 50_176);
    assert_eq!(parked(&NORM, 40_000, (2049, 49_153)), 2048);
    // Nothing then limits its threads.
    assert_eq!(parked(&NORM.replace(".reqntid 64", ""), 60_000, (0, 0)), 0);
}

#[test]
fn a_value_is_loaded_again_only_while_nothing_can_have_written_it() {
    let loads_after = |between: &str| {
        let loads = each(32, |it| format!("ld.global.f32 %v{it}, [%a1+{}];", 1024 * it));
        let uses = |place: usize| each(32, |it| format!("st.shared.f32 [%r1+{}], %v{it};", place + 4 * it));
        let text = entry(&format!("{loads} {} {between} {}", uses(0), uses(512)));
        opcodes(&rewrite(&text, Strategy::RECOMPUTE_FIRMLY, 16).body, &["ld.global"]).len()
    };
    assert!(loads_after("") > 32);
    for between in [
        "st.global.b32 [%a0], %r0;",
        "st.b32 [%a0], %r0;",
        "bar.sync 0;",
        "red.global.add.u32 [%a0], 1;",
        "newfangled.op;",
    ] {
        assert!(loads_after(between) < loads_after(""), "{between}");
        let text = entry(&format!(
            "ld.global.nc.f32 %v0, [%a1]; st.shared.f32 [%r1], %v0; {between} st.shared.f32 [%r1+4], %v0;"
        ));
        assert_eq!(
            opcodes(&rewrite(&text, Strategy::RECOMPUTE_FIRMLY, 1).body, &["ld.global"]).len(),
            1,
            "{between}"
        );
    }
}

#[test]
fn asynchronous_instructions_keep_their_order_and_their_registers() {
    let sums = "{%sum0, %sum1, %sum2, %sum3}";
    let text = entry(&format!(
        "setmaxnreg.inc.sync.aligned.u32 232; mov.b32 %sum0, 0; mov.b32 %sum1, 0; mov.b32 %sum2, 0; mov.b32 %sum3, 0;
         cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%a0, {{%r0, %r1}}], [%r0];
         {{ .reg .pred done; wait: mbarrier.try_wait.parity.shared::cta.b64 done, [%r0], 0; @!done bra wait; }}
         wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {sums}, %a0, %a1, %p0, 1, 1, 0, 0;
         wgmma.commit_group.sync.aligned; mov.b32 %v0, %sum0; wgmma.wait_group.sync.aligned 0; add.rn.f32 %v1, %v0, %sum1;
         tcgen05.ld.sync.aligned.32x32b.x2.b32 {{%v2, %v3}}, [%r0]; tcgen05.wait::ld.sync.aligned; add.rn.f32 %v1, %v1, %v3;
         st.global.f32 [%a1], %v1;"
    ));
    let stems = ["setmaxnreg", "cp.", "mbarrier.", "wgmma", "tcgen05", "add.rn", "st."];
    for strategy in Strategy::ALL {
        let body = rewrite(&text, strategy, 2).body;
        let without_sums = |text: &str| {
            Vec::from_iter(opcodes(text, &stems).into_iter().filter(|it| !it.starts_with("add")))
        };
        assert_eq!(without_sums(&body), without_sums(&text));
        // Neither the sums nor their copy in flight are added up before the wait.
        let place = |word: &str| body.find(word).unwrap();
        assert!(
            place("wgmma.wait_group") < place("add.rn")
                && place("tcgen05.wait") < body.rfind("add.rn").unwrap()
        );
    }
}

#[test]
fn a_call_keeps_its_scope_and_a_clock_its_place() {
    let call = "{ .param .b32 argument; st.param.b32 [argument], %r1; .param .b32 result; call.uni (result), f, (argument); \
                ld.param.b32 %r3, [result]; }";
    let text = entry(&format!(
        "mov.u32 %r2, %clock; {call} mov.u32 %r4, %clock; st.global.v2.b32 [%a1], {{%r4, %r2}}; st.global.b32 [%a0], %r3;"
    ));
    let body = rewrite(&text, Strategy::RECOMPUTE_FIRMLY, 1).body;
    let wanted =
        ["%clock", "{", ".param", "st.param.b32", ".param", "call.uni", "ld.param.b32", "}", "%clock"];
    let kept = opcodes(&body, &wanted).into_iter().filter(|word| wanted.contains(&word.as_str()));
    assert_eq!(Vec::from_iter(kept), wanted);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_reason() {
    let refusal = |body: &str| Rewriter::new(&entry(body), "k").err().map(|refusal| refusal.to_string());
    let two_entries =
        "@%p0 bra second; first: st.global.b32 [%a0], %r0; second: st.global.b32 [%a1], %r0; @%p0 bra first;";
    assert_eq!(refusal(two_entries).unwrap(), "one of its loops has several entries");
    for (body, why) in [
        ("ld.global .volatile.u32 %r2, [%a0];", "a space stands inside"),
        (".loc 1 5 0 st.global.b32 [%a0], %r0;", "on the line of a `.loc`"),
        ("{ add.s32 %r2, %r0, 1; .reg .b32 %r0; }", "before the declaration that hides it"),
        ("mov.u32 %r02, 5; st.global.b32 [%a0], %r2;", "a leading zero"),
        ("{ .param .b32 x\u{3}; }", "a control character"),
    ] {
        assert!(refusal(body).unwrap().contains(why), "{body}");
    }
    assert_eq!(refusal("bra nowhere;").unwrap(), "it branches to a label that it does not have");
    assert_eq!(refusal(&rewrite(&NORM, Strategy::PARK, 40).body).unwrap(), "it has been rewritten already");
    assert_eq!(
        Rewriter::new(&entry(&"@%p0 ret;".repeat(3000)), "k").err(),
        Some(Refusal::TooLarge(4000, "basic blocks"))
    );
}

#[test]
fn an_approximation_is_at_risk_if_unrolling_can_make_its_operand_a_constant() {
    let is_at_risk = |start: &str, approximation: &str| {
        let body = format!(
            "mov.u32 %r2, {start}; again: ld.global.f32 %v1, [%a1]; cvt.rn.f32.u32 %v0, %r2; {approximation}; st.global.f32 [%a1], %v2;
             add.s32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 8; @%p1 bra again;"
        );
        Rewriter::new(&entry(&body), "k").unwrap().approximation_that_may_be_folded().is_some()
    };
    assert!(is_at_risk("1", "ex2.approx.f32 %v2, %v0") && is_at_risk("1", "div.full.f32 %v2, %v1, %v0"));
    assert!(!is_at_risk("%r0", "ex2.approx.f32 %v2, %v0") && !is_at_risk("1", "div.full.f32 %v2, %v0, %v1"));
    assert!(
        !is_at_risk("1", "div.rn.f32 %v2, %v1, %v0") && !is_at_risk("1", "div.full.f32 %v2, %v1, 0f40400000")
    );
}

#[test]
fn so_is_a_reciprocal_of_a_reciprocal_and_a_constant_that_only_the_rewrite_would_state() {
    let is_at_risk = |body: &str| {
        let text = entry(&format!("ld.global.v2.f32 {{%v0, %v1}}, [%a1]; {body}; st.global.f32 [%a1], %v3;"));
        Rewriter::new(&text, "k").unwrap().approximation_that_may_be_folded().is_some()
    };
    let reciprocal = "rcp.approx.ftz.f32 %v2, %v0; neg.f32 %v2, %v2;";
    assert!(is_at_risk(&format!("{reciprocal} div.approx.ftz.f32 %v3, %v1, %v2")));
    assert!(!is_at_risk(&format!("{reciprocal} div.approx.ftz.f32 %v3, %v2, %v1")));

    let root = "cvt.rn.f32.u32 %v2, %r3; rsqrt.approx.f32 %v3, %v2";
    assert!(is_at_risk(&format!("add.s32 %r2, %r1, 7; sub.s32 %r3, %r2, %r1; {root}")));
    assert!(!is_at_risk(&format!("mov.u32 %r3, WARP_SZ; {root}")));
}

#[test]
fn any_number_but_zero_is_a_true_predicate() {
    let body =
        rewrite(&entry("selp.b32 %r2, 77, 55, 2; st.global.b32 [%a0], %r2;"), Strategy::REORDER, 32).body;
    assert!(body.contains("77") && !body.contains("55"), "{body}");
}

/// A tile of 4 × 8 sums, to which each trip adds eight outer products. The sums start before the loop's guard.
#[test]
fn a_tile_of_sums_keeps_the_order_in_which_it_was_written() {
    let outer_product = |depth: usize| {
        let loads = each(12, |it| format!("ld.shared.f32 %v{it}, [%r2+{}];", 64 * depth + 4 * it));
        loads + &each(32, |it| format!("fma.rn.f32 %sum{it}, %v{}, %v{}, %sum{it};", it % 8, 8 + it / 8))
    };
    let text = entry(&format!(
        "{} mov.u32 %r2, %r1; @!%p0 bra done; again: {} add.s32 %r2, %r2, 512; setp.lt.u32 %p1, %r2, %r0; @%p1 bra again; done: {}",
        each(32, |it| format!("mov.f32 %sum{it}, 0f00000000;")),
        each(8, outer_product),
        each(32, |it| format!("st.global.f32 [%a1+{}], %sum{it};", 1024 * it)),
    ));
    let [reordered, kept] =
        [Strategy::REORDER, Strategy::RECOMPUTE].map(|strategy| rewrite(&text, strategy, 48).peak_words);
    assert!(kept <= 32 + 12 + 6 && reordered > 80, "{kept} {reordered}");
}
