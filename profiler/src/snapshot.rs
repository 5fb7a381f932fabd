//! Statistics as a program sees them.

use std::fmt;
use std::ops::Index;
use std::time::Duration;

use crate::backend;

/// Statistics of ended scopes, from [`measure`](crate::measure) or [`snapshot`](crate::snapshot).
/// `Display` is the summary table.
///
/// Indexing by a name panics if there is no such scope, so a test cannot pass without its check.
///
/// ```
/// # if !profiler::is_enabled() { return }
/// let ((), snapshot) = profiler::measure(|| drop(profiler::perf_guard!("step")));
/// assert_eq!(snapshot["step"].count(), 1);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) scopes: Vec<ScopeStats>,
    pub(crate) dropped: u64,
    pub(crate) held_open: u64,
    pub(crate) unavailable: bool,
}

impl Snapshot {
    /// The statistics of the scopes named `name`, if one has ended.
    ///
    /// As in `perfinfo`, the end of a name will do if it fits only one: `step` finds
    /// `app::Robot::step`. In a test, prefer `snapshot[name]`, which cannot miss silently.
    pub fn get(&self, name: &str) -> Option<&ScopeStats> {
        match backend::best_fits(name, &self.scopes)[..] {
            [scope] => Some(scope),
            _ => None,
        }
    }

    /// All names' statistics, most self time first.
    pub fn iter(&self) -> impl Iterator<Item = &ScopeStats> {
        self.scopes.iter()
    }

    /// How many scopes are missing because the buffers were full.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// How many spans may have ended, but are not counted yet. A `tracing` registry closes a span only
    /// after its children, so one that has spawned a task stays open for as long as that runs.
    pub fn held_open(&self) -> u64 {
        self.held_open
    }

    /// False if scopes were dropped, [held open](Self::held_open) or cut short by an `.await`, or if
    /// the writer did not answer and the snapshot is empty.
    pub fn is_complete(&self) -> bool {
        self.dropped == 0
            && self.held_open == 0
            && !self.unavailable
            && self.iter().all(|scope| scope.cut_short == 0)
    }
}

impl Index<&str> for Snapshot {
    type Output = ScopeStats;

    /// As [`Snapshot::get`].
    ///
    /// # Panics
    ///
    /// If `name` fits no scope or several, and always with the feature off. The message lists the
    /// names.
    #[track_caller]
    fn index(&self, name: &str) -> &ScopeStats {
        let line = |scope: &ScopeStats| format!("\n  {}", scope.name);
        let reason = match backend::best_fits(name, &self.scopes)[..] {
            [scope] => return scope,
            [] if !self.scopes.is_empty() => {
                format!("there are:{}", String::from_iter(self.iter().map(line)))
            }
            [] if !cfg!(feature = "profiler") => "built without the feature `profiler`".to_owned(),
            [] if self.unavailable => crate::Error::WriterUnavailable.to_string(),
            [] if !crate::is_enabled() => "recording is switched off".to_owned(),
            [] => "no scope has ended".to_owned(),
            ref several => {
                let names = String::from_iter(several.iter().copied().map(line));
                panic!("`{name}` fits {} scopes; give more of one:{names}", several.len())
            }
        };
        panic!("the snapshot has no scope named `{name}`; {reason}")
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        backend::write_table(f, self, usize::MAX)
    }
}

/// The statistics of one name. For a future, times are busy times except for [`Self::wall`].
///
/// ```
/// for scope in profiler::snapshot().iter() {
///     println!("{}: p99 {:?}", scope.name(), scope.percentile(99.0));
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ScopeStats {
    pub(crate) name: String,
    pub(crate) panics: u64,
    pub(crate) cancelled: u64,
    pub(crate) cut_short: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    pub(crate) wall_ns: u64,
    pub(crate) allocations: Option<u64>,
    pub(crate) allocated_bytes: Option<u64>,
    pub(crate) times: backend::Distribution,
}

impl ScopeStats {
    /// The name as the program spelled it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Ended calls, folded and untimed ones included. A future is one call.
    pub fn count(&self) -> u64 {
        self.times.calls()
    }

    /// How many of the calls were counted but not timed, because the profiler could not keep up.
    ///
    /// If there are any, the sums of times include estimates for them. The shortest, the longest, the
    /// mean, the percentiles and the panics are those of the calls that were timed.
    pub fn untimed(&self) -> u64 {
        self.times.untimed()
    }

    /// Calls that a panic unwound.
    pub fn panics(&self) -> u64 {
        self.panics
    }

    /// Futures that were dropped before they completed.
    pub fn cancelled(&self) -> u64 {
        self.cancelled
    }

    /// Time inside the scope. Recursion counts once.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total_ns)
    }

    /// The scope's time less its children's on the same thread.
    pub fn self_time(&self) -> Duration {
        Duration::from_nanos(self.self_ns)
    }

    /// For futures, the time from first poll to completion; otherwise [`Self::total`].
    pub fn wall(&self) -> Duration {
        Duration::from_nanos(self.wall_ns)
    }

    /// How often the calls allocated or reallocated, with their children on the same thread.
    /// Recursion counts once.
    ///
    /// `None` unless [`Allocator`](crate::Allocator) is the global allocator, or if a call was
    /// [untimed](Self::untimed).
    pub fn allocations(&self) -> Option<u64> {
        self.allocations
    }

    /// The sum of the sizes that those [allocations](Self::allocations) asked for.
    pub fn allocated_bytes(&self) -> Option<u64> {
        self.allocated_bytes
    }

    /// The shortest call.
    pub fn min(&self) -> Duration {
        self.percentile(0.0)
    }

    /// The longest call.
    pub fn max(&self) -> Duration {
        self.percentile(100.0)
    }

    /// The mean call.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.times.mean())
    }

    /// The shortest duration that `percent` (0 to 100) of the calls do not exceed.
    ///
    /// Exact for up to 1,024 calls of which none was folded; otherwise within 1%.
    pub fn percentile(&self, percent: f64) -> Duration {
        Duration::from_nanos(self.times.percentile(percent))
    }
}

#[cfg(all(test, not(feature = "profiler")))]
#[test]
#[should_panic = "no scope named `step`; built without the feature `profiler`"]
fn with_the_feature_off_a_check_cannot_pass() {
    crate::measure(|| drop(crate::perf_guard!("step"))).1["step"].count();
}
