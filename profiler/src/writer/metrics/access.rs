//! Who may read the metrics file: whoever could read the one that it replaces.

use std::fs::File;
use std::io;
use std::path::Path;

/// Gives `draft` the mode and the owners of the file at `path`. If there is none, all may read it.
/// Returns false if the draft would shut out someone who can read that file.
#[cfg(unix)]
pub(super) fn copy(path: &Path, draft: &File) -> bool {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    const READ_BY_ALL: u32 = 0o004;
    let old = path.metadata().ok();
    let mode = old.as_ref().map_or(0o644, |old| old.mode() & 0o777);
    let has_owners = old.zip(draft.metadata().ok()).is_none_or(|(old, new)| {
        // Hardened services are killed for changing a file's owner.
        let may_try = || !crate::sys::has_seccomp_filter();
        (old.uid(), old.gid()) == (new.uid(), new.gid())
            || may_try() && fchown(draft, Some(old.uid()), Some(old.gid())).is_ok()
    });
    let _ = draft.set_permissions(Permissions::from_mode(mode));
    has_owners || mode & READ_BY_ALL != 0
}

#[cfg(not(unix))]
pub(super) fn copy(_path: &Path, _draft: &File) -> bool {
    true
}

/// Opens the file at `path` for writing. Its owner, who is another user, could just have put a
/// symlink or a pipe in its place.
pub(super) fn open_in_place(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NOFOLLOW | libc::O_NONBLOCK,
    );
    options.write(true).open(path)
}
