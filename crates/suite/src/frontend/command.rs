//! `command`: the user's own build, run once for each point and never through a shell.

use super::interface::{Compiled, Context, Emitted, Frontend, Invocation, Order, run_compiler};
use super::settings::{CommandTable, Writes, fill_in, placeholders_in};
use super::source::workload::with_files_beside;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tilespill_core::{Failure, Scratch, files, workload::Workload};
use tilespill_cubin::is_cubin;
use tilespill_motifs::{launch::Launch, params, problem::Shapes};
use tilespill_ptx::{Arch, scan::Module};
use tilespill_store::COMMAND_FRONTEND;

const NAME: &str = COMMAND_FRONTEND;

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: &[params::THREADS],
    shapes: Shapes::PerThread,
    ends_in_tileiras: false,
    set_up: |_| Ok(()),
    emit,
    for_sources: None,
};

/// What a user's build reads is unknown, so it is never cached. ptxas's work on its output is.
fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let table = order.tables.command.as_ref().expect("a sweep without the table is refused");
    let scratch = Scratch::new()?;
    let output = scratch.join(if table.writes == Writes::Ptx { "output.ptx" } else { "output.cubin" });
    let values = placeholder_values(order, &output.display().to_string());
    let words: Vec<String> = table.run.iter().map(|word| fill_in(word, &values)).collect();
    let program =
        if words[0].contains('/') { table.folder.join(&words[0]) } else { PathBuf::from(&words[0]) };
    let compiler = program.file_name().map_or(NAME.into(), OsStr::to_string_lossy).into_owned();

    let mut command = Command::new(&program);
    command.args(&words[1..]).current_dir(&table.folder);
    let printed = run_compiler(&compiler, &mut command, context.tools)?;
    let writes_a_file = table.run.iter().flat_map(|word| placeholders_in(word)).any(|name| name == "output");
    let bytes = if writes_a_file {
        files::read(&output).map_err(|_| Failure::Build(format!("{compiler} wrote nothing to {{output}}")))?
    } else {
        printed.into_bytes()
    };
    let compiled = interpret(bytes, table.writes, order.arch, &compiler).map_err(Failure::Build)?;

    let stated_dynamic_shared = dynamic_shared(table, &values)?;
    let invocation = match (&table.workload, order.problem) {
        (Some(file), _) => Invocation::Own(Box::new(read_workload(&table.folder, &fill_in(file, &values))?)),
        (None, Some(problem)) => {
            // The symbol is filled in once the cubin has been read.
            let mut launch = Launch::plain("", problem, order.params.nominal_threads());
            launch.dynamic_shared_bytes = stated_dynamic_shared.unwrap_or(0);
            Invocation::OnProblem(launch)
        }
        (None, None) => Invocation::Unknown,
    };
    let portable = placeholder_values(order, "{output}");
    let flags = table.run[1..].iter().map(|word| fill_in(word, &portable)).collect();
    Ok(Emitted {
        stated_dynamic_shared,
        ..Emitted::new(compiled, table.kernel.clone(), invocation, compiler, flags)
    })
}

fn placeholder_values<'a>(order: &Order<'a>, output: &str) -> BTreeMap<&'a str, String> {
    let mut values = BTreeMap::new();
    for (axis, value) in &order.params.0 {
        values.insert(axis.as_str(), value.to_string());
    }
    values.insert("output", output.into());
    values.insert("arch", order.arch.to_string());
    values.insert("sm", order.arch.to_string().replace("sm_", ""));
    values
}

fn interpret(bytes: Vec<u8>, writes: Writes, arch: Arch, compiler: &str) -> Result<Compiled, String> {
    match (writes, is_cubin(&bytes)) {
        (Writes::Cubin, true) => Ok(Compiled::Cubin(bytes)),
        (Writes::Cubin, false) => {
            Err(format!("{compiler} did not write a cubin; for PTX, remove `writes` from [command]"))
        }
        (Writes::Ptx, true) => {
            Err(format!("{compiler} wrote a cubin; add `writes = \"cubin\"` to [command]"))
        }
        (Writes::Ptx, false) => {
            let text = files::decode(&bytes).trim_end_matches('\0').to_owned();
            let stated = Module::new(&text).target().ok_or(format!("what {compiler} wrote is not PTX"))?;
            // A suffix that either side asks for is kept.
            let target = if stated.sm == arch.sm { stated.max(arch) } else { arch };
            Ok(Compiled::Ptx { text, target, ptxas_flags: Vec::new() })
        }
    }
}

fn dynamic_shared(table: &CommandTable, values: &BTreeMap<&str, String>) -> Result<Option<u32>, Failure> {
    let Some(amount) = &table.dynamic_shared else { return Ok(None) };
    amount.bytes(|template| Ok(fill_in(template, values))).map(Some).map_err(Failure::Build)
}

/// It is read after the command has run, which may therefore write it. Its files lie beside it.
fn read_workload(folder: &Path, file: &str) -> Result<Workload, Failure> {
    let path = folder.join(file);
    let text = files::read_text(&path).map_err(|error| Failure::Build(error.one_line()))?;
    let workload = Workload::parse(&text).map_err(|problem| {
        Failure::Build(format!("{file}: {problem}; fix: see docs/workloads.md for the format"))
    })?;
    Ok(with_files_beside(workload, &path))
}
