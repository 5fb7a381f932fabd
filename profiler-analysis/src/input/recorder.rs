//! Completes a run's files with what its flight recorder holds, without changing either.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use log::warn;
use profiler_log::FileState;
use profiler_log::flight::{Pointer, Problem, Recording, WHY_GONE};

use super::discover::{RunFiles, hold_oldest, runs_of};
use super::source::{Content, Source};

/// Opens a run's recorder, and returns its path too. Seen from outside the run's container, it may
/// not be where the pointer says, so `PROFILER_RECORDER_DIR` is tried first.
pub fn open_recorder(pointer: &Pointer) -> io::Result<(PathBuf, File)> {
    let dir = std::env::var_os("PROFILER_RECORDER_DIR").filter(|dir| !dir.is_empty());
    let moved = dir.zip(pointer.recorder.file_name()).map(|(dir, name)| Path::new(&dir).join(name));
    let path = moved.filter(|path| path.exists()).unwrap_or_else(|| pointer.recorder.clone());
    File::open(&path).map(|file| (path, file))
}

impl RunFiles {
    /// Whether the run has a log file, and not only a pointer to a flight recorder.
    pub(super) fn has_log(&self) -> bool {
        !matches!(self.0[0].content, Content::Recorder(_))
    }

    /// Removes the pointer to a flight recorder from the files, and returns its path and its
    /// contents.
    pub(super) fn take_pointer(&mut self) -> Option<(PathBuf, Pointer)> {
        let last = self.0.pop_if(|last| matches!(last.content, Content::Recorder(_)))?;
        let Content::Recorder(pointer) = last.content else { return None };
        Some((last.name, pointer))
    }

    /// If the run has a flight recorder, replaces what the log has after the checkpoint with the
    /// recorder's replay. If the recorder cannot be read, the run may be left without files.
    pub(super) fn add_recording(&mut self) {
        let Some((path, pointer)) = self.take_pointer() else { return };
        match self.with_recording(&path, &pointer) {
            Ok(files) => self.0 = files,
            Err(Problem::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                // Without its pointer, the run has just ended or been recovered.
                if path.exists() {
                    let recorder = pointer.recorder.display();
                    warn!("a run's flight recorder is not at {recorder}; {WHY_GONE}");
                }
            }
            Err(Problem::Unused) => {}
            Err(problem) => {
                let recorder = pointer.recorder.display();
                warn!("{recorder}: the flight recorder is left out: {problem}");
            }
        }
    }

    fn with_recording(&self, path: &Path, pointer: &Pointer) -> Result<Vec<Source>, Problem> {
        let (place, file) = open_recorder(pointer)?;
        let is_live = matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock));
        let recording = Recording::read(&file)?;
        drop(file);
        // A live run may have written more since its files were found, and the checkpoint may lie
        // in that. So its files are looked up again.
        let mut found_again =
            runs_of(&[path.to_owned()]).ok().filter(|_| is_live).unwrap_or_default();
        hold_oldest(&mut found_again);
        let mut files = found_again.pop().unwrap_or_else(|| self.clone()).0;
        files.retain(|file| file.header().is_some_and(|it| it.part < recording.first_part()));
        let end = recording.log_end;
        for last in files.iter_mut().filter(|it| it.header().is_some_and(|it| it.part == end.part))
        {
            last.size = last.size.map(|size| size.min(end.length));
        }

        let ((bytes, is_damaged), mut copy) = (recording.to_compact()?, tempfile::tempfile()?);
        if is_damaged {
            let place = place.display();
            warn!(
                "{place}: the flight recorder is damaged, so more may be missing than is counted"
            );
        }
        copy.write_all(&bytes)?;
        let mut header = recording.description.header.clone();
        (header.part, header.state) = (recording.first_part(), FileState::Open);
        let name = files.last().map_or(path, |last| &last.name).to_owned();
        let (size, held) = (Some(bytes.len() as u64), Some(Arc::new(copy)));
        let content = Content::Compact(Some(header));
        let is_live_recorder = Some(is_live);
        let written = is_live.then(|| system_time_at(recording.alive_ns())).flatten();
        let unset = Source::pipe(None);
        files.push(Source { name, size, content, held, is_live_recorder, written, ..unset });
        Ok(files)
    }
}

/// When this machine's monotonic clock showed `ns`.
#[cfg(target_os = "linux")]
fn system_time_at(ns: u64) -> Option<SystemTime> {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    let now = std::time::Duration::try_from(now).ok()?;
    SystemTime::now().checked_sub(now.checked_sub(std::time::Duration::from_nanos(ns))?)
}

/// Only Linux has flight recorders.
#[cfg(not(target_os = "linux"))]
fn system_time_at(_ns: u64) -> Option<SystemTime> {
    None
}
