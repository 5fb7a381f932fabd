//! `PROFILER_MAX_DIR_SIZE`: deletes the oldest logs in the folder to make room for what comes next.
//!
//! Processes that share a folder do not talk to each other. Each looks at the folder whenever it has
//! written one *step* of bytes, and makes room for one more step of every process that is writing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use profiler_log::{FileState, Format};

use crate::sys;
use crate::transport::Link;

const LEAST_CAP: u64 = 16 << 10;
const LEAST_FILE_BYTES: u64 = 2 << 10;
/// Files are small enough that deleting one leaves most of the history.
const LEAST_FILES: u64 = 8;
const STEPS_PER_FILE: u64 = 8;
/// Holds the header of any file that we write.
const START_BYTES: u64 = 8 << 10;
/// An open log whose writer takes no lock counts as being written for this long after a write.
const UNLOCKED_LIFE: Duration = Duration::from_secs(60);
/// A process that writes little still looks this often, since others may have joined it.
const LOOK_INTERVAL_NS: u64 = 1_000_000_000;
/// In a crowded folder, those looks take no more than one part in this many of the time.
const LOOK_TIME_SHARE: u64 = 200;

/// A file with the name of a log.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// Somebody else's, such as Apollo's.
    Foreign,
    BeingWritten {
        bytes: u64,
    },
    Ended {
        bytes: u64,
        modified: SystemTime,
    },
}

pub(super) struct Budget {
    /// Told of each file, since a crowded folder can take longer than exit waits without progress.
    link: &'static Link,
    dir: PathBuf,
    cap: u64,
    /// How many processes were writing at the last look, this one included. At least 1.
    writers: u64,
    /// What may be written before the next look.
    allowance: u64,
    next_look_ns: u64,
    /// What the last look found. Only files that were being written are opened again.
    files: HashMap<PathBuf, Found>,
    was_shared: bool,
    warned: bool,
}

impl Budget {
    pub(super) fn new(dir: &Path, cap: u64, link: &'static Link) -> Self {
        Self {
            link,
            dir: dir.to_owned(),
            cap: cap.max(LEAST_CAP),
            writers: 1,
            allowance: 0,
            next_look_ns: 0,
            files: HashMap::new(),
            was_shared: false,
            warned: false,
        }
    }

    /// When to rotate. Files that are being written cannot be deleted, so all of them together get
    /// no more than half of the cap.
    pub(super) fn max_file_bytes(&self) -> u64 {
        (self.cap / LEAST_FILES.max(2 * self.writers)).max(LEAST_FILE_BYTES)
    }

    pub(super) fn step_bytes(&self) -> u64 {
        self.max_file_bytes() / STEPS_PER_FILE
    }

    /// Makes room for `bytes` that are about to be written.
    pub(super) fn spend(&mut self, bytes: u64) {
        if bytes > self.allowance {
            self.make_room(bytes);
        }
        self.allowance -= bytes;
    }

    pub(super) fn look_if_due(&mut self) {
        if sys::monotonic_ns() >= self.next_look_ns {
            self.make_room(0);
        }
    }

    /// After the last write: looks once more if other processes were writing too.
    pub(super) fn settle(&mut self) {
        if self.was_shared {
            self.make_room(0);
        }
    }

    /// Looks at the folder, and allows at least `bytes`.
    fn make_room(&mut self, bytes: u64) {
        let began_ns = sys::monotonic_ns();
        self.list();
        let (mut used, mut writers, mut ended) = (0u64, 0, Vec::new());
        for (path, found) in &self.files {
            match *found {
                Found::Foreign => {}
                Found::BeingWritten { bytes } => {
                    (used, writers) = (used.saturating_add(bytes), writers + 1);
                }
                Found::Ended { bytes, modified } => {
                    used = used.saturating_add(bytes);
                    ended.push((modified, path, bytes));
                }
            }
        }
        self.writers = writers.max(1);
        self.was_shared |= writers > 1;
        self.allowance = bytes.max(self.step_bytes());
        // Between two of its files this process is not among `writers`, so all of them get a step.
        let room = self.cap.saturating_sub(self.allowance + writers * self.step_bytes());
        if used > room {
            // A run's names rise, which orders the files of one tick of the file system's clock.
            ended.sort_unstable();
            for (_, path, bytes) in ended {
                self.link.note_progress();
                if used > room && delete(path) {
                    used = used.saturating_sub(bytes);
                }
            }
        }
        if used > self.cap && !std::mem::replace(&mut self.warned, true) {
            super::warn(&format!(
                "{} holds more than PROFILER_MAX_DIR_SIZE in logs that are being written \
                 or cannot be deleted",
                self.dir.display()
            ));
        }
        let now_ns = sys::monotonic_ns();
        self.next_look_ns = now_ns + LOOK_INTERVAL_NS.max((now_ns - began_ns) * LOOK_TIME_SHARE);
    }

    fn list(&mut self) {
        let known = std::mem::take(&mut self.files);
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            self.link.note_progress();
            let has_log_name = entry.file_name().to_str().is_some_and(Format::is_file_name);
            if has_log_name && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                let path = entry.path();
                let settled = known.get(&path).filter(|found| match found {
                    Found::Foreign => true,
                    Found::BeingWritten { .. } => false,
                    // A process with the same id may have used the name again.
                    Found::Ended { modified, .. } => {
                        entry.metadata().and_then(|it| it.modified()).ok() == Some(*modified)
                    }
                });
                let found = settled.copied().or_else(|| examine(&path));
                self.files.extend(found.map(|found| (path, found)));
            }
        }
    }
}

/// `None` if the file cannot be read, or may yet get its header.
fn examine(path: &Path) -> Option<Found> {
    let (file, mut start) = (File::open(path).ok()?, Vec::new());
    let metadata = (&file).take(START_BYTES).read_to_end(&mut start).and_then(|_| file.metadata());
    sys::close(file);
    let metadata = metadata.ok()?;
    let (bytes, modified) = (metadata.len(), metadata.modified().ok()?);
    let Some((state, takes_lock)) = Format::recognise(&start) else {
        let has_three_lines = start.split(|byte| *byte == b'\n').nth(3).is_some();
        return (has_three_lines || start.len() as u64 == START_BYTES).then_some(Found::Foreign);
    };
    let is_recent = || !modified.elapsed().is_ok_and(|age| age > UNLOCKED_LIFE);
    let is_locked = || takes_lock.then(|| sys::is_being_written(path).ok()).flatten();
    Some(match state == FileState::Open && is_locked().unwrap_or_else(is_recent) {
        true => Found::BeingWritten { bytes },
        false => Found::Ended { bytes, modified },
    })
}

/// Deletes a log, and a symlink to it. Returns whether it is gone, perhaps by another's hand.
fn delete(log: &Path) -> bool {
    // It may have been replaced, or locked again, since it was examined.
    if !matches!(examine(log), Some(Found::Ended { .. })) {
        return !log.exists();
    }
    if fs::remove_file(log).is_err_and(|error| error.kind() != ErrorKind::NotFound) {
        return false;
    }
    for link in Format::ALL.map(|format| log.with_file_name(format.link_name())) {
        if fs::read_link(&link).is_ok_and(|target| Some(target.as_os_str()) == log.file_name()) {
            let _ = fs::remove_file(link);
        }
    }
    true
}
