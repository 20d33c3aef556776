//! Tells a signal that was sent to this process alone from one that went to the whole job.
//!
//! A terminal signals the process group, and a scheduler the group or each of its processes. The program has then had the signal
//! already, and nothing in the signal says so. So an idle child stands beside the program, and is asked whether it had one too.

use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

pub const ROLE: &str = "__witness";
/// Those that one process may send another, but for the ones that stop it or cannot be caught.
pub const PASSED_ON: [i32; 12] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGURG,
    SIGWINCH,
];
/// How long a sender may take to go through the processes of a job.
const GRACE: Duration = Duration::from_millis(50);
/// A signal that only the witness had is forgotten after this.
const MEMORY: Duration = Duration::from_secs(1);

pub struct Witness {
    child: Child,
    answers: BufReader<ChildStdout>,
    /// What it has reported and this process has not asked about yet, with the time of the report.
    unmatched: Vec<(i32, Instant)>,
}

impl Witness {
    /// It has another name than this process, and the program's words as its own. So `pkill` takes it exactly if it takes the program.
    pub fn start(program: &Command) -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("signal-witness").arg(ROLE).arg(program.get_program()).args(program.get_args());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut witness = Self { child, answers, unmatched: Vec::new() };
        // Once it answers, it listens.
        witness.ask()?;
        Ok(witness)
    }

    /// False too if it has been killed.
    pub fn has_had(&mut self, signal: i32) -> bool {
        self.unmatched.retain(|(_, reported)| reported.elapsed() < MEMORY);
        [Duration::ZERO, GRACE].into_iter().any(|wait| {
            std::thread::sleep(wait);
            let _ = self.ask();
            let place = self.unmatched.iter().position(|&(its_own, _)| its_own == signal);
            place.map(|place| self.unmatched.remove(place)).is_some()
        })
    }

    fn ask(&mut self) -> io::Result<()> {
        self.child.stdin.as_mut().expect("it is piped").write_all(b"\n")?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        self.unmatched
            .extend(line.split_whitespace().filter_map(|word| Some((word.parse().ok()?, Instant::now()))));
        Ok(())
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        let _ = self.child.wait();
    }
}

/// Answers each line with the signals that have come since the last.
pub fn serve() -> io::Result<()> {
    let mut signals = Signals::new(PASSED_ON)?;
    for line in io::stdin().lines() {
        line?;
        let had: Vec<String> = signals.pending().map(|signal| signal.to_string()).collect();
        writeln!(io::stdout(), "{}", had.join(" "))?;
    }
    Ok(())
}
