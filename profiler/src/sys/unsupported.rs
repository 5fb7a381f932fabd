//! Systems that are neither Unix nor Windows, such as WebAssembly. They may lack threads, clocks,
//! files and `atexit`, so the switch stays off there, and these items only let the rest compile.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub(super) fn register_fork_hooks() {}

pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) fn write_stderr(_text: &str) {}

pub(crate) fn duplicate_out_of_the_way(_file: &File) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn mark_as_being_written(_file: &File) -> bool {
    true
}

pub(crate) fn is_being_written(_path: &Path) -> io::Result<bool> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn close(_file: File) {}

pub(crate) fn file_identity(_metadata: &Metadata) -> Option<(u64, u64)> {
    None
}

pub(crate) fn names_in(_folder: &Path) -> io::Result<Vec<String>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn disk_space(_folder: &Path) -> Option<super::DiskSpace> {
    None
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn host_name() -> String {
    String::new()
}

pub(crate) fn thread_id() -> u64 {
    0
}

pub(crate) fn monotonic_ns() -> u64 {
    0
}

pub(crate) fn thread_cpu_ns() -> Option<u64> {
    None
}

pub(crate) fn process_cpu_ns() -> Option<u64> {
    None
}

pub(super) fn monotonic_resolution_ns() -> u64 {
    0
}

#[cfg(target_arch = "x86_64")]
pub(super) fn system_trusts_tsc(_processor: super::processor::Processor) -> bool {
    false
}

pub(crate) const UTC_OFFSET_IS_REPEATABLE: bool = false;

pub(crate) fn utc_offset_seconds() -> i64 {
    0
}
