//! The flight recorder: a file in shared memory that holds the chunks themselves, and so outlives
//! the process that fills it.
//!
//! Now and then the writer makes a *checkpoint*. It writes out all that it has read, and saves how
//! long the log is, how far it has read each stream, and which scopes are open. Chunks are not used
//! again until two checkpoints have passed. The whole run is therefore the log up to the older
//! checkpoint, followed by a replay of the chunks from there: every scope is in exactly one.
//!
//! Only the build that wrote a recorder needs to be able to read it, since it lives no longer than
//! until the program's next start. `MAGIC` must change with the layout, and with the words of
//! events.

mod layout;
mod live;
mod recording;
mod recover;
pub(crate) mod saved;

pub use live::{Description, FlightRecorder, LogEnd, StreamPlace};
pub use recording::{Problem, Recording};
pub use recover::{POINTER_PREFIX, Pointer, RECORDER_PREFIX, has_recorder_name};

/// The first word of a recorder.
const MAGIC: u64 = u64::from_le_bytes(*b"PROFFLT1");
