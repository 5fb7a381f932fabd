//! Linux.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::zeroed;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

/// The key whose destructor retires a thread, or -1. It runs after Rust's thread-local destructors.
static THREAD_KEY: AtomicI64 = AtomicI64::new(-1);

/// Runs after every `atexit` handler, so their scopes are recorded too, and when a plugin unloads.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALIZER: extern "C" fn() = {
    extern "C" fn finalize() {
        super::on_process_exit();
        // An unloaded plugin must not leave its destructor with the host's threads.
        if let Ok(key) = THREAD_KEY.swap(-1, Acquire).try_into() {
            // SAFETY: the key is ours, and the swap makes this its only deletion.
            unsafe { libc::pthread_key_delete(key) };
        }
    }
    finalize
};

pub(super) fn register_hooks() {
    extern "C" fn on_thread_exit(_: *mut c_void) {
        super::with_hooks(|hooks| (hooks.thread_exit)());
    }
    super::register_fork_hooks();
    let mut key = 0;
    // SAFETY: `key` is valid for writing, and the destructor does not unwind.
    if unsafe { libc::pthread_key_create(&mut key, Some(on_thread_exit)) } == 0 {
        THREAD_KEY.store(key.into(), Release);
    }
}

/// Asks for the thread-exit hook on this thread. False if it will not come.
pub(crate) fn watch_thread_exit() -> bool {
    THREAD_KEY.load(Acquire).try_into().is_ok_and(|key| {
        // SAFETY: the value is never read; any non-null one makes the destructor run.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) == 0 }
    })
}

pub(crate) fn monotonic_ns() -> u64 {
    // SAFETY: a zeroed `timespec` is valid, and the call only fills it in.
    let now = unsafe {
        let mut now: libc::timespec = zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now);
        now
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The kernel uses the counter only if it is steady and agrees across processors.
pub(crate) fn counter_is_trusted() -> bool {
    const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(target_arch = "x86_64") && std::fs::read(SOURCE).is_ok_and(|name| name == b"tsc\n")
}

/// Whether [`utc_offset_seconds`] leaves the environment alone after its first call, so that the
/// writer can repeat it while the host calls `setenv`.
pub(crate) const UTC_OFFSET_IS_REPEATABLE: bool = cfg!(target_env = "gnu");

pub(crate) fn utc_offset_seconds() -> i64 {
    // SAFETY: a zeroed `tm` is valid, and both pointers outlive the calls.
    let local = unsafe {
        let mut local: libc::tm = zeroed();
        libc::localtime_r(&libc::time(null_mut()), &mut local);
        local
    };
    local.tm_gmtoff as _
}

fn text_of(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length given is less than the buffer's.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    text_of(&name)
}

pub(crate) fn thread_id() -> u64 {
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// The kernel's name for this thread, or Rust's where the kernel has cut it.
///
/// Rust is asked only then, because `thread::current` panics in the last destructors of a thread,
/// and in a plugin it leaves a destructor behind that outlives the plugin's code.
pub(crate) fn thread_name() -> String {
    if thread_id() == u64::from(std::process::id()) {
        return "main".to_owned();
    }
    let mut bytes = [0u8; 16];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, bytes.as_mut_ptr()) };
    let name = text_of(&bytes);
    let inherited =
        || std::fs::read("/proc/self/comm").is_ok_and(|of| of.starts_with(&bytes[..15]));
    if bytes[14] == 0 || is_plugin() || inherited() {
        return name;
    }
    let whole = std::panic::catch_unwind(|| std::thread::current().name().map(str::to_owned));
    whole.ok().flatten().unwrap_or(name)
}

/// Whether this code is in a shared library rather than in the executable.
fn is_plugin() -> bool {
    unsafe extern "C" {
        /// The linker's name for the ELF header of the file that it is making.
        static __ehdr_start: u8;
    }
    // SAFETY: `getauxval` has no preconditions.
    let executable_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    executable_headers.wrapping_sub((&raw const __ehdr_start).addr()) > 4096
}

/// Zeroed words that cost memory only once touched. They bypass the host's allocator.
pub(crate) fn reserve_words(count: usize) -> io::Result<&'static [AtomicU64]> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: an anonymous mapping at an address of the kernel's choice aliases nothing.
    let start = unsafe {
        libc::mmap(null_mut(), count * 8, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
    };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is aligned, zeroed, this long, and never unmapped.
    unsafe {
        // A huge page would be zeroed all at once, inside some unlucky scope.
        libc::madvise(start, count * 8, libc::MADV_NOHUGEPAGE);
        Ok(std::slice::from_raw_parts(start.cast(), count))
    }
}

/// Gives the memory behind [`reserve_words`] back. The words stay usable, and become zero.
pub(crate) fn release_words(words: &'static [AtomicU64]) {
    // SAFETY: the range is a whole private mapping of atomics, which may change at any time.
    unsafe {
        libc::madvise(words.as_ptr().cast_mut().cast(), size_of_val(words), libc::MADV_DONTNEED)
    };
}

/// The writer's thread.
pub(crate) struct Background(usize);

type Work = Box<dyn FnOnce() + Send>;

impl Background {
    /// Starts a thread that takes none of the host's signals, and neither the real-time priority
    /// nor the processor pinning of the thread that happens to start it.
    ///
    /// It bypasses `std::thread`, whose global locks may be held for good in a forked child.
    pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` made the pointer from a box, and gave it to this thread alone.
            let work = unsafe { Box::from_raw(work.cast::<Work>()) };
            // SAFETY: the name is a C string of at most 15 bytes.
            unsafe { libc::prctl(libc::PR_SET_NAME, c"profiler-writer".as_ptr()) };
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            null_mut()
        }
        let work: *mut Work = Box::into_raw(Box::new(Box::new(work)));
        // SAFETY: all-zero is valid for these C types, each pointer is to a live local, and `start`
        // takes over `work`. The caller's signal mask is put back.
        unsafe {
            let (mut blocked, mut before, mut thread) = (zeroed(), zeroed(), zeroed());
            libc::sigfillset(&mut blocked);
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS] {
                libc::sigdelset(&mut blocked, fault);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
            let status = libc::pthread_create(&mut thread, ptr::null(), start, work.cast());
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            if status != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(status));
            }
            if matches!(libc::sched_getscheduler(0), libc::SCHED_FIFO | libc::SCHED_RR) {
                libc::pthread_setschedparam(thread, libc::SCHED_OTHER, &zeroed());
            }
            let (mut processors, size) = (zeroed(), size_of::<libc::cpu_set_t>());
            if libc::sched_getaffinity(libc::getpid(), size, &mut processors) == 0 {
                libc::pthread_setaffinity_np(thread, size, &processors);
            }
            Ok(Self(thread as usize))
        }
    }

    /// Called once the thread's work is done. Waits for it only if its code could be unloaded.
    pub(crate) fn finish(self) {
        // SAFETY: the thread is joinable, and taking `self` makes this the only join or detach.
        unsafe {
            match is_plugin() {
                true => libc::pthread_join(self.0 as libc::pthread_t, null_mut()),
                false => libc::pthread_detach(self.0 as libc::pthread_t),
            }
        };
    }
}

/// Runs `work` and puts `errno` back, since the host may be about to read it.
#[inline]
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the pointer is to this thread's `errno`, which lives as long as the thread.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}
