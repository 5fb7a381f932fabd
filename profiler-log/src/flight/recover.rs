//! Completes a dead run's log with the replay of its flight recorder.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::pointer::{files_in, start_of};
use super::recording::Replayed;
use super::{Description, Problem, Recording};
use crate::folder::{create_log, update_link};
use crate::{Batch, FileState, Format, Header, LocalTime, Note};

const BATCH_BYTES: usize = 128 << 10;

/// What a recovery may write.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// It fails rather than write more bytes than this.
    pub room: u64,
    /// Whether the files are their owner's alone in any folder.
    pub is_secret: bool,
}

impl Recording {
    /// Replays the recorder into one compact log file, in memory. Also says whether a part of it
    /// was zeroed, in which case the log counts the scopes that are known to be missing as lost.
    pub fn to_compact(&self) -> Result<(Vec<u8>, bool), Problem> {
        let header = Header { part: self.first_part(), ..self.description.header.clone() };
        let mut batch = self.batch(Format::Compact);
        let Replayed { loss, is_damaged } =
            self.replay(&mut |frame, catalog| batch.frame(frame, catalog))?;
        if !loss.is_empty() {
            batch.note(&Note::Loss(loss), header.process.into(), self.alive_ns());
        }
        let start = Format::Compact.file_start(&header, self.local_time(0));
        Ok(([&start, batch.seal()].concat(), is_damaged))
    }

    fn batch(&self, format: Format) -> Box<dyn Batch> {
        let mut batch = format.batch();
        batch.set_wall_offset(self.wall_offset_ns());
        batch
    }

    /// The local time at which the writer was last alive, plus `seconds_later`.
    fn local_time(&self, seconds_later: i64) -> LocalTime {
        let local_ns = self.wall_offset_ns().wrapping_add_unsigned(self.alive_ns());
        LocalTime::from_seconds(local_ns / 1_000_000_000 + seconds_later)
    }

    /// Completes the log in `folder`, and returns its last file. The caller must hold the
    /// recorder's lock, which proves that its process is dead, and must remove the recorder
    /// afterwards.
    ///
    /// If this is interrupted, running it again gives the same result.
    pub fn recover(&self, folder: &Path, terms: Terms) -> Result<PathBuf, Problem> {
        // The new end of the log is first written to temporary files, the drafts, so that a failure
        // leaves the log as it was.
        let mut drafts = Vec::new();
        let placed = self
            .write_drafts(folder, terms, &mut drafts)
            .and_then(|()| Ok(self.place(folder, &drafts)?));
        for draft in drafts {
            let _ = fs::remove_file(draft);
        }
        placed
    }

    fn write_drafts(
        &self,
        folder: &Path,
        terms: Terms,
        drafts: &mut Vec<PathBuf>,
    ) -> Result<(), Problem> {
        let mut draft = Draft::create(self, folder, terms, drafts)?;
        let mut written = Ok(());
        let Replayed { loss, .. } = self.replay(&mut |frame, catalog| {
            if written.is_ok() {
                written = draft.append(drafts, |batch| batch.frame(frame, catalog));
            }
        })?;
        written?;
        if !loss.is_empty() {
            let process = self.description.header.process.into();
            draft
                .append(drafts, |batch| batch.note(&Note::Loss(loss), process, self.alive_ns()))?;
        }
        Ok(draft.write_out()?)
    }

    /// Replaces the end of the log with the drafts, and returns the log's last file.
    fn place(&self, folder: &Path, drafts: &[PathBuf]) -> io::Result<PathBuf> {
        let Description { format, header, .. } = &self.description;
        let link = folder.join(format.link_name());
        let target = fs::read_link(&link).map(|target| folder.join(target));
        let files = self.cut_log(folder)?;
        let names = (0..).map(|second| format.file_name(self.local_time(second), header.process));
        let free = names.map(|name| folder.join(name)).filter(|it| it.symlink_metadata().is_err());
        let mut last = PathBuf::new();
        for (draft, path) in drafts.iter().zip(free) {
            fs::rename(draft, &path)?;
            last = path;
        }
        // The symlink is left alone if it points to the log of another run.
        if target.map_or(true, |target| files.contains(&target) || !target.exists()) {
            update_link(&link, &last);
        }
        Ok(last)
    }

