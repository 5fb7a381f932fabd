//! A scoped profiler to leave in your code for good.
//!
//! ```
//! use profiler::{perf_block, perf_function};
//!
//! fn detect(points: &mut [f32]) {
//!     perf_function!();
//!     perf_block!("sort");
//!     points.sort_by(f32::total_cmp);
//! }
//! # detect(&mut [2.0, 1.0]);
//! ```
//!
//! Built with the feature `profiler`, this writes `perf-logs/perf.INFO` for `perfinfo` and for
//! Apollo's `aperf`. There is nothing to set up: the first scope starts a writer thread, and exit
//! drains it. The feature `itt` also shows the scopes in Intel VTune.
//!
//! # Guarantees
//!
//! - With the feature off, macros and functions do nothing and leave no code in an optimised
//!   build, yet they accept and reject the same programs.
//! - With it on, a scope in steady state takes no lock and does not allocate. Its only system
//!   calls are those that ask Linux for the thread's states, at most every 0.3 ms.
//! - The profiler installs no signal handler, keeps its memory bounded, and waits with deadlines.
//! - Every scope is written, folded into a count and a total, counted without its time, or counted as
//!   lost.
//!
//! # Options
//!
//! Options follow a macro's name argument. They are evaluated only if the scope could be recorded,
//! so keep side effects out of them.
//!
//! | option | meaning |
//! | --- | --- |
//! | `category = "io"` | A constant label for filters and time shares. Default: the crate's name. |
//! | `when = condition` | Records only if true. |
//! | `parent = handle` | Makes the scope a child of [`current()`] taken on another thread. |
//! | `sync = closure` | With `PROFILER_SYNC=1`, runs before the end is stamped. |
//!
//! In place of a constant name, `dynamic = text` takes one made at run time. After 4,096 distinct
//! ones the rest share the name `(too many names)`.
//!
//! # Without `std`
//!
//! With the feature off, the macros and [`#[perf]`](perf) also compile for bare-metal targets, those
//! with `target_os = "none"`. What needs paths or a heap is absent there: [`init`], [`flush`],
//! [`snapshot()`], [`measure`], [`log_path`] and their types.
#![cfg_attr(target_os = "none", no_std)]

mod allocator;
mod attribute;
#[cfg(not(target_os = "none"))]
mod config;
#[cfg(not(target_os = "none"))]
mod error;
mod guard;
mod iteration;
mod lock_outcome;
mod macros;
#[cfg(not(target_os = "none"))]
mod snapshot;
mod value;

// The one place that tests the feature.
#[cfg_attr(feature = "profiler", path = "enabled.rs")]
#[cfg_attr(not(feature = "profiler"), path = "disabled.rs")]
mod backend;
#[cfg(feature = "profiler")]
mod collector;
#[cfg(feature = "profiler")]
mod control;
#[cfg(feature = "profiler")]
mod foreign;
#[cfg(feature = "profiler")]
mod record;
#[cfg(feature = "profiler")]
mod runtime;
#[cfg(feature = "profiler")]
mod sys;
#[cfg(feature = "profiler")]
mod transport;
#[cfg(feature = "profiler")]
mod writer;

#[cfg(not(target_os = "none"))]
use std::path::PathBuf;

pub use allocator::Allocator;
/// Makes a function a scope, or every function of an impl block, a trait or an inline module.
///
/// ```
/// use profiler::perf;
///
/// struct Index(Vec<u32>);
///
/// #[perf(category = "search")]
/// impl Index {
///     #[perf(loops)]
///     fn position(&self, wanted: u32) -> Option<usize> {
///         for (position, &key) in self.0.iter().enumerate() {
///             if key == wanted {
///                 return Some(position);
///             }
///         }
///         None
///     }
///
///     #[perf(name = "reload")]
///     async fn read_again(&mut self) {}
///
///     #[perf(skip)]
///     fn len(&self) -> usize {
///         self.0.len()
///     }
/// }
/// # assert_eq!(Index(vec![4, 7]).position(7), Some(1));
/// ```
///
/// It accepts the [options](crate#options), which may use the function's arguments, and these:
///
/// | option | meaning |
/// | --- | --- |
/// | `name = "x"`, `dynamic = text` | A name in place of the function's. |
/// | `loops` | Records the trip count of every loop, as `function::for#1` or `function::'label`. |
/// | `skip` | Leaves this item out of an enclosing `#[perf]`. |
/// | `crate = path` | Where this crate is, if `Cargo.toml` does not say. |
///
/// The name and the category may depend on `Self` or a generic parameter, as in `name = Self::NAME`.
///
/// An `async fn` is recorded as by [`perf_future!`]. So is the future that a plain function returns,
/// if it is an async block, an `impl Future` or a `Box::pin(..)`. A `const fn` cannot be a scope: an
/// enclosing `#[perf]` passes it over. `docs/reference/attribute.md` has the details.
pub use backend::perf;
#[cfg(not(target_os = "none"))]
pub use config::{Config, Format, Overflow, Preset};
#[cfg(not(target_os = "none"))]
pub use error::Error;
pub use guard::{Guard, ScopeHandle};
#[cfg(not(target_os = "none"))]
pub use snapshot::{ScopeStats, Snapshot};

