//! Copies the [tables](super::registry) into the flight recorder, whose reader needs the names.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use once_cell::race::OnceRef;
use profiler_log::flight::FlightRecorder;

use super::registry::{PATHS, PathStep, SITES, SiteInfo};

/// A forked child adds its own recorder to the chain. Its parent's is then private memory.
static FIRST: OnceRef<'static, Mirror> = OnceRef::new();

struct Mirror {
    recorder: &'static FlightRecorder,
    /// Its place in the chain, from 1.
    number: u32,
    next: OnceRef<'static, Mirror>,
}

fn latest() -> Option<&'static Mirror> {
    std::iter::successors(FIRST.get(), |mirror| mirror.next.get()).last()
}

/// An entry of a table.
pub(crate) trait Mirrored {
    fn add_to(&self, recorder: &FlightRecorder, key: u16);
}

impl Mirrored for SiteInfo {
    fn add_to(&self, recorder: &FlightRecorder, key: u16) {
        recorder.add_site(key, self.origin.entry());
    }
}

impl Mirrored for PathStep {
    fn add_to(&self, recorder: &FlightRecorder, key: u16) {
        recorder.add_path(key, self.parent, self.site);
    }
}

/// The number of the latest mirror that has an entry.
#[derive(Default)]
pub(super) struct Copied(AtomicU32);

impl Copied {
    /// Returns with the entry in the recorder, if there is one. Threads that race each add it.
    #[inline]
    pub(super) fn ensure(&self, entry: &impl Mirrored, key: u16) {
        if let Some(mirror) = latest().filter(|mirror| mirror.number != self.0.load(Acquire)) {
            entry.add_to(mirror.recorder, key);
            self.0.store(mirror.number, Release);
        }
    }
}

/// Copies all entries, present and future. Call it with the gate held.
pub(crate) fn start(recorder: &'static FlightRecorder) {
    let (link, number) = latest().map_or((&FIRST, 1), |last| (&last.next, last.number + 1));
    let _ = link.set(Box::leak(Box::new(Mirror { recorder, number, next: OnceRef::new() })));
    // Pairs with the fence in `find_or_add`: either this sees an entry, or its thread the mirror.
    fence(SeqCst);
    SITES.mirror_all();
    PATHS.mirror_all();
}
