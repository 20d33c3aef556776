//! Shapes `--help`: the commands by job.

use super::args::Cli;
use clap::{Command, CommandFactory};

const JOBS: [(&str, &[&str]); 6] = [
    ("Start with these", &["inspect", "why", "tune", "sweep"]),
    ("More on your own kernels, with no GPU", &["advise", "diff", "prune", "explain", "lower"]),
    ("More on programs", &["run", "capture", "backends"]),
    ("More on sweeps", &["measure", "profile", "merge", "report"]),
    ("Repeat the study", &["reproduce", "study"]),
    ("Set up and check a machine", &["setup", "doctor", "jit-check", "cache", "completions"]),
];

pub fn command() -> Command {
    let command = Cli::command();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        by_job(&command)
    );
    command.help_template(template)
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
    fn each_command_has_one_job() {
        let mut listed: Vec<&str> = JOBS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        let command = Cli::command();
        let mut all: Vec<&str> = command.get_subcommands().map(Command::get_name).collect();
        listed.sort_unstable();
        all.sort_unstable();
        assert_eq!(listed, all);
        super::command().debug_assert();
    }
}
