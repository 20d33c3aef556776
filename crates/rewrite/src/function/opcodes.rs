//! What is known of PTX's instructions.

use super::form::{Arithmetic, Class, Operator, Space};

const PURE: &[&str] = &[
    "abs",
    "add",
    "and",
    "bfe",
    "bfi",
    "bfind",
    "bmsk",
    "brev",
    "clz",
    "cnot",
    "copysign",
    "cos",
    "createpolicy",
    "cvt",
    "cvta",
    "div",
    "dp2a",
    "dp4a",
    "ex2",
    "fma",
    "fns",
    "isspacep",
    "lg2",
    "lop3",
    "mad",
    "mad24",
    "max",
    "min",
    "mov",
    "mul",
    "mul24",
    "neg",
    "not",
    "or",
    "popc",
    "prmt",
    "rcp",
    "rem",
    "rsqrt",
    "sad",
    "selp",
    "set",
    "setp",
    "shf",
    "shl",
    "shr",
    "sin",
    "slct",
    "sqrt",
    "sub",
    "szext",
    "tanh",
    "testp",
    "xor",
];
/// They pass the carry flag on, or need the whole warp.
const ORDERED: &[&str] = &["addc", "subc", "madc", "mma", "movmatrix"];
/// Those that write their first operand, unless that is an address.
const FIXED_WITH_RESULTS: &[&str] = &[
    "activemask",
    "atom",
    "elect",
    "getctarank",
    "ld",
    "ldmatrix",
    "ldu",
    "mapa",
    "match",
    "mbarrier",
    "redux",
    "shfl",
    "tex",
    "tld4",
    "vote",
];
const FIXED_WITHOUT_RESULTS: &[&str] = &[
    "bar",
    "barrier",
    "cp",
    "fence",
    "griddepcontrol",
    "membar",
    "nanosleep",
    "prefetch",
    "prefetchu",
    "red",
    "setmaxnreg",
    "st",
    "stmatrix",
    "tensormap",
    "trap",
    "wgmma.commit_group",
    "wgmma.fence",
    "wgmma.wait_group",
    "tcgen05.alloc",
    "tcgen05.commit",
    "tcgen05.cp",
    "tcgen05.dealloc",
    "tcgen05.fence",
    "tcgen05.mma",
    "tcgen05.relinquish_alloc_permit",
    "tcgen05.wait",
];
/// With one of these, an access may be how threads talk to each other, or may drop the data.
const STRONG: &[&str] =
    &["volatile", "relaxed", "acquire", "release", "mmio", "cv", "cg", "lu", "async", "bulk"];
/// The special registers that a thread always finds the same.
const CONSTANT_REGISTERS: &[&str] = &[
    "%tid",
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%laneid",
    "%lanemask_eq",
    "%lanemask_le",
    "%lanemask_lt",
    "%lanemask_ge",
    "%lanemask_gt",
    "%clusterid",
    "%nclusterid",
    "%cluster_ctaid",
    "%cluster_nctaid",
    "%cluster_ctarank",
    "%cluster_nctarank",
    "%dynamic_smem_size",
];

/// Whether `opcode` is `stem`, with or without modifiers.
fn is(opcode: &str, stem: &str) -> bool {
    opcode.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':']))
}

fn is_any(opcode: &str, stems: &[&str]) -> bool {
    stems.iter().any(|stem| is(opcode, stem))
}

fn has(opcode: &str, modifiers: &[&str]) -> bool {
    opcode.split(['.', ':']).skip(1).any(|part| modifiers.contains(&part))
}

/// As far as its opcode tells. The second value says whether it writes its first operand, unless that is an address.
pub fn class(opcode: &str) -> (Class, bool) {
    let is_weak = !has(opcode, STRONG) && !has(opcode, &["param"]);
    if is_any(opcode, ORDERED) || (is_any(opcode, PURE) && has(opcode, &["cc"])) {
        (Class::Ordered, true)
    } else if is_any(opcode, PURE) {
        (Class::Pure, true)
    } else if is_any(opcode, &["ld", "ldmatrix"]) && is_weak {
        (Class::Load(space(opcode)), true)
    } else if is_any(opcode, &["st", "stmatrix"]) && is_weak {
        (Class::Store(space(opcode)), false)
    } else if is_any(opcode, &["wgmma.mma_async", "tcgen05.ld", "tcgen05.st"]) && !has(opcode, &["red"]) {
        (Class::Asynchronous, true)
    } else if is_any(opcode, FIXED_WITH_RESULTS)
        || is_any(opcode, &["bar", "barrier"]) && has(opcode, &["red"])
    {
        // A wait may have a second result.
        (if has(opcode, &["phase_type"]) { Class::Unknown } else { Class::Fixed }, true)
    } else if is_any(opcode, FIXED_WITHOUT_RESULTS) {
        (Class::Fixed, false)
    } else {
        (Class::Unknown, false)
    }
}

