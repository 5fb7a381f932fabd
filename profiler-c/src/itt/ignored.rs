//! Counts the calls that are not recorded. At exit each count becomes a value, and one that stands
//! for missing times also a warning.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use profiler::__private::{Datum, Place, Text};

use crate::recorder;

#[derive(Clone, Copy)]
pub(super) enum Ignored {
    Unbalanced,
    Overlapped,
    OwnClock,
    // The kinds from here on are no faults and no tasks that a user would miss. They get no warning.
    Early,
    Region,
    Frame,
    Metadata,
    Sync,
    Other,
}

/// In the order of [`Ignored`].
const NAMES: [&str; 9] = [
    "ignored ITT calls: unbalanced",
    "ignored ITT calls: overlapped tasks",
    "ignored ITT calls: tasks with their own clock",
    "ignored ITT calls: before main",
    "ignored ITT calls: regions and events",
    "ignored ITT calls: frames",
    "ignored ITT calls: metadata",
    "ignored ITT calls: sync",
    "ignored ITT calls: other",
];
static COUNTS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

pub(super) fn count(kind: Ignored) {
    COUNTS[kind as usize].fetch_add(1, Relaxed);
}

/// Counts a call from a library's constructor, if recording it would fix the settings before the
/// program has had its chance to give them.
pub(super) fn is_too_early() -> bool {
    let is_early = !(recorder().has_launched)();
    if is_early {
        count(Ignored::Early);
    }
    is_early
}

/// What takes the place of an unsupported function. It returns 0, as ITT does without a collector.
pub(super) fn stand_in(function: &str) -> extern "C" fn() -> usize {
    extern "C" fn counting<const KIND: usize>() -> usize {
        COUNTS[KIND].fetch_add(1, Relaxed);
        0
    }
    match function {
        it if it.contains("metadata") => counting::<{ Ignored::Metadata as usize }>,
        it if it.contains("overlapped") => counting::<{ Ignored::Overlapped as usize }>,
        "region_begin" | "region_end" | "event_start" | "event_end" => {
            counting::<{ Ignored::Region as usize }>
        }
        it if it.contains("frame") => counting::<{ Ignored::Frame as usize }>,
        it if it.contains("sync") => counting::<{ Ignored::Sync as usize }>,
        _ => counting::<{ Ignored::Other as usize }>,
    }
}

pub(super) fn report_at_exit() {
    static IS_ARRANGED: AtomicBool = AtomicBool::new(false);
    extern "C" fn forget_parents() {
        COUNTS.iter().for_each(|count| count.store(0, Relaxed));
    }
    if !IS_ARRANGED.swap(true, Relaxed) {
        (recorder().before_exit)(report);
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(forget_parents)) };
    }
}

extern "C" fn report() {
    static PLACE: Place = Place::of_category(c"ITT".as_ptr());
    let text = |text: &str| Text { start: text.as_ptr().cast(), length: text.len() };
    let counts = COUNTS.iter().map(|count| count.swap(0, Relaxed)).zip(NAMES).enumerate();
    for (kind, (count, name)) in counts.filter(|(_, (count, _))| *count > 0) {
        // SAFETY: the texts outlive the calls.
        unsafe {
            (recorder().value)(&PLACE, text(name), &Datum::Unsigned(count));
            if kind < Ignored::Early as usize {
                (recorder().warn)(text(&format!("{count} {name}; the log lacks their times")));
            }
        }
    }
}
