//! The switch that turns recording on and off at run time.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys;

const OFF: u8 = 0;
const ON: u8 = 1;
/// Neither `set_enabled` nor the settings have set the switch yet.
const UNDECIDED: u8 = 2;

/// Users set this from gdb by its path, so it must stay in this module. It has no unmangled symbol,
/// because two copies of the crate could then not be linked together.
static ENABLED: AtomicU8 = AtomicU8::new(UNDECIDED);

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
        state => Some(state != OFF),
    }
}

#[inline]
pub(crate) fn set_enabled(enabled: bool) {
    ENABLED.store(if enabled { ON } else { OFF }, Relaxed);
}

/// Sets the switch as the settings say, unless `set_enabled` came first.
pub(super) fn start_as(enabled: bool) {
    let _ = ENABLED.compare_exchange(UNDECIDED, if enabled { ON } else { OFF }, Relaxed, Relaxed);
}
