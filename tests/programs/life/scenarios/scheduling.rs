//! Hosts that pin themselves, change their priority, or may start no thread for a while.

use std::time::Duration;
use std::{fs, mem, process, thread};

use super::limits::{give_up_root, set_soft_limit};
use super::{frames, print_flush};

/// Tells the test that this user may not do what the scenario needs.
pub(super) fn require_privilege(granted: bool) {
    if !granted {
        process::exit(77);
    }
}

/// `struct sched_attr`, which the C library does not declare.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime_ns: u64,
    deadline_ns: u64,
    period_ns: u64,
}

pub(super) fn set_policy(name: &str) {
    let plain =
        Attributes { size: size_of::<Attributes>() as u32, nice: nice(0), ..Attributes::default() };
    let attributes = match name {
        "other" => plain,
        "fifo" => Attributes { policy: 1, priority: 1, ..plain },
        "round-robin" => Attributes { policy: 2, priority: 1, ..plain },
        "batch" => Attributes { policy: 3, ..plain },
        "idle" => Attributes { policy: 5, ..plain },
        "deadline" => {
            Attributes { policy: 6, runtime_ns: 1_000_000, deadline_ns: 10_000_000, ..plain }
        }
        _ => panic!("no such policy: {name}"),
    };
    require_privilege(unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0) } == 0);
}

/// The processors that `thread` may run on.
fn processors(thread: i32) -> Vec<usize> {
    let mut set: libc::cpu_set_t = unsafe { mem::zeroed() };
    assert_eq!(unsafe { libc::sched_getaffinity(thread, size_of_val(&set), &mut set) }, 0);
    (0..8 * size_of_val(&set)).filter(|&cpu| unsafe { libc::CPU_ISSET(cpu, &set) }).collect()
}

fn nice(thread: i32) -> i32 {
    unsafe { libc::getpriority(libc::PRIO_PROCESS, thread as _) }
}

fn change_this_thread(change: &str) {
    let add_nice = |step| {
        require_privilege(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, nice(0) + step) } == 0)
    };
    match change {
        "pin" => unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            libc::CPU_SET(processors(0)[0], &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        },
        "raise" => add_nice(-3),
        "lower" => add_nice(3),
        "forbid" => super::sandbox::forbid_scheduling(),
        policy => set_policy(policy),
    }
}

fn print_scheduling(thread: i32) {
    let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread) };
    println!("policy {policy}, nice {}, processors {:?}", nice(thread), processors(thread));
}

fn writer_thread() -> Option<i32> {
    let mut threads = fs::read_dir("/proc/self/task").unwrap().map(Result::unwrap);
    let is_writer = |name: String| name == "profiler-writer\n";
    let writer = threads.find(|it| fs::read_to_string(it.path().join("comm")).is_ok_and(is_writer));
    writer?.file_name().to_str()?.parse().ok()
}

/// Makes `changes` to the `main` or a `side` thread, which then starts the writer. Prints three
/// schedulings: the process's at first, that thread's after the changes, and the writer's.
pub(super) fn start_writer_from(which: &str, changes: &str) {
    print_scheduling(0);
    let start = || {
        changes.split(',').for_each(change_this_thread);
        frames(1);
        profiler::flush().unwrap();
        print_scheduling(0);
        // A listing of a process's threads can miss some while one of them is ending.
        print_scheduling(std::iter::repeat_with(writer_thread).flatten().next().unwrap());
    };
    if which == "main" { start() } else { thread::scope(|it| drop(it.spawn(start))) }
}

/// Sleeps until the writer runs, and records `frames_per_nap` frames before each sleep. Returns how
/// many frames that was in all.
fn wait_for_writer(frames_per_nap: u64) -> u64 {
    let mut naps = 0;
    while writer_thread().is_none() {
        frames(frames_per_nap);
        thread::sleep(Duration::from_millis(10));
        naps += 1;
    }
    naps * frames_per_nap
}

/// Records the first 100 frames on a `SCHED_DEADLINE` thread. `then` says whether another thread
/// records afterwards.
pub(super) fn begin_under_deadline(then: &str) {
    let begin = || {
        set_policy("deadline");
        frames(100);
        assert!(profiler::is_enabled() && writer_thread().is_none());
        print_flush();
    };
    if then == "nobody" {
        return begin();
    }
    thread::spawn(begin).join().unwrap();
    frames(1);
    wait_for_writer(0);
}

/// Records 100 frames while no thread may be started. `then` says what follows. Prints how many
/// frames it has recorded in all.
pub(super) fn begin_without_threads(then: &str) {
    give_up_root();
    set_soft_limit(libc::RLIMIT_NPROC as _, 0);
    frames(100);
    print_flush();
    if then != "exit" {
        set_soft_limit(libc::RLIMIT_NPROC as _, u64::MAX);
    }
    match then {
        "record" => println!("{}", 100 + wait_for_writer(100)),
        "flush" => {
            profiler::flush().unwrap();
            println!("100");
        }
        _ => println!("100"),
    }
}