pub fn space(opcode: &str) -> Space {
    let named = [
        ("global", Space::Global),
        ("shared", Space::Shared),
        ("local", Space::Local),
        ("const", Space::Constant),
    ];
    named.into_iter().find(|(name, _)| has(opcode, &[name])).map_or(Space::Generic, |(_, space)| space)
}

/// Whether its one address, or the last of two, may have any offset.
pub fn takes_an_offset(opcode: &str) -> bool {
    is_any(opcode, &["ld", "st", "ldmatrix", "stmatrix", "atom", "red", "cp.async.ca", "cp.async.cg"])
        && !has(opcode, &["param", "bulk"])
}

pub fn is_a_constant_register(name: &str) -> bool {
    CONSTANT_REGISTERS.contains(&name)
}

/// Whether an asynchronous instruction adds to its outputs. `wgmma` does, unless the operand after its matrices is 0.
pub fn accumulates(text: &str) -> bool {
    is(text, "wgmma") && text.split(", ").nth(3) != Some("0")
}

/// After it, no asynchronous instruction uses a register, if all were committed.
pub fn ends_all_flights(text: &str) -> bool {
    text == "wgmma.wait_group.sync.aligned 0"
}

pub fn waits(opcode: &str) -> bool {
    is_any(opcode, &["bar", "barrier", "wgmma.wait_group", "tcgen05.wait", "setmaxnreg"])
}

pub fn is_collective(opcode: &str) -> bool {
    has(opcode, &["aligned"])
        || is_any(opcode, &["shfl", "vote", "redux", "match"])
        || (is(opcode, "bar") && !has(opcode, &["warp"]))
}

pub fn is_a_float(type_name: &str) -> bool {
    matches!(type_name.as_bytes(), [b'f' | b'e', b'0'..=b'9', ..] | [b'b' | b't', b'f', b'0'..=b'9', ..])
}

pub fn cost(opcode: &str) -> u32 {
    let is_wide = opcode.ends_with("64");
    match opcode.split('.').next().unwrap_or_default() {
        "mov" | "cvta" => 0,
        "ld" if has(opcode, &["param"]) => 0,
        // These become calls, or dozens of instructions.
        "div" | "rem" | "rcp" | "sqrt" | "rsqrt" if is_wide || !has(opcode, &["approx", "full"]) => 40,
        "div" => 8,
        // The special function units have a quarter of the rate.
        "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => 4,
        "ld" | "ldmatrix" => 4,
        "mul" | "mad" if is_wide && has(opcode, &["lo", "hi"]) => 4,
        _ => 1 + u32::from(is_wide),
    }
}

pub fn arithmetic(opcode: &str) -> Option<Arithmetic> {
    let (name, type_name) = opcode.rsplit_once('.')?;
    let bits = if type_name == "pred" {
        1
    } else {
        type_name.get(1..)?.parse().ok().filter(|it| [16, 32, 64].contains(it))?
    };
    let (is_integer, is_signed) = (type_name.starts_with(['b', 'u', 's']), type_name.starts_with('s'));
    let operator = match (name, bits) {
        ("mov", _) => Operator::Move,
        _ if !is_integer => return None,
        ("selp", _) => Operator::Select,
        ("cvt.u64" | "cvt.s64", 32) => Operator::Extend,
        ("cvt.u32" | "cvt.s32", 64) => Operator::Truncate,
        ("mul.wide", 32) => Operator::MultiplyWide,
        ("mad.wide", 32) => Operator::MultiplyAddWide,
        ("bfe", 32) if !is_signed => Operator::Extract,
        (_, 32 | 64) => match name {
            "add" => Operator::Add,
            "sub" => Operator::Subtract,
            "neg" => Operator::Negate,
            "mul.lo" => Operator::Multiply,
            "mad.lo" => Operator::MultiplyAdd,
            "shl" => Operator::ShiftLeft,
            "shr" => Operator::ShiftRight,
            "and" => Operator::And,
            "or" => Operator::Or,
            "xor" => Operator::Xor,
            _ => return None,
        },
        _ => return None,
    };
    Some(Arithmetic { operator, bits, is_signed })
}
