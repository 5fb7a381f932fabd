//! The flight recorder: a file in shared memory that holds the chunks themselves, and so outlives
//! the process that fills it.
//!
//! Now and then the writer makes a *checkpoint*. It writes out all that it has read, and saves how
//! long the log is, how far it has read each stream, which scopes are open, and the folds
//! that are not due yet. A chunk is not used
//! again until two checkpoints have passed. The whole run is therefore the log up to the older
//! checkpoint, followed by a replay of the chunks from there. Each scope is in exactly one of the
//! two.
//!
//! A crashed program is often upgraded before it starts again, so older recorders stay readable. A
//! new version adds events, uses bits that were 0, and keeps the older layouts. It gets a new number
//! all the same, so that an older build refuses a recorder that it would misread.

mod glimpses;
mod layout;
mod live;
mod names;
mod pointer;
mod problem;
mod recording;
mod records;
mod recover;

pub use glimpses::GlimpseRing;
pub use live::{ChunkArea, FlightRecorder, StreamState};
pub use pointer::{POINTER_PREFIX, Pointer, RECORDER_PREFIX, WHY_GONE, has_recorder_name};
pub use problem::Problem;
pub use recording::Recording;
pub use records::{Description, LogEnd, Losses, StreamPosition};
pub use recover::Terms;

/// Version 2 added usage and locks. Version 3 added the counts of untimed calls, and folds in
/// checkpoints.
const VERSION: u8 = 3;

/// The first word of a recorder of this `version`.
const fn magic(version: u8) -> u64 {
    let [p, r, o, f, f2, l, t] = *b"PROFFLT";
    u64::from_le_bytes([p, r, o, f, f2, l, t, b'0' + version])
}
