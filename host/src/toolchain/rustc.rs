//! rustc, with `core` for the NVPTX target.

use super::{Toolchain, install::fetch};
use crate::base::error::{Error, Result};
use crate::base::{files, process};
use std::path::{Path, PathBuf};
use std::{fs, process::Command, sync::Arc};

pub const TARGET: &str = "nvptx64-nvidia-cuda";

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
    pub fn find() -> Result<Self> {
        let program = PathBuf::from(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        let missing = |problem| Error::tool("rustc", problem, "install Rust 1.95 or later, or set RUSTC");
        let about = process::ask(Command::new(&program).arg("-vV")).map_err(missing)?;
        let sysroot = PathBuf::from(
            process::ask(Command::new(&program).arg("--print=sysroot")).map_err(missing)?.trim(),
        );
        let field = |name| about.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("unknown");
        let version = format!("{}, LLVM {}", field("rustc "), field("LLVM version: "));
        let path = Some(sysroot.join("bin/rustc")).filter(|path| path.is_file()).unwrap_or(program);
        Ok(Self { path, sysroot, version })
    }

    /// A command that compiles a library for the target.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // The kernel ABI and inline PTX are unstable features; this unlocks them on a stable compiler.
        command.env("RUSTC_BOOTSTRAP", "1").arg("--sysroot").arg(&self.sysroot);
        command.args(["--target", TARGET, "--crate-type=rlib", "--edition=2024"]);
        command
    }

    fn libraries(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(TARGET).join("lib")
    }

    pub fn has_target(&self) -> bool {
        fs::read_dir(self.libraries()).is_ok_and(|mut files| files.next().is_some())
    }

    /// Compiles `core` from conda-forge's copy of this very release's source into `self.sysroot`.
    fn build_core(&self) -> Result<()> {
        let failed = |problem| {
            let fix = format!(
                "run `rustup target add {TARGET}`, or install micromamba so that it can be built from conda-forge's rust-src"
            );
            Error::tool(format!("Rust's {TARGET} target"), problem, fix)
        };
        let package = format!("rust-src={}", self.version.split(' ').next().unwrap_or_default());
        let source = self.sysroot.join("source");
        let mut micromamba = Command::new("micromamba");
        micromamba.args([
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "-c",
            "conda-forge",
            &package,
            "--prefix",
        ]);
        fetch(&format!("fetching {package}"), micromamba.arg(&source))
            .map_err(|problem| failed(format!("micromamba: {problem}")))?;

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
            fetch(&format!("compiling {name} for {TARGET}"), rustc.arg(self.libraries()).arg(root))
                .map_err(failed)?;
        }
        let _ = fs::remove_dir_all(source);
        Ok(())
    }
}

impl Toolchain {
    /// Where a sysroot built here for `rustc` lies, if one has been built.
    pub fn built_sysroot(&self, rustc: &Rustc) -> PathBuf {
        self.tools_folder().join(sysroot_name(rustc))
    }

    pub fn rustc(&self) -> Result<Arc<Rustc>> {
        self.rustc.get("rustc", || {
            let rustc = Rustc::find()?;
            let through_rustup = || {
                let added = fetch(
                    &format!("asking rustup for {TARGET}"),
                    Command::new("rustup").args(["target", "add", TARGET]),
                );
                added.is_ok() && rustc.has_target()
            };
            if rustc.has_target() || (!self.built_sysroot(&rustc).is_dir() && through_rustup()) {
                return Ok(rustc);
            }
            let at = |sysroot: &Path| Rustc {
                path: rustc.path.clone(),
                sysroot: sysroot.into(),
                version: rustc.version.clone(),
            };
            Ok(at(&self.install(&sysroot_name(&rustc), |folder| at(folder).build_core())?))
        })
    }
}

fn sysroot_name(rustc: &Rustc) -> String {
    format!("nvptx-core-{}", &files::digest(&[rustc.version.as_bytes()])[..12])
}
