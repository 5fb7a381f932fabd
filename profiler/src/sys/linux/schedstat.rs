//! Reads how long a thread has waited for a CPU, from its files in `/proc`.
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
        let mut buffer = [0; 64];
        let words = self.read(thread_id, "schedstat", &mut buffer)?.split_ascii_whitespace();
        let mut numbers = words.map(|number| number.parse::<u64>().ok());
        let (cpu_ns, waited_ns, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
        // A kernel that keeps no such statistics gives zeros.
        (turns > 0).then(|| Sample { at_ns: crate::sys::monotonic_ns(), cpu_ns, waited_ns, turns })
    }

    /// How many turns on a CPU the thread has had, with the one that it has or is waiting for.
    pub(crate) fn exact_turns(&self, thread_id: u64) -> Option<u64> {
        let mut buffer = [0; 8192];
        let status = self.read(thread_id, "status", &mut buffer)?;
        let field = |name| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
        let count = |name| field(name)?.parse::<u64>().ok();
        let switches = count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?;
        Some(switches + u64::from(field("State:")?.starts_with('R')))
    }

    /// The text of one of a thread's files, after any bytes of its name that are not UTF-8.
    fn read<'a>(&self, thread_id: u64, file: &str, buffer: &'a mut [u8]) -> Option<&'a str> {
        let mut path = [0u8; 64];
        write!(&mut path[..], "/proc/self/task/{thread_id}/{file}").ok()?;
        self.0.may_open_files().then_some(())?;
        // std's `File` is not used, because it aborts a debug build if the host has closed it.
        // SAFETY: the path is too short to fill its array of zeros, the kernel writes at most
        // `buffer.len()` bytes, and the descriptor is not used after it is closed.
        let length = unsafe {
            let descriptor = libc::open(path.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
            if descriptor < 0 {
                return None;
            }
            let length = libc::pread(descriptor, buffer.as_mut_ptr().cast(), buffer.len(), 0);
            libc::close(descriptor);
            length
        };
        Some(buffer.get(..usize::try_from(length).ok()?)?.utf8_chunks().last()?.valid())
    }
}
