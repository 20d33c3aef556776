//! The connection to the `tilespill` process. Once it fails it stays silent, and the program runs on alone.

use crate::Wire;
use crate::protocol::{Obstacle, Report, SOCKET_VARIABLE, Skipped};
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The longest that any answer takes: the first may wait for libcupti to be fetched.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Link {
    /// Held only for reading and writing, never across a call of the driver or of CUPTI.
    socket: Mutex<UnixStream>,
    is_broken: AtomicBool,
    process: u32,
}

/// A panic breaks the link, so what it left behind a lock no longer matters.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    pub fn connect() -> Option<Self> {
        let socket = UnixStream::connect(std::env::var_os(SOCKET_VARIABLE)?).ok()?;
        socket.set_read_timeout(Some(PATIENCE)).ok()?;
        socket.set_write_timeout(Some(PATIENCE)).ok()?;
        Some(Self {
            socket: Mutex::new(socket),
            is_broken: AtomicBool::new(false),
            process: std::process::id(),
        })
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed)
    }

    pub fn break_off(&self) {
        self.is_broken.store(true, Relaxed);
    }

    /// A forked child shares the socket, and must not speak into its parent's messages.
    pub fn is_inherited(&self) -> bool {
        std::process::id() != self.process
    }

    pub fn tell(&self, report: Report) {
        self.ask::<()>(report);
    }

    pub fn tell_skipped(&self, site: u32, obstacle: Obstacle) {
        self.tell(Report::Skipped(Skipped { site, obstacle }));
    }

    /// `None` if the link is broken.
    pub fn ask<T: Wire>(&self, report: Report) -> Option<T> {
        if self.is_inherited() {
            return None;
        }
        let socket = lock(&self.socket);
        if self.is_broken() {
            return None;
        }
        exchange(&socket, &report).inspect_err(|_| self.break_off()).ok()
    }
}

fn exchange<T: Wire>(mut socket: &UnixStream, report: &Report) -> io::Result<T> {
    let mut writer = BufWriter::new(socket);
    report.put(&mut writer)?;
    writer.flush()?;
    T::take(&mut socket)
}
