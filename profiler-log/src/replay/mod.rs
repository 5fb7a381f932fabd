//! Turns [events](crate::events) into statistics and frames.
//!
//! Each thread's words pass once through its [`Stream`]. That pass turns ticks into nanoseconds
//! (`timebase`), pairs begins with ends on the thread's `stack`, and counts every call. If frames are
//! wanted, it also appends each call to the thread's `draft`, from which some are later folded into
//! its `fold_table`. With `PROFILER_KEEP`, `retention` chooses the calls that stay.
//!
//! Nearly all words take the short loop in `plain`. `stream` handles every other case.

mod attribution;
mod draft;
mod estimates;
mod fold_table;
mod futures;
mod held_values;
mod measurements;
mod occupancy;
mod plain;
mod readings;
mod retention;
mod sites;
mod stack;
mod statistics;
mod stream;
mod sums;
#[cfg(test)]
mod tests;
mod timebase;
mod values;

pub use estimates::Costs;
pub use measurements::{Measurement, Measurements};
pub use readings::*;
pub use retention::Keep;
pub use stream::{SLICE_AGE_NS, Stream};
pub use timebase::Timebase;

use std::ops::Range;

use crate::events::{PathKey, SiteKey};
use crate::{Catalog, Frame, Loss, Measures, NameId, Thread, Totals};
use draft::{Limits, Spares};
use estimates::Estimates;
use futures::Futures;
use held_values::HeldValues;
use retention::Retention;
use sites::{KnownSite, Sites};
use statistics::{Inclusive, Statistics};

/// Without `PROFILER_KEEP`, a call longer than this is never folded.
const LONG_NS: u64 = 1_000_000;

/// Receives each frame when it is complete, and returns how many bytes it takes in the log.
pub type Sink<'a> = &'a mut dyn FnMut(&Frame, &Catalog) -> usize;

/// What the keys in events stand for.
pub trait Tables: Send {
    /// The site with this key.
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>>;

    /// The last step of a path: the path that it continues, and the site that it adds.
    fn path_step(&self, key: PathKey) -> Option<(PathKey, SiteKey)>;

    /// How many futures of this site their threads have counted as lost after an earlier poll was
    /// recorded. Their last poll will never come.
    fn abandoned_futures(&self, key: SiteKey) -> u64;
}

/// A site, as [`Tables`] describe it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteEntry<'a> {
    /// The name as the program spelled it.
    pub name: &'a str,
    /// The label for filters and time shares.
    pub category: &'a str,
    /// The Rust module path.
    pub module: &'a str,
    /// The source file.
    pub file: &'a str,
    /// The line in `file`.
    pub line: u32,
    /// Whether it is a `perf_lock!`.
    pub is_lock: bool,
    /// Whether it is a field of a span. A call has only the latest value of such a site.
    pub is_field: bool,
}

/// The settings of a replay.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to build frames. Statistics need none.
    pub frames: bool,
    /// A frame that takes more memory than this is cut into slices.
    pub max_frame_bytes: usize,
    /// How many suspended futures to remember. Further ones are counted as lost.
    pub max_futures: usize,
    /// How many children of one parent are written each second; 0 for all.
    pub max_children: u32,
    /// Categories with a limit of their own. The last entry for a category counts.
    pub max_children_by_category: Vec<(String, u32)>,
    /// Which calls are written one by one, if not all.
    pub keep: Option<Keep>,
    /// About how many bytes a call takes in the log. `keep` plans with it.
    pub call_bytes: usize,
}

/// A site, and the timed calls of all sites with its name.
#[derive(Clone, Copy, Debug)]
pub struct TimedSite {
    /// Which site it is.
    pub key: SiteKey,
    /// Its name.
    pub name: NameId,
    /// How many of the calls have ended, their busy time, and the time that futures spent between polls.
    pub sums: [u64; 3],
}

/// What the streams of one process share.
pub struct Replay {
    /// Turns ticks into nanoseconds. It must be advanced past the words that are read next.
    pub timebase: Timebase,
    /// Whether to fold every short call, because frames cannot be written as fast as they come.
    pub is_behind: bool,
    /// What to leave out of the estimates for untimed calls.
    pub costs: Costs,
    /// The calls of `profiler::measure` that are under way.
    pub measurements: Measurements,
    /// Whether threads count their allocations. They share one allocator, so one thread tells.
    pub counts_allocations: bool,
    estimates: Estimates,
    sites: Sites,
    futures: Futures,
    held_values: HeldValues,
    statistics: Statistics,
    /// `Some` if frames are built and `PROFILER_KEEP` is set.
    retention: Option<Retention>,
    spares: Spares,
    /// See [`Self::take_loss`].
    loss: Loss,
    builds_frames: bool,
    /// See [`Options::call_bytes`].
    call_bytes: usize,
    limits: Limits,
}

impl Replay {
    /// A replay of events that come after the start of `timebase`.
    pub fn new(tables: Box<dyn Tables>, timebase: Timebase, options: Options) -> Self {
        let keep = options.keep.clone().filter(|_| options.frames);
        Self {
            timebase,
            is_behind: false,
            costs: Costs::default(),
            measurements: Measurements::default(),
            counts_allocations: false,
            estimates: Estimates::default(),
            futures: Futures::new(options.max_futures),
            held_values: HeldValues::default(),
            statistics: Statistics::default(),
            retention: keep.map(|keep| Retention::new(keep, options.call_bytes)),
            spares: Spares::default(),
            loss: Loss::default(),
            builds_frames: options.frames,
            call_bytes: options.call_bytes,
            limits: Limits::new(&options),
            sites: Sites::new(tables, &options),
        }
    }

