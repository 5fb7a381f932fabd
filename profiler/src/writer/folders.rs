//! Creates our folders, and decides who may look into them.
//!
//! Logs hold values and the fields of spans, so a folder that we create for them is its owner's
//! alone. The metrics are there to be read, by a collector that usually runs as another user.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::path::Path;

use profiler_log::folder::SHIELDING_MODE;

use crate::runtime::Settings;

/// Creates `folder` and those above it, for logs or recorders, if they are missing.
pub(super) fn create_private(folder: &Path, settings: &Settings) -> io::Result<()> {
    // Some of these folders may also lie on the way to the metrics.
    let _ = create_for_metrics(settings);
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Creates the missing folders above the metrics file, for all to read whatever the umask says.
pub(super) fn create_for_metrics(settings: &Settings) -> io::Result<()> {
    let above = settings.metrics.iter().flat_map(|file| file.ancestors().skip(1));
    let missing: Vec<_> = above.take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            Ok(()) => set_mode(folder, if folder == settings.dir { SHIELDING_MODE } else { 0o755 }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Not every file system has modes, so this may do nothing.
#[cfg_attr(not(unix), allow(unused_variables))]
fn set_mode(folder: &Path, mode: u32) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(mode));
}
