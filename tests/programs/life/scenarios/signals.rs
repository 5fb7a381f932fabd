//! The ways to end that only Unix has.

use std::ffi::c_int;
use std::time::Duration;
use std::{mem, process, ptr, thread};

use profiler::perf_block;

use super::endings::{tick_for_ever, wait_for_ticks};
use super::{frames, print_flush, ticks};

/// Ends some frames, hangs in a scope, and aborts once it is sent a line.
pub(super) fn hang() {
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    // A shell starts background jobs with `SIGINT` ignored.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    frames(50);
    perf_block!("root");
    ticks(20);
    perf_block!("hung");
    println!("hanging");
    std::io::stdin().lines().next();
    process::abort();
}

/// Blocks `SIGTERM` and waits for it, as servers do. It would kill the process if it went to the
/// writer's thread.
pub(super) fn wait_for_signal() {
    frames(1);
    print_flush();
    let mut signal = 0;
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        libc::kill(libc::getpid(), libc::SIGTERM);
        libc::sigwait(&set, &mut signal);
    }
    println!("signal {signal}");
}

/// Calls `exit` from a signal handler, which most likely interrupts the profiler.
pub(super) fn exit_in_handler() {
    extern "C" fn handler(_: c_int) {
        unsafe { libc::exit(5) };
    }
    frames(10);
    let main = unsafe { libc::pthread_self() } as usize;
    unsafe { libc::signal(libc::SIGUSR1, handler as *const () as usize) };
    thread::spawn(move || {
        wait_for_ticks(20_000);
        unsafe { libc::pthread_kill(main as libc::pthread_t, libc::SIGUSR1) };
    });
    perf_block!("root");
    tick_for_ever()
}

/// The process must end with its last thread, as after `pthread_exit` in a C `main`.
pub(super) fn end_main_thread() {
    thread::spawn(|| {
        thread::sleep(Duration::from_millis(700));
        frames(3);
    });
    frames(2);
    unsafe { libc::syscall(libc::SYS_exit, 0) };
}
