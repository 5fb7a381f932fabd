//! A run's files: their names, the symlink, and rotation.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiler_log::flight::LogEnd;
use profiler_log::folder::{LinkOutcome, create_log, update_link};
use profiler_log::{FileState, Format, Header, LocalTime};

use super::disk_budget::{self, Budget};
use super::wall_clock::WallClock;
use super::{floor, folders};
use crate::runtime::Settings;
use crate::sys::{self, Descriptor};
use crate::transport::Transport;
use crate::{Config, Error};

/// How many seconds ahead to look for a free file name.
const NAME_ATTEMPTS: i64 = 10_000;
/// An estimate of a header's size, for a file that does not exist yet.
const HEADER_BYTES: u64 = 512;

/// The size at which a run rotates its log while no other process writes to the folder.
pub(super) fn initial_max_file_bytes(config: &Config) -> u64 {
    let own_limit = (config.max_file_size > 0).then_some(config.max_file_size);
    let budget_limit =
        (config.max_dir_size > 0).then(|| disk_budget::max_file_bytes(config.max_dir_size, 1));
    own_limit.into_iter().chain(budget_limit).min().unwrap_or(u64::MAX)
}

/// The file that is being written: one part of the run's log.
struct Part {
    descriptor: Descriptor,
    path: PathBuf,
    header_len: u64,
    /// The length of the header and the frames that have been written completely. Once the part has
    /// been created, it is at least `header_len`.
    len: u64,
}

impl Part {
    fn create(path: PathBuf, header: &[u8]) -> io::Result<Self> {
        let descriptor = Descriptor::new(create_log(&path, sys::is_privileged())?, &path)?;
        let mut part = Self { descriptor, path, header_len: header.len() as u64, len: 0 };
        if let Err(error) = part.append(header) {
            let _ = fs::remove_file(&part.path);
            return Err(error);
        }
        Ok(part)
    }

    /// The open file. It is opened again if the host has closed it.
    fn file(&mut self) -> io::Result<&mut File> {
        if self.descriptor.file().is_err() {
            let file = File::options().write(true).open(&self.path)?;
            self.descriptor = Descriptor::new(file, &self.path)?;
        }
        self.descriptor.file_to_write()
    }

    /// Writes all of `bytes` or none.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.try_append(bytes).or_else(|error| match self.descriptor.file() {
            Ok(_) => Err(error),
            // The host closed the descriptor in the middle of the write.
            Err(_) => self.try_append(bytes),
        })
    }

    fn try_append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let len = self.len;
        let file = self.file()?;
        file.seek(SeekFrom::Start(len))?;
        file.write_all(bytes).inspect_err(|_| drop(file.set_len(len)))?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn close_as(mut self, state: FileState, format: Format) {
        debug_assert!(self.len >= self.header_len);
        let (at, bytes) = format.closing(state, self.header_len, self.len);
        let _ = self.file().and_then(|file| {
            file.seek(SeekFrom::Start(at))?;
            file.write_all(&bytes)
        });
    }
}

pub(super) struct Files {
    settings: &'static Settings,
    format: Format,
    /// The header for the next file. `header.part` is the number of files created so far.
    header: Header,
    /// How many of this run's files to keep, or 0 for all.
    max_files: usize,
    max_file_bytes: u64,
    budget: Option<Budget>,
    part: Option<Part>,
    /// This run's files, oldest first. `max_files` deletes only these.
    own: VecDeque<PathBuf>,
    /// The time in the newest file's name. Each name gets a later second, so that the names sort by
    /// age.
    named_second: i64,
    /// False for the log's last note, which says how much the floor has cost.
    keeps_floor: bool,
}

impl Files {
    pub(super) fn new(
        settings: &'static Settings,
        transport: &'static Transport,
        header: Header,
    ) -> Self {
        let max_dir_size = settings.config.max_dir_size;
        let (dir, max_files) = (&settings.dir, settings.config.max_files as usize);
        Self {
            max_file_bytes: initial_max_file_bytes(&settings.config),
            budget: (max_dir_size > 0).then(|| Budget::new(dir, max_dir_size, transport)),
            settings,
            format: settings.format(),
            header,
            max_files,
            part: None,
            own: VecDeque::new(),
            named_second: i64::MIN,
            keeps_floor: true,
        }
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.part.as_ref().map(|part| part.path.clone())
    }

    /// The size at which to rotate. It falls as more processes share a budget.
    #[inline]
    pub(super) fn max_file_bytes(&self) -> u64 {
        self.max_file_bytes.min(self.budget.as_ref().map_or(u64::MAX, Budget::max_file_bytes))
    }

    /// How much to write at a time, so that the budget is checked often enough.
    pub(super) fn max_write_bytes(&self) -> u64 {
        self.budget.as_ref().map_or(u64::MAX, Budget::bytes_between_scans)
    }

