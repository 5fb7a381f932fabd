//! What the files of both formats have in common.

use super::{Catalog, Frame, Note};

/// Whether a file is still open, and how it ended. The writer overwrites the state's word in the
/// header, so all words have the same length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileState {
    /// The program is still running, or ended without draining its buffers.
    #[default]
    Open,
    /// The run goes on in the next part.
    Next,
    /// The run ended here, in good order.
    Done,
}

impl FileState {
    /// How far before the header's end the state's word starts.
    pub const BYTES_FROM_HEADER_END: u64 = "open)\n".len() as u64;

    /// An unknown word counts as `Open`.
    pub(crate) fn from_word(word: &[u8]) -> Self {
        let mut closed = [Self::Next, Self::Done].into_iter();
        closed.find(|state| state.word().as_bytes() == word).unwrap_or_default()
    }

    /// Its word in the header.
    pub fn word(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Next => "next",
            Self::Done => "done",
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

    /// Appends a note.
    fn note(&mut self, note: &Note, thread_id: u64, at_ns: u64);

    /// An upper bound on the length of [`Self::seal`]'s result. 0 if the batch is empty.
    fn size(&self) -> usize;

    /// Removes the frame or note that has just been appended, and forgets the declarations.
    fn take_back_latest(&mut self);

    /// Declares sites and threads anew from here on: for a new file, or after bytes were discarded.
    fn forget_declarations(&mut self);

    /// Completes the batch, and returns the bytes to write.
    fn seal(&mut self) -> &[u8];

    /// Empties a sealed batch, and frees what it holds beyond about `keep` bytes.
    fn clear(&mut self, keep: usize);
}
