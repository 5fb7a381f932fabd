//! Replaces `clock_gettime` and the processor's counter for the whole process.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU64};

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const TICKS_PER_NS: i64 = 3;

pub(crate) static WALL_OFFSET_NS: AtomicI64 = AtomicI64::new(0);
pub(crate) static COUNTER_OFFSET: AtomicI64 = AtomicI64::new(1 << 50);
/// If not 0, the time from which the counter keeps accelerating.
pub(crate) static SPEEDING_UP_SINCE_NS: AtomicI64 = AtomicI64::new(0);
/// If not 0, the time that the monotonic clock shows.
pub(crate) static MANUAL_NS: AtomicI64 = AtomicI64::new(0);
pub(crate) static COUNTER_READS: AtomicU64 = AtomicU64::new(0);

/// The real time. It comes from a system call, because the C library's fast path reads the counter.
pub(crate) fn true_ns(clock: libc::clockid_t) -> i64 {
    let mut now: libc::timespec = unsafe { std::mem::zeroed() };
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, &mut now) };
    Into::<i64>::into(now.tv_sec) * SECOND + Into::<i64>::into(now.tv_nsec)
}

/// The linker prefers this to the C library's function, so both std and the profiler call it.
#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: libc::clockid_t, time: &mut libc::timespec) -> c_int {
    let ns = match (clock, MANUAL_NS.load(SeqCst)) {
        (libc::CLOCK_REALTIME, _) => true_ns(clock) + WALL_OFFSET_NS.load(SeqCst),
        (libc::CLOCK_MONOTONIC, manual) if manual != 0 => manual,
        _ => true_ns(clock),
    };
    (time.tv_sec, time.tv_nsec) = (ns.div_euclid(SECOND) as _, ns.rem_euclid(SECOND) as _);
    0
}

/// The fake counter. While the monotonic clock is set by hand, it ticks at 24 MHz.
pub(crate) fn counter() -> i64 {
    if let manual_ns @ 1.. = MANUAL_NS.load(SeqCst) {
        return manual_ns / 125 * 3;
    }
    let ns = true_ns(libc::CLOCK_MONOTONIC);
    let speeding_us = match SPEEDING_UP_SINCE_NS.load(SeqCst) {
        0 => 0,
        since_ns => (ns - since_ns) / 1000,
    };
    ns * TICKS_PER_NS + speeding_us.pow(2) / 100_000 + COUNTER_OFFSET.load(SeqCst)
}

/// Makes `rdtsc` fault, on this thread and those that it starts, and emulates it with [`counter`].
#[cfg(target_arch = "x86_64")]
pub(crate) fn replace_counter() {
    const RDTSC: [u8; 2] = [0x0f, 0x31];
    extern "C" fn emulate(_: c_int, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
        let registers = &mut context.uc_mcontext.gregs;
        assert_eq!(unsafe { *(registers[libc::REG_RIP as usize] as *const [u8; 2]) }, RDTSC);
        let ticks = counter();
        registers[libc::REG_RAX as usize] = ticks & 0xffff_ffff;
        registers[libc::REG_RDX as usize] = ticks >> 32 & 0xffff_ffff;
        registers[libc::REG_RIP as usize] += RDTSC.len() as i64;
        COUNTER_READS.fetch_add(1, SeqCst);
    }
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (emulate as *const () as usize, libc::SA_SIGINFO);
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()), 0);
        assert_eq!(libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV), 0);
    }
}

/// On other processors, the counter cannot be replaced.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn replace_counter() {}
