//! Operations on a log folder that both the writer and `perfinfo` need.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

/// The mode of a log folder that we create and that all must be able to read, because it holds the
/// metrics file too. The sticky bit, which means nothing else where only the owner may write,
/// tells later runs to keep the logs private.
pub const SHIELDING_MODE: u32 = 0o1755;

/// Creates a file in a log folder. It is its owner's alone if it `is_secret`, if anyone may write
/// to the folder, or if that has the [`SHIELDING_MODE`]. Otherwise the umask decides.
pub fn create_log(path: &Path, is_secret: bool) -> io::Result<File> {
    if is_secret || is_in_open_folder(path) {
        create_private_file(path)
    } else {
        File::create_new(path)
    }
}

/// Creates a file for writing that is its owner's alone.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    private_options().write(true).open(path)
}

/// Options that create a file which is its owner's alone.
pub fn private_options() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create_new(true);
    options
}

#[cfg(unix)]
fn is_in_open_folder(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    const WRITTEN_BY_ALL: u32 = 0o002;
    let mode = path.with_file_name(".").metadata().map(|folder| folder.mode());
    mode.map_or(true, |mode| mode & WRITTEN_BY_ALL != 0 || mode & 0o1777 == SHIELDING_MODE)
}

#[cfg(not(unix))]
fn is_in_open_folder(_path: &Path) -> bool {
    false
}

/// The result of [`update_link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkOutcome {
    /// The link was set, or the system would not make one: not every file system has symlinks.
    Done,
    /// Something that is not a symlink has the link's name, and was left alone.
    NameIsTaken,
}

/// Points the symlink `link` at `log`, which is in the same folder.
///
/// An existing link is replaced in one step, so that a reader never finds it missing.
pub fn update_link(link: &Path, log: &Path) -> LinkOutcome {
    let target = Path::new(log.file_name().unwrap_or_default());
    if symlink(target, link).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        if !link.is_symlink() {
            return LinkOutcome::NameIsTaken;
        }
        let staged = log.with_file_name(format!(".{}.link", target.display()));
        // A process that was killed just here may have left the staged link.
        let _ = fs::remove_file(&staged);
        if symlink(target, &staged).is_ok() && fs::rename(&staged, link).is_err() {
            let _ = fs::remove_file(staged);
        }
    }
    LinkOutcome::Done
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

#[cfg(not(any(unix, windows)))]
fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// Whether any process has the file at `path` open for writing. Windows then refuses to open it
/// for a reader that will not share it with writers.
#[cfg(windows)]
pub fn is_open_for_writing(path: &Path) -> io::Result<bool> {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_DELETE: u32 = 1 | 4;
    const SHARING_VIOLATION: i32 = 32;
    match fs::File::options().read(true).share_mode(SHARE_READ_AND_DELETE).open(path) {
        Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => Ok(true),
        opened => opened.map(|_| false),
    }
}
