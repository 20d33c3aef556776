//! The rules that make the comparison fair apply where they hold, and nowhere else.

use super::Kernel;
use crate::{Flush, Options, Padding, Rule};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Attribute, DivBy, Operation, PaddingValue, RoundingMode, Type};

fn without(rule: Rule) -> Options {
    Options { left_out: vec![rule], ..Options::for_sm(90) }
}

fn attribute<'a>(op: &'a Operation, name: &str) -> Option<&'a Attribute> {
    op.attributes.iter().find(|(its_name, _)| its_name == name).map(|(_, value)| value)
}

/// Whether `%v`, which `steps` define, is stated not to be negative where it is divided.
fn dividend_has_a_sign(steps: &str, options: &Options) -> bool {
    let kernel = Kernel::with(&format!("{steps}\n%r = arith.remsi %v, %n : i32"), options);
    let producer = kernel.producer(kernel.all(Opcode::RemI)[0].operands[0]);
    let predicate = producer.and_then(|op| attribute(op, "predicate"));
    matches!(predicate, Some(Attribute::Bounded(bounds)) if bounds.lb == Some(0))
}

#[test]
fn a_sign_is_stated_only_where_it_is_known() {
    let times = |side: &str, factor: i64| {
        format!(
            "%id = tt.get_program_id {side} : i32\n%c = arith.constant {factor} : i32\n%v = arith.muli %id, %c : i32"
        )
    };
    let assumption = "%positive = arith.cmpi sgt, %n, %0 : i32\nllvm.intr.assume %positive : i1";
    let over_n = "%v = arith.divsi %pid, %n : i32";
    let in_a_branch = format!("%c = arith.cmpi eq, %pid, %0 : i32\nscf.if %c {{\n{assumption}\n}}\n{over_n}");
    for (steps, is_known) in [
        (times("y", 128), true),
        (times("y", -128), false),
        // Program 30,000 overflows.
        (times("y", 100_003), false),
        (times("x", 128), false),
        ("%v = arith.subi %pid, %1 : i32".into(), false),
        (over_n.into(), false),
        (format!("{assumption}\n{over_n}"), true),
        (in_a_branch, false),
    ] {
        assert_eq!(dividend_has_a_sign(&steps, &Options::for_sm(90)), is_known, "{steps}");
    }
    assert!(!dividend_has_a_sign(&times("y", 128), &without(Rule::Signs)));
}

/// The divisibilities that the last value of `body` is given.
fn divisors(body: &str, options: &Options) -> Vec<DivBy> {
    let count = Kernel::with("", options).all(Opcode::Assume).len();
    let kernel = Kernel::with(body, options);
    let divisor = |op: &&Operation| match attribute(op, "predicate")? {
        Attribute::DivBy(divisor) => Some(divisor.clone()),
        _ => None,
    };
    kernel.all(Opcode::Assume)[count..].iter().filter_map(divisor).collect()
}

#[test]
fn hints_become_no_more_than_they_promise() {
    let options = Options::for_sm(90);
    let scalar = "%v = arith.muli %pid, %n {tt.divisibility = dense<24> : tensor<1xi32>} : i32";
    assert_eq!(divisors(scalar, &options), [DivBy { divisor: 8, every: None, along: None }]);
    assert_eq!(divisors(scalar, &without(Rule::Divisibility)), []);

    let tensor = |hints: &str| format!("%v = tt.splat %n {{{hints}}} : i32 -> tensor<64xi32>");
    let multiple = "tt.divisibility = dense<64> : tensor<1xi32>";
    assert_eq!(divisors(&tensor(multiple), &options), []);
    let in_runs = tensor(&format!("tt.contiguity = dense<8> : tensor<1xi32>, {multiple}"));
    assert_eq!(divisors(&in_runs, &options), [DivBy { divisor: 8, every: Some(8), along: Some(0) }]);
}

