//! Stubs for the flight recorder's memory, which only Linux supports.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;

pub(crate) fn max_file_bytes() -> u64 {
    u64::MAX
}

pub(crate) fn create_shared(_path: &Path, _bytes: usize) -> io::Result<&'static [AtomicU64]> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"))
}

pub(crate) fn detach_shared(_words: &'static [AtomicU64]) {}

pub(crate) fn take_abandoned(_path: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

#[inline(always)]
pub(crate) fn zero_if_cloned(room: usize) -> usize {
    room
}

#[inline]
pub(crate) fn leave_parents_recorder() {}
