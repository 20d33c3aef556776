//! rustc, with `core` for the NVPTX target.

use super::{cache::Cache, conda};
use crate::{Error, Result, files, process};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const TARGET: &str = "nvptx64-nvidia-cuda";
const NEEDED_FOR: &str = "kernels in Rust need it: install Rust 1.95 or later, or set RUSTC. \
    Or leave them out, as with `--frontend ptx`";

#[derive(Clone)]
pub struct Rustc {
    /// The compiler itself, not rustup's proxy, whose choice depends on the working folder.
    path: PathBuf,
    /// Where `core` for the target is.
    pub sysroot: PathBuf,
    /// Such as "1.95.0 (59807616e 2026-04-14), LLVM 22.1.2".
    pub version: String,
}

impl Rustc {
    /// The machine's compiler with its own sysroot, which may lack the target.
    pub fn find(probe_limit: Duration) -> Result<Self> {
        let program = process::locate(Path::new(&std::env::var_os("RUSTC").unwrap_or("rustc".into())));
        let ask = |question: &str| {
            process::ask(Command::new(&program).arg(question), probe_limit)
                .map_err(|problem| Error::tool("rustc", problem, NEEDED_FOR))
        };
        let about = ask("-vV")?;
        let sysroot = PathBuf::from(ask("--print=sysroot")?.trim());
        let field = |name| about.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("unknown");
        let version = format!("{}, LLVM {}", field("rustc "), field("LLVM version: "));
        let itself = sysroot.join("bin/rustc");
        Ok(Self { path: if itself.is_file() { itself } else { program }, sysroot, version })
    }

    /// The same compiler with `core` for the target: its own, one that rustup adds, or one built here.
    pub fn with_target(self, cache: &Cache) -> Result<Self> {
        if !self.has_target() && !self.has_built_sysroot(cache) {
            let mut rustup = Command::new("rustup");
            rustup.args(["target", "add", TARGET]);
            // If it fails, `core` is built below.
            let _ = cache.run_slow_step(&format!("asking rustup for {TARGET}"), &mut rustup);
        }
        if self.has_target() {
            return Ok(self);
        }
        let in_sysroot = |sysroot: &Path| Self { sysroot: sysroot.into(), ..self.clone() };
        let built =
            cache.install(&self.built_sysroot_name(), |folder| in_sysroot(folder).build_core(cache))?;
        Ok(in_sysroot(&built))
    }

    fn built_sysroot_name(&self) -> String {
        format!("nvptx-core-{}", &files::digest(&[self.version.as_bytes()])[..12])
    }

    pub fn has_built_sysroot(&self, cache: &Cache) -> bool {
        cache.tools_folder().join(self.built_sysroot_name()).is_dir()
    }

    /// A command that compiles a library for the target.
    pub fn command(&self) -> Command {
        let mut command = self.for_target();
        command.args(["--crate-type=rlib", "--edition=2024"]);
        command
    }

    /// A command with only the target set.
    pub fn for_target(&self) -> Command {
        let mut command = Command::new(&self.path);
        // The kernel ABI and inline PTX are unstable features; this unlocks them on a stable compiler.
        command.env("RUSTC_BOOTSTRAP", "1").arg("--sysroot").arg(&self.sysroot).args(["--target", TARGET]);
        command
    }

    /// A command of cargo's that builds for the target with this compiler, and gives it `flags`.
    pub fn cargo(&self, subcommand: &str, flags: &[String]) -> Command {
        let beside = self.path.with_file_name("cargo");
        let mut command = Command::new(if beside.is_file() { &beside } else { Path::new("cargo") });
        // Beside `--target`, these do not reach build scripts and macros, which run on this machine.
        let flags = [flags, &[format!("--sysroot={}", self.sysroot.display())]].concat();
        command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        command.env("RUSTC", &self.path).env("RUSTC_BOOTSTRAP", "1");
        command.args([subcommand, "--target", TARGET]);
        command
    }

    fn libraries(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(TARGET).join("lib")
    }

    pub fn has_target(&self) -> bool {
        fs::read_dir(self.libraries()).is_ok_and(|mut files| files.next().is_some())
    }

    /// Compiles `core` from conda-forge's copy of this very release's source into `self.sysroot`.
    fn build_core(&self, cache: &Cache) -> Result<()> {
        let failed = |problem| {
            let fix = format!("run `rustup target add {TARGET}`");
            Error::tool(format!("Rust's {TARGET} target"), problem, fix)
        };
        let package = format!("rust-src={}", self.version.split(' ').next().unwrap_or_default());
        let source = self.sysroot.join("source");
        conda::install(cache, &package, &source).map_err(failed)?;

        // `core` never needs the real builtins here: kernels do no 128-bit or soft-float arithmetic.
        let builtins = source.join("compiler_builtins.rs");
        files::write(&builtins, "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n")?;
        files::create_folder(&self.libraries())?;
        let core = source.join("lib/rustlib/src/rust/library/core/src/lib.rs");
        for (name, root) in [("core", &core), ("compiler_builtins", &builtins)] {
            let mut rustc = self.command();
            rustc.args([
                "--crate-name",
                name,
                "-Copt-level=3",
                "-Zforce-unstable-if-unmarked",
                "--cap-lints=allow",
                "--out-dir",
            ]);
            cache
                .run_slow_step(
                    &format!("compiling {name} for {TARGET}"),
                    rustc.arg(self.libraries()).arg(root),
                )
                .map_err(failed)?;
        }
        let _ = fs::remove_dir_all(source);
        Ok(())
    }
}
