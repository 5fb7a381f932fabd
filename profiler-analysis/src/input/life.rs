//! Whether the process that wrote a log is still running.

use std::time::{Duration, SystemTime};

use profiler_log::FileState;
#[cfg(windows)]
pub use profiler_log::folder::is_open_for_writing as is_being_written;
use serde::Serialize;

use super::Input;
use super::discover::{RunFiles, part_after};
use super::source::Source;

/// A writer that seems dead is checked again after this long. If its host had only closed the file,
/// it has taken the lock again by then.
const SECOND_CHECK_AFTER: Duration = Duration::from_millis(300);

/// What has become of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// The process is alive, though it may be hung or stopped.
    Running,
    /// The process has not closed its log, and no process is writing to the log.
    Died,
    /// The process has exited and closed its log, perhaps after a panic.
    Finished,
    /// The input is a pipe, or its writer takes no lock.
    Unknown,
}

impl Life {
    /// As in `has died`, to follow the name of a process.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Running => "is running",
            Self::Died => "has died",
            Self::Finished => "has exited",
            Self::Unknown => "may be running or not",
        }
    }
}

impl Input {
    /// Whether an unfinished process has no flight recorder. Only its log is known then, which lags
    /// behind it.
    pub fn lags(&self) -> bool {
        let lacks_recorder = |run: &RunFiles| run.0.iter().all(|it| it.is_live_recorder.is_none());
        self.runs.iter().any(|run| run.lacks_end() && lacks_recorder(run))
    }

    /// For each of [`Input::processes`]: what has become of it, and when its log was last written.
    pub fn lives(&self) -> Vec<(Life, Option<SystemTime>)> {
        let last_parts = self.runs.iter().filter_map(|run| run.0.last());
        let written = |part: &Source| {
            part.written.max(part.name.metadata().and_then(|it| it.modified()).ok())
        };
        let mut lives: Vec<_> =
            last_parts.clone().map(|part| (check_writer(part), written(part))).collect();
        if lives.iter().any(|(life, _)| *life == Life::Died) {
            std::thread::sleep(SECOND_CHECK_AFTER);
            for ((life, _), part) in lives.iter_mut().zip(last_parts) {
                *life = check_writer(part);
            }
        }
        lives
    }
}

/// Whether the writer of `part` has died, and so will write neither to it nor to a later part.
pub(super) fn has_died(part: &Source) -> bool {
    check_writer(part) == Life::Died && {
        std::thread::sleep(SECOND_CHECK_AFTER);
        check_writer(part) == Life::Died
    }
}

/// Checks the writer of `part` once. A single check can mistake a writer for dead while it rotates
/// its log, or takes its lock again.
fn check_writer(part: &Source) -> Life {
    if let Some(is_live) = part.is_live_recorder {
        return if is_live { Life::Running } else { Life::Died };
    }
    // A copy of a pipe, which has another path than its name, has no writer to check.
    let is_in_place = part.path.as_ref() == Some(&part.name);
    let Some(header) = part.header() else { return Life::Unknown };
    if header.state == FileState::Done {
        return Life::Finished;
    }
    if !is_in_place || !header.takes_lock {
        return Life::Unknown;
    }
    let is_written = is_being_written(&part.name);
    // The header is read after the lock is checked, because a writer updates the header before it
    // gives up the lock.
    let state = Source::file(&part.name).ok().and_then(|now| Some(now.header()?.state));
    match (is_written, state) {
        (Ok(true), _) => Life::Running,
        (_, Some(FileState::Done)) => Life::Finished,
        (is_written, _) => match part_after(part) {
            Some(next) => check_writer(&next),
            None if is_written.is_ok() => Life::Died,
            None => Life::Unknown,
        },
    }
}

/// Whether a living process has marked the file at `path` as being written. This takes a shared
/// lock for an instant, which does not make the writer wait.
#[cfg(not(windows))]
pub fn is_being_written(path: &std::path::Path) -> std::io::Result<bool> {
    match std::fs::File::open(path)?.try_lock_shared() {
        Err(std::fs::TryLockError::WouldBlock) => Ok(true),
        locked => Ok(locked.map(|()| false)?),
    }
}
