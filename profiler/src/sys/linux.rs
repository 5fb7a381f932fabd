//! Linux.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::zeroed;
use std::os::unix::fs::MetadataExt;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use std::time::Duration;

/// The key whose destructor retires a thread, or -1. It runs after Rust's thread-local destructors.
static THREAD_KEY: AtomicI64 = AtomicI64::new(-1);
/// Threads that are inside that destructor.
static RETIRING: AtomicU32 = AtomicU32::new(0);
/// Set while this is a plugin whose `atexit` handlers have yet to run.
static BEFORE_EXIT: AtomicBool = AtomicBool::new(false);
static UNLOADING: AtomicBool = AtomicBool::new(false);

/// `exit` runs a plugin's `atexit` handlers before this, and `dlclose` runs them after it.
#[used]
#[unsafe(link_section = ".fini_array")]
static EARLY_FINALIZER: extern "C" fn() = {
    extern "C" fn finalize() {
        UNLOADING.store(BEFORE_EXIT.load(Relaxed), Relaxed);
    }
    finalize
};

/// Its priority puts it after the host's `atexit` handlers and destructors, whose scopes are thus
/// recorded too. It also runs when a plugin unloads.
#[used]
#[unsafe(link_section = ".fini_array.00100")]
static FINALIZER: extern "C" fn() = {
    extern "C" fn finalize() {
        // An unloaded plugin must not leave its destructor with the host's threads.
        if is_plugin()
            && let Ok(key) = THREAD_KEY.swap(-1, Acquire).try_into()
        {
            // SAFETY: the key is ours, and the swap makes this its only deletion.
            unsafe { libc::pthread_key_delete(key) };
        }
        super::on_process_exit();
        for _ in (0..2000).take_while(|_| is_unloading() && RETIRING.load(Acquire) > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    finalize
};

pub(super) fn register_exit_hooks() {
    extern "C" fn on_thread_exit(_: *mut c_void) {
        RETIRING.fetch_add(1, Acquire);
        super::with_hooks(|hooks| (hooks.thread_exit)());
        RETIRING.fetch_sub(1, Release);
    }
    extern "C" fn note_exit() {
        BEFORE_EXIT.store(false, Relaxed);
    }
    if is_plugin() {
        BEFORE_EXIT.store(true, Relaxed);
        super::at_exit(note_exit);
    }
    let mut key = 0;
    // SAFETY: `key` is valid for writing, the destructor does not unwind, and a key that lost the
    // race is known to nobody else.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(on_thread_exit)) == 0
            && THREAD_KEY.compare_exchange(-1, key.into(), AcqRel, Acquire).is_err()
        {
            libc::pthread_key_delete(key);
        }
    }
}

/// Whether this code is about to be unmapped from a process that goes on.
pub(crate) fn is_unloading() -> bool {
    UNLOADING.load(Relaxed)
}

/// Whether this thread alone keeps the process alive: the main thread has ended without `exit`,
/// and so have all others.
pub(crate) fn is_last_thread() -> bool {
    // The folder has two links of its own, and one for the main thread even after its end.
    std::fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 4)
        && std::fs::read_link("/proc/self/exe").is_err_and(|e| e.kind() == io::ErrorKind::NotFound)
        && std::fs::read_link("/proc/thread-self/exe").is_ok()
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
/// In a plugin Rust is not asked, because `thread::current` leaves a destructor behind that
/// outlives the plugin's code.
pub(crate) fn thread_name() -> String {
    if thread_id() == u64::from(std::process::id()) {
        return "main".to_owned();
    }
    let mut bytes = [0u8; 16];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, bytes.as_mut_ptr()) };
    let name = text_of(&bytes);
    if bytes[14] == 0 || is_plugin() || !has_signal_stack() {
        return name;
    }
    let whole = std::panic::catch_unwind(|| std::thread::current().name().map(str::to_owned));
    whole.ok().flatten().unwrap_or(name)
}

/// `thread::current` panics in a thread's last destructors, and std cannot be asked whether it
/// would. But it gives its threads a signal stack, and takes that away before any destructor runs.
fn has_signal_stack() -> bool {
    // SAFETY: a zeroed `stack_t` is valid, and the call only fills it in.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE == 0
    }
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
        // A child never reads its parent's words, and sharing them would make the parent's fault.
        libc::madvise(start, count * 8, libc::MADV_WIPEONFORK);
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
        // takes over `work`.
        unsafe {
            let mut thread = zeroed();
            let status = super::family::with_signals_blocked(|| {
                libc::pthread_create(&mut thread, ptr::null(), start, work.cast())
            });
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
