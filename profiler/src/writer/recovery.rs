//! Recovers and removes the flight recorders that dead runs have left behind.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use profiler_log::flight::{Description, Pointer, Problem, Recording, has_recorder_name};

use crate::sys;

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
                let _ = fs::remove_file(path);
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
            let _ = fs::remove_file(&pointer.recorder);
            let _ = fs::remove_file(path);
        }
    }
}

/// Recovers one run, unless an earlier try never returned.
///
/// Recovery runs on the host's thread. If it kills the process, as by taking the last of a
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
        recording.recover(folder)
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

/// Removes the dead recorders in `dir` that nothing would ever recover: this program's recorders
/// that have no pointer, and any that were never used.
pub(super) fn remove_orphans(dir: &Path, program: &str) {
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    for path in files.map(|file| file.path()).filter(|path| has_recorder_name(path)) {
        let Ok(Some(file)) = sys::take_abandoned(&path) else { continue };
        let is_orphan = match Description::read(&file) {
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
