//! Carries events from the threads that record them to the writer.
//!
//! A thread announces a chunk on the channel when it *opens* it, and then publishes each word with
//! a release store, so an idle thread's events arrive by the same path as a busy one's.
//! `tests/loom.rs` compiles `chunk`, `pool`, `producer` and `consumer` against its own `sync`.

mod chunk;
mod consumer;
mod link;
mod pool;
mod producer;
mod recorder;
pub(crate) mod registry;

mod sync {
    pub(super) use crossbeam_channel::{Receiver, Sender, bounded};
    pub(super) use std::sync::atomic::{AtomicU64, AtomicUsize};
}

pub(crate) use consumer::{Consumer, Inbox};
pub(crate) use link::{Link, StallTimer};
pub(crate) use pool::Sizes;
pub(crate) use producer::{Cursor, Producer};
pub(crate) use profiler_log::events::{Ending, Event, Extras, Parent, Word};
pub(crate) use recorder::Recorder;
