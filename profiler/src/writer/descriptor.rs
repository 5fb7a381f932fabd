//! An open file whose descriptor the host may take away.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::sys;

/// A file that we write, marked as such for other processes.
///
/// A daemon closes descriptors that it did not open, and their numbers are then reused. One that is
/// no longer ours must be neither written nor closed.
pub(super) struct Descriptor {
    file: Option<File>,
    identity: Option<(u64, u64)>,
    is_marked: bool,
}

impl Descriptor {
    /// Takes over `file`, which has just been opened as `path`.
    ///
    /// Its number is the lowest free one: the very one that a daemon gets next, and possibly that
    /// of standard output. So it is kept for no longer than it takes to get a higher one.
    pub(super) fn new(file: File, path: &Path) -> io::Result<Self> {
        let moved = sys::duplicate_out_of_the_way(&file).ok();
        let identity = sys::file_identity(&fs::metadata(path)?);
        let [first, mut moved] =
            [Some(file), moved].map(|file| Self { file, identity, is_marked: false });
        Ok(if moved.is_ours() { moved } else { first })
    }

    /// The file, unless the host has closed it.
    pub(super) fn if_ours(&mut self) -> Option<&mut File> {
        if self.is_ours() && !self.is_marked {
            self.is_marked = self.file.as_ref().is_some_and(sys::mark_as_being_written);
        }
        self.file.as_mut()
    }

    /// Whether `path` leads to the file that was opened.
    pub(super) fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|it| sys::file_identity(&it) == self.identity)
    }

    fn is_ours(&mut self) -> bool {
        let is_same =
            |file: &File| file.metadata().is_ok_and(|it| sys::file_identity(&it) == self.identity);
        if !self.file.as_ref().is_some_and(is_same) {
            std::mem::forget(self.file.take());
        }
        self.file.is_some()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        self.is_ours();
        if let Some(file) = self.file.take() {
            sys::close(file);
        }
    }
}
