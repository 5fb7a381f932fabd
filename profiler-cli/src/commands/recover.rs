//! `perfinfo recover`.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use log::warn;
use profiler_analysis::input::{default_folder, folder_of, open_recorder};
use profiler_analysis::{Error, Result};
use profiler_log::flight::{Pointer, Problem, Recording, Terms, WHY_GONE};
use profiler_log::printable;

use crate::output::to_stdout;
use crate::status::ExitStatus;

/// How to wait for another `perfinfo` that is reading a recorder.
const LOCK_ATTEMPTS: usize = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// Complete dead runs' logs from their flight recorders, and free those
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Every command already reads a flight recorder. This puts what it holds on the disk, as the
program's next start would.

Examples:
  perfinfo recover                  the runs in the default folder
  perfinfo recover /var/log/rover")]
pub(crate) struct RecoverArgs {
    /// Log folders, or logs in them [default: PROFILER_DIR, GLOG_log_dir or perf-logs]
    #[arg(value_name = "FOLDER")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: &RecoverArgs) -> Result<ExitStatus> {
    let paths = if args.paths.is_empty() { vec![default_folder()] } else { args.paths.clone() };
    let (mut lines, mut failure) = (Vec::new(), None);
    for path in &paths {
        let is_folder = path.metadata().map_err(|error| Error::at(path, error))?.is_dir();
        let folder = if is_folder { path } else { folder_of(path) };
        let pointers = Pointer::all_in(folder);
        if pointers.is_empty() {
            lines.push(format!("{}: no run has left a flight recorder", folder.display()));
        }
        for (file, pointer) in pointers {
            let run = format!("{}, process {}", pointer.header.program, pointer.header.process);
            match recover(folder, &file, &pointer) {
                Ok(outcome) => lines.push(format!("{run}: {outcome}")),
                Err(problem) => {
                    let error =
                        Error::at(&pointer.recorder, format!("cannot recover {run}: {problem}"));
                    if let Some(Error::Message(earlier)) = failure.replace(error) {
                        warn!("{earlier}");
                    }
                }
            }
        }
    }
    to_stdout(|out| Ok(lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?))?;
    failure.map_or(Ok(ExitStatus::Pass), Err)
}

/// Recovers one run, and returns a description of the outcome.
fn recover(folder: &Path, pointer_file: &Path, pointer: &Pointer) -> Result<String, Problem> {
    let (path, file) = match open_recorder(pointer) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let recorder = pointer.recorder.display();
            return Ok(format!("its flight recorder is not at {recorder}; {WHY_GONE}"));
        }
        opened => opened?,
    };
    // Readers take a shared lock, so only the recorder's own process blocks this.
    if is_busy(file.try_lock_shared()) {
        return Ok("still running".to_owned());
    }
    if !wait_for_lock(&file) {
        return Err(std::io::Error::other("another process is reading it").into());
    }
    if !path.exists() {
        return Ok("recovered by another process just now".to_owned());
    }
    let terms = Terms { room: u64::MAX, is_secret: false };
    let recovered = Recording::read(&file).and_then(|it| it.recover(folder, terms));
    if !recovered.as_ref().is_err_and(Problem::is_worth_retrying) {
        // A pointer without its recorder would be reported as a loss.
        fs::remove_file(pointer_file)?;
        fs::remove_file(path)?;
    }
    match recovered {
        Err(Problem::Unused) => Ok("its flight recorder held nothing".to_owned()),
        recovered => Ok(format!("recovered into {}", recovered?.display())),
    }
}

fn is_busy(locked: Result<(), TryLockError>) -> bool {
    matches!(locked, Err(TryLockError::WouldBlock))
}

/// Takes the exclusive lock of `file`. Returns false if a reader keeps it for too long.
fn wait_for_lock(file: &File) -> bool {
    for _ in 0..LOCK_ATTEMPTS {
        if !is_busy(file.try_lock()) {
            return true;
        }
        std::thread::sleep(LOCK_PAUSE);
    }
    false
}
