//! What a log holds, whatever its format: frames, the names that they refer to, and their sums.

mod catalog;
mod datum;
mod distribution;
mod file;
mod fold;
mod frame;
#[cfg(feature = "read")]
pub(crate) mod gaps;
mod glimpse;
mod histogram;
mod local_time;
pub mod names;
mod nesting;
mod note;
mod number;
#[cfg(feature = "read")]
pub(crate) mod problem;
mod signpost;
mod statistics;
mod units;
mod usage;
mod value_summary;

use std::ops::{BitXor, Mul};

pub use catalog::{
    Additions, COMPUTING, COMPUTING_OR_IDLE, Catalog, NameId, OTHER_PATHS, PathId,
    SUSPENDED_FUTURES, Site, SiteId, TOO_MANY_PATHS, UNTIMED, WITHOUT_CPU,
};
pub use datum::Datum;
pub use distribution::{Distribution, nearest_rank};
pub use file::{Batch, FileState};
pub use fold::{Fold, WallTimes};
pub use frame::{Detail, Frame, FutureCall, Kind, LONG_POLL_NS, Link, Loss, Node, Thread, Value};
pub use glimpse::{Backtrace, Binary, Glimpse, LockTaking};
pub use histogram::Histogram;
pub(crate) use histogram::bucket_of;
pub use local_time::LocalTime;
pub use nesting::{Counted, Nesting};
pub use note::{Note, Overhead, Stolen};
pub use number::Number;
pub use signpost::{Extent, Signpost};
pub use statistics::{Statistics, Totals};
pub use units::{parse_duration, printable, readable_ns};
pub use usage::{Allocated, Holder, Measures, States, Usage};
pub(crate) use usage::{scaled, without_trailing_zeros};
pub use value_summary::ValueSummary;

/// A faster `Vec::push`, for the hottest loops. `push` builds its item on the stack field by field,
/// and then copies it with wide loads, which have to wait for those narrow stores. This way the
/// compiler writes the fields straight into the vector.
#[cfg(feature = "read")]
#[inline(always)]
pub(crate) fn push_in_place<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    items.extend(std::iter::once_with(item));
}

/// `if is_first { first } else { second }`, written so as to get no branch. On real code the
/// processor cannot guess the hottest choices. Rust 1.88 has `hint::select_unpredictable` for this.
#[inline(always)]
pub(crate) fn pick<T>(is_first: bool, first: T, second: T) -> T
where
    T: Copy + From<bool> + BitXor<Output = T> + Mul<Output = T>,
{
    second ^ ((first ^ second) * T::from(is_first))
}
