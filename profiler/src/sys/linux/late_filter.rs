//! Notices a seccomp filter that the host puts on all its threads once the writer is running. Such
//! a filter may kill for opening a file, and its rules cannot be read.

use std::ffi::c_int;

use super::seccomp::restrictions;

/// The writer's [`restrictions`] when it began.
pub(super) struct FilterWatch([c_int; 2]);

impl FilterWatch {
    pub(super) fn start() -> Self {
        trim_heap();
        Self(restrictions())
    }

    pub(super) fn may_open_files(&self) -> bool {
        restrictions() == self.0
    }
}

/// glibc opens a file the first time that it shrinks the heap of any thread but the main one. This
/// brings that about now, so that no later `free` of ours does.
fn trim_heap() {
    /// Small enough to come from the heap. Three of them leave more than glibc keeps.
    const BYTES: usize = 100 << 10;
    if cfg!(target_env = "gnu") {
        // SAFETY: each block is freed once, and never used.
        unsafe {
            for block in std::hint::black_box([(); 3].map(|()| libc::malloc(BYTES))) {
                libc::free(block);
            }
        }
    }
}
