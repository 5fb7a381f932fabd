//! Collects the text of frames until it is written.

use super::{Encoder, Text};
use crate::{Batch, Catalog, Frame, Note};

/// A batch of text.
#[derive(Default)]
pub(crate) struct TextBatch {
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

    fn note(&mut self, note: &Note, thread_id: u64, at_ns: u64) {
        self.size_before_latest = self.size();
        self.encoder.note(&mut self.text, note, thread_id, at_ns);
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
