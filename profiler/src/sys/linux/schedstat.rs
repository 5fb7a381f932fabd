//! Reads how long the calling thread has waited for a CPU, from its file `schedstat` in `/proc`.
//!
//! Opening the file takes several times as long as reading it, so a thread that reads often may
//! keep it open. The host can close that descriptor without our knowledge, and its number can then
//! stand for another file. So a kept descriptor is checked before each use.
//!
//! Files are used through `syscall`, because libc's `open`, `pread` and `close` are cancellation
//! points, and a scope must not add one to the host's thread.

use std::ffi::{CStr, c_int, c_long};
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::Unreadable;

const PATH: &CStr = c"/proc/thread-self/schedstat";

/// All threads together have at most one in this many of the process's descriptors open, within
/// the bounds below. Half of those may be kept between readings.
const DESCRIPTOR_DIVISOR: u64 = 32;
const MIN_DESCRIPTORS: u64 = 2;
const MAX_DESCRIPTORS: u64 = 128;

/// How many of the files are open, whether kept or only for one reading.
static OPEN_FILES: AtomicU64 = AtomicU64::new(0);
/// Each entry is a [`KeptFile`], or 0. It lets one thread close the files of all. Each word is
/// complete in itself, so no ordering is needed.
static KEPT_FILES: [AtomicU64; MAX_DESCRIPTORS as usize / 2] =
    [const { AtomicU64::new(0) }; MAX_DESCRIPTORS as usize / 2];

/// A descriptor in the high half, and a hash of its file's device and inode in the low half.
#[derive(Clone, Copy, PartialEq)]
struct KeptFile(u64);

impl KeptFile {
    /// For the file that `descriptor` stands for at present.
    fn of(descriptor: c_int) -> Option<Self> {
        let status = status_of(descriptor)?;
        // The inodes of `/proc` have 32 bits, so two of its files never have the same hash.
        let hash = (status.st_dev as u32).wrapping_mul(0x9e37_79b9) ^ status.st_ino as u32;
        Some(Self((descriptor as u64) << 32 | u64::from(hash)))
    }

    fn descriptor(self) -> c_int {
        (self.0 >> 32) as c_int
    }

    fn is_ours(self) -> bool {
        Self::of(self.descriptor()) == Some(self)
    }

    /// Takes it off the list, and closes it unless the host has done so.
    fn give_up(self) {
        let remove =
            |entry: &AtomicU64| entry.compare_exchange(self.0, 0, Relaxed, Relaxed).is_ok();
        if KEPT_FILES.iter().any(remove) {
            if self.is_ours() {
                close(self.descriptor());
            }
            OPEN_FILES.fetch_sub(1, Relaxed);
        }
    }
}

/// One thread's access to its file.
#[derive(Default)]
pub(crate) struct Schedstat {
    kept: Option<KeptFile>,
}

impl Schedstat {
    /// How long the thread has been runnable since it began. With `keep`, the file stays open if
    /// there is a descriptor to spare.
    pub(crate) fn runnable_ns(&mut self, keep: bool) -> Result<u64, Unreadable> {
        if let Some(file) = self.kept {
            if let Some(runnable_ns) = file.is_ours().then(|| read(file.descriptor())).flatten() {
                return Ok(runnable_ns);
            }
            self.kept = None;
            file.give_up();
        }
        let limit = descriptor_limit();
        let others = OPEN_FILES
            .fetch_update(Relaxed, Relaxed, |open| (open < limit).then_some(open + 1))
            .map_err(|_| Unreadable::ForNow)?;
        let descriptor = open().inspect_err(|_| _ = OPEN_FILES.fetch_sub(1, Relaxed))?;
        let runnable_ns = read(descriptor);
        if runnable_ns.is_none() && !is_in_proc(descriptor) {
            // The host has closed or replaced the descriptor since it was opened a moment ago.
            OPEN_FILES.fetch_sub(1, Relaxed);
            return Err(Unreadable::ForNow);
        }
        // A host that has closed its standard streams expects its next files to get their numbers.
        if keep && runnable_ns.is_some() && others < limit / 2 && descriptor > libc::STDERR_FILENO {
            self.kept = KeptFile::of(descriptor).filter(|file| {
                let add = |entry: &AtomicU64| entry.compare_exchange(0, file.0, Relaxed, Relaxed);
                KEPT_FILES.iter().any(|entry| add(entry).is_ok())
            });
        }
        if self.kept.is_none() {
            close(descriptor);
            OPEN_FILES.fetch_sub(1, Relaxed);
        }
        runnable_ns.ok_or(Unreadable::ForGood)
    }

    /// Closes the files of all threads, when those threads will never do it: in a forked child, and
    /// in a plugin that is being unloaded.
    pub(crate) fn close_all() {
        let kept = KEPT_FILES.iter().map(|entry| entry.load(Relaxed)).filter(|&word| word != 0);
        kept.map(KeptFile).for_each(KeptFile::give_up);
        // A thread that was in the middle of a reading does not exist in a forked child.
        OPEN_FILES.store(0, Relaxed);
    }
}

impl Drop for Schedstat {
    fn drop(&mut self) {
        if let Some(file) = self.kept {
            file.give_up();
        }
    }
}

/// How many of the files may be open at once.
fn descriptor_limit() -> u64 {
    let limit = super::memory::limit(libc::RLIMIT_NOFILE as c_int).unwrap_or(usize::MAX);
    (limit as u64 / DESCRIPTOR_DIVISOR).clamp(MIN_DESCRIPTORS, MAX_DESCRIPTORS)
}

/// Whether `descriptor` stands for a file on the same file system as the thread's `schedstat`.
fn is_in_proc(descriptor: c_int) -> bool {
    // SAFETY: a `stat` is plain numbers, the pointer is to a live one, and the path is a C string.
    let ours = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::stat(PATH.as_ptr(), &mut status) == 0).then_some(status)
    };
    ours.zip(status_of(descriptor)).is_some_and(|(ours, its)| ours.st_dev == its.st_dev)
}

fn status_of(descriptor: c_int) -> Option<libc::stat> {
    // SAFETY: a `stat` is plain numbers, and the pointer is to a live one.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)
    }
}

fn open() -> Result<c_int, Unreadable> {
    let flags = libc::O_RDONLY | libc::O_CLOEXEC;
    // SAFETY: the path is a C string.
    let result = unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, PATH.as_ptr(), flags) };
    if result >= 0 {
        return Ok(result as c_int);
    }
    Err(match io::Error::last_os_error().raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EINTR) => Unreadable::ForNow,
        _ => Unreadable::ForGood,
    })
}

/// The thread's time as runnable. `None` if the kernel keeps no such statistics.
fn read(descriptor: c_int) -> Option<u64> {
    let mut text = [0u8; 64];
    // 32-bit systems take the offset as two arguments, some after a third for alignment.
    let zero: c_long = 0;
    // SAFETY: the kernel writes at most `text.len()` bytes.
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
    let (_cpu_ns, runnable_ns, times_run) = (numbers.next()??, numbers.next()??, numbers.next()??);
    (times_run > 0 && numbers.next().is_none()).then_some(runnable_ns)
}

fn close(descriptor: c_int) {
    // SAFETY: the descriptor is ours, and is not used again.
    unsafe { libc::syscall(libc::SYS_close, descriptor) };
}
