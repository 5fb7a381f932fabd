//! Priority and processors for the writer.
//!
//! A new thread inherits both from the thread that starts it, which may have raised or pinned
//! itself in order to be left alone. So the writer gets what the process was launched with, which
//! also respects `taskset` and `nice`. The kernel applies a cpuset by itself.
//!
//! A seccomp filter may kill for any call that changes scheduling, even one that changes nothing.

use std::ffi::c_int;
use std::mem::zeroed;

use super::launch::launch;
use super::seccomp;
use super::thread::{Thread, with_private_descriptors};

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
    fn for_writer(self, main: Self) -> Self {
        let is_background = matches!(main.policy, libc::SCHED_BATCH | libc::SCHED_IDLE);
        Self {
            policy: if is_background { main.policy } else { libc::SCHED_OTHER },
            nice: self.nice.max(main.nice),
            processors: std::array::from_fn(|word| self.processors[word] | main.processors[word]),
        }
    }

    /// What a new thread begins with, if it is started by the calling one, which has `own`.
    fn inherited(own: Self) -> Self {
        match policy_and_flag_of(THIS_THREAD) & libc::SCHED_RESET_ON_FORK {
            0 => own,
            _ if is_real_time() => Self { policy: libc::SCHED_OTHER, nice: 0, ..own },
            _ => Self { nice: own.nice.max(0), ..own },
        }
    }
}

/// What has to be set for a new thread, and may be. A setting that the system refuses stays as it
/// was inherited.
pub(super) struct Changes {
    policy: Option<c_int>,
    nice: Option<c_int>,
    processors: Option<Processors>,
}

impl Changes {
    /// For a thread that the calling one is about to start.
    pub(super) fn for_new_thread() -> Self {
        let (at_launch, main) = (launch().scheduling, Scheduling::of_main_thread());
        let own = Scheduling::of(THIS_THREAD);
        let (inherited, wanted) = (Scheduling::inherited(own), at_launch.for_writer(main));
        // Under a filter we make a call only if the host has survived the same one: the setting has
        // changed since the launch, and the filters have not. What the main thread has too may have
        // been set from outside, which proves nothing, so that counts only if no kill is likely.
        let should_set = |differ: fn(&Scheduling, &Scheduling) -> bool| {
            let host_has_set_it = || {
                differ(&own, &at_launch)
                    && (differ(&own, &main) || !seccomp::looks_hardened())
                    && with_private_descriptors(seccomp::filter_count) == launch().seccomp_filters
            };
            differ(&inherited, &wanted) && (!seccomp::is_filtered() || host_has_set_it())
        };
        Self {
            policy: should_set(|a, b| a.policy != b.policy).then_some(wanted.policy),
            nice: should_set(|a, b| a.nice != b.nice).then_some(wanted.nice),
            processors: should_set(|a, b| a.processors != b.processors)
                .then_some(wanted.processors),
        }
    }

    /// Sets the policy and the processors of `thread`. The starting thread must do this, because
    /// the new one might never get to run on a processor that it shares with a real-time thread.
    pub(super) fn apply_to(&self, thread: &Thread) {
        // SAFETY: a `Thread` is neither joined nor detached, and the size given is that of the set.
        unsafe {
            if let Some(policy) = self.policy {
                libc::pthread_setschedparam(thread.id(), policy, &zeroed());
            }
            if let Some(processors) = &self.processors {
                let set = processors.as_ptr().cast();
                libc::pthread_setaffinity_np(thread.id(), size_of::<Processors>(), set);
            }
        }
    }

    /// Sets the calling thread's nice value. The new thread must do this itself, because only it
    /// knows its kernel id, and only after [`Self::apply_to`] has returned.
    pub(super) fn apply_nice(&self) {
        if let Some(nice) = self.nice {
            // SAFETY: it touches no memory.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, THIS_THREAD as _, nice) };
        }
    }
}
