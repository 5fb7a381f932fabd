//! What the system calls a thread.

use std::thread;

use super::frames;

#[cfg(unix)]
fn thread_id() -> u64 {
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

#[cfg(windows)]
fn thread_id() -> u64 {
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }
    GetCurrentThreadId().into()
}

/// Ends a frame on the main thread and on one called `worker`, and prints their ids.
pub(super) fn print_thread_ids() {
    let record = || {
        frames(1);
        println!("{}", thread_id());
    };
    record();
    thread::Builder::new().name("worker".into()).spawn(record).unwrap().join().unwrap();
}
