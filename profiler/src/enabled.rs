//! The back end with the feature on. `disabled.rs` has the same items, which do nothing.

pub(crate) use std::thread::panicking;

pub(crate) use profiler_log::Distribution;
pub use profiler_macros::perf_recording as perf;

pub(crate) use crate::control::{
    flush, init, is_enabled, log_path, measure, reset, set_collecting, snapshot,
};
pub use crate::record::{
    Block, EnabledSite, LockWait, Position, Site, Span, SpanEntry, SpanParent, TripCount, future,
    uncounted,
};
pub(crate) use crate::record::{Parent, Scope, count_allocation, current, keep};
pub(crate) use crate::runtime::set_enabled;
pub use crate::sys::SyncClosureLoan;
pub(crate) use crate::writer::{best_fits, write_table};

/// What only `#[perf]` expands to. With the feature off it needs less.
pub(crate) mod for_attribute {
    pub use std::future::IntoFuture;

    pub use crate::record::{FutureRecorder, Output, SitesByLabel, continued};
    pub use crate::sys::Handover;
}
