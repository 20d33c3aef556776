//! A sandbox whose commands see the stand-in GPU, and that has its program as `./program`.

use crate::common::{Ran, Sandbox};
use crate::stand_in::{STAND_IN, fixture};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

const LOG: &str = "launches.log";

pub struct Rig {
    pub sandbox: Sandbox,
    variables: Vec<(&'static str, String)>,
}

/// A launch that reached the GPU.
#[derive(Debug, PartialEq)]
pub struct Launch {
    pub name: String,
    pub blocks: u32,
    pub threads: u32,
    pub cluster_blocks: u32,
    pub shared_bytes: u32,
    /// The STL and LDL instructions of the code that ran.
    pub spills: u32,
}

impl Launch {
    fn parse(line: &str) -> Self {
        let mut words = line.split(' ');
        let name = words.next().unwrap().into();
        let [blocks, threads, cluster_blocks, shared_bytes, spills] =
            std::array::from_fn(|_| words.next().unwrap().parse().unwrap());
        Self { name, blocks, threads, cluster_blocks, shared_bytes, spills }
    }
}

impl Rig {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(STAND_IN.folder.join("program"), sandbox.path("program")).unwrap();
        Self { sandbox, variables: Vec::new() }
    }

    /// Sets a variable for all later commands.
    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    /// Builds a file of fixtures/harm as `./NAME.fatbin`.
    #[track_caller]
    pub fn build(&self, source: &str, flags: &str, name: &str) {
        let mut nvcc =
            self.sandbox.program(&STAND_IN.nvcc, &format!("--no-compress -fatbin {flags} -o {name}.fatbin"));
        Ran::of(nvcc.arg(fixture("harm").join(source))).exits(0);
    }

    /// Empties the log, so that it holds only this command's launches.
    pub fn on_the_stand_in(&self, mut command: Command) -> Command {
        self.sandbox.write(LOG, "");
        command.env("LD_LIBRARY_PATH", STAND_IN.folder.join("lib"));
        command.env("STAND_IN_PTXAS", &STAND_IN.ptxas).env("STAND_IN_LOG", self.sandbox.path(LOG));
        command.env_remove("TILESPILL_CUPTI").envs(self.variables.iter().cloned());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.on_the_stand_in(self.sandbox.command(arguments))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// What the program prints with no TileSpill.
    #[track_caller]
    pub fn plain_output(&self, scenarios: &str) -> String {
        let program = self.sandbox.program(self.sandbox.path("program"), scenarios);
        Ran::of(&mut self.on_the_stand_in(program)).exits(0).stdout
    }

    /// Runs the program under a command, and requires the output that it has alone.
    #[track_caller]
    pub fn run_unchanged(&self, command: &str, scenarios: &str) -> Ran {
        let plain = self.plain_output(scenarios);
        let ran = self.run(&format!("{command} -- ./program {scenarios}")).exits(0);
        assert_eq!(ran.stdout, plain, "{scenarios}: {}", ran.stderr);
        ran
    }

    /// Captures into the folder `out`.
    #[track_caller]
    pub fn capture(&self, flags: &str, scenarios: &str) -> Kernels {
        self.run_unchanged(&format!("capture --out out {flags}"), scenarios);
        Kernels(self.json("out/capture.json"))
    }

    /// Captures into the folder `out`, and tunes with the one pinned ptxas.
    #[track_caller]
    pub fn tune(&self, flags: &str, scenarios: &str) -> Kernels {
        self.run(&format!("tune --out out --try-ptxas none {flags} -- ./program {scenarios}")).exits(0);
        Kernels(self.json("out/tuned.json"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.sandbox.read(name)).unwrap()
    }

    /// Those of one kernel, under the last command.
    pub fn launches(&self, name: &str) -> Vec<Launch> {
        self.sandbox.read(LOG).lines().map(Launch::parse).filter(|launch| launch.name == name).collect()
    }

    /// The contents of the recorded buffers in `out`.
    pub fn buffers(&self) -> Vec<Vec<u8>> {
        let artifacts = std::fs::read_dir(self.sandbox.path("out/artifacts")).unwrap();
        let paths = artifacts.map(|entry| entry.unwrap().path());
        let buffers = paths.filter(|path| path.extension().is_some_and(|extension| extension == "bin"));
        buffers.map(|path| std::fs::read(path).unwrap()).collect()
    }

    /// Starts a command whose program has the scenario `pause`, and waits until it gets there.
    /// Closing the child's input lets it go on. It leads a process group, as a shell's job does.
    pub fn start_until_paused(&self, arguments: &str) -> (Child, BufReader<ChildStdout>) {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = command.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let has_paused = (&mut output).lines().any(|line| line.unwrap() == "paused");
        assert!(has_paused, "it ended first, with {:?}", child.wait());
        (child, output)
    }
}

/// The content of capture.json or of tuned.json.
pub struct Kernels(pub Value);

impl Kernels {
    pub fn all(&self) -> &[Value] {
        self.0["kernels"].as_array().unwrap()
    }

    pub fn named(&self, name: &str) -> Vec<&Value> {
        self.all().iter().filter(|kernel| kernel["name"] == name).collect()
    }

    /// The one kernel of this name, which must have this status.
    #[track_caller]
    pub fn only(&self, name: &str, status: &str) -> &Value {
        let [kernel] = self.named(name)[..] else { panic!("not one {name} in {:#}", self.0) };
        assert_eq!(kernel["status"], status, "{kernel:#}");
        kernel
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "no {words:?} in {text}");
}
