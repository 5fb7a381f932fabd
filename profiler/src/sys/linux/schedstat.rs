//! Reads how long a thread has waited for a CPU, from its file `schedstat` in `/proc`.
//!
//! Only the writer calls this. It keeps no file open, so any number of threads need one descriptor.

use std::io::Write;

use profiler_log::replay::Sample;

use super::late_filter::FilterWatch;

/// Samples the threads of this process.
pub(crate) struct Sampler(FilterWatch);

impl Sampler {
    pub(crate) fn new() -> Self {
        Self(FilterWatch::start())
    }

    /// The kernel's totals for a thread. `None` if it has ended, or the system does not tell.
    pub(crate) fn sample(&self, thread_id: u64) -> Option<Sample> {
        if self.0.may_open_files() { read(thread_id) } else { None }
    }
}

fn read(thread_id: u64) -> Option<Sample> {
    let (mut path, mut text) = ([0u8; 64], [0u8; 64]);
    write!(&mut path[..], "/proc/self/task/{thread_id}/schedstat").ok()?;
    // std's `File` is not used, because it aborts a debug build if the host has closed it.
    // SAFETY: the path is too short to fill its buffer of zeros, the kernel writes at most
    // `text.len()` bytes, and the descriptor is not used after it is closed.
    let length = unsafe {
        let descriptor = libc::open(path.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
        if descriptor < 0 {
            return None;
        }
        let length = libc::pread(descriptor, text.as_mut_ptr().cast(), text.len(), 0);
        libc::close(descriptor);
        length
    };
    let text = std::str::from_utf8(text.get(..usize::try_from(length).ok()?)?).ok()?;
    let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
    let (cpu_ns, waited_ns, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
    // A kernel that keeps no such statistics gives zeros.
    (turns > 0).then(|| Sample { at_ns: crate::sys::monotonic_ns(), cpu_ns, waited_ns, turns })
}
