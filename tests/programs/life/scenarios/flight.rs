//! Programs that die with a flight recorder.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::sync_channel;
use std::task::{Context, Poll, Waker};

use profiler::{perf_block, perf_future, perf_value};

use super::{frames, park_for_ever};

/// How often one kind of work has been begun, and how often completed.
type Counts = [AtomicU64; 2];

/// Counters in a mapped file, which the test can read after it has killed the program.
fn shared_counts() -> &'static [Counts; 4] {
    let file = File::options().read(true).write(true).create_new(true).open("counts").unwrap();
    file.set_len(4096).unwrap();
    let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
    let start = unsafe { libc::mmap(std::ptr::null_mut(), 4096, access, libc::MAP_SHARED, fd, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    unsafe { &*start.cast() }
}

fn counted([begun, completed]: &Counts, work: impl FnOnce(u64)) {
    work(begun.fetch_add(1, SeqCst));
    completed.fetch_add(1, SeqCst);
}

struct YieldOnce(bool);

impl Future for YieldOnce {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// Does four kinds of work until it is killed: roots, ticks under an endless scope, futures that
/// change threads, and short threads.
pub(super) fn work_for_ever() {
    let [roots, ticks, futures, threads] = shared_counts();
    let poll = |future: &mut Pin<Box<dyn Future<Output = ()> + Send>>| {
        _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    };
    let (sender, receiver) = sync_channel(4);
    std::thread::spawn(move || {
        loop {
            counted(roots, |_| frames(1));
        }
    });
    std::thread::spawn(move || {
        loop {
            let mut future: Pin<Box<dyn Future<Output = ()> + Send>> =
                Box::pin(perf_future!("request", YieldOnce(false)));
            poll(&mut future);
            sender.send(future).unwrap();
        }
    });
    std::thread::spawn(move || {
        for mut future in receiver {
            counted(futures, |_| poll(&mut future));
            let visit = || {
                counted(threads, |_| {
                    perf_block!("visit");
                })
            };
            std::thread::spawn(visit).join().unwrap();
        }
    });
    perf_block!("main");
    loop {
        counted(ticks, |number| {
            perf_block!("tick");
            perf_value!("number", number);
            perf_value!("text", format_args!("a text of several words, number {number}"));
        });
    }
}

/// Records `count` frames and a value, and then dies or waits two scopes deep.
pub(super) fn die(how: &str, count: u64) {
    frames(count);
    perf_block!("outer");
    perf_block!("inner");
    perf_value!("last", 42);
    match how {
        "abort" => std::process::abort(),
        "segfault" => unsafe { std::ptr::dangling_mut::<u8>().write_volatile(0) },
        "fork" if unsafe { libc::fork() } == 0 => {
            frames(7);
            std::process::abort()
        }
        "fork" => {
            unsafe { libc::wait(std::ptr::null_mut()) };
            frames(1);
            std::process::abort()
        }
        "clone" => {
            // Unlike `fork`, this runs no hooks.
            if unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } == 0 {
                frames(7);
                perf_block!("only in the child");
                perf_value!("text", "only in the child");
                unsafe { libc::_exit(0) };
            }
            let mut status = -1;
            unsafe { libc::wait(&mut status) };
            println!("{status}");
            std::process::abort()
        }
        _ => {
            println!("waiting");
            let _ = std::io::stdin().read_line(&mut String::new());
        }
    }
}

/// Leaves `count` threads idle, and then records.
pub(super) fn crowd(count: u64) {
    for _ in 0..count {
        let (sender, receiver) = sync_channel(1);
        std::thread::spawn(move || {
            frames(1);
            sender.send(()).unwrap();
            park_for_ever()
        });
        receiver.recv().unwrap();
    }
}
