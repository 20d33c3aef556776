//! Keeps a program's other threads off the GPU's memory while one launch is recorded.

use super::link::lock;
use crate::protocol::Obstacle;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A recording takes seconds. Should one be stuck, it is better spoilt than the program hung.
const LONGEST_HOLD: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_closed: bool,
    /// The calls that have passed and not yet returned.
    inside: u32,
    /// The streams that are being captured into graphs.
    captures: u32,
}

/// A call that has passed. It returns when this is dropped.
pub struct Pass<'a>(&'a Gate);

/// The gate opens when this is dropped.
pub struct Closed<'a>(&'a Gate);

impl Gate {
    /// Waits while the gate is closed.
    pub fn pass(&self) -> Pass<'_> {
        let open = self.changed.wait_timeout_while(lock(&self.state), LONGEST_HOLD, |state| state.is_closed);
        open.unwrap_or_else(PoisonError::into_inner).0.inside += 1;
        Pass(self)
    }

    /// Closes it, and waits for the calls that are inside. The caller must hold no pass.
    pub fn close(&self, patience: Duration) -> Result<Closed<'_>, Obstacle> {
        let open = self.changed.wait_while(lock(&self.state), |state| state.is_closed);
        let mut state = open.unwrap_or_else(PoisonError::into_inner);
        state.is_closed = true;
        let emptied = self.changed.wait_timeout_while(state, patience, |state| state.inside > 0);
        let State { inside, captures, .. } = *emptied.unwrap_or_else(PoisonError::into_inner).0;
        let closed = Closed(self);
        match (inside, captures) {
            (0, 0) => Ok(closed),
            (_, 0) => Err(Obstacle::Busy(patience.as_millis() as u64)),
            _ => Err(Obstacle::GraphCapture(())),
        }
    }

    pub fn has_captures(&self) -> bool {
        lock(&self.state).captures > 0
    }

    /// The call that began it must still hold its pass.
    pub fn capture_began(&self) {
        self.change(|state| state.captures += 1);
    }

    pub fn capture_ended(&self) {
        self.change(|state| state.captures = state.captures.saturating_sub(1));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.inside -= 1);
    }
}

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.is_closed = false);
    }
}
