//! Every way for a process to end.

use std::ffi::c_int;
use std::sync::Barrier;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;
use std::{mem, process, ptr, thread};

use profiler::perf_block;

use super::{frames, park_for_ever, print_flush, ticks};

/// Ticks that spinning threads have ended.
static SPUN: AtomicU64 = AtomicU64::new(0);

fn tick_for_ever() -> ! {
    loop {
        ticks(1);
        SPUN.fetch_add(1, Release);
    }
}

fn wait_for_ticks(count: u64) {
    while SPUN.load(Acquire) < count {
        thread::yield_now();
    }
}

/// Ends while two threads are parked in scopes and two still record.
pub(super) fn end_among_threads(how: &str) {
    static STARTED: Barrier = Barrier::new(5);
    perf_block!("main");
    for _ in 0..2 {
        thread::spawn(|| {
            perf_block!("parked");
            frames(10);
            perf_block!("waiting");
            STARTED.wait();
            park_for_ever()
        });
        thread::spawn(|| {
            perf_block!("busy");
            STARTED.wait();
            tick_for_ever()
        });
    }
    STARTED.wait();
    wait_for_ticks(20_000);
    frames(5);
    std::fs::write("ticks", SPUN.load(Acquire).to_string()).unwrap();
    print!("no newline");
    match how {
        "return" => {}
        "exit" => process::exit(3),
        "exit-on-thread" => thread::spawn(|| process::exit(4)).join().unwrap(),
        _ => panic!("as asked"),
    }
}

/// Ends some frames, hangs in a scope, and aborts once it is sent a line.
pub(super) fn hang() {
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    // A shell starts background jobs with this one ignored.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    frames(50);
    perf_block!("root");
    ticks(20);
    perf_block!("hung");
    println!("hanging");
    std::io::stdin().lines().next();
    process::abort();
}

pub(super) fn spin() {
    loop {
        frames(100);
    }
}

/// Takes `SIGTERM` as servers do. It would be fatal if the writer took it instead.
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

/// Records with too little address space left for the writer.
pub(super) fn without_memory() {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: libc::rlim_t = sizes.split(' ').next().unwrap().parse().unwrap();
    let bytes = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as libc::rlim_t + (4 << 20);
    unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) };
    frames(1000);
    print_flush();
}
