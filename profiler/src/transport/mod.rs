//! Carries events from the threads that record them to the writer.
//!
//! A thread announces a chunk on the channel when it *opens* it, and then publishes each word with
//! a release store, so an idle thread's events arrive by the same path as a busy one's.
//! `tests/loom.rs` compiles `chunk`, `stock`, `pool`, `producer` and `consumer` against its own
//! `sync` and `memory`.

mod chunk;
mod consumer;
mod link;
pub(crate) mod mirror;
mod pool;
mod producer;
mod recorder;
pub(crate) mod registry;
mod stock;

mod sync {
    pub(super) use crossbeam_channel::{Receiver, Sender, bounded};
    pub(super) use once_cell::race::OnceBox;
    pub(super) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
}

mod memory {
    pub(super) use crate::sys::{fault_in_if_locked, may_reserve_while_recording, reserve_words};
}

pub(crate) use consumer::{Consumer, Inbox};
pub(crate) use link::{Link, StallTimer};
pub(crate) use producer::{Cursor, Producer};
use profiler_log::chunk as layout;
pub(crate) use profiler_log::events::{Ending, Event, Extras, Parent, Word};
pub(crate) use recorder::Recorder;
