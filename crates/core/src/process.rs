//! Child processes with time limits. Each leads a process group, so that its own children die with it.
//!
//! A child starts in the root folder, unless its command names another. The current one may be a stranger's, and programs take
//! code from there: Python its modules, and rustup the toolchain that a file names.

use crate::{Scratch, files, scratch, sync::lock, text::last_lines};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Kills every child, removes every scratch folder, and exits.
/// The lock stays held, so no child starts or is reported as failed.
pub fn exit_with_children(status: i32) -> ! {
    let groups = lock(&GROUPS);
    for &group in groups.iter() {
        kill_group(group);
    }
    scratch::remove_all_and_exit(status)
}

fn kill_group(id: u32) {
    if let Some(leader) = Pid::from_raw(id as i32) {
        // It fails only if the group has already gone.
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

/// Kills the process group when dropped.
struct Group(u32);

impl Group {
    fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        if command.get_current_dir().is_none() {
            command.current_dir("/");
        }
        let mut groups = lock(&GROUPS);
        let child = command.process_group(0).spawn()?;
        groups.insert(child.id());
        Ok((Self(child.id()), child))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_group(self.0);
        lock(&GROUPS).remove(&self.0);
    }
}

/// Why a child gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("it could not be started ({0})")]
    Start(#[from] io::Error),
    #[error("it ran past the limit of {} s and was stopped", .0.as_secs_f64())]
    Overran(Duration),
    #[error("it crashed ({0})")]
    Crashed(String),
}

/// What a child that ended by itself left behind.
pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Both streams; tools disagree on which one messages belong to.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Runs `command` to its end, with no input.
pub fn run(command: &mut Command, limit: Duration) -> Result<Output, ChildError> {
    // A child that is killed cannot remove its temporary files, so they go where we can.
    let temporary = Scratch::new().ok();
    if let Some(folder) = &temporary {
        command.env("TMPDIR", folder.path());
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (_group, child) = Group::spawn(command)?;
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(waited) = ended.recv_timeout(limit) else { return Err(ChildError::Overran(limit)) };
    let output = waited?;
    let stderr = files::decode(&output.stderr);
    if output.status.signal().is_some() {
        return Err(crash(output.status, &stderr));
    }
    Ok(Output { success: output.status.success(), stdout: files::decode(&output.stdout), stderr })
}

/// The answer to a question such as `--version`, or why there was none.
pub fn ask(command: &mut Command, limit: Duration) -> Result<String, String> {
    let output = run(command, limit).map_err(|error| error.to_string())?;
    if output.success { Ok(output.stdout) } else { Err(last_lines(&output.all(), 3)) }
}

fn crash(status: ExitStatus, log: &str) -> ChildError {
    let tail = last_lines(log, 5);
    ChildError::Crashed(if tail.is_empty() { status.to_string() } else { format!("{status}: {tail}") })
}

/// A program that the user named, such that it is found from any folder. A bare name is left to the search path.
pub fn locate(program: &Path) -> PathBuf {
    let has_a_folder = program.components().count() > 1;
    std::path::absolute(program).ok().filter(|_| has_a_folder).unwrap_or_else(|| program.into())
}

/// This program again, in one of its hidden roles and in the same folder.
pub fn myself(role: &str) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(role).current_dir(".");
    Ok(command)
}

/// A child that stays alive and answers each line of JSON with one. Drop it after a [`ChildError`].
pub struct Worker {
    group: Group,
    child: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
    log: File,
}

impl Worker {
    pub fn start(command: &mut Command) -> Result<Self, ChildError> {
        let log = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        let (group, mut child) = Group::spawn(command)?;
        let requests = child.stdin.take().expect("it is piped");
        let stdout = child.stdout.take().expect("it is piped");
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            for line in BufReader::new(stdout).lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Ok(Self { group, child, requests, replies, log })
    }

    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        limit: Duration,
    ) -> Result<T, ChildError> {
        // A failed write means that the child has died, which the read below reports better.
        let _ = self.requests.write_all(files::json_line(request).as_bytes());
        loop {
            match self.replies.recv_timeout(limit) {
                // Anything else on the pipe is a library's chatter.
                Ok(line) if !line.starts_with('{') => {}
                Ok(line) => {
                    return serde_json::from_str(&line)
                        .map_err(|error| ChildError::Crashed(error.to_string()));
                }
                Err(RecvTimeoutError::Timeout) => return Err(ChildError::Overran(limit)),
                Err(RecvTimeoutError::Disconnected) => return Err(self.post_mortem()?),
            }
        }
    }

    fn post_mortem(&mut self) -> io::Result<ChildError> {
        let status = self.child.wait()?;
        let mut log = Vec::new();
        self.log.rewind()?;
        self.log.read_to_end(&mut log)?;
        Ok(crash(status, &files::decode(&log)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        kill_group(self.group.0);
        let _ = self.child.wait();
    }
}

/// The child's side of a [`Worker`]: answers until the parent closes the pipe.
pub fn serve<Q: DeserializeOwned, A: Serialize>(mut answer: impl FnMut(Q) -> A) -> io::Result<()> {
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        // A kernel may have printed half a line.
        let reply = format!("\n{}", files::json_line(&answer(request)));
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_hang_and_a_crash_are_told_apart() {
        assert!(matches!(
            run(&mut shell("sleep 60"), Duration::from_millis(50)),
            Err(ChildError::Overran(_))
        ));
        let crashed = run(&mut shell("echo oops >&2; kill -SEGV $$"), Duration::from_secs(60));
        assert!(
            matches!(crashed, Err(ChildError::Crashed(why)) if why.contains("SIGSEGV") && why.contains("oops"))
        );
    }

    #[test]
    fn a_worker_that_dies_reports_its_last_words() {
        let mut worker =
            Worker::start(&mut shell("read a; echo hello; echo $a; read b; echo bye >&2")).unwrap();
        let (request, limit) = (serde_json::json!({"n": 1}), Duration::from_secs(60));
        assert_eq!(worker.call::<serde_json::Value>(&request, limit).unwrap(), request);
        assert!(worker.call::<serde_json::Value>(&request, limit).unwrap_err().to_string().contains("bye"));
    }
}
