//! Copies the [tables](super::registry) into the flight recorder, whose reader needs the names.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use once_cell::race::OnceRef;
use profiler_log::flight::FlightRecorder;

use super::registry::{PATHS, PathEntry, SITES, SiteInfo};

/// The first mirror of a linked list. A forked child appends one for its own flight recorder, and
/// only the last is written to.
static FIRST: OnceRef<'static, Mirror> = OnceRef::new();

/// A flight recorder that the tables are copied into.
struct Mirror {
    recorder: &'static FlightRecorder,
    /// The mirror's position in the list, counted from 1.
    number: u32,
    next: OnceRef<'static, Mirror>,
}

fn latest() -> Option<&'static Mirror> {
    std::iter::successors(FIRST.get(), |mirror| mirror.next.get()).last()
}

/// An entry of a table, which can be copied into a flight recorder.
pub(crate) trait Mirrored {
    fn add_to(&self, recorder: &FlightRecorder, key: u16);
}

impl Mirrored for SiteInfo {
    fn add_to(&self, recorder: &FlightRecorder, key: u16) {
        recorder.add_site(key, self.description.entry());
    }
}

impl Mirrored for PathEntry {
    fn add_to(&self, recorder: &FlightRecorder, key: u16) {
        recorder.add_path(key, self.parent, self.site);
    }
}

/// Kept beside each entry: the number of the latest mirror that it was copied to, or 0 for none.
#[derive(Default)]
pub(super) struct Copied(AtomicU32);

impl Copied {
    /// Whether [`Self::ensure`] has nothing left to do.
    #[inline]
    pub(super) fn is_done(&self) -> bool {
        latest().is_none_or(|mirror| mirror.number == self.0.load(Acquire))
    }

    /// Copies the entry into the flight recorder, unless there is none or the entry is already
    /// there. Threads that race each copy it, which is harmless.
    #[inline]
    pub(super) fn ensure(&self, entry: &impl Mirrored, key: u16) {
        if let Some(mirror) = latest().filter(|mirror| mirror.number != self.0.load(Acquire)) {
            entry.add_to(mirror.recorder, key);
            self.0.store(mirror.number, Release);
        }
    }
}

/// Copies the existing entries into `recorder`, and has later ones copied as they are added. The
/// caller must hold the fork lock.
pub(crate) fn start(recorder: &'static FlightRecorder) {
    let (link, number) = latest().map_or((&FIRST, 1), |last| (&last.next, last.number + 1));
    let _ = link.set(Box::leak(Box::new(Mirror { recorder, number, next: OnceRef::new() })));
    // Pairs with the fence in `find_or_add`: either this thread sees a new entry, or the thread
    // that adds the entry sees the new mirror.
    fence(SeqCst);
    SITES.mirror_all();
    PATHS.mirror_all();
}
