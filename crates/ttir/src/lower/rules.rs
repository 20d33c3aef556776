//! Which rule lowers which operation.

use super::context::Context;
use super::{
    assumptions, branches, conversions, descriptors, dot, floats, integers, library, loops, memory,
    reductions, shapes, signs, tensors,
};
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::ir::Value;

pub fn apply(context: &mut Context<'_>, op: &Op) -> Result<()> {
    if op.name == "tt.make_tensor_descriptor" {
        return tensors::make(context, op);
    }
    let mut results = results_of(context, op)?;
    if let [result] = &mut results[..] {
        signs::note(context, op, *result);
        *result = assumptions::from_hints(context, *result, &op.attributes);
    }
    context.bind_all(op, &op.results, &results)
}

fn results_of(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    match op.name.as_str() {
        "scf.for" => loops::counted(context, op),
        "scf.while" => loops::conditional(context, op),
        "scf.if" => branches::structured(context, op),
        "tt.call" => branches::call(context, op),
        "tt.assert" => branches::assert(context, op),
        "tt.reduce" | "tt.scan" => reductions::lower(context, op),
        "tt.split" => shapes::split(context, op),
        "tt.load" => memory::load(context, op),
        "tt.store" => memory::store(context, op),
        "tt.atomic_rmw" => memory::read_modify_write(context, op),
        "tt.atomic_cas" => memory::compare_and_swap(context, op),
        "tt.descriptor_load" => descriptors::load(context, op),
        "tt.descriptor_store" => descriptors::store(context, op),
        "tt.descriptor_reduce" => descriptors::reduce(context, op),
        "llvm.intr.assume" => assumptions::from_condition(context, op).map(|()| Vec::new()),
        // A barrier orders the accesses of a block's threads. The tokens already order them all.
        "gpu.barrier" | "ttg.barrier" => Ok(Vec::new()),
        _ => Ok(vec![pure(context, op)?]),
    }
}

/// The operations that yield one tile, and do nothing else.
fn pure(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let topics =
        [integers::lower, floats::lower, conversions::lower, shapes::lower, library::lower, dot::lower];
    for topic in topics {
        if let Some(result) = topic(context, op)? {
            return Ok(result);
        }
    }
    Err(op.has_no_rule())
}
