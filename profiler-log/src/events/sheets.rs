//! The layout of the words in which threads count the calls that they do not time.
//!
//! ```text
//! | the site of each slot | the shared sheet | a thread's sheet | a thread's sheet | ...
//! ```
//!
//! A site gets a *slot* when it is first counted, and a *sheet* has a count for each slot. Counts
//! only grow, also when a sheet passes to another thread. A thread's sheet may lack the later slots.
//! No site has slot 0: there a thread's sheet holds the id of its stream, or 0 if it is free.

use std::ops::Range;

const MAX_OWN_SLOTS: usize = 1024;

/// Divides a block of words.
#[derive(Clone, Copy, Debug)]
pub struct Sheets {
    /// The length of the block.
    pub words: usize,
}

impl Sheets {
    /// The words that hold the key of each slot's site, or 0 for a slot that is not in use.
    pub fn sites(self) -> Range<usize> {
        0..self.words / 8
    }

    /// The sheet to which any thread may add.
    pub fn shared(self) -> Range<usize> {
        self.words / 8..self.words / 8 * 2
    }

    /// The sheets that belong to one thread at a time.
    pub fn own(self) -> impl Iterator<Item = Range<usize>> + Clone {
        let (start, slots) = (self.shared().end, self.sites().len().clamp(1, MAX_OWN_SLOTS));
        (0..(self.words - start) / slots)
            .map(move |at| start + at * slots..start + (at + 1) * slots)
    }
}