    /// Removes all that the log has after the checkpoint. Returns the files that the run had
    /// before.
    fn cut_log(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let (ours, end) = (&self.description.header, self.log_end);
        let ending = format!(".{}", ours.process);
        let mut files = Vec::new();
        for path in files_in(folder, |name| Format::is_file_name(name) && name.ends_with(&ending)) {
            // A file that cannot be opened belongs to another user.
            let Ok(start) = start_of(&path) else { continue };
            let lines =
                start.windows(8).position(|bytes| bytes == b"Log file").map(|at| &start[at..]);
            let header = lines.and_then(|lines| Header::of_lines(lines).ok()?);
            let Some(header) = header.filter(|header| header.run == ours.run) else { continue };
            if header.part >= self.first_part() {
                fs::remove_file(&path)?;
            } else if header.part == end.part {
                let file = File::options().write(true).open(&path)?;
                file.set_len(end.length.min(file.metadata()?.len()))?;
                close(&file, self.description.format, end.start_length, end.length)?;
            }
            files.push(path);
        }
        Ok(files)
    }
}

/// Closes a log file with the note that the run continues in the next one.
fn close(mut file: &File, format: Format, start_length: u64, length: u64) -> io::Result<()> {
    let (at, bytes) = format.closing(FileState::Next, start_length, length);
    file.seek(SeekFrom::Start(at))?;
    file.write_all(&bytes)
}

/// A log file that a recovery is writing, under a temporary name. The last one is not marked as
/// closed, because its run did not end normally.
struct Draft<'a> {
    recording: &'a Recording,
    folder: &'a Path,
    /// Its `room` is what was left when this file was created.
    terms: Terms,
    batch: Box<dyn Batch>,
    file: File,
    start_length: u64,
    length: u64,
}

impl<'a> Draft<'a> {
    /// Creates the file for the run's next part, and adds its path to `drafts`.
    fn create(
        recording: &'a Recording,
        folder: &'a Path,
        terms: Terms,
        drafts: &mut Vec<PathBuf>,
    ) -> io::Result<Self> {
        let Description { format, header, .. } = &recording.description;
        let header =
            Header { part: recording.first_part() + drafts.len() as u64, ..header.clone() };
        let path = folder.join(format!(".recovering.{}.{}", header.run, header.part));
        // An interrupted recovery may have left a file of this name.
        let _ = fs::remove_file(&path);
        let mut file = create_log(&path, terms.is_secret)?;
        drafts.push(path);
        let start = format.file_start(&header, recording.local_time(0));
        file.write_all(&start)?;
        let (batch, length) = (recording.batch(*format), start.len() as u64);
        Ok(Self { recording, folder, terms, batch, file, start_length: length, length })
    }

    /// Appends one frame, and first starts the next file if this one would grow too large.
    fn append(
        &mut self,
        drafts: &mut Vec<PathBuf>,
        mut encode: impl FnMut(&mut dyn Batch),
    ) -> io::Result<()> {
        let description = &self.recording.description;
        let has_frames = self.length > self.start_length || self.batch.size() > 0;
        encode(&mut *self.batch);
        if has_frames && self.length + self.batch.size() as u64 > description.max_file_bytes {
            self.batch.take_back_latest();
            self.write_out()?;
            close(&self.file, description.format, self.start_length, self.length)?;
            let terms = Terms { room: self.terms.room - self.length, ..self.terms };
            *self = Self::create(self.recording, self.folder, terms, drafts)?;
            encode(&mut *self.batch);
        }
        if self.batch.size() >= BATCH_BYTES { self.write_out() } else { Ok(()) }
    }

    fn write_out(&mut self) -> io::Result<()> {
        let bytes = self.batch.seal();
        if self.length + bytes.len() as u64 > self.terms.room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        self.batch.clear(2 * BATCH_BYTES);
        Ok(())
    }
}
