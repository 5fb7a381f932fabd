//! Takes the stacks of other threads, without a signal and without a privilege.
//!
//! `/proc` tells where a blocked thread is, and a [perf event](exposure) where a running one is. No
//! memory of the host's is borrowed and the loader is never asked, so neither `dlclose` nor `fork`
//! nor a thread's exit can do harm. At worst a read fails, and the stack is cut short.

mod exposure;
mod frame_pointer;
mod memory;
mod modules;
mod system_call;
mod unwind;

use profiler_log::Backtrace;

pub(crate) use exposure::Exposure;
use memory::Memory;
use modules::Modules;
use system_call::State;

use crate::sys::family::time::cpu_ns;
use crate::sys::{Seen, has_seccomp_filter};

/// The caller must check that it [may open files](crate::sys::Sampler::may_open_files).
pub(crate) struct Camera {
    modules: Modules,
    /// While a system has no perf event, the next one takes 10 ms to open. This one never fires.
    _standby: Option<Exposure>,
}

fn hindered(obstacle: &str) -> Backtrace {
    let mut backtrace = Backtrace::default();
    backtrace.obstacle = obstacle.to_owned();
    backtrace
}

/// A filter may kill the process for `perf_event_open`, so it is not even tried.
fn expose(thread_id: Option<u64>) -> Result<Exposure, String> {
    if has_seccomp_filter() {
        return Err("a seccomp filter is in force, which may forbid perf_event_open".to_owned());
    }
    Exposure::begin(thread_id).map_err(|error| match error.kind() {
        std::io::ErrorKind::PermissionDenied => {
            "perf_event_open was refused; it needs kernel.perf_event_paranoid at 2 or less"
                .to_owned()
        }
        _ => format!("perf_event_open failed: {error}"),
    })
}

/// The low bits of the id of a thread's CPU clock, as `pthread_getcpuclockid` makes it.
const THREAD_CPU_CLOCK: libc::clockid_t = 6;
const NO_PROC: &str = "the process may not read its own files in /proc, as after setuid";

impl Camera {
    pub(crate) fn new() -> Option<Self> {
        Some(Self { modules: Modules::default(), _standby: expose(None).ok() })
    }

    /// Looks at a thread of this process. If it is blocked, `is_wanted` decides whether to go on. It
    /// gets a number that stands for the place, and whether threads commonly wait for work like this.
    pub(crate) fn look(
        &mut self,
        thread_id: u64,
        is_wanted: impl FnOnce(u64, bool) -> bool,
    ) -> Seen {
        // The clock also proves that the id is not another process's by now.
        let cpu_clock = || cpu_ns(!(thread_id as libc::clockid_t) << 3 | THREAD_CPU_CLOCK);
        let Some(before_ns) = cpu_clock() else { return Seen::Nothing };
        let call = match State::of(thread_id) {
            Some(State::Blocked(call)) => call,
            Some(State::Running) => {
                return expose(Some(thread_id))
                    .map_or_else(|why| Seen::Stack(hindered(&why)), Seen::Exposing);
            }
            None if cpu_clock().is_some() => return Seen::Stack(hindered(NO_PROC)),
            None => return Seen::Nothing,
        };
        if !is_wanted(call.sp ^ call.pc.rotate_left(32), call.may_await_work()) {
            return Seen::Nothing;
        }
        let Some(memory) = Memory::open() else { return Seen::Stack(hindered(NO_PROC)) };
        let read_stack = |address| memory.word(address);
        let mut backtrace =
            unwind::unwind(call.registers(), &read_stack, &memory, &mut self.modules);
        backtrace.is_blocked = true;
        (backtrace.system_call, backtrace.target) = call.describe(thread_id, &memory);
        // A thread that has run meanwhile may have changed its stack, even if it is back in that call.
        if cpu_clock() == Some(before_ns) { Seen::Stack(backtrace) } else { Seen::Blurred }
    }

    /// The time and the stack that `exposure` has caught, if it has.
    pub(crate) fn develop(&mut self, exposure: Exposure) -> (Option<u64>, Backtrace) {
        let Some(shot) = exposure.take() else {
            return (None, hindered("the thread was in the kernel, or had no CPU"));
        };
        let Some(memory) = Memory::open() else { return (None, hindered(NO_PROC)) };
        let read_stack = |address: u64| {
            shot.stack.get(address.checked_sub(shot.registers.sp)? as usize / 8).copied()
        };
        (Some(shot.at_ns), unwind::unwind(shot.registers, &read_stack, &memory, &mut self.modules))
    }
}
