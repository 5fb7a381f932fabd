//! How a flight recorder is found from its run's log folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Header, LocalTime};

/// What the names of pointers start with. The time and the process id follow, as for logs.
pub const POINTER_PREFIX: &str = "perf.recorder.";
/// What the names of recorders start with.
pub const RECORDER_PREFIX: &str = "profiler-recorder.";
/// Ends a message about a recorder that is not where its pointer says.
pub const WHY_GONE: &str = "a reboot, a container's end and systemd's RemoveIPC empty /dev/shm, \
    and PROFILER_RECORDER_DIR can name a folder that lasts";
const POINTER_START: &str = "The flight recorder of this run is ";
/// Every header lies within this much of its file's start.
const START_BYTES: u64 = 16 << 10;

/// A small text file in the log folder that says where a run's recorder is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The recorder's file.
    pub recorder: PathBuf,
    /// The header of the run's log files.
    pub header: Header,
}

impl Pointer {
    /// The name of the pointer's file.
    pub fn file_name(&self, created: LocalTime) -> String {
        format!("{POINTER_PREFIX}{}.{}", created.in_file_name(), self.header.process)
    }

    /// The contents of the pointer's file.
    pub fn to_text(&self, created: LocalTime) -> String {
        format!("{POINTER_START}{}\n{}", self.recorder.display(), self.header.to_text(created))
    }

    /// Reads a pointer from the first bytes of its file. A pointer to a file that is not named like
    /// a recorder is refused, because a recovery deletes that file.
    pub fn parse(start: &[u8]) -> Option<Self> {
        let rest = std::str::from_utf8(start.strip_prefix(POINTER_START.as_bytes())?).ok()?;
        let (recorder, header) = rest.split_once('\n')?;
        let recorder = PathBuf::from(recorder);
        if !has_recorder_name(&recorder) {
            return None;
        }
        Some(Self { recorder, header: Header::of_lines(header.as_bytes()).ok()?? })
    }

    /// The pointers in `folder`, oldest first, each after the path of its file.
    pub fn all_in(folder: &Path) -> Vec<(PathBuf, Self)> {
        let paths = files_in(folder, |name| name.starts_with(POINTER_PREFIX));
        let read = |path: PathBuf| {
            let pointer = Self::parse(&start_of(&path).ok()?)?;
            Some((path, pointer))
        };
        let mut pointers: Vec<_> = paths.filter_map(read).collect();
        pointers.sort_by_key(|(_, pointer)| pointer.header.run);
        pointers
    }
}

/// Whether the file's name is [`RECORDER_PREFIX`] and three numbers.
pub fn has_recorder_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix(RECORDER_PREFIX));
    name.is_some_and(|rest| rest.split('.').map(|it| it.parse::<u64>().is_ok()).eq([true; 3]))
}

/// The regular files in `folder` whose name `is_wanted`.
pub(super) fn files_in(
    folder: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.filter(move |it| it.file_name().to_str().is_some_and(&is_wanted)).map(|it| it.path())
}

/// Enough of the start of a file to hold its header.
pub(super) fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start).map(|_| start)
}
