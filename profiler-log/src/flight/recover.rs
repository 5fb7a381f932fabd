//! How a flight recorder is found from its log folder, and how its run's log is completed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{Description, Problem, Recording};
use crate::{Batch, FileState, Format, Header, LocalTime};

/// What the names of pointers start with. The time and the process id follow, as for logs.
pub const POINTER_PREFIX: &str = "perf.recorder.";
/// What the names of recorders start with.
pub const RECORDER_PREFIX: &str = "profiler-recorder.";
const POINTER_START: &str = "The flight recorder of this run is ";
/// Every header lies within this much of its file's start.
const START_BYTES: u64 = 16 << 10;
const BATCH_BYTES: usize = 128 << 10;

/// A small text file in the log folder that says where a run's recorder is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The recorder's file.
    pub recorder: PathBuf,
    /// That of the run's logs.
    pub header: Header,
}

impl Pointer {
    /// The name of the file.
    pub fn file_name(&self, created: LocalTime) -> String {
        format!("{POINTER_PREFIX}{}.{}", created.in_file_name(), self.header.process)
    }

    /// The text of the file.
    pub fn to_text(&self, created: LocalTime) -> String {
        format!("{POINTER_START}{}\n{}", self.recorder.display(), self.header.to_text(created))
    }

    /// The pointer in a file that starts so. It can lead only to a file with a recorder's name.
    pub fn parse(start: &[u8]) -> Option<Self> {
        let rest = std::str::from_utf8(start.strip_prefix(POINTER_START.as_bytes())?).ok()?;
        let (recorder, header) = rest.split_once('\n')?;
        let recorder = PathBuf::from(recorder);
        has_recorder_name(&recorder).then_some(())?;
        Some(Self { recorder, header: Header::of_lines(header.as_bytes()).ok()?? })
    }

    /// The pointers in `folder`, oldest first.
    pub fn all_in(folder: &Path) -> Vec<(PathBuf, Self)> {
        let paths = files_in(folder, |name| name.starts_with(POINTER_PREFIX));
        let mut pointers: Vec<_> = paths
            .filter_map(|path| Some((Self::parse(&start_of(&path).ok()?)?, path)))
            .map(|(it, path)| (path, it))
            .collect();
        pointers.sort_by_key(|(_, pointer)| pointer.header.run);
        pointers
    }
}

/// Whether the file's name is [`RECORDER_PREFIX`] and three numbers.
pub fn has_recorder_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix(RECORDER_PREFIX));
    name.is_some_and(|rest| rest.split('.').map(|it| it.parse::<u64>().is_ok()).eq([true; 3]))
}

fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.filter(move |it| it.file_name().to_str().is_some_and(&is_wanted)).map(|it| it.path())
}

fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start).map(|_| start)
}

impl Recording {
    /// The replay as one compact file.
    pub fn to_compact(&self) -> Result<Vec<u8>, Problem> {
        let header = Header { part: self.first_part(), ..self.description.header.clone() };
        let mut batch = self.batch(Format::Compact);
        let loss = self.replay(&mut |frame, catalog| batch.frame(frame, catalog))?;
        if !loss.is_empty() {
            batch.loss(loss, header.process.into(), self.alive_ns());
        }
        Ok([&Format::Compact.file_start(&header, self.local_time(0)), batch.seal()].concat())
    }

    fn batch(&self, format: Format) -> Box<dyn Batch> {
        let mut batch = format.batch();
        batch.set_wall_offset(self.wall_offset_ns());
        batch
    }

    fn local_time(&self, seconds_later: i64) -> LocalTime {
        let local_ns = self.wall_offset_ns().wrapping_add_unsigned(self.alive_ns());
        LocalTime::from_seconds(local_ns / 1_000_000_000 + seconds_later)
    }

    /// Completes the log in `folder`, and returns its last file. The caller must hold the lock of
    /// the recorder, whose process is then dead, and removes the recorder afterwards.
    ///
    /// If this is interrupted, doing it again gives the same.
    pub fn recover(&self, folder: &Path) -> Result<PathBuf, Problem> {
        // The log is touched only once its new end is safely on the disk.
        let mut drafts = Vec::new();
        let placed =
            self.write_drafts(folder, &mut drafts).and_then(|()| Ok(self.place(folder, &drafts)?));
        drafts.iter().for_each(|draft| drop(fs::remove_file(draft)));
        placed
    }

    fn write_drafts(&self, folder: &Path, drafts: &mut Vec<PathBuf>) -> Result<(), Problem> {
        let mut draft = Draft::create(self, folder, drafts)?;
        let mut written = Ok(());
        let loss = self.replay(&mut |frame, catalog| {
            if written.is_ok() {
                written = draft.append(drafts, |batch| batch.frame(frame, catalog));
            }
        })?;
        written?;
        if !loss.is_empty() {
            let process = self.description.header.process.into();
            draft.append(drafts, |batch| batch.loss(loss, process, self.alive_ns()))?;
        }
        Ok(draft.write_out()?)
    }

    /// Makes the drafts the end of the log, and returns its last file.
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
        if target.map_or(true, |target| files.contains(&target) || !target.exists()) {
            point(&link, &last);
        }
        Ok(last)
    }

    /// Takes away what the log has after the checkpoint. Returns the files that the run had.
    fn cut_log(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let (ours, end) = (&self.description.header, self.log_end);
        let ending = format!(".{}", ours.process);
        let mut files = Vec::new();
        for path in files_in(folder, |name| Format::is_file_name(name) && name.ends_with(&ending)) {
            // A file that cannot be opened is another user's.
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

/// Says that the run goes on in its next part.
fn close(mut file: &File, format: Format, start_length: u64, length: u64) -> io::Result<()> {
    let (at, bytes) = format.closing(FileState::Next, start_length, length);
    file.seek(SeekFrom::Start(at))?;
    file.write_all(&bytes)
}

/// Leaves alone whatever is no symlink.
fn point(link: &Path, log: &Path) {
    if link.is_symlink() {
        let _ = fs::remove_file(link);
    }
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(log.file_name().unwrap_or_default(), link);
    #[cfg(not(unix))]
    let _ = log;
}

/// A file that a recovery adds. The last stays open, because its run did not end in good order.
struct Draft<'a> {
    recording: &'a Recording,
    folder: &'a Path,
    batch: Box<dyn Batch>,
    file: File,
    start_length: u64,
    length: u64,
}

impl<'a> Draft<'a> {
    /// Begins the part after `drafts`, and adds it to them.
    fn create(
        recording: &'a Recording,
        folder: &'a Path,
        drafts: &mut Vec<PathBuf>,
    ) -> io::Result<Self> {
        let Description { format, header, .. } = &recording.description;
        let header =
            Header { part: recording.first_part() + drafts.len() as u64, ..header.clone() };
        let path = folder.join(format!(".recovering.{}.{}", header.run, header.part));
        // An interrupted recovery may have left it.
        let _ = fs::remove_file(&path);
        let mut file = File::create_new(&path)?;
        drafts.push(path);
        let start = format.file_start(&header, recording.local_time(0));
        file.write_all(&start)?;
        let (batch, length) = (recording.batch(*format), start.len() as u64);
        Ok(Self { recording, folder, batch, file, start_length: length, length })
    }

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
            *self = Self::create(self.recording, self.folder, drafts)?;
            encode(&mut *self.batch);
        }
        if self.batch.size() >= BATCH_BYTES { self.write_out() } else { Ok(()) }
    }

    fn write_out(&mut self) -> io::Result<()> {
        let bytes = self.batch.seal();
        self.file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        self.batch.clear(2 * BATCH_BYTES);
        Ok(())
    }
}