    /// Keeps the file locked and within the budget, even while nothing is written. Returns whether
    /// the file was rotated.
    pub(super) fn maintain(&mut self) -> bool {
        let Some(part) = &mut self.part else { return false };
        // If the host has closed the file, its lock is gone too, so it is opened and locked again.
        let _ = part.file();
        let Some(budget) = &mut self.budget else { return false };
        budget.scan_if_due();
        if part.len > budget.max_file_bytes() {
            self.rotate();
        }
        self.part.is_none()
    }

    /// The size of the current file, or the size that the next one will start with.
    #[inline]
    pub(super) fn current_bytes(&self) -> u64 {
        self.part.as_ref().map_or(HEADER_BYTES, |part| part.len)
    }

    /// Whether the current file holds more than its header.
    #[inline]
    pub(super) fn has_frames(&self) -> bool {
        self.part.as_ref().is_some_and(|part| part.len > part.header_len)
    }

    /// How far the log has been written.
    pub(super) fn end(&self) -> LogEnd {
        let next = self.header.part;
        match &self.part {
            Some(it) => LogEnd { part: next - 1, length: it.len, start_length: it.header_len },
            None => LogEnd { part: next, ..LogEnd::default() },
        }
    }

    /// Makes sure that there is a current file.
    pub(super) fn open(&mut self, wall_clock: &mut WallClock) -> Result<(), Error> {
        if self.part.is_some() {
            return Ok(());
        }
        let part = self
            .create(wall_clock.local_seconds())
            .map_err(|cause| failed(&self.settings.dir, cause))?;
        let link = self.settings.dir.join(self.format.link_name());
        if update_link(&link, &part.path) == LinkOutcome::NameIsTaken && self.header.part == 0 {
            super::warn(&format!(
                "{} is not a symlink and stays; the log is {}",
                link.display(),
                part.path.display()
            ));
        }
        if self.max_files > 0 {
            self.own.push_back(part.path.clone());
            for old in self.own.drain(..self.own.len().saturating_sub(self.max_files)) {
                let _ = fs::remove_file(old);
            }
        }
        self.header.part += 1;
        self.part = Some(part);
        Ok(())
    }

    fn create(&mut self, now: i64) -> io::Result<Part> {
        folders::create_private(&self.settings.dir, self.settings)?;
        let header = self.format.file_start(&self.header, LocalTime::from_seconds(now));
        self.spend(header.len())?;
        let first = now.max(self.named_second.saturating_add(1));
        for second in first..first + NAME_ATTEMPTS {
            let path = self
                .settings
                .dir
                .join(self.format.file_name(LocalTime::from_seconds(second), self.header.process));
            match Part::create(path, &header) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => return result.inspect(|_| self.named_second = second),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Makes room in the folder for `bytes` that are about to be written. Fails if the disk has none.
    fn spend(&mut self, bytes: usize) -> io::Result<()> {
        if let Some(budget) = &mut self.budget {
            budget.spend(bytes as u64);
        }
        if self.keeps_floor { floor::check(&self.settings.dir, bytes) } else { Ok(()) }
    }

    /// Lets a log that has been begun be ended, however full the disk is.
    pub(super) fn allow_last_note(&mut self) {
        self.keeps_floor = self.header.part == 0;
    }

    /// Writes all of `frames` or none.
    pub(super) fn write(&mut self, frames: &[u8], wall_clock: &mut WallClock) -> Result<(), Error> {
        self.open(wall_clock)?;
        self.spend(frames.len()).map_err(|cause| failed(&self.settings.dir, cause))?;
        let append =
            |part: &mut Part| part.append(frames).map_err(|cause| failed(&part.path, cause));
        self.part.as_mut().map_or(Ok(()), append)
    }

    /// Stops writing to the current file if another program has deleted or truncated it, so that
    /// the run goes on in a new one. Returns whether that was so.
    pub(super) fn leave_if_deleted(&mut self) -> bool {
        let is_gone = |part: &mut Part| match fs::metadata(&part.path) {
            Ok(metadata) => metadata.is_file() && metadata.len() < part.len,
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        self.part.take_if(is_gone).is_some()
    }

    /// Closes the current file, unless it has no frame. The next write opens another.
    pub(super) fn rotate(&mut self) {
        if let Some(part) = self.part.take_if(|part| part.len > part.header_len) {
            part.close_as(FileState::Next, self.format);
        }
    }

    /// Closes the current file with the note that the run has ended.
    pub(super) fn finish(&mut self) {
        if let Some(part) = self.part.take() {
            part.close_as(FileState::Done, self.format);
            // Processes that wrote at the same moment may each have counted on the same free room.
            if let Some(budget) = &mut self.budget {
                budget.settle();
            }
        }
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::Write { path: path.to_owned(), cause: Arc::new(cause) }
}
