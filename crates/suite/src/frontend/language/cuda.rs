//! A user's CUDA C++. A generated file defines the macros, includes theirs, and names the kernel.

use super::per_thread::{self, POINTER};
use crate::frontend::source::outline::{Outline, nearest};
use crate::frontend::source::table::SourceTable;
use crate::frontend::{interface::Context, source::expression::Values, source::order::SourceOrder};
use std::collections::BTreeSet;
use std::path::PathBuf;
use tilespill_core::build::source::{GENERATED_CUDA, first_errors_of_nvcc};
use tilespill_core::{Failure, Scratch, Toolchain, files, pattern, process};
use tilespill_motifs::params::{self as axis, Value};
use tilespill_motifs::{Axis, Params};
use tilespill_ptx::{Arch, scan::Module};

pub const AXES: &[Axis] =
    &[per_thread::ANY_THREADS, axis::MAX_REGS, axis::MIN_BLOCKS, axis::SMEM_SPILLING, axis::REWRITE];

pub fn wants_instead(table: &SourceTable) -> Option<&'static str> {
    let path = table.path().unwrap_or_default();
    let is_cuda = path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh");
    (!is_cuda).then_some("a .cu or .cuh file")
}

/// Any name in the user's own files may be a macro. A file may insist on its macros, so it gets those of `first`.
pub fn outline(
    tools: &Toolchain,
    table: &SourceTable,
    first: &Params,
    arch: Arch,
) -> Result<Outline, Failure> {
    // Many a file has a variable called `size` or `threads`, which a macro would wreck.
    let is_ours = |name: &String| name == axis::SIZE.name || AXES.iter().any(|axis| axis.name == name);
    let mut macros = table.values(first).map_err(Failure::Build)?;
    macros.retain(|name, _| !is_ours(name));

    let mut names = BTreeSet::new();
    let mut in_directives = BTreeSet::new();
    for path in own_files(tools, table, &macros, arch)? {
        // PTX has the comments and strings of C.
        let code = Module::new(&files::read_text(&path)?).code;
        names.extend(names_in(&code));
        in_directives
            .extend(pattern!(r"(?m)^\s*#.*").find_iter(&code).flat_map(|line| names_in(line.as_str())));
    }
    let (function, arguments) = table.kernel.split_once('<').unwrap_or((&table.kernel, ""));
    if let Some(missing) = names_in(function).find(|name| !names.contains(name)) {
        let fix = nearest(&missing, &names).unwrap_or("name a `__global__` function".into());
        return Err(Failure::Build(format!("it has no `{missing}`; fix: {fix}")));
    }
    let template_arguments = names_in(arguments).filter(|name| !in_directives.contains(name)).collect();
    names.extend(names_in(arguments));
    names.retain(|name| !is_ours(name));
    Ok(Outline { constants: names.into_iter().collect(), template_arguments, ..Outline::default() })
}

fn names_in(code: &str) -> impl Iterator<Item = String> {
    pattern!(r"\b[A-Za-z_]\w*").find_iter(code).map(|name| name.as_str().into())
}

/// The file and all that it includes, but for the headers of the system and the toolkit.
fn own_files(
    tools: &Toolchain,
    table: &SourceTable,
    macros: &Values,
    arch: Arch,
) -> Result<BTreeSet<PathBuf>, Failure> {
    let preprocessed =
        nvcc(tools, table, &including(table, macros), &["-E".into(), format!("-arch={arch}")])?;
    let mut paths = BTreeSet::new();
    // A line marker ends in 3 or 4 for a header of the system.
    for marker in pattern!(r#"(?m)^# [0-9]+ "(.*)"(?: [12])?$"#).captures_iter(&preprocessed) {
        paths.insert(table.folder.join(&marker[1]));
    }
    paths.retain(|path| path.is_file() && !path.starts_with(tools.cache.tools_folder()));
    Ok(paths)
}

/// The PTX and the kernel's symbol.
pub fn compile(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<(String, String), Failure> {
    let source = generated(order);
    // Without a seed, the names in an anonymous namespace differ from one build to the next.
    let arguments =
        ["-ptx".into(), "-lineinfo".into(), "--frandom-seed=1".into(), format!("-arch={}", order.arch)];
    let key = format!("nvcc {arguments:?} {:?} {:?} {source}", order.table.flags, order.table.folder);
    let ((), ptx) = context.store_of_this_sweep()?.get_or(&[key.as_bytes()], || -> Result<_, Failure> {
        Ok(((), nvcc(context.tools, order.table, &source, &arguments)?.into_bytes()))
    })?;
    // They also hold a hash of the generated file's folder.
    let ptx = files::decode(&ptx);
    per_thread::take_pointer(&pattern!(r"_[0-9a-f]{8}(_12_tilespill_cu_)").replace_all(&ptx, "_00000000$1"))
}

fn generated(order: &SourceOrder<'_>) -> String {
    let (of_template, of_file): (Values, Values) =
        order.constants().into_iter().partition(|(name, _)| order.outline.template_arguments.contains(name));
    let mut source = including(order.table, &of_file);
    // A `#define` in the file would win over ours with a mere warning, and every point would be the same.
    source += "#define TILESPILL_QUOTE(...) #__VA_ARGS__\n#define TILESPILL_TEXT(...) TILESPILL_QUOTE(__VA_ARGS__)\n";
    for (name, value) in defined(&of_file) {
        source += &format!(
            "#ifdef {name}\nstatic_assert(__builtin_strcmp(TILESPILL_TEXT({name}), TILESPILL_TEXT({value})) == 0, \
             \"the file defines {name} itself; put #ifndef {name} round that\");\n#endif\n"
        );
    }
    source += &definitions(&of_template);
    source + &format!("extern \"C\" {{ __device__ auto *{POINTER} = &{}; }}\n", order.table.kernel)
}

/// These come after nvcc's own headers, where a short name such as `T` could do harm; `-D` would come before.
fn including(table: &SourceTable, macros: &Values) -> String {
    format!("{}#include \"{}\"\n", definitions(macros), table.path().unwrap_or_default().display())
}

fn definitions(macros: &Values) -> String {
    defined(macros).map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

fn defined(macros: &Values) -> impl Iterator<Item = (&String, &Value)> {
    macros.iter().filter(|(_, value)| **value != Value::Unset)
}

/// Runs beside the sweep file, where the paths in the user's flags start.
fn nvcc(
    tools: &Toolchain,
    table: &SourceTable,
    source: &str,
    arguments: &[String],
) -> Result<String, Failure> {
    let scratch = Scratch::new()?;
    let output = scratch.join("output");
    let mut command = tools.nvcc()?.command();
    command.current_dir(&table.folder).args(arguments).args(&table.flags);
    command.arg(scratch.write(GENERATED_CUDA, source)?).arg("-o").arg(&output);
    let ran =
        process::run(&mut command, tools.compile_limit()).map_err(|error| Failure::of("nvcc", &error))?;
    if !ran.success {
        return Err(Failure::Build(format!("nvcc failed: {}", first_errors_of_nvcc(&ran.all()))));
    }
    Ok(files::read_text(&output)?)
}
