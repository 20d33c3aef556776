//! When two records are of one build, though they may be in different forms.

use tilespill_core::{Figure, Kernel, kernel::Form};

/// Whether nothing that is unknown on either side can hide a difference.
pub fn is_one_build(old: &Kernel, new: &Kernel) -> bool {
    let has_same_digest = old.digest.is_some() && old.digest == new.digest;
    has_same_digest || is_ptx_and_its_cubin(old, new) || agree_as_far_as_a_report_goes(old, new)
}

/// Triton's PTX against the cubin that holds that very PTX. Any difference in their figures is that between
/// our ptxas and Triton's. Two cubins of one PTX are another matter: they are two builds.
pub fn is_ptx_and_its_cubin(old: &Kernel, new: &Kernel) -> bool {
    let forms = [old.form, new.form];
    let is_one_of_each = forms.contains(&Some(Form::Ptx)) && forms.contains(&Some(Form::Cubin));
    is_one_of_each && old.arch == new.arch && old.ptx_digest.is_some() && old.ptx_digest == new.ptx_digest
}

/// A log, or a listing of the first release, has no code to compare. It is taken for the same build if it
/// gives the registers and the stack, and all that it gives agrees.
fn agree_as_far_as_a_report_goes(old: &Kernel, new: &Kernel) -> bool {
    let has_no_code = |kernel: &Kernel| matches!(kernel.form, Some(Form::Log) | None);
    let gives_enough = |kernel: &Kernel| {
        kernel.figures.registers.is_known() && kernel.figures.whole_stack().most().is_some()
    };
    if !(has_no_code(old) || has_no_code(new)) || !gives_enough(old) || !gives_enough(new) {
        return false;
    }
    // Across forms, a figure may be known on one side and only bounded on the other.
    let agree = |before: &Figure<u32>, after: &Figure<u32>| {
        let is_across_forms = old.form != new.form && (before.is_known() || after.is_known());
        if is_across_forms { before.may_equal(after) } else { before.most() == after.most() }
    };
    let [before, after] = [&old.figures, &new.figures];
    let [old_stack, new_stack] = stacks(old, new);
    before.registers == after.registers
        && agree(old_stack, new_stack)
        && agree(&before.spill_store_bytes, &after.spill_store_bytes)
        && agree(&before.spill_load_bytes, &after.spill_load_bytes)
        && old.all_spill_bytes().may_equal(&new.all_spill_bytes())
        && new.static_shared_bytes() <= old.static_shared_bytes()
}

/// The stacks with their callees'. A listing of the first release has only frames, so then those.
pub fn stacks<'a>(old: &'a Kernel, new: &'a Kernel) -> [&'a Figure<u32>; 2] {
    let has_only_its_frame = |kernel: &Kernel| matches!(kernel.figures.call_stack_bytes, Figure::Unknown(_));
    // A cubin counts some callees in the kernel's own frame, where a log counts them only in the whole stack.
    let whole = [old.figures.whole_stack(), new.figures.whole_stack()];
    let are_equal = whole[0].is_known() && whole[0] == whole[1];
    if (has_only_its_frame(old) || has_only_its_frame(new)) && !are_equal {
        [&old.figures.stack_bytes, &new.figures.stack_bytes]
    } else {
        whole
    }
}

/// Whether there is nothing to show of a pair that passes.
pub fn is_unchanged(old: &Kernel, new: &Kernel) -> bool {
    if is_ptx_and_its_cubin(old, new) {
        return true;
    }
    let [before, after] = [&old.figures, &new.figures];
    let [old_stack, new_stack] = stacks(old, new);
    let shows_loops =
        |kernel: &Kernel| kernel.spills_from_depth(1).map(|it| (it.traffic.bytes(), it.shared_bytes));
    let same_in_loops = shows_loops(old).zip(shows_loops(new)).is_none_or(|(old, new)| old == new);
    let same_notices = old.form != new.form || old.notices.len() == new.notices.len();
    before.registers.is_known() == after.registers.is_known()
        && before.registers.may_equal(&after.registers)
        && old.all_spill_bytes().may_equal(&new.all_spill_bytes())
        && before.spill_store_bytes.may_equal(&after.spill_store_bytes)
        && old_stack.may_equal(new_stack)
        && before.loop_array_bytes.may_equal(&after.loop_array_bytes)
        && before.occupancy.may_equal(&after.occupancy)
        && old.executed_spills() == new.executed_spills()
        && same_in_loops
        && same_notices
}
