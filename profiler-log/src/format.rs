//! The two formats of a log, and one interface for writing either.

use crate::compact::{self, block};
use crate::text::TextBatch;
use crate::{Batch, FileState, Header, LocalTime};

/// How a log's frames are stored. Both formats hold the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Apollo's perf.INFO.
    Text,
    /// Our binary format.
    Compact,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 2] = [Self::Text, Self::Compact];

    /// The name of the symlink to the newest file.
    pub fn link_name(self) -> &'static str {
        match self {
            Self::Text => "perf.INFO",
            Self::Compact => "perf.compact",
        }
    }

    /// About how many bytes a plain call takes.
    pub fn call_bytes(self) -> usize {
        match self {
            Self::Text => 130,
            Self::Compact => 5,
        }
    }

    /// What the names of its files start with. The time and the process id follow.
    pub fn file_prefix(self) -> &'static str {
        match self {
            Self::Text => "perf.log.INFO.",
            Self::Compact => "perf.compact.",
        }
    }

    /// The name of a file that `process` creates at this time.
    pub fn file_name(self, created: LocalTime, process: u32) -> String {
        format!("{}{}.{process}", self.file_prefix(), created.in_file_name())
    }

    /// Whether [`Self::file_name`] of any format could have made `name`.
    pub fn is_file_name(name: &str) -> bool {
        let rest = Self::ALL.iter().find_map(|format| name.strip_prefix(format.file_prefix()));
        rest.is_some_and(|rest| rest.chars().filter(|it| !it.is_ascii_digit()).eq(['-', '.']))
    }

    /// Returns the state and [`Header::takes_lock`] of a file that begins with `start`, if it is
    /// exactly as the profiler writes it. Unlike the reader, this rejects a copy that a tool has
    /// changed.
    pub fn recognise(start: &[u8]) -> Option<(FileState, bool)> {
        if let Some(status) = start.strip_prefix(&block::SIGNATURE) {
            return Some((FileState::from_word(status.first_chunk::<4>()?), true));
        }
        let line = start.strip_prefix(b"Log file created at: ")?.split(|it| *it == b'\n').nth(2)?;
        let (_, fields) = std::str::from_utf8(line).ok()?.split_once("] msg (profiler format=")?;
        let (fields, state) = fields.strip_suffix(')')?.rsplit_once(" state=")?;
        Some((FileState::from_word(state.as_bytes()), fields.split(' ').any(|it| it == "lock=1")))
    }

    /// The first bytes of a new file. They give its state as open.
    pub fn file_start(self, header: &Header, created: LocalTime) -> Vec<u8> {
        match self {
            Self::Text => header.to_text(created).into_bytes(),
            Self::Compact => compact::Encoder::file_start(&header.to_text(created)),
        }
    }

    /// The offset and the bytes to write there in order to mark a file as closed. The file has
    /// `length` bytes, of which `start_length` are from [`Self::file_start`]. Only existing bytes
    /// are overwritten, so this works on a full disk.
    pub fn closing(self, state: FileState, start_length: u64, length: u64) -> (u64, Vec<u8>) {
        match self {
            Self::Text => (start_length - FileState::BYTES_FROM_HEADER_END, state.word().into()),
            Self::Compact => (block::SIGNATURE.len() as u64, block::status(state, length)),
        }
    }

    /// An empty batch.
    pub fn batch(self) -> Box<dyn Batch> {
        match self {
            Self::Text => Box::<TextBatch>::default(),
            Self::Compact => Box::new(compact::Encoder::new()),
        }
    }
}
