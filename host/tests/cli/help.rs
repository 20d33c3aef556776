//! What `--help` and `sweep` print, and what they leave for those who ask.

use crate::SMALL;
use crate::common::Sandbox;

#[test]
fn help_has_the_commands_by_job_and_only_the_options_in_use() {
    let sandbox = Sandbox::new();
    let help = |command: &str| sandbox.run(&format!("{command} --help")).exits(0).stdout;
    let top = help("");
    assert!(top.contains("Start with these:\n  inspect ") && !top.contains("--ptxas"), "{top}");
    assert!(
        help("sweep").contains("--triton-tileir-python")
            && !help("inspect").contains("--triton-tileir-python")
    );
    assert!(help("explain").contains("--ptxas") && !help("explain").contains("--prices"));
    assert!(!help("report").contains("Tools:") && !help("cache clear").contains("Tools:"));
}

#[test]
fn an_option_for_tools_is_refused_where_it_would_have_no_effect() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu --ptxas nowhere").exits(2).says("nowhere");
    sandbox.sweep("run", SMALL, "--jobs 0").exits(2).says("--jobs");
    sandbox.run("--ptxas nowhere sweep run.toml").exits(2).says("'sweep --ptxas' exists");
    sandbox.run("cache --ptxas nowhere").exits(2).says("unexpected argument '--ptxas'");
}

#[test]
fn a_long_table_is_printed_only_on_request() {
    let sandbox = Sandbox::new();
    let sweep = SMALL.replace("[16, 48]", "{ from = 10, to = 40, step = 1 }");
    let brief = sandbox.sweep("run", &sweep, "--no-gpu").exits(0).says("run/tables/cross-check.md");
    assert!(
        brief.stdout.starts_with("Spill onsets") && brief.stdout.lines().count() < 10,
        "{}",
        brief.stdout
    );
    assert!(sandbox.sweep("run", &sweep, "--no-gpu --table").exits(0).stdout.lines().count() > 31);
}
