//! `PROFILER_MAX_DIR_SIZE`: deletes the oldest logs in the folder to make room for what comes next.
//!
//! Processes that share a folder do not talk to each other. Each scans the folder whenever it has
//! written a fixed number of bytes, called a *step*, and makes room for one more step of every
//! process that is writing.

use std::collections::HashMap;
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use profiler_log::{FileState, Format};

use crate::sys::{self, Descriptor};
use crate::transport::Transport;

/// A smaller `PROFILER_MAX_DIR_SIZE` is raised to this.
const LEAST_CAP: u64 = 16 << 10;
const LEAST_FILE_BYTES: u64 = 2 << 10;
/// The cap holds at least this many files, so that deleting one leaves most of the history.
const LEAST_FILES: u64 = 8;
const STEPS_PER_FILE: u64 = 8;
/// How much of a file is read to recognise it. The header of any log that we write is shorter.
const START_BYTES: u64 = 8 << 10;
/// If an open log's writer takes no lock, the log counts as being written for this long after its
/// last change.
const UNLOCKED_LIFE: Duration = Duration::from_secs(60);
/// A process that writes little still scans this often, because others may have started to write.
const SCAN_INTERVAL_NS: u64 = 1_000_000_000;
/// If a folder has so many files that a scan is slow, the interval is this many times the scan.
const SCAN_TIME_SHARE: u64 = 200;

/// What a scan has found out about a file that is named like a log.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LogFile {
    /// Another program's log, such as Apollo's. It is neither counted nor deleted.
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
    /// Progress is noted for each file, because scanning a large folder can take longer than exit
    /// waits for a writer that makes none.
    transport: &'static Transport,
    dir: PathBuf,
    cap: u64,
    /// How many processes were writing at the last scan, this one included. At least 1.
    writers: u64,
    /// How many bytes may be written before the next scan.
    allowance: u64,
    next_scan_ns: u64,
    /// What the last scan found. The next one reopens only the files that may have changed.
    files: HashMap<PathBuf, LogFile>,
    /// Whether any scan has found another process writing.
    was_shared: bool,
    warned: bool,
}

/// The size at which each of `writers` processes rotates its log, under a budget of `cap` bytes.
///
/// Files that are being written cannot be deleted, so together they get at most half of the cap.
pub(super) fn max_file_bytes(cap: u64, writers: u64) -> u64 {
    (cap.max(LEAST_CAP) / LEAST_FILES.max(2 * writers)).max(LEAST_FILE_BYTES)
}

impl Budget {
    pub(super) fn new(dir: &Path, cap: u64, transport: &'static Transport) -> Self {
        Self {
            transport,
            dir: dir.to_owned(),
            cap: cap.max(LEAST_CAP),
            writers: 1,
            allowance: 0,
            next_scan_ns: 0,
            files: HashMap::new(),
            was_shared: false,
            warned: false,
        }
    }

    /// The size at which to rotate now.
    pub(super) fn max_file_bytes(&self) -> u64 {
        max_file_bytes(self.cap, self.writers)
    }

    pub(super) fn bytes_between_scans(&self) -> u64 {
        self.max_file_bytes() / STEPS_PER_FILE
    }

    /// Makes room for `bytes` that are about to be written.
    pub(super) fn spend(&mut self, bytes: u64) {
        if bytes > self.allowance {
            self.make_room(bytes);
        }
        self.allowance -= bytes;
    }

    pub(super) fn scan_if_due(&mut self) {
        if sys::monotonic_ns() >= self.next_scan_ns {
            self.make_room(0);
        }
    }

    /// Scans once more after the last write, if other processes were writing too.
    pub(super) fn settle(&mut self) {
        if self.was_shared {
            self.make_room(0);
        }
    }

    /// Scans the folder, and deletes old logs until there is room for a step, or for `bytes` if
    /// that is more.
    fn make_room(&mut self, bytes: u64) {
        let began_ns = sys::monotonic_ns();
        self.scan();
        let (mut used, mut writers, mut ended) = (0u64, 0, Vec::new());
        for (path, found) in &self.files {
            match *found {
                LogFile::Foreign => {}
                LogFile::BeingWritten { bytes } => {
                    (used, writers) = (used.saturating_add(bytes), writers + 1);
                }
                LogFile::Ended { bytes, modified } => {
                    used = used.saturating_add(bytes);
                    ended.push((modified, path, bytes));
                }
            }
        }
        self.writers = writers.max(1);
        self.was_shared |= writers > 1;
        self.allowance = bytes.max(self.bytes_between_scans());
        // While this process is between two of its files, it is not counted in `writers`. So a step
        // is kept for each of `writers`, in addition to this process's allowance.
        let room = self.cap.saturating_sub(self.allowance + writers * self.bytes_between_scans());
        if used > room {
            // Files can have the same modification time. The names of a run's files sort by age,
            // which breaks such ties.
            ended.sort_unstable();
            for (_, path, bytes) in ended {
                self.transport.note_progress();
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
        self.next_scan_ns = now_ns + SCAN_INTERVAL_NS.max((now_ns - began_ns) * SCAN_TIME_SHARE);
    }

    fn scan(&mut self) {
        let known = std::mem::take(&mut self.files);
        let names = sys::names_in(&self.dir).unwrap_or_default();
        for name in names.iter().filter(|name| Format::is_file_name(name)) {
            self.transport.note_progress();
            let path = self.dir.join(name);
            if let Some(metadata) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
                let unchanged = known.get(&path).filter(|found| match found {
                    LogFile::Foreign => true,
                    LogFile::BeingWritten { .. } => false,
                    // A process with the same id may have used the name again.
                    LogFile::Ended { modified, .. } => metadata.modified().ok() == Some(*modified),
                });
                let found = unchanged.copied().or_else(|| examine(&path));
                self.files.extend(found.map(|found| (path, found)));
            }
        }
    }
}

/// Reads the start of a file. Returns `None` if it cannot be read, or is so short that its header
/// may still be being written.
fn examine(path: &Path) -> Option<LogFile> {
    let (mut descriptor, mut start) = (Descriptor::open(path).ok()?, Vec::new());
    descriptor.file().ok()?.take(START_BYTES).read_to_end(&mut start).ok()?;
    let metadata = descriptor.file().ok()?.metadata().ok()?;
    let (bytes, modified) = (metadata.len(), metadata.modified().ok()?);
    let Some((state, takes_lock)) = Format::recognise(&start) else {
        let has_three_lines = start.split(|byte| *byte == b'\n').nth(3).is_some();
        return (has_three_lines || start.len() as u64 == START_BYTES).then_some(LogFile::Foreign);
    };
    let is_recent = || !modified.elapsed().is_ok_and(|age| age > UNLOCKED_LIFE);
    let is_locked = || takes_lock.then(|| sys::is_being_written(path).ok()).flatten();
    Some(match state == FileState::Open && is_locked().unwrap_or_else(is_recent) {
        true => LogFile::BeingWritten { bytes },
        false => LogFile::Ended { bytes, modified },
    })
}

/// Deletes a log, and a symlink to it. Returns whether the log is gone, even if another process
/// deleted it.
fn delete(log: &Path) -> bool {
    // The file may have been replaced, or locked again, since the scan.
    if !matches!(examine(log), Some(LogFile::Ended { .. })) {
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
