//! The writer's thread and the process's exit, with std and C's `atexit`.

use std::io;

use crate::sys::OtherThreads;

pub(in crate::sys) fn register_exit_hooks() {
    #[cfg(unix)]
    crate::sys::at_exit(crate::sys::on_process_exit);
}

pub(crate) fn is_unloading() -> bool {
    false
}

pub(crate) fn other_threads_at_exit() -> OtherThreads {
    OtherThreads::Run
}

pub(crate) fn exit_may_kill_writer() -> bool {
    false
}

/// The system's name for this thread. On this system, std does not shorten the name that it sets.
#[cfg(target_vendor = "apple")]
pub(crate) fn thread_name() -> String {
    let mut name = [0u8; 64];
    // SAFETY: the length given is that of the buffer.
    let is_main = unsafe {
        libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len());
        libc::pthread_main_np() == 1
    };
    if is_main { "main".to_owned() } else { crate::sys::family::text_of(&name) }
}

#[cfg(not(target_vendor = "apple"))]
pub(crate) fn thread_name() -> String {
    #[cfg(unix)]
    {
        use crate::sys::std_thread::StdThread;
        if let StdThread::Named(name) = StdThread::current() {
            return name;
        }
    }
    String::new()
}

pub(crate) struct Background(std::thread::JoinHandle<()>);

impl Background {
    pub(crate) fn spawn(work: impl Fn() + Send + 'static) -> io::Result<Self> {
        let thread = std::thread::Builder::new().name("profiler-writer".to_owned());
        let work = move || crate::sys::unrecorded(work);
        let spawn = || thread.stack_size(1 << 20).spawn(work).map(Self);
        #[cfg(unix)]
        return crate::sys::family::with_signals_blocked(spawn);
        #[cfg(not(unix))]
        return spawn();
    }

    /// Waits for the thread to end. Call this once its work is done.
    pub(crate) fn finish(self) {
        let _ = self.0.join();
    }
}
