//! Folders and file systems.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::sys::{Descriptor, DiskSpace};

/// The names in `folder` that are text. Unlike std's listing, this keeps its descriptor out of the
/// host's way, and does not panic if the host closes it.
pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let descriptor = Descriptor::open(folder)?.take().ok_or(io::ErrorKind::Other)?.into_raw_fd();
    let mut names = Vec::new();
    // SAFETY: the stream takes over the descriptor, and is closed once. An entry's name is a C
    // string that lives until the next is read.
    unsafe {
        let stream = libc::fdopendir(descriptor);
        if stream.is_null() {
            let error = io::Error::last_os_error();
            libc::close(descriptor);
            return Err(error);
        }
        while let Some(entry) = std::ptr::NonNull::new(libc::readdir(stream)) {
            let name = CStr::from_ptr((&raw const (*entry.as_ptr()).d_name).cast());
            names.extend(name.to_str().map(str::to_owned));
        }
        libc::closedir(stream);
    }
    Ok(names)
}

/// The space on the file system of `folder`.
#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
pub(crate) fn disk_space(folder: &Path) -> Option<DiskSpace> {
    // On 32-bit glibc, the plain call fails for a large disk.
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    use libc::statvfs;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    use libc::statvfs64 as statvfs;

    let path = CString::new(folder.as_os_str().as_bytes()).ok()?;
    // SAFETY: all zeros are a valid `statvfs`, which the call only fills in.
    let facts = unsafe {
        let mut facts: statvfs = std::mem::zeroed();
        (statvfs(path.as_ptr(), &mut facts) == 0).then_some(facts)?
    };
    let bytes = |blocks| u64::saturating_mul(blocks, facts.f_frsize as u64);
    Some(DiskSpace { total: bytes(facts.f_blocks as u64), free: bytes(facts.f_bavail as u64) })
}
