//! Fetching the tools on machines that are not set up as ours is.

use crate::common::{Ran, Sandbox};
use crate::{SMALL, script, tools};
use std::process::Command;

const WITH_TRITON: &str = "motif = 'unroll'\nfrontends = ['ptx', 'triton']\narchs = 90\naxes.size = 8";

/// A machine whose `python3` says that it is 3.10, with no other Python and no micromamba. Its cache lacks an
/// interpreter, and shares all else with the usual one.
fn machine_with_an_old_python() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("setup --frontend ptx,triton --assembler ptxas").exits(0);
    std::fs::create_dir_all(sandbox.path("cache/tools")).unwrap();
    for tool in std::fs::read_dir(tools(&sandbox)).unwrap().map(Result::unwrap) {
        let name = tool.file_name().into_string().unwrap();
        if tool.path().is_dir() && !name.starts_with("python-") && !name.starts_with('.') {
            std::os::unix::fs::symlink(tool.path(), sandbox.path("cache/tools").join(name)).unwrap();
        }
    }
    let mut question = Command::new("python3");
    let real = Ran::of(question.args(["-c", "import sys; print(sys.executable, end='')"])).exits(0).stdout;
    std::fs::create_dir(sandbox.path("bin")).unwrap();
    let python = format!("[ \"$1\" = --version ] && echo Python 3.10.12 && exit\nexec '{real}' \"$@\"");
    script(&sandbox, "bin/python3", &python);
    sandbox.write("run.toml", WITH_TRITON);
    sandbox
}

fn on_that_machine(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.path("bin")).env("TILESPILL_CACHE", sandbox.path("cache"));
    command
}

#[test]
fn a_python_that_is_too_old_for_triton_gets_a_fetched_one_beside_it() {
    let sandbox = machine_with_an_old_python();
    Ran::of(&mut on_that_machine(&sandbox, "doctor")).exits(0).says("Triton needs 3.11 to 3.14");
    Ran::of(&mut on_that_machine(&sandbox, "sweep run.toml --no-gpu --out run"))
        .exits(0)
        .says("fetching python=3.12");
    let rows = sandbox.rows("run");
    assert_eq!((&rows[1]["compiler"], &rows[1]["status"]), (&"triton 3.9.0".into(), &"ok".into()));
}

#[test]
fn a_missing_front_end_fails_the_sweep_and_says_what_to_install() {
    let sandbox = machine_with_an_old_python();
    script(&sandbox, "bin/micromamba", "[ \"$1\" = --version ] || { echo 'no such channel'; exit 1; }");
    Ran::of(&mut on_that_machine(&sandbox, "sweep run.toml --no-gpu --out run"))
        .exits(2)
        .says("1 point of triton could not be built")
        .says("needs Python 3.11 to 3.14")
        .says("no such channel")
        .says("put a python3.12 on your PATH");
    let statuses: Vec<_> = sandbox.rows("run").iter().map(|row| row["status"].clone()).collect();
    assert_eq!(statuses, ["ok", "unavailable"]);
    assert!(sandbox.path("run/report.html").exists());
}

#[test]
fn a_front_end_that_few_have_fails_the_sweep_only_if_it_is_named() {
    let sandbox = Sandbox::new();
    let sweep = WITH_TRITON.replace("'triton'", "'triton-tileir'");
    sandbox.sweep("listed", &sweep, "--no-gpu").exits(0).says("1 point unavailable");
    sandbox.sweep("named", &sweep, "--no-gpu --frontend ptx,triton-tileir").exits(2).says("of triton-tileir");
}

#[test]
fn pips_settings_for_the_users_own_environments_do_not_stop_a_fetch() {
    let sandbox = Sandbox::new();
    sandbox.write("run.toml", SMALL);
    sandbox.write("constraints.txt", "nvidia-cuda-nvcc==13.0.88");
    sandbox.write(
        "pip.conf",
        "[global]\nrequire-virtualenv = true\n[install]\nuser = true\nprefix = elsewhere\n",
    );
    let mut sweep = sandbox.command("sweep run.toml --no-gpu --out run");
    sweep.env("TILESPILL_CACHE", sandbox.path("cache")).env("PIP_CONFIG_FILE", "pip.conf");
    sweep.env("PIP_USER", "1").env("PIP_REQUIRE_VIRTUALENV", "true");
    sweep.env("PIP_CONSTRAINT", "constraints.txt").env("PIP_ROOT", "elsewhere");
    Ran::of(&mut sweep).exits(0).says("fetching nvidia-cuda-nvcc==13.5.79.post1");
    assert!(!sandbox.path("elsewhere").exists());
}

#[test]
fn doctor_sees_that_nothing_can_be_fetched() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.command("doctor").env("PATH", "/none")).exits(0).says("python3-pip");
}
