//! Scopes before `main`, after it, and while a thread ends.

use std::cell::Cell;
use std::thread;

use profiler::{Guard, perf_block, perf_guard};

use super::frames;

/// This is longer than the kernel keeps, so the profiler has to ask std for it.
const LONG_NAME: &str = "a-thread-with-a-long-name";

struct Recording;

impl Drop for Recording {
    fn drop(&mut self) {
        perf_block!("destructor");
        perf_block!("inside");
    }
}

thread_local! {
    static EARLIER: Recording = const { Recording };
    static LATER: Recording = const { Recording };
    static KEPT: Cell<Option<Guard>> = const { Cell::new(None) };
}

fn on_a_thread(work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(LONG_NAME.into()).spawn(work).unwrap().join().unwrap();
}

/// Five destructors record here. Some are registered before their thread's first scope, some after
/// it, and one on a thread without other scopes.
pub(super) fn thread_locals() {
    fn both_orders() {
        EARLIER.with(|_| ());
        frames(1);
        LATER.with(|_| ());
    }
    on_a_thread(|| EARLIER.with(|_| ()));
    on_a_thread(both_orders);
    on_a_thread(|| KEPT.set(Some(perf_guard!("kept"))));
    both_orders();
}

/// Records a scope on each kind of thread, and names the scope after that kind. All the threads are
/// started by a named one.
#[cfg(target_os = "linux")]
pub(super) fn thread_names() {
    use std::ffi::{CStr, c_void};
    use std::ptr;

    fn in_c(name: Option<&'static CStr>) {
        extern "C" fn run(name: *mut c_void) -> *mut c_void {
            if !name.is_null() {
                unsafe { libc::pthread_setname_np(libc::pthread_self(), name.cast()) };
            }
            perf_block!(dynamic = if name.is_null() { "unnamed in C" } else { "named in C" });
            ptr::null_mut()
        }
        let name = name.map_or(ptr::null_mut(), |name| name.as_ptr().cast_mut().cast());
        unsafe {
            let mut thread = std::mem::zeroed();
            assert_eq!(libc::pthread_create(&mut thread, ptr::null(), run, name), 0);
            libc::pthread_join(thread, ptr::null_mut());
        }
    }
    let unnamed = |work: fn()| thread::spawn(work).join().unwrap();
    in_c(None);
    on_a_thread(move || {
        unnamed(|| drop(perf_guard!("unnamed")));
        perf_block!("named");
        unnamed(|| EARLIER.with(|_| ()));
        in_c(None);
        in_c(Some(c"c-worker"));
    });
}

/// The destructors of pthread keys run after Rust's, and can ask to be run again. Four of them
/// record here.
#[cfg(unix)]
pub(super) fn thread_keys() {
    use std::ffi::c_void;
    use std::ptr;

    static mut KEY: libc::pthread_key_t = 0;
    fn ask_for_rounds(rounds: usize) {
        unsafe { libc::pthread_setspecific(KEY, ptr::without_provenance(rounds)) };
    }
    extern "C" fn destructor(rounds: *mut c_void) {
        perf_block!("destructor");
        ask_for_rounds(rounds.addr() - 1);
    }
    on_a_thread(|| frames(1));
    unsafe { libc::pthread_key_create(&raw mut KEY, Some(destructor)) };
    on_a_thread(|| {
        frames(1);
        ask_for_rounds(2);
    });
    if !cfg!(profiler_portable) {
        on_a_thread(|| ask_for_rounds(2));
    }
}

#[cfg(unix)]
fn scenario_is(name: &str) -> bool {
    // This cannot use `env::args`, which on musl is filled in only when `main` starts.
    let is_name = |argument: &[u8]| argument == name.as_bytes();
    std::fs::read("/proc/self/cmdline").unwrap().split(|&byte| byte == 0).any(is_name)
}

#[cfg(unix)]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn at_exit() {
        perf_block!("at exit");
    }
    extern "C" fn run() {
        if scenario_is("allocator") {
            super::allocator::start_recording();
        }
        if scenario_is("around-main") {
            unsafe { libc::atexit(at_exit) };
            perf_block!("before main");
        }
    }
    run
};

#[cfg(unix)]
#[used]
#[unsafe(link_section = ".fini_array")]
static AFTER_MAIN: extern "C" fn() = {
    extern "C" fn run() {
        if scenario_is("around-main") {
            perf_block!("after main");
        }
    }
    run
};

/// The number in the section's name makes this run after the profiler's own finalizer.
#[cfg(unix)]
#[used]
#[unsafe(link_section = ".fini_array.00001")]
static AFTER_SHUTDOWN: extern "C" fn() = {
    extern "C" fn run() {
        if scenario_is("around-main") || scenario_is("only-after-shutdown") {
            // These are more events than the test's buffer holds.
            super::ticks(100_000);
            on_a_thread(|| frames(1));
            println!("flushed after shutdown: {}", profiler::flush().is_ok());
        }
    }
    run
};
