//! Programs to run under an ITT collector.

use std::ffi::{CStr, CString, c_int};
use std::sync::{Barrier, mpsc};

use profiler::{perf_block, perf_block_end, perf_function, perf_future, perf_guard, perf_value};

use crate::futures::{block_on, pending_once};
use crate::plain::{Programs, panic_quietly};

pub(crate) const ALL: Programs = &[
    ("untidy", untidy),
    ("signals", signals),
    ("frames", frames),
    ("domains", domains),
    ("late_children", late_children),
    ("attached_later", attached_later),
    ("odd_names", odd_names),
    ("forks", forks),
    ("busy_at_exit", busy_at_exit),
];

/// Calls one of the controls of `collector.c`.
fn control(function: &CStr, on: bool) {
    let path = CString::new(std::env::var("INTEL_LIBITTNOTIFY64").unwrap()).unwrap();
    unsafe {
        let function = libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), function.as_ptr());
        std::mem::transmute::<*mut libc::c_void, extern "C" fn(c_int)>(function)(on.into());
    }
}

/// Four threads that end scopes in every way that safe code can.
fn untidy() {
    fn work() {
        perf_function!();
        perf_block!("ended early", category = "io");
        perf_block!("unwanted", when = false);
        perf_block_end!();
        perf_block_end!();
        let (first, second) = (perf_guard!("first"), perf_guard!("second", category = "io"));
        drop(first);
        perf_block!("after");
        drop(second);
        let _ = std::panic::catch_unwind(|| {
            perf_block!("unwound");
            perf_block!(dynamic = String::from("made at run time"));
            panic_quietly();
        });
        std::mem::forget(perf_guard!("forgotten"));
    }
    perf_block!("main");
    std::thread::scope(|scope| {
        let worker = |number| std::thread::Builder::new().name(format!("worker {number}"));
        let start = |number| worker(number).spawn_scoped(scope, || (0..25).for_each(|_| work()));
        (0..4)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| it.unwrap().join().unwrap());
    });
    crate::choice::switch_in_mid_scope();
}

/// Pause and resume, values, and futures.
fn signals() {
    profiler::itt::pause();
    drop(perf_guard!("warm-up"));
    profiler::itt::resume();
    for number in [-3, 4] {
        perf_value!("integer", number);
    }
    perf_value!("float", 0.5f32, category = "io");
    perf_value!("bool", true);
    block_on(perf_future!("future", async {
        pending_once().await;
        perf_block!("inside");
    }));
    let mut cancelled = Box::pin(perf_future!("cancelled", pending_once()));
    let _ = cancelled.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
}

/// A scope that runs twice, recursing and overlapping with another thread's call of it.
fn frames() {
    fn tick(inside: &dyn Fn()) {
        perf_function!();
        inside();
    }
    for _ in 0..2 {
        tick(&|| {
            tick(&|| drop(perf_guard!("stick")));
            std::thread::spawn(|| tick(&|| {})).join().unwrap();
        });
    }
    drop(perf_guard!("stick"));
}

fn domains() {
    let scope = |name| perf_guard!(dynamic = name, category = "io");
    perf_block!("outer");
    control(c"collector_enable_io", false);
    perf_value!("unseen", 1, category = "io");
    let began_off = scope("began off");
    drop(perf_guard!("other domain"));
    control(c"collector_enable_io", true);
    drop(scope("seen"));
    drop(began_off);
    drop(scope("seen again"));
}

fn late_children() {
    let child = |name, parent| drop(perf_guard!(dynamic = name, parent = parent));
    let job = |_| {
        perf_block!("job");
        profiler::current()
    };
    perf_block!("root");
    let root = profiler::current();
    let jobs: Vec<_> = (0..5000).map(job).collect();
    child("of the oldest", jobs[0]);
    child("of the newest", jobs[4999]);
    child("of the root", root);
    control(c"collector_enable_io", false);
    perf_block!("unseen", category = "io");
    child("of an unseen one", profiler::current());
    perf_block!("inside an unseen one");
}

fn attached_later() {
    perf_block!("before");
    perf_value!("unseen", 1);
    control(c"collector_offer_tasks", true);
    drop(perf_guard!("attached"));
    control(c"collector_offer_tasks", false);
    drop(perf_guard!("detached"));
}

fn odd_names() {
    const LONG: &str = match str::from_utf8(&[b'x'; 100_000]) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    };
    perf_block!("a\0b", category = "c\0d");
    perf_value!("e\0f", 1);
    perf_block!("");
    perf_block!(LONG);
    perf_block!(dynamic = "字".repeat(1000));
}

/// Forks inside a frame, while another thread keeps making handles. Children exit as programs do.
fn forks() {
    let (stop, stopped) = mpsc::channel::<()>();
    let maker = std::thread::spawn(move || {
        for number in (0..).take_while(|_| stopped.try_recv().is_err()) {
            perf_block!(dynamic = format!("name {number}"));
        }
    });
    let frame = || perf_guard!("frame");
    for child in 0..10 {
        let inherited = frame();
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            if child % 2 == 0 {
                let _frame = frame();
                perf_block!("in child");
            }
            drop(inherited);
            std::process::exit(0);
        }
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(pid, &mut status, 0) }, status), (pid, 0));
    }
    stop.send(()).unwrap();
    maker.join().unwrap();
}

fn busy_at_exit() {
    static STARTED: Barrier = Barrier::new(5);
    let work = || {
        perf_block!("busy");
        perf_value!("value", 1);
    };
    for _ in 0..4 {
        std::thread::spawn(move || {
            work();
            STARTED.wait();
            loop {
                work();
            }
        });
    }
    STARTED.wait();
    std::thread::sleep(std::time::Duration::from_millis(10));
}
