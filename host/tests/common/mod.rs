//! What the tests of the command share. They use the real compilers, fetched on first need.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A scratch folder in which the command runs.
pub struct Sandbox(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// `TILESPILL_BIN` lets a test program that was built elsewhere find the command.
pub fn binary() -> PathBuf {
    std::env::var_os("TILESPILL_BIN").unwrap_or(env!("CARGO_BIN_EXE_tilespill").into()).into()
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program with arguments that are split at spaces.
    pub fn program(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.program(binary(), arguments)
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Runs the sweep in `text` into the folder `name`.
    pub fn sweep(&self, name: &str, text: &str, flags: &str) -> Ran {
        self.write(&format!("{name}.toml"), text);
        self.run(&format!("sweep {name}.toml --out {name} {flags}"))
    }

    pub fn rows(&self, run: &str) -> Vec<Value> {
        self.read(&format!("{run}/points.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The text of a row's `ptx` or `log`.
    pub fn artifact(&self, run: &str, row: &Value, field: &str) -> String {
        self.read(&format!("{run}/{}", row[field].as_str().unwrap()))
    }
}
