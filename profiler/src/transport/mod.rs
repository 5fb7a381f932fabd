//! Carries events from the threads that record them to the writer.
//!
//! A thread announces a chunk on a channel when it *opens* the chunk, and then publishes each word
//! with a release store. An idle thread's events thus arrive by the same path as a busy one's. When
//! the thread moves on to its next chunk, it *seals* the full one, which the writer then gives back
//! to the pool.
//!
//! The type parameter `Identity` is what tells the writer which thread a stream belongs to.
//!
//! `tests/loom.rs` compiles `chunk`, `size_class`, `pool`, `producer` and `consumer` with its own
//! versions of the modules `sync` and `memory`, so those five must import nothing else of the
//! crate.

mod call_counter;
mod chunk;
mod consumer;
mod counts;
pub(crate) mod mirror;
mod odometer;
mod pool;
mod producer;
pub(crate) mod registry;
mod run_shared;
mod site_switch;
mod size_class;
mod state;
pub(crate) mod taker_threads;
mod takers;
mod tally;

mod sync {
    pub(super) use crossbeam_channel::{Receiver, Sender, bounded};
    pub(super) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
}

mod memory {
    pub(super) use crate::sys::{
        fault_in_if_locked, may_reserve_while_recording, reserve_words, zero_if_cloned,
    };
}

pub(crate) use call_counter::{CallCounter, Choice};
pub(crate) use consumer::{Bookmark, Consumer, Inbox};
pub(crate) use counts::Counts;
pub(crate) use producer::{Cursor, Producer};
use profiler_log::chunk as layout;
pub(crate) use profiler_log::events::{Ending, Event, Extras, Parent, Word};
pub(crate) use run_shared::RunShared;
pub(crate) use site_switch::SiteSwitch;
pub(crate) use state::{Pressure, StallTimer, Transport};
pub(crate) use takers::{LockHash, Taker};
pub(crate) use tally::{Entry, Origin, SharedTally, Tallier, note_sampling};
