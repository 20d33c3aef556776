//! The conversation with one process of a program.

use super::cupti;
use std::collections::BTreeSet;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use tilespill_core::{Toolchain, sync::lock};
use tilespill_record::Wire;
use tilespill_record::protocol::{Hello, Job, Obstacle, Replacement, Report, Span, Welcome};

/// What a report of that kind expects.
pub enum Answer {
    Nothing,
    WantsImage(bool),
    Replacement(Option<Replacement>),
    Spans(Vec<Span>),
}

/// Hears one process.
pub trait Peer {
    fn hear(&mut self, report: Report) -> Answer;

    /// The process has ended, at whatever point.
    fn part(self);
}

/// What all processes are told first.
pub struct Handshake<'a> {
    job: Job,
    named_cupti: Option<&'a Path>,
    tools: &'a Toolchain,
    /// Sought when the first process turns out to have none.
    cupti: OnceLock<Result<String, String>>,
    pub processes: AtomicUsize,
    pub troubles: Mutex<BTreeSet<String>>,
}

impl<'a> Handshake<'a> {
    pub fn new(job: Job, named_cupti: Option<&'a Path>, tools: &'a Toolchain) -> Self {
        let (cupti, processes, troubles) = Default::default();
        Self { job, named_cupti, tools, cupti, processes, troubles }
    }

    fn welcome(&self, hello: &Hello) -> Option<Welcome> {
        self.processes.fetch_add(1, SeqCst);
        let mut welcome = Welcome { job: self.job.clone(), cupti: None };
        if !hello.has_cupti {
            match self.cupti.get_or_init(|| cupti::find(self.named_cupti, hello.cuda, self.tools)) {
                Ok(path) => welcome.cupti = Some(path.clone()),
                Err(why) => {
                    lock(&self.troubles).insert(why.clone());
                    return None;
                }
            }
        }
        Some(welcome)
    }
}

/// Until the process ends, or closes its side.
pub fn serve(stream: &UnixStream, greeter: &Handshake<'_>, mut peer: impl Peer) {
    let mut reader = BufReader::new(stream);
    while let Ok(report) = Report::take(&mut reader) {
        // If the process has died meanwhile, the next read says so.
        let _ = match report {
            Report::Hello(hello) => send(stream, &greeter.welcome(&hello)),
            Report::Trouble(trouble) => {
                lock(&greeter.troubles).insert(trouble);
                Ok(())
            }
            other => match peer.hear(other) {
                Answer::Nothing => Ok(()),
                Answer::WantsImage(wants_it) => send(stream, &wants_it),
                Answer::Replacement(replacement) => send(stream, &replacement),
                Answer::Spans(spans) => send(stream, &spans),
            },
        };
    }
    peer.part();
}

fn send(stream: &UnixStream, answer: &impl Wire) -> io::Result<()> {
    let mut writer = BufWriter::new(stream);
    answer.put(&mut writer)?;
    writer.flush()
}

pub fn in_words(obstacle: &Obstacle) -> String {
    let seconds = |milliseconds: &u64| *milliseconds as f64 / 1e3;
    match obstacle {
        Obstacle::GraphCapture(()) => "it was launched while a graph was being captured".into(),
        Obstacle::Busy(waited) => {
            format!(
                "the work before it did not end within {} s; raise --wait if it only takes long",
                seconds(waited)
            )
        }
        Obstacle::Unending(waited) => format!(
            "it did not end within {} s, so it may wait on other work; raise --wait if it only takes long",
            seconds(waited)
        ),
        Obstacle::ForeignMemory(argument) => format!(
            "its argument {argument} points to memory of the host or of another GPU, so it may wait on other work"
        ),
        Obstacle::Driver(failure) => failure.clone(),
    }
}
