//! Reads from `/proc` how long a thread has waited for a CPU, and a CPU for its hypervisor.
//!
//! Only the writer calls this. It keeps no file open, so any number of threads need one descriptor.

use std::io::{Cursor, Write};

use profiler_log::replay::Sample;

use super::late_filter::FilterWatch;
use super::status;

/// Samples the threads of this process.
pub(crate) struct Sampler(FilterWatch);

impl Sampler {
    /// False once the host has put a seccomp filter on the writer, which may kill for any use of a path.
    pub(crate) fn may_open_files(&self) -> bool {
        self.0.may_open_files()
    }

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
        let text = self.read(thread_id, "status", &mut buffer)?;
        let field = |name| text.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
        let count = |name| field(name)?.parse::<u64>().ok();
        let switches = count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?;
        Some(switches + u64::from(field("State:")?.starts_with('R')))
    }

    /// For each CPU, the nanoseconds that a hypervisor has taken. Empty if the system does not tell.
    pub(crate) fn stolen_by_cpu(&self) -> Vec<u64> {
        /// The unit of `/proc/stat`, whatever the rate of the kernel's own ticks.
        const UNIT_NS: u64 = 10_000_000;
        if !self.0.may_open_files() {
            return Vec::new();
        }
        // The first line sums up the CPUs. This has room for the lines of about 500.
        let mut buffer = vec![0; 32 << 10];
        let text = std::str::from_utf8(status::read_into(&mut buffer, "/proc/stat"));
        let lines = text.unwrap_or_default().split_inclusive('\n').skip(1);
        let cpus = lines.take_while(|line| line.starts_with("cpu") && line.ends_with('\n'));
        let stolen = cpus.filter_map(|line| line.split_ascii_whitespace().nth(8)?.parse().ok());
        stolen.map(|units| UNIT_NS.saturating_mul(units)).collect()
    }

    /// The text of one of a thread's files, after any bytes of its name that are not UTF-8.
    fn read<'a>(&self, thread_id: u64, file: &str, buffer: &'a mut [u8]) -> Option<&'a str> {
        let mut path = Cursor::new([0u8; 64]);
        write!(path, "/proc/self/task/{thread_id}/{file}").ok()?;
        let path = std::str::from_utf8(&path.get_ref()[..path.position() as usize]).ok()?;
        self.0.may_open_files().then_some(())?;
        Some(status::read_into(buffer, path).utf8_chunks().last()?.valid())
    }
}
