//! The writer's thread and the process's exit on Windows.
//!
//! Three things differ from Unix:
//! - `ExitProcess`, which `process::exit` calls, runs no `atexit` handler of the executable.
//! - `ExitProcess` kills all other threads before it notifies any DLL.
//! - While a DLL is being unloaded, no thread can begin or end, and the writer must do nothing
//!   that needs the loader's lock.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{
    CloseThreadpool, CloseThreadpoolWork, CreateThreadpool, CreateThreadpoolWork, GetCurrentThread,
    PTP_CALLBACK_INSTANCE, PTP_POOL, PTP_WORK, SetThreadpoolThreadMinimum, SubmitThreadpoolWork,
    TP_CALLBACK_ENVIRON_V3, TP_CALLBACK_PRIORITY_NORMAL, WaitForThreadpoolWorkCallbacks,
};
use windows_sys::{s, w};

use crate::sys::{self, OtherThreads};

/// Set once Windows has begun to detach this DLL or executable from the process.
static DETACHING: AtomicBool = AtomicBool::new(false);

/// A TLS callback. Windows calls it whenever it would call `DllMain`, but before any C or C++
/// destructor, and for an executable too. The section's name makes it run after std's callback,
/// which runs the thread-locals' destructors.
#[used]
#[unsafe(link_section = ".CRT$XLP")]
static ON_DETACH: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn callback(_module: *mut c_void, reason: u32, _: *mut c_void) {
        const PROCESS_DETACH: u32 = 0;
        if reason == PROCESS_DETACH {
            DETACHING.store(true, Relaxed);
            sys::on_process_exit();
        }
    }
    callback
};

pub(in crate::sys) fn register_exit_hooks() {
    sys::at_exit(sys::on_process_exit);
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    precede_exit_process();
}

/// Intercepts the calls of `ExitProcess` that this executable or DLL makes, in order to complete
/// the log while the writer is still alive. Only this module's import table is changed.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn precede_exit_process() {
    use std::sync::atomic::Ordering::{Acquire, Release};

    use windows_sys::Win32::System::Memory::{PAGE_READWRITE, VirtualProtect};

    unsafe extern "C" {
        /// The linker's name for the entry through which this module calls `ExitProcess`.
        static __imp_ExitProcess: AtomicPtr<c_void>;
    }
    /// What the entry held before: the system's function, or another copy of the profiler.
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

    extern "system" fn exit_process(code: u32) -> ! {
        sys::on_process_exit();
        // SAFETY: this is reached only after `NEXT` was given the entry's value.
        let next: extern "system" fn(u32) -> ! = unsafe { std::mem::transmute(NEXT.load(Acquire)) };
        next(code)
    }

    // SAFETY: the entry is an aligned pointer in our own image, and it is written only while it is
    // writable. No code shares its page, so no thread is hurt by the change of permissions.
    unsafe {
        let entry = &__imp_ExitProcess;
        let (address, mut before) = (entry.as_ptr().cast(), 0);
        if NEXT.compare_exchange(null_mut(), entry.load(Acquire), Release, Relaxed).is_ok()
            && !may_be_executed(address)
            && VirtualProtect(address, size_of_val(entry), PAGE_READWRITE, &mut before) != 0
        {
            entry.store(exit_process as *mut c_void, Release);
            VirtualProtect(address, size_of_val(entry), before, &mut before);
        }
    }
}

/// Whether `address` shares its page with code, as in an image whose sections were merged.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn may_be_executed(address: *const c_void) -> bool {
    use windows_sys::Win32::System::Memory::{MEMORY_BASIC_INFORMATION, VirtualQuery};
    const ANY_EXECUTE: u32 = 0xf0;
    let mut page = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the size given is that of `page`.
    let answered = unsafe { VirtualQuery(address, &mut page, size_of_val(&page)) } != 0;
    !answered || page.Protect & ANY_EXECUTE != 0
}

