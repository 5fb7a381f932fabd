//! Everything between a recorded event and a counted call: the events, their replay into
//! statistics and [`Frame`]s, and the two log formats that hold frames.
//!
//! The `profiler` crate and `perfinfo` share this crate, so that they cannot drift apart. It has no
//! threads and no globals.
//!
//! The log format is the stable interface. This Rust API serves those two crates, which pin its
//! exact version.
#![forbid(unsafe_code)]

mod catalog;
pub mod chunk;
mod compact;
mod datum;
mod distribution;
mod escape;
pub mod events;
pub mod flight;
mod fold;
pub mod folder;
mod format;
mod frame;
mod header;
pub mod names;
mod nesting;
mod number;
#[cfg(feature = "read")]
pub mod read;
pub mod replay;
mod statistics;
mod units;
mod usage;
mod value_summary;
mod write;

pub use catalog::{Catalog, NameId, PathId, Site, SiteId, TOO_MANY_PATHS};
pub use datum::Datum;
pub use distribution::{Distribution, Histogram, nearest_rank};
pub use fold::{Fold, WallTimes};
pub use format::{Batch, Format};
pub use frame::{Detail, Frame, FutureCall, Kind, Link, Loss, Node, Thread, Value};
pub use header::{FileState, Header};
pub use nesting::{Counted, Nesting};
pub use number::Number;
pub use statistics::{Statistics, Totals};
pub use units::{parse_duration, printable, readable_ns};
pub use usage::{Allocated, Holder, Measures, States, Usage};
pub use value_summary::ValueSummary;
pub use write::{Encoder, LocalTime, Text};

/// A faster `Vec::push`, for the hottest loops. `push` builds its item on the stack field by field,
/// and then copies it with wide loads, which have to wait for those narrow stores. This way the
/// compiler writes the fields straight into the vector.
#[inline(always)]
fn push_in_place<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    items.extend(std::iter::once_with(item));
}
