//! What the writer's watch for stalls asks of the replay.

use super::Stream;
use crate::events::{PathKey, SiteKey};
use crate::replay::Replay;
use crate::{Catalog, Distribution, Glimpse, LockTaking, NameId};

/// A glimpse names this many of the open scopes, and of a taker's.
const NAMED_SCOPES: usize = 16;

impl Stream {
    /// The site, name and start of each open scope, outermost first.
    pub fn open_scopes(&self) -> impl DoubleEndedIterator<Item = (SiteKey, NameId, u64)> {
        self.stack.scopes().iter().map(|open| (open.site.key, open.site.name, open.start_ns))
    }

    /// Whether the thread has ever polled a future.
    pub fn has_polled(&self) -> bool {
        self.has_polled
    }

    /// Adds the open scopes to a glimpse. The stream must have been read exactly up to its time.
    pub fn add_scopes_to(&self, glimpse: &mut Glimpse, replay: &Replay) {
        for open in &self.stack.scopes()[self.depth().saturating_sub(NAMED_SCOPES)..] {
            glimpse.scopes.push(replay.sites.catalog.name(open.site.name).to_owned());
            glimpse.futures.extend(open.detail().and_then(|it| Some(it.future?.id)));
        }
    }
}

impl Replay {
    /// What the ids of this replay refer to.
    pub fn catalog(&self) -> &Catalog {
        &self.sites.catalog
    }

    /// The busy times of a name's timed calls, and the sum of their self times.
    pub fn times_of(&self, name: NameId) -> (&Distribution, u64) {
        let totals = self.statistics.by_id(name);
        (&totals.times, totals.timed_sums()[3])
    }

    /// Describes a thread's taking of a lock at the counter's `ticks`.
    pub fn lock_taking(&mut self, thread: (u64, String), path: PathKey, ticks: u64) -> LockTaking {
        let path = self.sites.path(path).map(|it| self.catalog().path(it)).unwrap_or_default();
        let innermost = &path[path.len().saturating_sub(NAMED_SCOPES)..];
        let path = innermost.iter().map(|name| self.catalog().name(*name).to_owned()).collect();
        // The timebase converts only recent stamps, and a lock may have been taken long ago.
        let (now_ticks, now_ns) = self.timebase.latest_anchor();
        let ago_ns = now_ticks.saturating_sub(ticks) as f64 * self.timebase.ns_per_tick();
        let (thread_id, thread_name) = thread;
        LockTaking { thread_id, thread_name, path, taken_ns: now_ns.saturating_sub(ago_ns as u64) }
    }
}
