//! Local wall time, for the prefixes of lines and for file names. No duration depends on it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::{runtime, sys};

const SECOND: i64 = 1_000_000_000;
/// How often to check for a change to or from summer time.
const ZONE_INTERVAL_NS: i64 = 60 * SECOND;

/// The process that asked the C library for the time zone. A forked child must not ask again,
/// because another thread of the parent may have held the library's lock at the fork.
static ASKED_BY: AtomicU32 = AtomicU32::new(0);
/// The time zone's offset from UTC.
static ZONE_NS: AtomicI64 = AtomicI64::new(0);

pub(super) struct WallClock {
    zone_checked_ns: i64,
}

impl WallClock {
    /// Call this while a thread of the host waits. The first look-up of the time zone reads the
    /// environment, which a host that believes itself single-threaded may change at any time.
    pub(super) fn new() -> Self {
        if ASKED_BY.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_ok() {
            read_zone();
        }
        Self { zone_checked_ns: unix_ns() }
    }

    /// Nanoseconds since 1970 as the local clock shows them.
    fn local_ns(&mut self) -> i64 {
        let now_ns = unix_ns();
        if now_ns.abs_diff(self.zone_checked_ns) > ZONE_INTERVAL_NS as u64 {
            self.zone_checked_ns = now_ns;
            if sys::UTC_OFFSET_IS_REPEATABLE && ASKED_BY.load(Relaxed) == std::process::id() {
                runtime::without_forks(read_zone);
            }
        }
        now_ns.saturating_add(ZONE_NS.load(Relaxed))
    }

    /// What to add to a monotonic time to get local wall time.
    pub(super) fn offset_ns(&mut self) -> i64 {
        self.local_ns().wrapping_sub_unsigned(sys::monotonic_ns())
    }

    pub(super) fn local_seconds(&mut self) -> i64 {
        self.local_ns().div_euclid(SECOND)
    }
}

fn read_zone() {
    ZONE_NS.store(sys::utc_offset_seconds() * SECOND, Relaxed);
}

pub(super) fn unix_ns() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
