//! The two formats of a log, and one interface for writing either.

use crate::compact::{self, block};
use crate::{Catalog, Encoder, FileState, Frame, Header, LocalTime, Loss, Text};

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

/// A buffer of encoded frames for one file. It remembers which sites and threads have been declared
/// in that file.
pub trait Batch: Send {
    /// Sets what to add to a monotonic time to get local wall time.
    fn set_wall_offset(&mut self, offset_ns: i64);

    /// Appends a frame.
    fn frame(&mut self, frame: &Frame, catalog: &Catalog);

    /// Appends a note of what was lost since the last such note.
    fn loss(&mut self, loss: Loss, thread_id: u64, at_ns: u64);

    /// An upper bound on the length of [`Self::seal`]'s result. 0 if the batch is empty.
    fn size(&self) -> usize;

    /// Removes the frame or loss that has just been appended, and forgets the declarations.
    fn take_back_latest(&mut self);

    /// Declares sites and threads anew from here on: for a new file, or after bytes were discarded.
    fn forget_declarations(&mut self);

    /// Completes the batch, and returns the bytes to write.
    fn seal(&mut self) -> &[u8];

    /// Empties a sealed batch, and frees what it holds beyond about `keep` bytes.
    fn clear(&mut self, keep: usize);
}

/// A batch of text.
#[derive(Default)]
struct TextBatch {
    encoder: Encoder,
    text: Text,
    size_before_latest: usize,
}

impl Batch for TextBatch {
    fn set_wall_offset(&mut self, offset_ns: i64) {
        self.encoder.set_wall_offset(offset_ns);
    }

    fn frame(&mut self, frame: &Frame, catalog: &Catalog) {
        self.size_before_latest = self.size();
        self.encoder.frame(&mut self.text, frame, catalog);
    }

    fn loss(&mut self, loss: Loss, thread_id: u64, at_ns: u64) {
        self.size_before_latest = self.size();
        self.encoder.loss(&mut self.text, loss, thread_id, at_ns);
    }

    fn size(&self) -> usize {
        self.text.as_bytes().len()
    }

    fn take_back_latest(&mut self) {
        self.text.truncate(self.size_before_latest);
        self.forget_declarations();
    }

    fn forget_declarations(&mut self) {
        self.encoder.forget_declarations();
    }

    fn seal(&mut self) -> &[u8] {
        self.text.as_bytes()
    }

    fn clear(&mut self, keep: usize) {
        self.text.clear(keep);
    }
}
