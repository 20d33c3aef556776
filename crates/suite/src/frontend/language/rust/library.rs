//! A user's file or crate, built as a library for the GPU's target.

use crate::frontend::interface::{Context, run_compiler};
use crate::frontend::source::table::SourceTable;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;
use tilespill_core::build::source::{self, DUPLICATE_LANGUAGE_ITEM, EDITION_OF_A_FILE, NO_LINTS};
use tilespill_core::{Failure, Toolchain, files, process, text::last_lines, toolchain::rustc::Rustc};

#[derive(Serialize, Deserialize)]
pub struct Library {
    pub rlib: PathBuf,
    /// The source of its root module.
    pub root: PathBuf,
    /// It or a dependency has a `#[panic_handler]`, of which there must be exactly one.
    pub handles_panics: bool,
    /// Those of the user's flags that steer code generation. Generic code is generated where it is instantiated.
    pub codegen_flags: Vec<String>,
    /// The folders of its dependencies.
    dependencies: Vec<PathBuf>,
}

/// The manifest, if `path` is a crate's folder or the manifest itself.
pub fn manifest_of(path: &Path) -> Option<PathBuf> {
    let manifest = if path.ends_with("Cargo.toml") { path.into() } else { path.join("Cargo.toml") };
    manifest.is_file().then_some(manifest)
}

impl Library {
    /// Built afresh in each sweep, since only the build itself knows what it reads.
    pub fn build(context: &Context<'_>, table: &SourceTable, flags: &[String]) -> Result<Self, Failure> {
        let path = table.path().unwrap_or_default();
        let key = format!("library {path:?} {flags:?} {:?}", table.flags);
        let out = context.folder_of_this_sweep()?.join(files::short_digest(&[key.as_bytes()]));
        let (library, _) =
            context.store_of_this_sweep()?.get_or(&[key.as_bytes()], || -> Result<_, Failure> {
                files::create_folder(&out)?;
                let mut library = match manifest_of(&path) {
                    Some(manifest) => of_crate(context.tools, &manifest, table, flags, &out)?,
                    None => of_file(context.tools, &path, table, flags, &out)?,
                };
                library.handles_panics = library.clashes_with_our_handler(context.tools, &out)?;
                Ok((library, Vec::new()))
            })?;
        Ok(library)
    }

    /// rustc, set to compile a crate that knows this library as `source`.
    pub fn command_for_a_user(&self, rustc: &Rustc) -> Command {
        let mut command = source::rustc_for_a_user_of(rustc, &self.rlib);
        for folder in &self.dependencies {
            command.arg(format!("-Ldependency={}", folder.display()));
        }
        command
    }

    fn clashes_with_our_handler(&self, tools: &Toolchain, out: &Path) -> Result<bool, Failure> {
        files::write(&out.join("probe.rs"), [source::HEADER, source::PANIC_HANDLER].concat())?;
        let mut command = self.command_for_a_user(&*tools.rustc()?);
        command.current_dir(out).args(["--crate-type=rlib", "--emit=metadata", "probe.rs"]);
        let ran = process::run(&mut command, tools.compile_limit())
            .map_err(|error| Failure::of("rustc", &error))?;
        Ok(ran.stderr.contains(DUPLICATE_LANGUAGE_ITEM))
    }
}

fn of_file(
    tools: &Toolchain,
    file: &Path,
    table: &SourceTable,
    flags: &[String],
    out: &Path,
) -> Result<Library, Failure> {
    let rlib = out.join("libsource.rlib");
    let mut command = source::rustc_for_a_file(&*tools.rustc()?, file, &rlib);
    command.current_dir(&table.folder).args(flags).args(&table.flags);
    if !table.flags.iter().any(|flag| flag.starts_with("--edition")) {
        command.arg(EDITION_OF_A_FILE);
    }
    run_compiler("rustc", &mut command, tools)?;
    Ok(Library {
        rlib,
        root: file.into(),
        handles_panics: false,
        codegen_flags: codegen_flags(&table.flags),
        dependencies: Vec::new(),
    })
}

fn codegen_flags(flags: &[String]) -> Vec<String> {
    let mut chosen = Vec::new();
    let mut words = flags.iter();
    while let Some(word) = words.next() {
        if word == "-C" || word == "-Z" {
            chosen.extend(words.next().map(|value| format!("{word}{value}")));
        } else if word.starts_with("-C") || word.starts_with("-Z") {
            chosen.push(word.clone());
        }
    }
    chosen
}

/// A line of cargo's output on something that it has built.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    src_path: PathBuf,
}

fn of_crate(
    tools: &Toolchain,
    manifest: &Path,
    table: &SourceTable,
    flags: &[String],
    out: &Path,
) -> Result<Library, Failure> {
    let mut cargo = tools.rustc()?.cargo("rustc", flags);
    cargo.current_dir(manifest.with_file_name("")).arg("--target-dir").arg(out);
    // A crate of kernels is mostly a `cdylib`, which no other crate can use.
    cargo.args(["--lib", "--crate-type=rlib", "--release", "--quiet"]);
    cargo.arg("--message-format=json-render-diagnostics,json-diagnostic-short").args(&table.flags);
    cargo.args(["--", NO_LINTS]);
    let ran =
        process::run(&mut cargo, tools.compile_limit()).map_err(|error| Failure::of("cargo", &error))?;
    if !ran.success {
        return Err(Failure::Build(format!("cargo failed: {}", last_lines(&ran.stderr, 8))));
    }

    let artifacts: Vec<Artifact> =
        ran.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let built_files = artifacts.iter().flat_map(|artifact| &artifact.filenames);
    let mut dependencies: Vec<PathBuf> = built_files.map(|file| file.with_file_name("")).collect();
    dependencies.sort();
    dependencies.dedup();
    // The crate is built after all that it depends on.
    let own = artifacts.last().and_then(|last| Some((last.filenames.first()?, &last.target.src_path)));
    let (rlib, root) = own.ok_or_else(|| Failure::Build("cargo built no library".into()))?;
    Ok(Library {
        rlib: rlib.clone(),
        root: root.clone(),
        handles_panics: false,
        codegen_flags: Vec::new(),
        dependencies,
    })
}
