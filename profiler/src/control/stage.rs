//! The stage of the process's run: not started, running or over.

use std::ops::{Deref, DerefMut};

use parking_lot::{Mutex, MutexGuard};

use super::run::Run;
use crate::Error;
use crate::runtime::fork_lock;
use crate::sys::Background;

pub(super) enum Stage {
    /// Before the first scope.
    Idle,
    /// Threads record, but the writer could not be started. The error says why.
    AwaitingWriter(&'static Run, Error),
    Running(&'static Run, Background),
    /// The process is exiting.
    Over,
}

impl Stage {
    /// This process's run, or `None` before the first scope. Fails if the run is over or belongs to
    /// a parent process.
    pub(super) fn run(&self) -> Result<Option<&'static Run>, Error> {
        match *self {
            Self::Idle => Ok(None),
            Self::AwaitingWriter(run, _) | Self::Running(run, _) if run.is_ours() => Ok(Some(run)),
            _ => Err(Error::WriterUnavailable),
        }
    }

    /// Why the run has no writer. `None` if it has one, or has not started.
    pub(super) fn writer_failure(&self) -> Option<Error> {
        match self {
            Self::AwaitingWriter(_, error) => Some(error.clone()),
            _ => self.run().err(),
        }
    }
}

/// Only the holder of the fork lock locks this, so it is always free for that thread and at a fork.
static STAGE: Mutex<Stage> = Mutex::new(Stage::Idle);

/// The stage, with the fork lock that guards it. Fields drop in order, so that lock is released
/// last.
pub(super) struct LockedStage {
    stage: MutexGuard<'static, Stage>,
    _fork_lock: fork_lock::Held,
}

impl LockedStage {
    /// Returns `None` if the fork lock cannot be taken.
    pub(super) fn lock() -> Option<Self> {
        Self::with_fork_lock(fork_lock::enter()?)
    }

    /// As [`Self::lock`], for a caller that already holds the fork lock.
    pub(super) fn with_fork_lock(held: fork_lock::Held) -> Option<Self> {
        Some(Self { stage: STAGE.try_lock()?, _fork_lock: held })
    }
}

impl Deref for LockedStage {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl DerefMut for LockedStage {
    fn deref_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }
}