/// What the macros expand to, and what `profiler-tracing` and `profiler-c` need. Not part of the
/// interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::for_attribute::*;
    pub use crate::backend::{
        Block, EnabledSite, LockWait, Position, Site, SyncClosureLoan, TripCount, future,
    };
    pub use crate::backend::{Span, SpanEntry, SpanParent, uncounted};
    #[cfg(feature = "profiler")]
    pub use crate::foreign::{Datum, ForeignScope, Place, RECORDER, Recorder, Text};
    pub use crate::guard::{
        BlockInBraces, Braces, SyncBlock, SyncGuard, guard, plain_guard, sync_closure,
    };
    pub use crate::iteration::Loop;
    pub use crate::lock_outcome::LockOutcome;
    pub use crate::macros::{Str, type_name_of};
    pub use crate::value::{Operand, ValueRef};
}

/// Returns once every scope that any thread had ended is in the file.
///
/// ```
/// profiler::flush()?;
/// # Ok::<(), profiler::Error>(())
/// ```
///
/// # Errors
///
/// If the log cannot be written now, or the writer has stopped. Scopes lost to an earlier failure
/// are no error once the log has counted them.
#[cfg(not(target_os = "none"))]
#[inline]
pub fn flush() -> Result<(), Error> {
    backend::flush()
}

/// Gives the settings from code, and starts the writer. The environment overrides them.
///
/// ```
/// use profiler::{Config, Overflow};
///
/// profiler::init(Config::new().overflow(Overflow::Block).max_children(0))?;
/// # Ok::<(), profiler::Error>(())
/// ```
///
/// # Errors
///
/// If an earlier scope or `init` has fixed the settings, or the writer cannot be started.
#[cfg(not(target_os = "none"))]
#[inline]
pub fn init(config: Config) -> Result<(), Error> {
    backend::init(config)
}

/// Switches recording on or off. Scopes that are open end as they began.
///
/// ```
/// profiler::set_enabled(false);
/// assert!(!profiler::is_enabled());
/// ```
#[inline]
pub fn set_enabled(enabled: bool) {
    backend::set_enabled(enabled);
}

/// Whether a scope that began now could be recorded. Always false with the feature off.
///
/// ```
/// if profiler::is_enabled() {
///     eprintln!("profiling");
/// }
/// ```
#[inline]
pub fn is_enabled() -> bool {
    backend::is_enabled()
}

/// A handle to this thread's innermost open scope, for `parent =` on another thread.
///
/// ```
/// profiler::perf_block!("job");
/// let job = profiler::current();
/// std::thread::scope(|threads| {
///     threads.spawn(|| {
///         profiler::perf_block!("part", parent = job);
///     });
/// });
/// ```
#[inline]
pub fn current() -> ScopeHandle {
    ScopeHandle(backend::current())
}

/// Has this thread's innermost open call written, with its children, values and callers, whatever
/// `PROFILER_KEEP` says. Call it on an error or a missed deadline.
///
/// No rate limit applies, so a program that calls it all the time gets a log of every call. A call
/// that goes on for more than 10 s afterwards has its later children folded as usual.
///
/// ```
/// # let handle = || Err::<(), ()>(());
/// profiler::perf_block!("request");
/// if handle().is_err() {
///     profiler::keep();
/// }
/// ```
#[inline]
pub fn keep() {
    backend::keep();
}

/// Statistics of all scopes ended since the start or the last [`reset`].
///
/// ```
/// println!("{}", profiler::snapshot());
/// ```
#[cfg(not(target_os = "none"))]
#[inline]
pub fn snapshot() -> Snapshot {
    backend::snapshot()
}

/// Runs `work`, and returns its result with the statistics of only the scopes that it ran. Workers on
/// other threads count if they were given a `parent =` from inside it.
///
/// Other threads, their measurements and [`reset`] do not affect it, so tests can run side by side.
///
/// ```
/// # if !profiler::is_enabled() { return }
/// #[profiler::perf]
/// fn step() {}
///
/// let ((), snapshot) = profiler::measure(|| (0..3).for_each(|_| step()));
/// assert_eq!(snapshot["step"].count(), 3);
/// ```
#[cfg(not(target_os = "none"))]
#[inline]
pub fn measure<R>(work: impl FnOnce() -> R) -> (R, Snapshot) {
    backend::measure(work)
}

/// Starts the statistics afresh. The log is not cut.
///
/// ```
/// drop(profiler::perf_guard!("warm-up"));
/// profiler::reset();
/// assert!(profiler::snapshot().get("warm-up").is_none());
/// ```
#[inline]
pub fn reset() {
    backend::reset();
}

/// The file that this process is logging to, if it has one.
///
/// ```
/// if let Some(path) = profiler::log_path() {
///     println!("log: {}", path.display());
/// }
/// ```
#[cfg(not(target_os = "none"))]
#[inline]
pub fn log_path() -> Option<PathBuf> {
    backend::log_path()
}

/// Controls VTune's collection for the whole process. The log is not affected.
///
/// Without the feature `itt` or a collector, these do nothing.
pub mod itt {
    /// Pauses the collection.
    ///
    /// ```
    /// profiler::itt::pause();
    /// // Warm up.
    /// profiler::itt::resume();
    /// ```
    #[inline]
    pub fn pause() {
        crate::backend::set_collecting(false);
    }

    /// Resumes the collection after [`pause`] or `vtune -start-paused`.
    ///
    /// ```
    /// profiler::itt::resume();
    /// ```
    #[inline]
    pub fn resume() {
        crate::backend::set_collecting(true);
    }
}
