//! The latest [glimpses](Glimpse). A recovery cuts the log back to a checkpoint, and no event can
//! bring back the glimpses that came after that.
//!
//! They lie in a ring, which is one entry of the table of names. Older builds pass over it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::records::LogEnd;
use crate::events::saved::{Loader, Saver};
use crate::{Frame, Glimpse};

/// Stands before each record, so that a reader finds them among the remains of older ones.
const MARKER: u64 = u64::from_le_bytes(*b"\xffglimpse");

/// The writer's end of the ring.
pub struct GlimpseRing {
    pub(super) words: &'static [AtomicU64],
    pub(super) next: usize,
}

impl GlimpseRing {
    /// Stores the glimpses of a frame, which is about to be added to a log that has reached `end`.
    pub fn add(&mut self, frame: &Frame, end: LogEnd) {
        for glimpse in &frame.glimpses {
            let mut saver = Saver::default();
            saver.numbers([end.part, end.length]);
            saver.thread(&frame.thread, usize::MAX);
            saver.text(&glimpse.to_string());
            let record = [vec![MARKER], saver.with_checksum()].concat();
            let start = if self.next + record.len() <= self.words.len() { self.next } else { 0 };
            self.next = start + record.len();
            self.words[start..].iter().zip(record).for_each(|(slot, it)| slot.store(it, Relaxed));
        }
    }
}

/// A frame for each glimpse among `words` that a log which stops at `end` lacks, oldest first.
pub(super) fn glimpses_after(end: LogEnd, words: &[u64]) -> Vec<Frame> {
    let load = |record: &[u64]| {
        let mut saved = Loader::checked(record)?;
        (saved.numbers()? >= [end.part, end.length]).then_some(())?;
        let (thread, glimpses) = (saved.thread()?, vec![Glimpse::parse(&saved.text()?)?]);
        Some(Frame { thread, glimpses, ..Frame::default() })
    };
    let mut frames = Vec::from_iter(words.split(|word| *word == MARKER).skip(1).filter_map(load));
    frames.sort_by_key(|frame| frame.glimpses[0].at_ns);
    frames
}
