//! The layout of a chunk: a run of words that one thread fills with events.
//!
//! ```text
//! word 0     state: the index of the next free word, and flags in the top bits
//! word 1     label: whose chunk it is, and its place among that stream's chunks
//! word 2..   events
//! ```

/// The index of the first event.
pub const FIRST: u32 = 2;

const SEALED: u64 = 1 << 62;
const LAST: u64 = 1 << 63;
/// The writer has read all of it. The bits below say before which checkpoint.
const READ: u64 = 1 << 61;
const CHECKPOINT_SHIFT: u32 = 32;
const CHECKPOINT_MASK: u64 = (1 << 29) - 1;

/// What the producer has said about the rest of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seal {
    /// More may follow.
    Open,
    /// The producer has moved to its next chunk, and will not touch this one again.
    Sealed,
    /// As `Sealed`, but there is no next chunk.
    Last,
}

/// The state of a chunk that is given up with `end` as the index past its last event.
pub fn sealed(end: u32, is_last: bool) -> u64 {
    u64::from(end) | SEALED | if is_last { LAST } else { 0 }
}

/// The index past the last event, and whether that is final.
#[inline]
pub fn published(state: u64) -> (u32, Seal) {
    let seal = match (state & SEALED != 0, state & LAST != 0) {
        (false, _) => Seal::Open,
        (true, false) => Seal::Sealed,
        (true, true) => Seal::Last,
    };
    (state as u32, seal)
}

/// A sealed `state`, with the note that the flight recorder's `checkpoint` covers the chunk.
pub fn covered_by(state: u64, checkpoint: u64) -> u64 {
    state | READ | (checkpoint & CHECKPOINT_MASK) << CHECKPOINT_SHIFT
}

/// Whether `checkpoint` or an earlier one covers a chunk. Their numbers wrap.
pub fn is_covered(state: u64, checkpoint: u64) -> bool {
    let age = checkpoint.wrapping_sub(state >> CHECKPOINT_SHIFT) & CHECKPOINT_MASK;
    state & READ != 0 && age < CHECKPOINT_MASK / 2
}

/// The label of a stream's chunk, of which the first has the `place` 0. Both numbers wrap.
pub fn label(stream: u64, place: u32) -> u64 {
    stream << 32 | u64::from(place)
}
