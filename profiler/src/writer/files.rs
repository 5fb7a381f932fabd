//! A run's files: their names, the symlink, and rotation.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiler_log::flight::LogEnd;
use profiler_log::{FileState, Format, Header, LocalTime};

use super::budget::Budget;
use super::descriptor::Descriptor;
use super::wall_clock::WallClock;
use crate::runtime::Settings;
use crate::transport::Link;
use crate::{Error, sys};

/// How many seconds ahead to look for a free file name.
const NAME_ATTEMPTS: i64 = 10_000;
/// Stands in for the size of a header that is yet to be written.
const HEADER_BYTES: u64 = 512;

/// The file being written.
struct Part {
    descriptor: Descriptor,
    path: PathBuf,
    header_len: u64,
    /// Up to here it holds whole frames.
    len: u64,
}

impl Part {
    fn create(path: PathBuf, header: &[u8]) -> io::Result<Self> {
        let descriptor = Descriptor::new(File::create_new(&path)?, &path)?;
        let mut part = Self { descriptor, path, header_len: header.len() as u64, len: 0 };
        if let Err(error) = part.append(header) {
            let _ = fs::remove_file(&part.path);
            return Err(error);
        }
        Ok(part)
    }

    fn file(&mut self) -> io::Result<&mut File> {
        if self.descriptor.if_ours().is_none() {
            let file = File::options().write(true).open(&self.path)?;
            self.descriptor = Descriptor::new(file, &self.path)?;
        }
        self.descriptor.if_ours().ok_or_else(|| io::Error::other("the program keeps closing it"))
    }

    /// Writes all of `bytes` or none.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.try_append(bytes).or_else(|error| match self.descriptor.if_ours() {
            Some(_) => Err(error),
            // The host closed it in the middle of the write.
            None => self.try_append(bytes),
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
        let (at, bytes) = format.closing(state, self.header_len, self.len);
        let _ = self.file().and_then(|file| {
            file.seek(SeekFrom::Start(at))?;
            file.write_all(&bytes)
        });
    }
}

pub(super) struct Files {
    dir: PathBuf,
    format: Format,
    header: Header,
    max_files: usize,
    max_file_bytes: u64,
    budget: Option<Budget>,
    part: Option<Part>,
    /// This run's files, oldest first. `max_files` deletes no others.
    own: VecDeque<PathBuf>,
    /// The second in the newest file's name. Names rise, so that they sort in order.
    named_second: i64,
}

impl Files {
    pub(super) fn new(settings: &Settings, link: &'static Link, header: Header) -> Self {
        let crate::Config { max_file_size, max_dir_size, .. } = settings.config;
        let (dir, max_files) = (settings.dir.clone(), settings.config.max_files as usize);
        Self {
            max_file_bytes: if max_file_size == 0 { u64::MAX } else { max_file_size },
            budget: (max_dir_size > 0).then(|| Budget::new(&dir, max_dir_size, link)),
            dir,
            format: settings.format(),
            header,
            max_files,
            part: None,
            own: VecDeque::new(),
            named_second: i64::MIN,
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

    /// How much to write at a time, so that the budget can keep up.
    pub(super) fn max_write_bytes(&self) -> u64 {
        self.budget.as_ref().map_or(u64::MAX, Budget::step_bytes)
    }

    /// Does what is needed even while nothing is written, and returns whether it has rotated.
    pub(super) fn tend(&mut self) -> bool {
        let Some(part) = &mut self.part else { return false };
        // A host that has closed the file has also released its lock.
        let _ = part.file();
        let Some(budget) = &mut self.budget else { return false };
        budget.look_if_due();
        if part.len > budget.max_file_bytes() {
            self.rotate();
        }
        self.part.is_none()
    }

    /// The size of the current file, and whether it holds a frame.
    #[inline]
    pub(super) fn extent(&self) -> (u64, bool) {
        self.part
            .as_ref()
            .map_or((HEADER_BYTES, false), |part| (part.len, part.len > part.header_len))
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
        let part =
            self.create(wall_clock.local_seconds()).map_err(|cause| failed(&self.dir, cause))?;
        let link = self.dir.join(self.format.link_name());
        if point(&link, &part.path) == Linked::NameIsTaken && self.header.part == 0 {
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
        fs::create_dir_all(&self.dir)?;
        let header = self.format.file_start(&self.header, LocalTime::from_seconds(now));
        self.budget.iter_mut().for_each(|budget| budget.spend(header.len() as u64));
        let first = now.max(self.named_second.saturating_add(1));
        for second in first..first + NAME_ATTEMPTS {
            let path = self
                .dir
                .join(self.format.file_name(LocalTime::from_seconds(second), self.header.process));
            match Part::create(path, &header) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => return result.inspect(|_| self.named_second = second),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Writes all of `frames` or none.
    pub(super) fn write(&mut self, frames: &[u8], wall_clock: &mut WallClock) -> Result<(), Error> {
        self.open(wall_clock)?;
        self.budget.iter_mut().for_each(|budget| budget.spend(frames.len() as u64));
        let append =
            |part: &mut Part| part.append(frames).map_err(|cause| failed(&part.path, cause));
        self.part.as_mut().map_or(Ok(()), append)
    }

    /// Leaves a file that somebody has deleted or emptied, so that the run goes on in a new one.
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

    pub(super) fn finish(&mut self) {
        if let Some(part) = self.part.take() {
            part.close_as(FileState::Done, self.format);
            // Processes that wrote at the same moment may each have counted on the same room.
            self.budget.iter_mut().for_each(Budget::settle);
        }
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::Write { path: path.to_owned(), cause: Arc::new(cause) }
}

#[derive(PartialEq, Eq)]
enum Linked {
    /// Or tried: not every file system has symlinks.
    Done,
    NameIsTaken,
}

/// Points `link` at `log` in the same folder, in one step for whoever is reading.
fn point(link: &Path, log: &Path) -> Linked {
    let target = Path::new(log.file_name().unwrap_or_default());
    if sys::symlink(target, link).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        if !link.is_symlink() {
            return Linked::NameIsTaken;
        }
        let staged = log.with_file_name(format!(".{}.link", target.display()));
        if sys::symlink(target, &staged).is_ok() && fs::rename(&staged, link).is_err() {
            let _ = fs::remove_file(staged);
        }
    }
    Linked::Done
}
