//! The public functions that talk to the writer or the collector.

use std::path::PathBuf;

use super::stage::LockedStage;
use super::start;
use crate::config::Enable;
use crate::runtime::{fork_lock, settings, switch};
use crate::transport::StallTimer;
use crate::writer::{Answer, RequestKind};
use crate::{Config, Error, Snapshot, collector, record, sys};

/// Sends a request to the writer and waits for the answer. Before the first scope there is no
/// writer and nothing has been recorded, so the answer is empty.
pub(super) fn ask(kind: RequestKind) -> Result<Answer, Error> {
    let answer = record::unrecorded(|| {
        if !sys::CAN_RECORD || settings::fixed().is_none() {
            return Ok(Answer::default());
        }
        start::install_hooks();
        let run =
            start::run_with_writer(&mut *LockedStage::lock().ok_or(Error::WriterUnavailable)?)?;
        match run {
            Some(run) => run.requests.ask(kind, run.transport(), StallTimer::USUAL_LIMIT),
            None => Ok(Answer::default()),
        }
    });
    answer.unwrap_or(Err(Error::WriterUnavailable))
}

/// Reads one setting without fixing the settings, so that the host can still call `init`. Returns
/// `None` if they are not fixed yet and the profiler is already at work on this thread.
#[cold]
fn peek(read: impl FnOnce(&Config) -> bool) -> Option<bool> {
    match settings::fixed() {
        Some(settings) => Some(read(&settings.config)),
        None => record::unrecorded(|| read(&settings::provisional())),
    }
}

#[inline]
pub(crate) fn is_enabled() -> bool {
    switch::position().or_else(|| peek(|config| config.enable == Enable::On)).unwrap_or(false)
}

pub(crate) fn flush() -> Result<(), Error> {
    ask(RequestKind::Flush)?.failure.map_or(Ok(()), Err)
}

pub(super) fn ask_for_snapshot(kind: RequestKind) -> Snapshot {
    let unavailable = |_| Snapshot { unavailable: true, ..Snapshot::default() };
    ask(kind).map_or_else(unavailable, |answer| answer.snapshot)
}

pub(crate) fn snapshot() -> Snapshot {
    ask_for_snapshot(RequestKind::Snapshot)
}

pub(crate) fn reset() {
    let _ = ask(RequestKind::Reset);
}

pub(crate) fn log_path() -> Option<PathBuf> {
    ask(RequestKind::Path).ok()?.path
}

pub(crate) fn init(config: Config) -> Result<(), Error> {
    let started = record::unrecorded(|| {
        settings::fix(config)?;
        start::install_hooks();
        let is_on_standby = settings::get_or_fix().config.enable == Enable::Standby;
        if is_enabled() || is_on_standby {
            start::start()?.writer_failure().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    });
    started.unwrap_or(Err(Error::AlreadyStarted))
}

pub(crate) fn set_collecting(collecting: bool) {
    if sys::CAN_RECORD && peek(|config| config.itt) == Some(true) {
        start::install_hooks();
        record::unrecorded(|| fork_lock::without_forks(|| collector::set_collecting(collecting)));
    }
}
