//! From TTIR's operations to Tile IR's. `rules` says which file has the rule for which operation.

mod assumptions;
mod branches;
mod context;
mod conversions;
mod descriptors;
mod dot;
mod floats;
mod formulas;
mod integers;
mod library;
mod loops;
mod memory;
mod order;
mod prefetch;
mod reductions;
mod rules;
mod shapes;
mod signs;
mod tensors;

use crate::emit::{Builder, attributes};
use crate::error::{Error, Result};
use crate::ir::{Function, Module, Parameter, Type};
use crate::options::{Options, Rule};
use context::{Context, location_of};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{self as tile_ir, Attribute, FuncType};

/// A module that has the kernel's name and holds just it, and the warnings.
pub fn kernel(module: &Module, options: &Options) -> Result<(tile_ir::Module, Vec<String>)> {
    let kernel = the_kernel(module)?;
    let parameters = parameter_types(module, kernel)?;
    let location = location_of(&kernel.op).unwrap_or(tile_ir::Location::Unknown);
    let (builder, body) = Builder::for_kernel(&kernel.name, &parameters, location);
    let mut context = Context::new(module, options, builder, rules::apply);
    if options.no_alias && context.follows(Rule::Prefetch) {
        context.prefetched = prefetch::loads(module, kernel);
    }

    for (Parameter { value: parameter, attributes: hints, .. }, argument) in
        kernel.parameters.iter().zip(&body.arguments)
    {
        let argument = assumptions::from_hints(&mut context, *argument, hints);
        context.bind(*parameter, argument);
    }
    tensors::bind_parameters(&mut context, kernel)?;
    branches::function_body(&mut context, kernel)?;

    let Context { mut builder, mut warnings, .. } = context;
    warnings.sort();
    warnings.dedup();
    builder.end(Opcode::Return, &[]);
    let hints = [
        ("num_cta_in_cga", Some(options.num_ctas).filter(|blocks| *blocks > 1)),
        ("occupancy", options.occupancy),
        ("num_worker_warps_per_cta", options.worker_warps),
    ];
    let signature = tile_ir::Type::Func(FuncType { inputs: parameters, results: Vec::new() });
    let (entry, _) = builder
        .start(Opcode::Entry, &[])
        .attr("sym_name", Attribute::String(kernel.name.clone()))
        .attr("function_type", Attribute::Type(signature))
        .attrs([attributes::hints(options.sm, &hints)])
        .region(body.region)
        .build(&mut builder.module);
    builder.module.functions.push(entry);
    Ok((builder.module, warnings))
}

fn the_kernel(module: &Module) -> Result<&Function> {
    let kernels: Vec<&Function> = module.functions.iter().filter(|function| function.is_kernel).collect();
    match kernels[..] {
        [kernel] => Ok(kernel),
        [] => Err(Error::Malformed { line: 1, problem: "the module has no public function".into() }),
        [_, second, ..] => Err(second.op.malformed("is a second kernel, and a module may hold just one")),
    }
}

/// A descriptor arrives as the address of its tensor, since tileiras makes its own tensor maps.
fn parameter_types(module: &Module, kernel: &Function) -> Result<Vec<tile_ir::Type>> {
    let mut types = Vec::new();
    for Parameter { value: parameter, .. } in &kernel.parameters {
        types.push(tile_ir::Type::Tile(match module.type_of(*parameter) {
            Type::Descriptor { block, .. } => tensors::address_type(&kernel.op, block)?,
            other => other.as_tile(&kernel.op)?.clone(),
        }));
    }
    Ok(types)
}
