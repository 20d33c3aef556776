//! Real cubins of the motifs.

use tilespill_core::build::ptxas::assemble;
use tilespill_core::toolchain::Toolchain;
use tilespill_motifs::params::{Params, Value};
use tilespill_suite::frontend::{self, interface::Compiled, interface::Context, interface::Order};

/// A motif's cubin and ptxas's log, through the given front end.
pub fn build(
    frontend: &str,
    motif: &str,
    arch: &str,
    axes: &[(&str, i64)],
    release: Option<&str>,
) -> (Vec<u8>, String) {
    let tools = Toolchain::for_tests();
    let value = |axis: &str, number| match axis {
        "smem_spilling" | "ftz" => Value::Flag(true),
        "access" => Value::Word("descriptor".into()),
        _ => Value::Number(number),
    };
    let params = [("min_blocks", 1)]
        .iter()
        .chain(axes)
        .fold(Params::default(), |all, (axis, number)| all.with(axis, value(axis, *number)));
    let problem = tilespill_motifs::problem(motif, &params);
    let (arch, tables) = (arch.parse().unwrap(), Default::default());
    let order = Order { motif, problem: problem.as_ref(), params: &params, arch, tables: &tables };
    match (frontend::find(frontend).unwrap().emit)(&Context::new(tools), &order).unwrap().compiled {
        Compiled::Cubin(cubin) => (cubin, String::new()),
        Compiled::Ptx { text, target, ptxas_flags } => {
            assemble(tools, &tools.ptxas(release).unwrap(), text.as_bytes(), target, &ptxas_flags)
                .unwrap()
                .accepted()
                .unwrap()
        }
    }
}
