//! Programs that stall in code without scopes. The first argument picks one. They are built as a user's
//! are, with Cargo's release profile and the feature `stacks`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex};
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use profiler::{perf_block, perf_future, perf_value};

const STALL: Duration = Duration::from_millis(200);

fn nap(ms: u64) {
    thread::sleep(Duration::from_millis(ms));
}

/// Goes on until the thread has had the CPU for `time`, so that a busy machine gives as many samples.
#[inline(never)]
fn rebuild_index(time: Duration) {
    let cpu_time = || unsafe {
        let mut now = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now);
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    };
    let end = cpu_time() + time;
    while cpu_time() < end {
        black_box((0..100_000u64).fold(1, |sum, it| black_box(sum ^ it)));
    }
}

#[inline(always)]
fn read_calibration() {
    let mut fifo = std::fs::File::options().read(true).write(true).open("calibration").unwrap();
    thread::spawn(|| (thread::sleep(STALL), std::fs::write("calibration", "x")));
    fifo.read_exact(&mut [0]).unwrap();
}

#[inline(never)]
fn unmarked_sleep() {
    thread::sleep(STALL);
    black_box(());
}

fn ticks() {
    unsafe { libc::mkfifo(c"calibration".as_ptr(), 0o600) };
    for number in 0..40 {
        perf_block!("tick");
        perf_value!("tick", number);
        match number {
            10 => read_calibration(),
            20 => rebuild_index(STALL),
            30 => (0..1000).for_each(|_| {
                perf_block!("child");
                rebuild_index(STALL / 1000);
            }),
            _ => nap(1),
        }
    }
    for _ in 0..2 {
        perf_block!("always");
        rebuild_index(STALL / 2);
    }
}

fn hang() {
    for number in 0.. {
        perf_block!("tick");
        if number == 10 {
            println!("hanging");
            loop {
                unmarked_sleep();
            }
        }
    }
}

/// Stalls in a scope of this name, and prints what `backtrace` says of the callers.
#[inline(never)]
fn compared(name: &str, stall: &dyn Fn()) {
    let mut addresses = [std::ptr::null_mut(); 100];
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), 100) } as usize;
    // The first is in this function, which the stall leaves at another place.
    let offsets = addresses[1..count].iter().map(|address| unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(*address, &mut library);
        (address.addr() - library.dli_fbase.addr() - 1).to_string()
    });
    println!("{name} {}", Vec::from_iter(offsets).join(" "));
    perf_block!(dynamic = name);
    stall();
}

#[inline(never)]
fn each_stall(place: &str) {
    #[repr(align(128))]
    struct Aligned(#[expect(dead_code)] [u8; 9000]);
    let (lock, never) = (Mutex::new(()), Condvar::new());
    let stalls: [(&str, &dyn Fn()); 6] = [
        ("running", &|| rebuild_index(STALL / 2)),
        ("sleep", &unmarked_sleep),
        ("park", &|| thread::park_timeout(STALL)),
        ("condvar", &|| drop(never.wait_timeout(lock.lock().unwrap(), STALL))),
        ("child", &|| drop(std::process::Command::new("sleep").arg("0.2").status())),
        ("aligned", &|| {
            let room = Aligned([0; 9000]);
            unsafe { libc::poll(black_box(&raw const room).cast_mut().cast(), 0, 200) };
            black_box(&room);
        }),
    ];
    for (name, stall) in stalls {
        compared(&format!("{place}.{name}"), stall);
    }
}

fn like_backtrace() {
    unsafe extern "C" fn from_c(_: *const c_void, _: *const c_void) -> c_int {
        each_stall("callback");
        0
    }
    thread::scope(|threads| {
        threads.spawn(|| each_stall("thread"));
        threads.spawn(|| unsafe { libc::qsort([0u8; 2].as_mut_ptr().cast(), 2, 1, Some(from_c)) });
        each_stall("main");
    });
}

/// A worker polls futures and waits for more, until something holds it.
fn worker() {
    let poll = || {
        let future = std::pin::pin!(perf_future!("request", async {}));
        let _ = future.poll(&mut Context::from_waker(Waker::noop()));
    };
    for turn in 0..40 {
        poll();
        match turn {
            30 => unmarked_sleep(),
            35 => rebuild_index(STALL),
            _ => thread::park_timeout(Duration::from_millis(30)),
        }
    }
}

/// Stalls in a scope that is so hot that it is only counted.
fn counted() {
    let start = Instant::now();
    let lookup = |stalls: bool| {
        perf_block!("lookup");
        if black_box(stalls) {
            unmarked_sleep();
        }
    };
    while start.elapsed() < 3 * STALL {
        (0..1000).for_each(|_| lookup(false));
    }
    lookup(true);
}

/// Is looked at while it loads and unloads a library, forks, ends threads and waits in calls that a
/// signal would cut short.
fn restless() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let chores: [fn(); 4] = [
        || unsafe {
            let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW);
            let sine: extern "C" fn(f64) -> f64 =
                std::mem::transmute(libc::dlsym(library, c"sin".as_ptr()));
            black_box((0..20_000).map(|it| sine(it.into())).sum::<f64>());
            libc::dlclose(library);
        },
        || unsafe {
            let (child, mut status) = (libc::fork(), 1);
            if child == 0 {
                libc::_exit(0);
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        },
        || {
            let brief = || {
                perf_block!(dynamic = &format!("{:?}", thread::current().id()));
                rebuild_index(Duration::from_millis(8));
            };
            thread::spawn(brief).join().unwrap();
        },
        || unsafe {
            rebuild_index(Duration::from_micros(300));
            assert_eq!(libc::poll(std::ptr::null_mut(), 0, 1), 0, "it was interrupted");
        },
    ];
    thread::scope(|threads| {
        for chore in chores {
            threads.spawn(move || {
                perf_block!("chore");
                while !IS_DONE.load(Relaxed) {
                    chore();
                }
            });
        }
        nap(1500);
        IS_DONE.store(true, Relaxed);
    });
}

/// Runs `ticks` under a filter that kills for the calls that a service is commonly not allowed.
fn sandboxed() {
    use libc::*;
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in [SYS_perf_event_open, SYS_process_vm_readv, SYS_ptrace] {
        let kill = step(BPF_RET, 0, SECCOMP_RET_KILL_PROCESS);
        steps.extend([step(BPF_JMP | BPF_JEQ, 1, call as u32), kill]);
    }
    steps.push(step(BPF_RET, 0, SECCOMP_RET_ALLOW));
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter), 0);
    }
    ticks();
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "ticks" => ticks(),
        "hang" => hang(),
        "like_backtrace" => like_backtrace(),
        "worker" => worker(),
        "counted" => counted(),
        "restless" => restless(),
        "sandboxed" => sandboxed(),
        other => panic!("no program is called {other}"),
    }
}
