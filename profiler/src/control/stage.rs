//! How far the process has got in its run.

use std::ops::{Deref, DerefMut};

use parking_lot::{Mutex, MutexGuard};

use super::run::Run;
use crate::Error;
use crate::runtime::gate;
use crate::sys::Background;

pub(super) enum Stage {
    /// Before the first scope.
    Idle,
    /// Threads record, but the writer could not be started, for this reason.
    AwaitingWriter(&'static Run, Error),
    Running(&'static Run, Background),
    /// The process is exiting.
    Over,
}

impl Stage {
    /// `None` before the start.
    pub(super) fn run(&self) -> Result<Option<&'static Run>, Error> {
        match *self {
            Self::Idle => Ok(None),
            Self::AwaitingWriter(run, _) | Self::Running(run, _) if run.is_ours() => Ok(Some(run)),
            _ => Err(Error::WriterUnavailable),
        }
    }

    /// Why a run that has started has no writer.
    pub(super) fn writer_failure(&self) -> Option<Error> {
        match self {
            Self::AwaitingWriter(_, error) => Some(error.clone()),
            _ => self.run().err(),
        }
    }
}

/// Locked only by the holder of the gate, so it is always free for that thread and at a fork.
static STAGE: Mutex<Stage> = Mutex::new(Stage::Idle);

/// The stage, and the gate that guards it. Fields drop in order, so the gate is released last.
pub(super) struct LockedStage {
    stage: MutexGuard<'static, Stage>,
    _gate: gate::Held,
}

impl LockedStage {
    /// `None` if the gate cannot be had.
    pub(super) fn lock() -> Option<Self> {
        Self::behind(gate::enter()?)
    }

    pub(super) fn behind(gate: gate::Held) -> Option<Self> {
        Some(Self { stage: STAGE.try_lock()?, _gate: gate })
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
