//! What a user's Rust and CUDA C++ have in common once they are PTX.

use crate::frontend::interface::{Compiled, Emitted};
use crate::frontend::{source::order::SourceOrder, source::workload, tuning};
use tilespill_core::{Failure, pattern, toolchain::python_worker::without_folders};
use tilespill_motifs::Axis;
use tilespill_motifs::params::{Steps, THREADS};

/// Generated code points a variable of this name at the kernel. That makes the compiler instantiate it,
/// and tells its mangled name.
pub const POINTER: &str = "tilespill_kernel";

/// A user's block need not be a power of two.
pub const ANY_THREADS: Axis = Axis::number(THREADS.name, 1, 1024, Steps::MultiplesOf(1), 128);

/// The PTX without [`POINTER`], and the symbol that it pointed to.
pub fn take_pointer(ptx: &str) -> Result<(String, String), Failure> {
    let variable = pattern!(r"(?m)^.*\.global\b.*\btilespill_kernel = ([\w$]+);.*\n");
    let Some(found) = variable.captures(ptx) else {
        return Err(Failure::Build("the compiler wrote no code for the kernel".into()));
    };
    Ok((variable.replace(ptx, "").into_owned(), found[1].into()))
}

/// Applies the limits that the sweep names, and adds the workload.
pub fn finish(
    ptx: &str,
    symbol: &str,
    order: &SourceOrder<'_>,
    compiler: String,
    flags: Vec<String>,
) -> Result<Emitted, Failure> {
    let text = tuning::with_named_limits(&without_folders(ptx), symbol, &order.knobs, order.arch)?;
    let workload = workload::read(order, order.knobs.get(THREADS))?;
    // This keeps the source lines of the spills, and does not change the code.
    let compiled = Compiled::Ptx { text, target: order.arch, ptxas_flags: vec!["-lineinfo".into()] };
    let emitted = Emitted::of_source(compiled, symbol, workload, compiler, flags);
    Ok(Emitted { stated_dynamic_shared: order.dynamic_shared()?, ..emitted })
}
