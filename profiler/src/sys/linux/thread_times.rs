//! The kernel's account of the calling thread: its CPU time, its waits for a CPU and its page
//! faults. None of it needs a privilege.
//!
//! Files are used through `syscall`, because libc's `open`, `pread` and `close` are cancellation
//! points, and a scope must not add one to the host's thread.

use std::ffi::{c_int, c_long};
use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::{ThreadCounts, Unreadable};

/// All threads together have at most this fraction of the process's descriptors open, within
/// the bounds below. Half of those may be kept between readings.
const DESCRIPTOR_SHARE: u64 = 32;
const MIN_DESCRIPTORS: u64 = 2;
const MAX_DESCRIPTORS: u64 = 128;

/// How many [`Schedstat`] files are open.
static OPEN_FILES: AtomicU64 = AtomicU64::new(0);

/// The CPU time of the calling thread.
pub(crate) fn thread_cpu_ns() -> Option<u64> {
    // SAFETY: a `timespec` is plain numbers, and the pointer is to a live one.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) == 0).then_some(time)?
    };
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The context switches and page faults of the calling thread.
pub(crate) fn thread_counts() -> Option<ThreadCounts> {
    // SAFETY: an `rusage` is plain numbers, and the pointer is to a live one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)?
    };
    Some(ThreadCounts {
        sleeps: usage.ru_nvcsw as u64,
        preemptions: usage.ru_nivcsw as u64,
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        kernel_ns: usage.ru_stime.tv_sec as u64 * 1_000_000_000
            + usage.ru_stime.tv_usec as u64 * 1000,
        peak_resident_kib: usage.ru_maxrss as u64,
    })
}

/// The calling thread's file `schedstat`, which says how long the thread has waited for a CPU.
#[derive(Default)]
pub(crate) struct Schedstat {
    /// A descriptor that is kept between readings. The host may have closed it, and its number may
    /// now stand for another file.
    kept: Option<c_int>,
}

impl Schedstat {
    /// How long the thread has been runnable since it began.
    ///
    /// Opening the file takes several times as long as reading it, so a thread that reads often
    /// should ask to `keep` it open. The thread's CPU time must be within `cpu_ns`; a kept
    /// descriptor that says otherwise is no longer ours.
    pub(crate) fn runnable_ns(
        &mut self,
        keep: bool,
        cpu_ns: RangeInclusive<u64>,
    ) -> Result<u64, Unreadable> {
        if let Some(line) = self.read_kept(cpu_ns) {
            return Ok(line.runnable_ns);
        }
        let limit = descriptor_limit();
        let others = OPEN_FILES
            .fetch_update(Relaxed, Relaxed, |open| (open < limit).then_some(open + 1))
            .map_err(|_| Unreadable::ForNow)?;
        let descriptor = open().inspect_err(|_| _ = OPEN_FILES.fetch_sub(1, Relaxed))?;
        let line = read(descriptor);
        // A host that has closed its standard streams expects its next files to get their numbers.
        if keep && line.is_some() && others < limit / 2 && descriptor > libc::STDERR_FILENO {
            self.kept = Some(descriptor);
        } else {
            close(descriptor);
        }
        Ok(line.ok_or(Unreadable::ForGood)?.runnable_ns)
    }

    /// Reads through the kept descriptor, or forgets that descriptor if it is no longer ours.
    fn read_kept(&mut self, cpu_ns: RangeInclusive<u64>) -> Option<Line> {
        let line = read(self.kept?).filter(|line| cpu_ns.contains(&line.cpu_ns));
        if line.is_none() {
            self.kept = None;
            OPEN_FILES.fetch_sub(1, Relaxed);
        }
        line
    }
}

impl Drop for Schedstat {
    fn drop(&mut self) {
        const SLACK_NS: u64 = 10_000_000;
        let Some(descriptor) = self.kept else { return };
        let cpu_ns = thread_cpu_ns().unwrap_or(0);
        if self.read_kept(cpu_ns..=cpu_ns + SLACK_NS).is_some() {
            close(descriptor);
        }
    }
}

/// What `schedstat` says.
struct Line {
    cpu_ns: u64,
    runnable_ns: u64,
}

/// How many [`Schedstat`] files may be open at once.
fn descriptor_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    #[allow(clippy::useless_conversion, reason = "the type differs between targets")]
    (u64::from(limit.rlim_cur) / DESCRIPTOR_SHARE).clamp(MIN_DESCRIPTORS, MAX_DESCRIPTORS)
}

fn open() -> Result<c_int, Unreadable> {
    let (path, flags) = (c"/proc/thread-self/schedstat", libc::O_RDONLY | libc::O_CLOEXEC);
    // SAFETY: the path is a C string.
    let result = unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags) };
    if result >= 0 {
        return Ok(result as c_int);
    }
    Err(match io::Error::last_os_error().raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EINTR) => Unreadable::ForNow,
        _ => Unreadable::ForGood,
    })
}

/// `None` if the file is no `schedstat`, or the kernel keeps no such statistics.
fn read(descriptor: c_int) -> Option<Line> {
    let mut text = [0u8; 64];
    // 32-bit systems take the offset as two arguments, some after a third for alignment.
    let zero: c_long = 0;
    // SAFETY: the kernel writes at most `text.len()` bytes. If the descriptor is the host's, a read
    // at an offset does not move it, and fails on pipes and sockets.
    let length = unsafe {
        libc::syscall(
            libc::SYS_pread64,
            descriptor,
            text.as_mut_ptr(),
            text.len(),
            zero,
            zero,
            zero,
        )
    };
    let text = std::str::from_utf8(text.get(..usize::try_from(length).ok()?)?).ok()?;
    let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
    let (cpu_ns, runnable_ns, times_run) = (numbers.next()??, numbers.next()??, numbers.next()??);
    (times_run > 0 && numbers.next().is_none()).then_some(Line { cpu_ns, runnable_ns })
}

fn close(descriptor: c_int) {
    // SAFETY: the descriptor is ours, and is not used again.
    unsafe { libc::syscall(libc::SYS_close, descriptor) };
    OPEN_FILES.fetch_sub(1, Relaxed);
}
