//! Signals, as if the program had been started in this process's place.

use super::witness::{PASSED_ON, Witness};
use rustix::process::{Pid, Resource, Rlimit, Signal, getpgid, getpgrp, kill_process, setrlimit};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

const ASKING_TO_STOP: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

static ARE_THE_PROGRAMS: AtomicBool = AtomicBool::new(false);

/// While it lives, an interrupt is the program's to handle, and does not end this process.
pub struct SignalGuard(());

pub fn leave_to_the_program() -> SignalGuard {
    ARE_THE_PROGRAMS.store(true, SeqCst);
    SignalGuard(())
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        ARE_THE_PROGRAMS.store(false, SeqCst);
    }
}

pub fn are_the_programs() -> bool {
    ARE_THE_PROGRAMS.load(SeqCst)
}

/// As `nohup` has a hang-up ignored. A program inherits that only if this process sets no handler.
pub fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Runs it on this terminal and in this process group. Also says whether a signal asked to stop.
pub(super) fn run_in_front(command: &mut Command) -> io::Result<(ExitStatus, bool)> {
    let heard = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::<WithOrigin>::new(heard)?;
    let mut witness = Witness::start(command)?;
    let mut child = command.spawn()?;
    let program = Pid::from_child(&child);
    let mut was_interrupted = false;
    loop {
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD) {
            was_interrupted |= ASKING_TO_STOP.contains(&origin.signal);
            let is_from_the_program = origin.process.is_some_and(|sender| sender.pid == program.as_raw_pid());
            let has_had_it = witness.has_had(origin.signal) && getpgid(Some(program)) == Ok(getpgrp());
            if let Some(signal) =
                Signal::from_named_raw(origin.signal).filter(|_| !is_from_the_program && !has_had_it)
            {
                // It fails only if the program has just ended.
                let _ = kill_process(program, signal);
            }
        }
        if let Some(status) = child.try_wait()? {
            return Ok((status, was_interrupted));
        }
    }
}

/// Ends this process as the program ended.
pub fn exit_as(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else { std::process::exit(status.code().unwrap_or(1)) };
    // A core of this process could overwrite the program's.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal)
}