#[test]
fn a_product_is_fused_only_with_its_one_sum() {
    let once = "%p = arith.mulf %a, %a : f32\n%s = arith.subf %a, %p : f32";
    let twice = format!("{once}\n%t = arith.addf %p, %s : f32");
    let fused = |body: &str, options| Kernel::with(body, &options).all(Opcode::Fma).len();
    assert_eq!(fused(once, Options::for_sm(90)), 1);
    assert_eq!(fused(&twice, Options::for_sm(90)), 0);
    assert_eq!(fused(once, without(Rule::Fusion)), 0);
}

#[test]
fn a_loops_own_stages_hold_inside_it_alone() {
    let kernel = Kernel::of(
        "scf.for %i = %0 to %n step %1 : i32 {
          %v = tt.load %x : !tt.ptr<f32>
        } {tt.num_stages = 5 : i32}
        %w = tt.load %x : !tt.ptr<f32>",
    );
    for (load, stages) in kernel.all(Opcode::LoadPtrTko).into_iter().zip([5, 3]) {
        let Some(Attribute::OptimizationHints(hints)) = attribute(load, "optimization_hints") else {
            panic!()
        };
        assert_eq!(hints.entries, [("sm_90".into(), vec![("latency".into(), Attribute::i32(stages))])]);
    }
}

#[test]
fn the_math_mode_is_tritons_unless_another_is_asked_for() {
    let body = "%q = arith.divf %a, %a : f32\n%r = math.sqrt %a : f32\n%p = tt.precise_sqrt %a : f32";
    let modes = |options| {
        let kernel = Kernel::with(body, &options);
        let ops = [kernel.all(Opcode::DivF), kernel.all(Opcode::Sqrt)].concat();
        let mode = |op: &&Operation| {
            (attribute(op, "rounding_mode").cloned(), attribute(op, "flush_to_zero").is_some())
        };
        ops.iter().map(mode).collect::<Vec<_>>()
    };
    let mode = |rounding: RoundingMode, flushes| (Some(Attribute::i32(rounding as i64)), flushes);
    let exact = |flushes| mode(RoundingMode::NearestEven, flushes);
    assert_eq!(
        modes(Options::for_sm(90)),
        [mode(RoundingMode::Full, false), mode(RoundingMode::Approx, true), exact(false)]
    );
    assert_eq!(
        modes(Options { approx: false, flush: Flush::Everywhere, ..Options::for_sm(90) }),
        vec![exact(true); 3]
    );
}

#[test]
fn a_descriptor_load_has_a_second_path_only_if_it_may_need_one() {
    let load = |offset| {
        Kernel::of(&format!(
            "%v = tt.descriptor_load %d[{offset}] : !tt.tensordesc<16xf32> -> tensor<16xf32>"
        ))
    };
    let (known, unknown) = (load("%pid"), load("%n"));
    assert!(known.all(Opcode::LoadPtrTko).is_empty() && known.warnings.is_empty());
    assert_eq!((unknown.all(Opcode::LoadPtrTko).len(), unknown.all(Opcode::LoadViewTko).len()), (1, 1));
    assert!(unknown.warnings[0].contains("line 6") && unknown.warnings[0].contains("tl.assume"));
}

#[test]
fn a_hosts_descriptor_pads_as_the_options_say_or_its_load_is_refused() {
    let load = "%v = tt.descriptor_load %d[%pid] : !tt.tensordesc<16xf32> -> tensor<16xf32>";
    for (padding, wanted) in [(Padding::Zero, PaddingValue::Zero), (Padding::Nan, PaddingValue::Nan)] {
        let kernel = Kernel::with(load, &Options { host_padding: Some(padding), ..Options::for_sm(90) });
        let view = &kernel.all(Opcode::MakeStridedView)[0].result_types[0];
        assert!(matches!(view, Type::StridedView(view) if view.padding_value == Some(wanted)));
    }
    let refusal = crate::lower(&super::ttir(load), &Options::for_sm(90)).err().unwrap();
    assert!(refusal.to_string().contains("--padding"), "{refusal}");
}
