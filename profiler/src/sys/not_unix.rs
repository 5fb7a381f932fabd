//! `unix` for systems without forks, signals and numbered descriptors.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::Path;

pub(super) fn register_fork_hooks() {}

pub(super) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}

/// Runs `work` and puts Windows' last error back, since the host may be about to read it.
#[inline]
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(windows)]
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetLastError() -> u32;
        safe fn SetLastError(code: u32);
    }
    #[cfg(windows)]
    return {
        let (before, result) = (GetLastError(), work());
        SetLastError(before);
        result
    };
    #[cfg(not(windows))]
    return work();
}

pub(crate) fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn duplicate_out_of_the_way(file: &File) -> io::Result<File> {
    file.try_clone()
}

pub(crate) fn close(_file: File) {}

pub(crate) fn file_identity(_metadata: &Metadata) -> Option<(u64, u64)> {
    None
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(target, link);
    #[cfg(not(windows))]
    return Err(io::Error::other(format!("cannot link {link:?} to {target:?} here")));
}
