//! An open file of ours.
//!
//! On a thread with a private table of descriptors, that is all there is to it. On any other, the
//! host may close the descriptor and be given its number again. The descriptor is then checked
//! before each use, which leaves only the instant between the check and the use.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{close, duplicate_out_of_the_way, file_identity, has_private_descriptors};

pub(crate) struct Descriptor {
    /// `None` once the descriptor has been found to be no longer ours.
    file: Option<File>,
    /// The [`file_identity`] of the file that was opened.
    identity: Option<(u64, u64)>,
    is_marked: bool,
}

impl Descriptor {
    /// Takes over `file`, which has just been opened as `path`.
    ///
    /// A new descriptor has the lowest free number. That is the very one that a daemon would get
    /// next, and one that the host's allocator or panic hook may write to on our thread. So the
    /// file is moved to a higher number at once.
    pub(crate) fn new(file: File, path: &Path) -> io::Result<Self> {
        let moved = duplicate_out_of_the_way(&file).ok();
        let metadata = if has_private_descriptors() { file.metadata() } else { fs::metadata(path) };
        let identity = match metadata {
            Ok(metadata) => file_identity(&metadata),
            Err(error) => {
                moved.into_iter().chain([file]).for_each(close);
                return Err(error);
            }
        };
        let mut original = Self { file: Some(file), identity, is_marked: false };
        match moved {
            Some(moved) if original.is_ours(&moved) => {
                return Ok(Self { file: Some(moved), identity, is_marked: false });
            }
            // The number had already become the host's, and this copy would keep its file open.
            Some(moved) if moved.metadata().is_ok() => close(moved),
            moved => std::mem::forget(moved),
        }
        original.file()?;
        Ok(original)
    }

    /// Opens the file or folder at `path` for reading.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        // Somebody may have put a pipe in the file's place, and opening that would wait for ever.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        Self::new(options.read(true).open(path)?, path)
    }

    /// The file. Fails if the host has closed it.
    pub(crate) fn file(&mut self) -> io::Result<&mut File> {
        if !self.file.as_ref().is_some_and(|file| self.is_ours(file)) {
            std::mem::forget(self.file.take());
        }
        self.file.as_mut().ok_or_else(|| io::Error::other("the program has closed it"))
    }

    /// As [`Self::file`], and marks the file as being written, for other processes to see.
    pub(crate) fn file_to_write(&mut self) -> io::Result<&mut File> {
        self.is_marked = self.is_marked || super::mark_as_being_written(self.file()?);
        self.file()
    }

    /// Whether `path` leads to the file that was opened.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|it| file_identity(&it) == self.identity)
    }

    /// Gives the file to the caller, unless the host has closed it.
    pub(super) fn take(&mut self) -> Option<File> {
        self.file().ok()?;
        self.file.take()
    }

    fn is_ours(&self, file: &File) -> bool {
        has_private_descriptors()
            || file.metadata().is_ok_and(|it| file_identity(&it) == self.identity)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Some(file) = self.take() {
            close(file);
        }
    }
}
