//! Programs that put themselves under a seccomp filter that kills, and then record in every way.

use std::ffi::{c_long, c_void};
use std::hint::black_box;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use libc::*;
use profiler::{
    current, perf_block, perf_block_end, perf_future, perf_guard, perf_lock, perf_value,
};

use crate::futures::{block_on, pending_once};
use crate::plain::Programs;

pub(crate) const ALL: Programs = &[
    ("only_listed_calls", only_listed_calls),
    ("no_files_for_any_thread", no_files_for_any_thread),
];

/// The calls that `docs/reference/guarantees.md` lists for a recording thread.
const LISTED: &[c_long] = &[
    // Thread states, and waking the writer.
    SYS_getrusage,
    SYS_clock_gettime,
    SYS_futex,
    SYS_sched_yield,
    // A thread's first scope.
    SYS_getpid,
    SYS_gettid,
    SYS_prctl,
    SYS_sigaltstack,
    // Growing the buffer for a writer that is late, and the allocator's own calls.
    SYS_sched_getscheduler,
    SYS_prlimit64,
    SYS_mmap,
    SYS_munmap,
    SYS_mprotect,
    SYS_madvise,
    SYS_mlock2,
    SYS_brk,
    // `PROFILER_OVERFLOW=block`, and this program's own sleeps.
    SYS_clock_nanosleep,
];

/// What the C library needs to end a thread.
const THREAD_EXIT: &[c_long] = &[SYS_rt_sigprocmask, SYS_exit];

/// Gives the `calls` one verdict, and all others another.
fn install_filter(calls: &[c_long], verdict: u32, otherwise: u32, flags: c_ulong) {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        steps.extend([step(BPF_JMP | BPF_JEQ, 1, call as u32), step(BPF_RET, 0, verdict)]);
    }
    steps.push(step(BPF_RET, 0, otherwise));
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter), 0);
    }
}

fn record_in_every_way() {
    static LOCK: Mutex<()> = Mutex::new(());
    let nap = || thread::sleep(Duration::from_millis(3));
    perf_block!("sandboxed");
    for turn in 0..10 {
        perf_block!(dynamic = &format!("turn {turn}"));
        let _held = perf_lock!("lock", LOCK.lock());
        perf_value!("text", "a text");
        drop((perf_guard!("worker", parent = current()), nap()));
        block_on(perf_future!("future", pending_once()));
    }
    black_box(|| {
        perf_block!("draws a warning", sync = || ());
        perf_block_end!();
    })();
    for step in 0..300_000 {
        perf_block!("short");
        black_box(step);
    }
    drop((perf_guard!("last"), nap()));
}

fn record_with_only_listed_calls() {
    let calls = [LISTED, THREAD_EXIT].concat();
    install_filter(&calls, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, 0);
    record_in_every_way();
    black_box((profiler::flush().is_ok(), profiler::snapshot(), profiler::log_path()));
}

/// The threads are not std's, which makes calls of its own and tells the profiler their names.
fn only_listed_calls() {
    extern "C" fn start(has_recorded: *mut c_void) -> *mut c_void {
        if !has_recorded.is_null() {
            perf_block!("start");
        }
        record_with_only_listed_calls();
        null_mut()
    }
    drop(perf_guard!("start"));
    let threads = [null_mut(), std::ptr::dangling_mut()].map(|has_recorded| {
        let mut thread = 0;
        assert_eq!(unsafe { pthread_create(&mut thread, null(), start, has_recorded) }, 0);
        thread
    });
    for thread in threads {
        assert_eq!(unsafe { pthread_join(thread, null_mut()) }, 0);
    }
}

/// The filter holds for the writer too.
fn no_files_for_any_thread() {
    drop(perf_guard!("start"));
    profiler::flush().unwrap();
    let all_threads = SECCOMP_FILTER_FLAG_TSYNC;
    install_filter(&[SYS_openat], SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, all_threads);
    record_in_every_way();
}
