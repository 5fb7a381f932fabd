//! The virtual counter of aarch64.
//!
//! The architecture has one counter for all processors, at a fixed rate. That rate is often as low
//! as 24 MHz, so neighbouring stamps can be equal.

use std::arch::asm;

pub(super) const NAME: &str = "cntvct";

#[inline(always)]
pub(crate) fn counter() -> u64 {
    let ticks;
    // SAFETY: this only reads a register, which `is_trusted` has found that programs may read.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
    ticks
}

/// Lets earlier instructions finish before later ones start. Without it, the processor may read
/// its counter while an earlier load still waits for memory.
#[inline(always)]
pub(crate) fn fence() {
    // SAFETY: `isb` needs no privilege, and changes no register or memory.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}

fn ticks_per_second() -> u64 {
    let rate: u64;
    // SAFETY: this only reads a register, which programs may read wherever they may read the
    // counter.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) rate, options(nomem, nostack, preserves_flags)) };
    rate & u64::from(u32::MAX)
}

pub(super) fn resolution_ns() -> u64 {
    1_000_000_000u64.div_ceil(ticks_per_second().max(1))
}

/// Whether the counter can be used. The listed systems let programs read it, and Linux also
/// corrects the chips that read it wrongly. The rate is checked because some firmware leaves it
/// unset, and some phones' counters are too slow to be of use.
pub(super) fn is_trusted() -> bool {
    cfg!(any(target_os = "linux", target_os = "android", target_os = "macos", windows))
        && ticks_per_second() >= 1_000_000
}
