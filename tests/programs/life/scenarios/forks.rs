//! Forking and daemonizing.

use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{process, thread};

use profiler::perf_block;

use super::{frames, print_flush, ticks};

/// Sets an alarm, because a child that hangs would outlive the test.
fn die_if_hung() {
    unsafe { libc::alarm(150) };
}

/// Forks, and returns true in the child. The parent waits for the child, and fails unless it
/// succeeded.
pub(super) fn fork_and_wait() -> bool {
    let child = unsafe { libc::fork() };
    if child == 0 {
        die_if_hung();
        return true;
    }
    let mut status = -1;
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    if status != 0 {
        // A panic would wait for the threads that go on recording.
        eprintln!("the child ended with status {status}");
        process::exit(1);
    }
    false
}

/// Forks three times inside a scope, which both processes then leave. The last child has a child
/// too.
pub(super) fn fork_in_scope() {
    perf_block!("across");
    for generations in 0..=2 {
        frames(10);
        if fork_and_wait() {
            if generations > 0 {
                perf_block!("child");
                if generations > 1 && fork_and_wait() {
                    perf_block!("grandchild");
                }
            }
            return;
        }
    }
}

/// The first forks race with the first scope. Later ones happen while other threads start, record
/// and flush.
pub(super) fn fork_while_recording(children: u64) {
    let done = AtomicBool::new(false);
    let repeat = |work: fn()| {
        let mut rounds = 0u64;
        while !done.load(Relaxed) {
            work();
            rounds += 1;
        }
        rounds
    };
    let rounds: u64 = thread::scope(|threads| {
        let work: [fn(); 3] = [
            || ticks(100),
            || thread::spawn(|| ticks(100)).join().unwrap(),
            || {
                ticks(100);
                profiler::flush().unwrap();
            },
        ];
        let workers = work.map(|work| {
            threads.spawn(move || {
                perf_block!("worker");
                repeat(work)
            })
        });
        for _ in 0..children {
            if fork_and_wait() {
                drop(profiler::perf_guard!("child"));
                // Rust 1.93's `process::exit` takes a lock that a starting thread may have held
                // at the fork, and so can hang with or without the profiler.
                unsafe { libc::exit(0) };
            }
        }
        done.store(true, Relaxed);
        workers.map(|worker| worker.join().unwrap()).iter().sum()
    });
    println!("{}", rounds * 100);
}

/// The child's only thread returns, which must end the child.
pub(super) fn fork_from_thread() {
    frames(1);
    let fork = || {
        if fork_and_wait() {
            perf_block!("child");
        }
    };
    thread::spawn(fork).join().unwrap();
}

/// The parent leaves through `_exit`. The daemon changes its directory, closes every descriptor
/// that it did not open, and is given their numbers again.
pub(super) fn daemonize() {
    let home = std::env::current_dir().unwrap();
    frames(10);
    assert_eq!(unsafe { libc::daemon(0, 1) }, 0);
    die_if_hung();
    ticks(5);
    print_flush();
    (3..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
    let path = |n| home.join(format!("own-{n}"));
    let files: Vec<File> = (0..100).map(|n| File::create(path(n)).unwrap()).collect();
    ticks(5);
    print_flush();
    for (n, mut file) in files.into_iter().enumerate() {
        file.write_all(b"ours").unwrap();
        assert_eq!(fs::read(path(n)).unwrap(), b"ours");
    }
    println!("daemon done");
}
