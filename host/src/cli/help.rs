//! Shapes `--help`: the commands by job, and for each only the options that it uses.

use super::args::Cli;
use clap::{Arg, Command, CommandFactory};

const JOBS: [(&str, &[&str]); 5] = [
    ("Look at your own kernels, with no GPU", &["inspect", "advise", "diff", "prune", "explain", "lower"]),
    ("Speed up a program", &["tune", "run", "capture", "backends"]),
    ("Find where a kernel starts to spill", &["sweep", "measure", "profile", "merge", "report"]),
    ("Repeat the study", &["reproduce", "study"]),
    ("Set up and check a machine", &["setup", "doctor", "jit-check", "cache", "completions"]),
];

const COMPILERS: &[&str] = &["ptxas", "tileiras", "python", "prices", "compile_timeout", "jobs"];

/// Every command takes all the options for tools, so that a script can give them to any. These have an effect.
fn options_used_by(command: &str) -> Vec<&'static str> {
    match command {
        "sweep" | "reproduce" => [COMPILERS, &["triton_tileir_python"]].concat(),
        "inspect" | "advise" | "diff" | "tune" | "backends" => COMPILERS.into(),
        "setup" | "doctor" => vec!["ptxas", "tileiras", "python", "triton_tileir_python"],
        "explain" | "jit-check" => vec!["ptxas", "compile_timeout"],
        "lower" => vec!["tileiras", "compile_timeout"],
        "profile" => vec!["compile_timeout", "jobs"],
        "measure" | "prune" => vec!["prices"],
        _ => Vec::new(),
    }
}

pub fn command() -> Command {
    let command = Cli::command();
    let of_tools: Vec<Arg> = command.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        by_job(&command)
    );
    // A command's own copy of an option takes the place of the hidden one that it would inherit.
    let show_those_used = |subcommand: Command| {
        let used = options_used_by(subcommand.get_name());
        subcommand.args(of_tools.iter().filter(|arg| used.contains(&arg.get_id().as_str())))
    };
    command.mut_args(|arg| arg.hide(true)).mut_subcommands(show_those_used).help_template(template)
}

fn by_job(command: &Command) -> String {
    let mut text = String::new();
    for (job, names) in JOBS {
        text += &format!("{job}:\n");
        for &name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            text += &format!("  {name:12} {}\n", about.expect("a test finds each of them"));
        }
        text += "\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_one_job_and_uses_only_options_that_exist() {
        let mut listed: Vec<&str> = JOBS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        let command = Cli::command();
        let mut all: Vec<&str> = command.get_subcommands().map(Command::get_name).collect();
        listed.sort_unstable();
        all.sort_unstable();
        assert_eq!(listed, all);
        for option in all.into_iter().flat_map(options_used_by) {
            assert!(command.get_arguments().any(|arg| arg.get_id() == option), "{option}");
        }
        super::command().debug_assert();
    }
}