    /// Whether calls are folded unless there is a reason to write them.
    fn folds_by_default(&self) -> bool {
        self.is_behind || self.retention.is_some()
    }

    /// Each name of which a call has ended since the start or the last reset, with its totals.
    pub fn statistics(&self) -> impl Iterator<Item = (&str, Totals)> {
        let names = self.sites.catalog.names();
        names.filter_map(|(id, name)| Some((name, self.as_measured(self.statistics.get(id)?))))
    }

    /// As [`Self::statistics`], for the calls of one measurement.
    pub fn statistics_of(&self, measurement: Measurement) -> impl Iterator<Item = (&str, Totals)> {
        let by_name = measurement.by_name.into_iter();
        by_name.map(|(id, totals)| (self.sites.catalog.name(id), self.as_measured(totals)))
    }

    /// Thread states are only in the log, so that counting a call stays cheap.
    fn as_measured(&self, totals: Totals) -> Totals {
        let usage = totals.usage.measured_by(Measures::new(false, self.counts_allocations));
        Totals { usage, ..totals }
    }

    /// The site with this key. A new one is first added to every table that is indexed by name.
    fn site(&mut self, key: SiteKey) -> KnownSite {
        self.sites.known(key).copied().unwrap_or_else(|| {
            let site = self.sites.learn(key);
            self.statistics.add_name(site.name);
            let name = self.sites.catalog.name(site.name);
            if let Some(retention) = &mut self.retention {
                retention.add_name(site.name, name);
            }
            site
        })
    }

    /// Every name that has occurred in an event so far.
    pub fn names(&self) -> Vec<&str> {
        self.sites.catalog.names().map(|(_, name)| name).collect()
    }

    /// Whether the streams must be read in roughly the order of time. `PROFILER_KEEP` needs that to
    /// see what other threads did while one stalled.
    pub fn needs_order(&self) -> bool {
        self.retention.is_some()
    }

    /// Starts the statistics afresh. A scope that is open counts in full when it ends.
    pub fn reset_statistics(&mut self) {
        self.statistics.reset();
    }

    /// Each site that has occurred, with its name's timed calls since the start or the last reset.
    pub fn timed_sites(&self) -> impl Iterator<Item = TimedSite> {
        self.sites.all().iter().map(|site| {
            let totals = self.statistics.by_id(site.name);
            let Inclusive { total_ns, wall_ns, .. } = totals.counted();
            let (calls, waiting_ns) = (totals.times.count(), wall_ns.saturating_sub(total_ns));
            TimedSite {
                key: site.key,
                name: site.name,
                sums: [calls, totals.times.sum(), waiting_ns],
            }
        })
    }

    /// Goes on with another `PROFILER_KEEP`. Every stream must have been sliced just before, and must
    /// [follow](Stream::follow_keep). Values that wait for their futures are emitted on `thread`.
    pub fn change_keep(&mut self, keep: Option<Keep>, thread: Thread, sink: Sink) {
        self.emit_held_values(thread, sink);
        let keep = keep.filter(|_| self.builds_frames);
        self.retention = keep.map(|keep| Retention::new(keep, self.call_bytes));
        if let Some(retention) = &mut self.retention {
            self.sites.catalog.names().for_each(|(id, name)| retention.add_name(id, name));
        }
    }

    /// As [`Stream::add_untimed`], for calls whose threads are not known. They are emitted at once.
    pub fn add_untimed(
        &mut self,
        counts: &[(SiteKey, u64)],
        during_ns: Range<u64>,
        most_ns: u64,
        sink: Sink,
    ) {
        if !counts.is_empty() {
            // No real thread has this key, or this id.
            let mut stream = Stream::new(Thread::new(1 << 48, 0, 0, "untimed calls"), self);
            stream.add_untimed(counts, during_ns.clone(), most_ns, self);
            stream.finish(during_ns.end, self, sink);
        }
    }

    /// The scopes and values that the replay itself has lost since this was last called.
    pub fn take_loss(&mut self) -> Loss {
        std::mem::take(&mut self.loss)
    }

    /// Emits the futures that are still suspended, as unfinished roots of `thread`. Call it after
    /// the last stream has finished, and before the last [`Self::take_loss`].
    pub fn finish(&mut self, thread: Thread, now_ns: u64, sink: Sink) {
        let mut frame = Frame { thread, ..Frame::default() };
        let suspended = self.futures.take_suspended(&self.sites, now_ns, &mut self.loss);
        for node in suspended.into_iter().filter(|_| self.builds_frames) {
            frame.values = self.held_values.take(node.future().map_or(0, |future| future.id));
            frame.values.iter_mut().for_each(|value| value.node = Some(0));
            frame.values.sort_by_key(|value| value.at_ns);
            frame.nodes = vec![node];
            sink(&frame, &self.sites.catalog);
        }
        self.emit_held_values(frame.thread, sink);
    }

    fn emit_held_values(&mut self, thread: Thread, sink: Sink) {
        let mut frame = Frame { thread, ..Frame::default() };
        frame.values.extend(self.held_values.take_all());
        frame.values.sort_by_key(|value| value.at_ns);
        if !frame.is_empty() {
            sink(&frame, &self.sites.catalog);
        }
    }
}

/// Frees capacity that is far beyond what is in use. A thread may stay idle for ever, and should
/// then not keep the memory of its busiest moment.
fn trim<T>(items: &mut Vec<T>) {
    if is_oversized(items) {
        items.shrink_to(2 * items.len() + KEPT_CAPACITY);
    }
}

const KEPT_CAPACITY: usize = 8;

fn is_oversized<T>(items: &Vec<T>) -> bool {
    items.capacity() > 4 * items.len() + KEPT_CAPACITY
}
