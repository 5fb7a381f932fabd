//! Priority and processors for the writer.
//!
//! A new thread inherits both from the thread that starts it, which may have raised or pinned
//! itself in order to be left alone. So the writer gets what the process was launched with, which
//! also respects `taskset` and `nice`. The kernel applies a cpuset by itself.

use std::ffi::c_int;
use std::mem::zeroed;

const SCHED_DEADLINE: c_int = 6;
/// The id that means the calling thread, for system calls that take a thread's id.
const THIS_THREAD: libc::pid_t = 0;

/// One bit for each of up to 8,192 processors, which is as many as Linux supports.
type Processors = [libc::c_ulong; 8192 / libc::c_ulong::BITS as usize];

/// How a thread is scheduled.
#[derive(Clone, Copy)]
pub(super) struct Scheduling {
    policy: c_int,
    nice: c_int,
    /// The processors that the thread may run on. All zero if the system does not report them.
    processors: Processors,
}

/// The thread's scheduling policy, together with the flag `SCHED_RESET_ON_FORK`.
fn policy_and_flag_of(thread: libc::pid_t) -> c_int {
    // SAFETY: the call touches no memory. It is made directly, because musl's wrapper always fails.
    unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread) as c_int }
}

fn policy_of(thread: libc::pid_t) -> c_int {
    policy_and_flag_of(thread) & !libc::SCHED_RESET_ON_FORK
}

pub(super) fn is_real_time() -> bool {
    matches!(policy_of(THIS_THREAD), libc::SCHED_FIFO | libc::SCHED_RR | SCHED_DEADLINE)
}

/// False on a `SCHED_DEADLINE` thread without the flag `SCHED_RESET_ON_FORK`. The kernel would
/// refuse to start a thread, and the attempt would use up this thread's time budget.
pub(crate) fn may_start_threads() -> bool {
    policy_and_flag_of(THIS_THREAD) != SCHED_DEADLINE
}

impl Scheduling {
    fn of(thread: libc::pid_t) -> Self {
        // SAFETY: all-zero is a valid set, and the size given is that of the set.
        unsafe {
            let mut processors: Processors = zeroed();
            libc::sched_getaffinity(
                thread,
                size_of::<Processors>(),
                processors.as_mut_ptr().cast(),
            );
            let nice = libc::getpriority(libc::PRIO_PROCESS, thread as _);
            Self { policy: policy_of(thread), nice, processors }
        }
    }

    /// The main thread's scheduling. The calling thread's would not do, because any thread can load
    /// a plugin.
    pub(super) fn of_main_thread() -> Self {
        Self::of(std::process::id() as libc::pid_t)
    }

    /// The writer's scheduling in a process that was launched with `self`. If the main thread has
    /// since lowered its priority or gained processors, that is taken to be meant for the whole
    /// process.
    pub(super) fn for_writer(self) -> Self {
        let main = Self::of_main_thread();
        let is_background = matches!(main.policy, libc::SCHED_BATCH | libc::SCHED_IDLE);
        Self {
            policy: if is_background { main.policy } else { libc::SCHED_OTHER },
            nice: self.nice.max(main.nice),
            processors: std::array::from_fn(|word| self.processors[word] | main.processors[word]),
        }
    }

    /// Sets the policy and the processors of `thread`. The starting thread must do this, because
    /// the new one might never get to run on a processor that it shares with a real-time thread. A
    /// setting that the system refuses stays as it was inherited.
    ///
    /// # Safety
    ///
    /// `thread` must be neither joined nor detached.
    pub(super) unsafe fn apply_to(&self, thread: libc::pthread_t) {
        // SAFETY: the caller guarantees that `thread` is valid, and the size given is that of the
        // set.
        unsafe {
            libc::pthread_setschedparam(thread, self.policy, &zeroed());
            let processors = self.processors.as_ptr().cast();
            libc::pthread_setaffinity_np(thread, size_of::<Processors>(), processors);
        }
    }

    /// Sets the calling thread's nice value. The new thread must do this itself, because only it
    /// knows its kernel id, and only after [`Self::apply_to`] has returned.
    pub(super) fn apply_nice(&self) {
        // SAFETY: it touches no memory.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, THIS_THREAD as _, self.nice) };
    }
}
