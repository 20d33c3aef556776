//! Whether one kernel has got worse.

use super::judgement::{Judgement, Thresholds};
use super::{identity, memory, per_block, warps};
use tilespill_core::kernel::{Form, Rebuilt};
use tilespill_core::{Kernel, Prices, pattern, tool_output::ptxas_log::Notice};

/// Where it is not known which of its `rivals` a kernel replaces, it passes only if it would against each.
pub fn among_rivals(
    old: Option<&Kernel>,
    rivals: &[Option<Kernel>],
    new: &Kernel,
    allowed: Thresholds,
) -> Judgement {
    let mut judgement = judge(old, new, allowed);
    let regression_from =
        |rival: &Option<Kernel>| judge(rival.as_ref(), new, allowed).regressions.into_iter().next();
    if judgement.regressions.is_empty()
        && let Some(regression) = rivals.iter().find_map(regression_from)
    {
        let why = format!("several builds of its name have changed, and one pairing gives {regression}");
        judgement.doubt("its partner", &why);
    }
    judgement
}

/// Whether the way back would be a regression, and this way is none even with nothing allowed.
pub fn has_improved(old: &Kernel, new: &Kernel, prices: &Prices) -> bool {
    let regresses = |from, to| !judge(Some(from), to, Thresholds::strict(prices)).regressions.is_empty();
    regresses(new, old) && !regresses(old, new)
}

/// With no `old`, the kernel is new, and is held to launching and to keeping its values in registers.
pub fn judge(old: Option<&Kernel>, new: &Kernel, allowed: Thresholds) -> Judgement {
    let mut judgement = Judgement::default();
    if let Some(Rebuilt { compiles, message: Some(why), .. }) = &new.rebuilt {
        let failed_before = old.is_some_and(|old| !old.figures.registers.is_known());
        if *compiles == Some(false) && !failed_before {
            judgement.regressions.push(format!("it does not compile: {why}"));
        } else {
            judgement.doubt("figures", new.figures.registers.why().unwrap_or(why));
            judgement.spills_unknown = true;
        }
        return judgement;
    }
    if let Some(why) = old.and_then(Kernel::why_untried) {
        judgement.doubt("the old figures", why);
    }
    let could_launch = old.is_none_or(|old| !old.figures.launches.is_false());
    let is_one_build = old.is_some_and(|old| identity::is_one_build(old, new));
    // A form that shows more may find a fault that the old one had too.
    let only_shows_more =
        is_one_build && old.is_some_and(|old| old.form != new.form && !old.figures.launches.is_known());
    if let Some(problem) = new.figures.launch_problem.as_ref().filter(|_| could_launch && !only_shows_more) {
        judgement.regressions.push(format!("it cannot launch: {problem}"));
    }
    if old.is_some_and(|old| identity::is_ptx_and_its_cubin(old, new)) {
        return judgement;
    }
    let has_failed = new.form == Some(Form::Row) && !new.figures.registers.is_known();
    if has_failed && old.is_some_and(|old| old.figures.registers.is_known()) {
        judgement.regressions.push("it no longer builds, or fails".into());
        return judgement;
    }

    let spread_out = old.and_then(|old| per_block::old_on_the_new_threads(old, new));
    memory::judge(spread_out.as_ref().or(old), new, allowed, &mut judgement);
    if let Some(old) = old {
        warps::judge(old, new, allowed, &mut judgement);
    }
    let notices_differ_by_form =
        old.is_some_and(|old| !shows_notices(old) || (is_one_build && old.form != new.form));
    if !allowed.allow_notices && !notices_differ_by_form {
        judge_notices(old.map_or(&[], |old| &old.notices), &new.notices, &mut judgement);
    }
    if is_one_build {
        return Judgement { regressions: judgement.regressions, ..Judgement::default() };
    }
    judgement
}

fn shows_notices(kernel: &Kernel) -> bool {
    !matches!(kernel.form, Some(Form::Cubin | Form::Export))
}

fn judge_notices(old: &[Notice], new: &[Notice], judgement: &mut Judgement) {
    // Line numbers move with every edit, and names may hold a hash of the source's folder.
    let gist = |notice: &Notice| {
        pattern!(r"line [0-9]+|function '[^']*'").replace_all(&notice.text, "…").into_owned()
    };
    for notice in new {
        let is_the_same = |earlier: &Notice| {
            (notice.code.is_some() && earlier.code == notice.code) || gist(earlier) == gist(notice)
        };
        let regression = format!("new notice {}", notice.code.as_ref().unwrap_or(&notice.text));
        if !old.iter().any(is_the_same) && !judgement.regressions.contains(&regression) {
            judgement.regressions.push(regression);
        }
    }
}
