//! How a user of each language makes a change.

use super::change::Change;
use super::language::Step;
use super::subject::{Subject, VariantScope};
use tilespill_core::build::flags::{Flag, OPT_LEVEL, REG_ALLOC};
use tilespill_ptx::{edit::Tuning, scan::Bounds};
use tilespill_why::Language;

pub fn steps(change: &Change, subject: &Subject<'_>, language: Language) -> Vec<Step> {
    // Triton and Tile IR give no way to write what is only in the PTX.
    let by_hand = if matches!(language, Language::Ptx | Language::Rust | Language::Cuda) {
        Step::Write
    } else {
        Step::OutOfReach
    };
    vec![match (change, language) {
        (Change::TritonOption(..), Language::Triton) | (Change::Hint(..), Language::TileIr) => {
            Step::Keyword(change.to_string())
        }
        (Change::TritonOption(..), _) => Step::Write(format!("have Triton write it with `{change}`")),
        (Change::Hint(..), _) => Step::Write(format!("have tileiras write it with the hint `{change}`")),
        (Change::NoAlias, _) => Step::Write("lower it with `--no-alias`".into()),
        (Change::Unrolling, Language::Cuda) => {
            Step::Write("put `#pragma unroll` before the loops that index its local array".into())
        }
        (Change::Unrolling, _) => by_hand("unroll the loops that index its local array".into()),
        (Change::Rewrite(rewrite), _) => Step::OutOfReach(format!(
            "rewrite its PTX by strategy {} for {} registers",
            rewrite.strategy, rewrite.registers
        )),
        (&Change::Bounds { bounds, blocks }, _) => return of_bounds(bounds, blocks, subject, language),
        (&Change::SharedSpilling { has_dynamic_shared }, _) => {
            return of_shared_spilling(has_dynamic_shared, subject, language)
                .into_iter()
                .map(by_hand)
                .collect();
        }
        (Change::Split { low, high }, _) => {
            let (old_low, old_high) =
                subject.kernel.split.as_ref().and_then(|split| split.low_and_high()).unwrap_or_default();
            by_hand(format!(
                "split the registers {low}/{high} with `setmaxnreg`, in place of {old_low}/{old_high}"
            ))
        }
        (Change::Flag(flag), Language::TileIr) => Step::OutOfReach(format!("give ptxas `{flag}`")),
        (Change::Flag(flag), _) => Step::Pass(flag.clone()),
        (Change::WithoutFlag(option), _) => {
            let is_the_users_own = language == Language::Triton && subject.ptx_options().has(option);
            (if is_the_users_own { Step::Write } else { by_hand })(format!("assemble without `{option}`"))
        }
        (Change::Release(ptxas), Language::Triton) => {
            Step::Write(format!("set `{}` to ptxas {}", tritons_variable(subject), ptxas.version))
        }
        (Change::Release(ptxas), _) => by_hand(format!("assemble with ptxas {}", ptxas.version)),
    }]
}

/// What it may cost that no figure shows.
pub fn caveat(change: &Change) -> Option<&'static str> {
    if let Change::Rewrite(_) = change {
        return Some("it runs other instructions, which only timing can weigh against the spills");
    }
    let Change::Flag(flag) = change else { return None };
    let optimises_less = [1, 2].map(|level| Flag::new(OPT_LEVEL, level)).contains(flag);
    optimises_less.then_some("ptxas optimises less, which can cost more than the spills did")
}

fn of_bounds(new: Bounds, blocks: u32, subject: &Subject<'_>, language: Language) -> Vec<Step> {
    let old = subject.tuning.bounds;
    match language {
        Language::Ptx | Language::Rust => in_ptx(old, new).into_iter().map(Step::Write).collect(),
        Language::Cuda => in_cuda(old, new).into_iter().map(Step::Write).collect(),
        Language::Triton => {
            new.max_regs.map(|cap| Step::Keyword(format!("maxnreg={cap}"))).into_iter().collect()
        }
        // There the hint changes the roles of the warps too.
        Language::TileIr if subject.kernel.figures.warp_specialised.is_true() => {
            in_ptx(old, new).into_iter().map(Step::OutOfReach).collect()
        }
        Language::TileIr => vec![Step::Keyword(format!("occupancy={blocks}"))],
    }
}

fn in_ptx(old: Bounds, new: Bounds) -> Vec<String> {
    let [before, after] = [old, new].map(|bounds| Tuning { bounds, ..Tuning::default() }.directives());
    let keyword = |directive: &String| directive.split(' ').next().map(String::from);
    let mut steps = Vec::new();
    for directive in &before {
        if !after.iter().any(|other| keyword(other) == keyword(directive)) {
            steps.push(format!("remove `{directive}`"));
        }
    }
    for directive in after.iter().filter(|directive| !before.contains(directive)) {
        steps.push(format!("set `{directive}`"));
    }
    steps
}

fn in_cuda(old: Bounds, new: Bounds) -> Vec<String> {
    let mut steps = Vec::new();
    match new.max_regs {
        _ if new.max_regs == old.max_regs => {}
        Some(cap) => steps.push(format!("declare it `__maxnreg__({cap})`")),
        None => steps.push("remove `__maxnreg__`".into()),
    }
    let bounds_differ = new.threads() != old.threads() || new.min_blocks != old.min_blocks;
    if let Some(threads) = new.threads().filter(|_| bounds_differ) {
        steps.push(format!("declare it `__launch_bounds__({threads}, {})`", new.min_blocks.unwrap_or(1)));
    }
    steps
}

fn of_shared_spilling(has_dynamic_shared: bool, subject: &Subject<'_>, language: Language) -> Vec<String> {
    let pragma = r#".pragma "enable_smem_spilling";"#;
    let mut steps = vec![match language {
        Language::Ptx | Language::Rust => format!("start its body with `{pragma}`"),
        Language::Cuda => format!("start its body with `asm volatile({pragma:?});`"),
        Language::Triton | Language::TileIr => format!("start the body of its PTX with `{pragma}`"),
    }];
    if has_dynamic_shared {
        let array = if language == Language::Cuda { "extern __shared__" } else { ".extern .shared" };
        let is_launch_changed = subject.scope == VariantScope::Readable;
        let launch = if is_launch_changed { ", in place of the launch's dynamic shared memory" } else { "" };
        steps.push(format!("make its `{array}` array static{launch}"));
    }
    steps
}

/// Triton has a second ptxas for Blackwell. Triton 3.9, which passes the allocator's flag, uses it for Hopper too.
fn tritons_variable(subject: &Subject<'_>) -> &'static str {
    let is_the_second = subject.recipe.assembly().is_some_and(|assembly| {
        let passes_the_flag = assembly.ptxas.heeds_the_allocators_flag() && assembly.flags.has(REG_ALLOC);
        assembly.target.sm >= if passes_the_flag { 90 } else { 100 }
    });
    if is_the_second { "TRITON_PTXAS_BLACKWELL_PATH" } else { "TRITON_PTXAS_PATH" }
}
