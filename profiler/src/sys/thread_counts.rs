//! What each system's `thread_times` answers with.
#![cfg_attr(not(all(target_os = "linux", not(profiler_portable))), allow(dead_code))]

/// The kernel's counts for one thread, since that thread began.
#[derive(Clone, Copy)]
pub(crate) struct ThreadCounts {
    /// How often it gave up its CPU to wait for something.
    pub(crate) sleeps: u64,
    /// How often its CPU was taken from it.
    pub(crate) preemptions: u64,
    pub(crate) minor_faults: u64,
    /// Page faults that had to wait for a disk.
    pub(crate) major_faults: u64,
    /// Its CPU time in the kernel, which most kernels only sample every few milliseconds.
    pub(crate) kernel_ns: u64,
    /// The most memory that the whole process has had.
    pub(crate) peak_resident_kib: u64,
}
