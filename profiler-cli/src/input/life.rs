//! Whether the process that wrote a log is still running.

use std::time::{Duration, SystemTime};

use profiler_log::FileState;
#[cfg(windows)]
use profiler_log::folder::is_open_for_writing as is_being_written;
use serde::Serialize;

use super::Input;
use super::discover::{RunFiles, part_after};
use super::source::Source;

/// A writer whose host has closed its file takes the lock again well within this time.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(300);

/// What has become of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Life {
    /// It may be hung or stopped.
    Running,
    /// It has not closed its log, and nothing is writing that.
    Died,
    /// It has ended in good order.
    Finished,
    /// The input is a pipe, or its writer takes no lock.
    Unknown,
}

impl Input {
    /// Whether a process that has not finished is known only by its log, which lags.
    pub(crate) fn lags(&self) -> bool {
        let lacks_recorder = |run: &RunFiles| run.0.iter().all(|it| it.is_live_recorder.is_none());
        self.runs.iter().any(|run| run.lacks_end() && lacks_recorder(run))
    }

    /// For each of [`Input::processes`]: its life, and when its log was last written.
    pub(crate) fn lives(&self) -> Vec<(Life, Option<SystemTime>)> {
        let last_parts = self.runs.iter().filter_map(|run| run.0.last());
        let written = |part: &Source| part.name.metadata().and_then(|it| it.modified()).ok();
        let mut lives: Vec<_> =
            last_parts.clone().map(|part| (look(part), written(part))).collect();
        if lives.iter().any(|(life, _)| *life == Life::Died) {
            std::thread::sleep(SECOND_LOOK_AFTER);
            lives.iter_mut().zip(last_parts).for_each(|((life, _), part)| *life = look(part));
        }
        lives
    }
}

/// Whether the writer of `part` has died, and so will write neither to it nor to a later part.
pub(super) fn has_died(part: &Source) -> bool {
    look(part) == Life::Died && {
        std::thread::sleep(SECOND_LOOK_AFTER);
        look(part) == Life::Died
    }
}

/// One look, which can mistake a writer for dead while it rotates or regains its lock.
fn look(part: &Source) -> Life {
    if let Some(is_live) = part.is_live_recorder {
        return if is_live { Life::Running } else { Life::Died };
    }
    let is_in_place = part.path.as_ref() == Some(&part.name);
    let Some(header) = part.header() else { return Life::Unknown };
    if header.state == FileState::Done {
        return Life::Finished;
    }
    if !is_in_place || !header.takes_lock {
        return Life::Unknown;
    }
    let is_written = is_being_written(&part.name);
    // Read after the lock, which a writer gives up only when it has closed the file.
    let state = Source::file(&part.name).ok().and_then(|now| Some(now.header()?.state));
    match (is_written, state) {
        (Ok(true), _) => Life::Running,
        (_, Some(FileState::Done)) => Life::Finished,
        (is_written, _) => match part_after(part) {
            Some(next) => look(&next),
            None if is_written.is_ok() => Life::Died,
            None => Life::Unknown,
        },
    }
}

/// Whether a living process has marked the file at `path` as being written. The look takes a shared
/// lock for an instant, for which no writer waits.
#[cfg(not(windows))]
fn is_being_written(path: &std::path::Path) -> std::io::Result<bool> {
    match std::fs::File::open(path)?.try_lock_shared() {
        Err(std::fs::TryLockError::WouldBlock) => Ok(true),
        locked => Ok(locked.map(|()| false)?),
    }
}
