//! What every scope asks first: the switch that turns recording on and off, and whether the filters
//! have changed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

use crate::config::Enable;
use crate::sys;

const OFF: u8 = 0;
const ON: u8 = 1;
/// Neither `set_enabled` nor the settings have set the switch yet.
const UNDECIDED: u8 = 2;
/// It is off, but the next scope has to start the writer, so that it listens to `perfinfo set`.
const AWAITS_LISTENER: u8 = 3;

/// Users set this from gdb by its path, so it must stay in this module. It has no unmangled symbol,
/// because two copies of the crate could then not be linked together.
static ENABLED: AtomicU8 = AtomicU8::new(UNDECIDED);

/// An edition has no bits below this one, which leaves them to what a site remembers with it.
pub(crate) const EDITION_STEP: u32 = 1 << 17;
/// The *edition* of the filters. It changes with them, and is never 0.
static EDITION: AtomicU32 = AtomicU32::new(EDITION_STEP);
/// The limit that `PROFILER_DEPTH` sets for all categories together.
static MAX_DEPTH: AtomicU32 = AtomicU32::new(u32::MAX);

/// False only if the switch is off. An undecided switch lets the first scope fix the settings.
#[inline(always)]
pub(crate) fn may_be_enabled() -> bool {
    sys::CAN_RECORD && ENABLED.load(Relaxed) != OFF
}

/// Whether the switch is on. `None` until `set_enabled` or the settings have set it.
#[inline]
pub(crate) fn position() -> Option<bool> {
    match ENABLED.load(Relaxed) {
        _ if !sys::CAN_RECORD => Some(false),
        UNDECIDED => None,
        state => Some(state == ON),
    }
}

#[inline]
pub(crate) fn set_enabled(enabled: bool) {
    ENABLED.store(if enabled { ON } else { OFF }, Relaxed);
}

/// Sets the switch as the settings say, unless `set_enabled` came first.
pub(super) fn start_as(enable: Enable) {
    let state = match enable {
        Enable::On => ON,
        Enable::Off => OFF,
        Enable::Standby => AWAITS_LISTENER,
    };
    let _ = ENABLED.compare_exchange(UNDECIDED, state, Relaxed, Relaxed);
}

/// Has the next site that registers start the writer, if the switch is off.
pub(super) fn await_listener() {
    let _ = ENABLED.compare_exchange(OFF, AWAITS_LISTENER, Relaxed, Relaxed);
}

/// Whether the caller is the one to start the writer although the switch is off.
pub(crate) fn take_listener_duty() -> bool {
    ENABLED.compare_exchange(AWAITS_LISTENER, OFF, Relaxed, Relaxed).is_ok()
}

/// The edition, for comparing with one that was remembered.
#[inline(always)]
pub(crate) fn edition() -> u32 {
    EDITION.load(Relaxed)
}

/// The edition, for remembering what the filters say. Those that are read next are no older.
pub(crate) fn edition_to_remember() -> u32 {
    EDITION.load(Acquire)
}

#[inline(always)]
pub(crate) fn max_depth() -> u32 {
    MAX_DEPTH.load(Relaxed)
}

pub(super) fn set_max_depth(levels: Option<u32>) {
    MAX_DEPTH.store(levels.filter(|levels| *levels > 0).unwrap_or(u32::MAX), Relaxed);
}

/// Has every site ask the filters again, and sets the limit on depth.
pub(super) fn renew_filters(max_depth: Option<u32>) {
    set_max_depth(max_depth);
    EDITION.store(edition().checked_add(EDITION_STEP).unwrap_or(EDITION_STEP), Release);
}
