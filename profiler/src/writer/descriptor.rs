//! An open file whose descriptor the host may close without our knowledge.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::sys;

/// A file that we write. It is marked as being written, for other processes to see.
///
/// A daemon closes descriptors that it did not open, and their numbers are then reused. We must
/// neither write to nor close a descriptor that is no longer ours.
pub(super) struct Descriptor {
    /// `None` once the descriptor has been found to be no longer ours.
    file: Option<File>,
    /// The [`sys::file_identity`] of the file that was opened.
    identity: Option<(u64, u64)>,
    is_marked: bool,
}

impl Descriptor {
    /// Takes over `file`, which has just been opened as `path`.
    ///
    /// A new descriptor has the lowest free number. That is the very one that a daemon would get
    /// next, and possibly that of standard output. So the file is moved to a higher number at once.
    pub(super) fn new(file: File, path: &Path) -> io::Result<Self> {
        let moved = sys::duplicate_out_of_the_way(&file).ok();
        let identity = sys::file_identity(&fs::metadata(path)?);
        let [original, mut moved] =
            [Some(file), moved].map(|file| Self { file, identity, is_marked: false });
        Ok(if moved.is_ours() { moved } else { original })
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

    /// Checks that the descriptor still refers to our file, and forgets it without closing if not.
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
