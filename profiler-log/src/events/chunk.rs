//! The layout of a chunk: a block of words that one thread fills with events.
//!
//! ```text
//! word 0     state: the index of the next free word, and flags in the top bits
//! word 1     label: whose chunk it is, and its place among that stream's chunks
//! word 2..   events
//! ```

/// The index of the first event.
pub const FIRST: u32 = 2;

/// These two flags of the state word stand for [`Seal`].
const SEALED: u64 = 1 << 62;
const LAST: u64 = 1 << 63;
/// A flag of the state word: the writer has read the whole chunk. The bits of [`CHECKPOINT_MASK`]
/// then hold the number of the first checkpoint after that.
const READ: u64 = 1 << 61;
const CHECKPOINT_SHIFT: u32 = 32;
const CHECKPOINT_MASK: u64 = (1 << 29) - 1;

/// Whether the chunk's thread will add more to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seal {
    /// More may follow.
    Open,
    /// The thread has moved to its next chunk, and will not touch this one again.
    Sealed,
    /// As `Sealed`, but there is no next chunk.
    Last,
}

/// The state word of a chunk that its thread has finished. `end` is the index after its last event.
pub fn sealed(end: u32, is_last: bool) -> u64 {
    u64::from(end) | SEALED | if is_last { LAST } else { 0 }
}

/// Reads a state word: the index after the last event, and whether more may follow.
#[inline]
pub fn published(state: u64) -> (u32, Seal) {
    let seal = match (state & SEALED != 0, state & LAST != 0) {
        (false, _) => Seal::Open,
        (true, false) => Seal::Sealed,
        (true, true) => Seal::Last,
    };
    (state as u32, seal)
}

/// Adds to a sealed `state` that the log holds all the chunk's events as of this `checkpoint`.
pub fn covered_by(state: u64, checkpoint: u64) -> u64 {
    state | READ | (checkpoint & CHECKPOINT_MASK) << CHECKPOINT_SHIFT
}

/// Whether the log held all the chunk's events as of `checkpoint`. The stored number wraps.
pub fn is_covered(state: u64, checkpoint: u64) -> bool {
    let age = checkpoint.wrapping_sub(state >> CHECKPOINT_SHIFT) & CHECKPOINT_MASK;
    state & READ != 0 && age < CHECKPOINT_MASK / 2
}

/// The label word of a chunk. `place` counts the stream's chunks from 0. Both numbers wrap.
pub fn label(stream: u64, place: u32) -> u64 {
    stream << 32 | u64::from(place)
}
