//! Recovers and removes the flight recorders that dead runs have left behind.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use profiler_log::flight::{
    Description, Pointer, Problem, Recording, Terms, WHY_GONE, has_recorder_name,
};
use profiler_log::{LocalTime, folder};

use super::{floor, folders};
use crate::runtime::Settings;
use crate::sys::{self, Descriptor};

/// Completes the log of each dead run in `folder`, and removes its recorder.
///
/// A recorder that might be recovered later is kept. Only the newest such recorder is, so that they
/// cannot pile up in memory.
pub(super) fn recover_dead_runs(folder: &Path, warnings: &mut Vec<String>) {
    let mut may_keep = true;
    for (path, pointer) in Pointer::all_in(folder).into_iter().rev() {
        let file = match sys::take_abandoned(&pointer.recorder) {
            Ok(Some(file)) => file,
            // The recorder is gone, as it is after a restart of the machine. But if the run's log
            // is locked, the run is alive in another container, which has its own shared memory.
            Err(error) if error.kind() == ErrorKind::NotFound && !is_running(folder, &pointer) => {
                // A run that has just ended has removed its pointer first.
                if fs::remove_file(path).is_ok() {
                    let (process, recorder) = (pointer.header.process, pointer.recorder.display());
                    warnings.push(format!(
                        "the flight recorder of process {process} is not at {recorder}; {WHY_GONE}"
                    ));
                }
                continue;
            }
            _ => continue,
        };
        let recovered = recover_once(&file, folder);
        if let Some(problem) = recovered.as_ref().err().filter(|it| !matches!(it, Problem::Unused))
        {
            let process = pointer.header.process;
            warnings.push(format!(
                "cannot recover the flight recorder of process {process}: {problem}"
            ));
        }
        let may_work_later = recovered.as_ref().is_err_and(Problem::is_worth_retrying);
        if !(may_work_later && std::mem::take(&mut may_keep)) {
            let _ = fs::remove_file(path);
            let _ = fs::remove_file(&pointer.recorder);
        }
    }
}

/// Recovers one run, unless an earlier try never returned.
///
/// Recovery runs in the host's process. If it kills the process, as by taking the last of a
/// container's memory, it must not kill every later start too. So the file is made read-only during
/// the try, and a file that is found read-only is not tried again.
fn recover_once(file: &fs::File, folder: &Path) -> Result<PathBuf, Problem> {
    let metadata = file.metadata()?;
    let (usual, mut marked) = (metadata.permissions(), metadata.permissions());
    if usual.readonly() {
        return Err(io::Error::other("an earlier try did not end; run `perfinfo recover`").into());
    }
    if sys::memory_left().is_some_and(|left| left as u64 / 4 < metadata.len()) {
        return Err(io::Error::from(ErrorKind::OutOfMemory).into());
    }
    marked.set_readonly(true);
    file.set_permissions(marked)?;
    let recovered = std::panic::catch_unwind(|| {
        let mut recording = Recording::read(file)?;
        let limit = &mut recording.description.max_file_bytes;
        *limit = (sys::max_file_bytes() / 2).min(*limit);
        recording.recover(
            folder,
            Terms { room: floor::room_in(folder), is_secret: sys::is_privileged() },
        )
    });
    let _ = file.set_permissions(usual);
    recovered.unwrap_or(Err(Problem::Damaged))
}

/// Whether a living process is writing a log of the run that `pointer` belongs to.
fn is_running(folder: &Path, pointer: &Pointer) -> bool {
    let ending = format!(".{}", pointer.header.process);
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| {
        file.file_name().to_string_lossy().ends_with(&ending)
            && sys::is_being_written(&file.path()).unwrap_or(false)
    })
}

/// Writes the file of a [`Pointer`] in the log folder, which it creates if need be.
pub(super) fn write_pointer(path: &Path, text: &str, settings: &Settings) -> io::Result<()> {
    folders::create_private(&settings.dir, settings)?;
    let mut descriptor = Descriptor::new(folder::create_log(path, sys::is_privileged())?, path)?;
    let written = descriptor.file().and_then(|file| file.write_all(text.as_bytes()));
    written.inspect_err(|_| drop(fs::remove_file(path)))
}

/// Looks for dead recorders in `dir` that have no pointer. Those of our log folder get it back.
/// This program's others are removed, because nothing would ever recover them, and so are any that
/// were never used.
pub(super) fn adopt_or_remove_orphans(dir: &Path, program: &str, settings: &Settings) {
    let is_ours_and_missing =
        |pointer: &Path| pointer.parent() == Some(&settings.dir) && !pointer.exists();
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    for path in files.map(|file| file.path()).filter(|path| has_recorder_name(path)) {
        let Ok(Some(file)) = sys::take_abandoned(&path) else { continue };
        let is_orphan = match Description::read(&file) {
            Ok(it) if is_ours_and_missing(it.pointer.as_ref()) => {
                let pointer = Pointer { recorder: path.clone(), header: it.header };
                let text = pointer.to_text(LocalTime::from_seconds(0));
                // If the folder cannot be written, recorders must not pile up in memory.
                let written = write_pointer(it.pointer.as_ref(), &text, settings);
                written.is_err_and(|error| error.kind() != ErrorKind::AlreadyExists)
            }
            Ok(it) if it.header.program != program => false,
            Ok(it) => match fs::metadata(&it.pointer) {
                // An empty pointer means that the process died before its first scope.
                Ok(pointer) => pointer.len() == 0 && fs::remove_file(&it.pointer).is_ok(),
                Err(error) => error.kind() == ErrorKind::NotFound,
            },
            Err(problem) => matches!(problem, Problem::Unused),
        };
        if is_orphan {
            let _ = fs::remove_file(path);
        }
    }
}