fn is_dll() -> bool {
    unsafe extern "C" {
        /// The linker's name for the start of the image that it is making.
        static __ImageBase: u8;
    }
    // SAFETY: a null name asks for the executable.
    unsafe { GetModuleHandleW(null()) }.addr() != (&raw const __ImageBase).addr()
}

fn has_killed_other_threads() -> bool {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// Whether this code is about to be unmapped from a process that goes on.
pub(crate) fn is_unloading() -> bool {
    DETACHING.load(Relaxed) && !has_killed_other_threads()
}

pub(crate) fn other_threads_at_exit() -> OtherThreads {
    match (has_killed_other_threads(), DETACHING.load(Relaxed)) {
        (true, _) => OtherThreads::WereKilled,
        (false, true) => OtherThreads::CannotBegin,
        (false, false) => OtherThreads::Run,
    }
}

/// Whether an ordinary exit kills the writer's thread before the profiler's exit hook runs.
pub(crate) fn exit_may_kill_writer() -> bool {
    is_dll()
}

/// The system's name for this thread. On Windows, std does not shorten the name that it sets.
pub(crate) fn thread_name() -> String {
    type Describe = unsafe extern "system" fn(HANDLE, *mut *mut u16) -> i32;
    // SAFETY: the function has this signature where it exists; early Windows 10 lacks it. On
    // success it gives a text that ends in a zero, and that is ours to free.
    unsafe {
        let found = GetProcAddress(GetModuleHandleW(w!("kernelbase")), s!("GetThreadDescription"));
        let describe: Option<Describe> = std::mem::transmute(found);
        let mut text = null_mut();
        if describe.is_none_or(|describe| describe(GetCurrentThread(), &mut text) < 0) {
            return String::new();
        }
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        let name = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        name
    }
}

type Work = Box<dyn Fn() + Send + Sync>;

/// The writer's thread, as the only work item of a private thread pool. A DLL that is being
/// unloaded cannot wait for a thread to end, but it can wait for a pool's thread to have left its
/// code.
pub(crate) struct Background {
    pool: PTP_POOL,
    work: PTP_WORK,
}

impl Background {
    pub(crate) fn spawn(work: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        unsafe extern "system" fn run(_: PTP_CALLBACK_INSTANCE, work: *mut c_void, _: PTP_WORK) {
            // SAFETY: `spawn` made the pointer from a box that is never freed.
            let work = unsafe { &*work.cast::<Work>() };
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                crate::sys::unrecorded(work)
            }));
        }
        // SAFETY: the pool is used only if it was made, and `run` gets the pointer that it expects.
        unsafe {
            let pool = CreateThreadpool(null());
            if pool == 0 {
                return Err(io::Error::last_os_error());
            }
            let environment = TP_CALLBACK_ENVIRON_V3 {
                Version: 3,
                Pool: pool,
                CallbackPriority: TP_CALLBACK_PRIORITY_NORMAL,
                Size: size_of::<TP_CALLBACK_ENVIRON_V3>() as u32,
                ..Default::default()
            };
            let work = match SetThreadpoolThreadMinimum(pool, 1) {
                0 => 0,
                _ => {
                    let work: *mut Work = Box::into_raw(Box::new(Box::new(work)));
                    CreateThreadpoolWork(Some(run), work.cast(), &environment)
                }
            };
            if work == 0 {
                let error = io::Error::last_os_error();
                CloseThreadpool(pool);
                return Err(error);
            }
            SubmitThreadpoolWork(work);
            Ok(Self { pool, work })
        }
    }

    /// Waits for the work to return, or cancels it if it has not begun.
    ///
    /// The pool is closed only if the process goes on. Closing it ends its thread a moment later,
    /// and under Wine a process that exits while a thread is ending can deadlock and be killed.
    pub(crate) fn finish(self) {
        if has_killed_other_threads() {
            return;
        }
        // SAFETY: taking `self` makes this the last use of the work and of the pool.
        unsafe {
            WaitForThreadpoolWorkCallbacks(self.work, true.into());
            if is_unloading() {
                CloseThreadpoolWork(self.work);
                CloseThreadpool(self.pool);
            }
        }
    }
}
