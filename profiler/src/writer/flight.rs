//! Sets up a run's flight recorder, after recovering those that dead runs have left.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use profiler_log::flight::{
    Description, FlightRecorder, Pointer, Problem, RECORDER_PREFIX, Recording, has_recorder_name,
};
use profiler_log::replay::Timebase;
use profiler_log::{Header, LocalTime};

use super::wall_clock::WallClock;
use crate::runtime::Settings;
use crate::sys::{self, Clock};
use crate::transport::mirror;

const DEFAULT_DIR: &str = "/dev/shm";
/// How many names to try.
const ATTEMPTS: i64 = 100;

/// This run's recorder, and its two files.
pub(super) struct Flight {
    pub(super) recorder: &'static FlightRecorder,
    file: PathBuf,
    pointer: PathBuf,
}

impl Flight {
    /// `None` if none is wanted, and with a warning if there can be none.
    ///
    /// It runs before the first scope and not on the writer's thread, so that a program that dies
    /// at once still has a recorder, and leaves only that one.
    pub(super) fn start(
        settings: &Settings,
        header: &Header,
        clock: Clock,
        wall_clock: &mut WallClock,
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        let bytes = Some(settings.config.recorder).filter(|&bytes| bytes > 0)?;
        let dir = settings.recorder_dir.as_deref().unwrap_or(DEFAULT_DIR.as_ref());
        let first_anchor = clock.anchor();
        recover_dead_runs(&settings.dir, warnings);
        remove_orphans(dir, &header.program);
        let mut create = || {
            let (file, words) = create_file(dir, header, FlightRecorder::size_for(bytes))?;
            let mut timebase = Timebase::new(first_anchor);
            timebase.advance_to(clock.anchor());
            let pointer = Pointer { recorder: file, header: header.clone() };
            Self::describe(settings, &pointer, words, &timebase, wall_clock).inspect_err(|_| {
                let _ = fs::remove_file(&pointer.recorder);
                sys::detach_shared(words);
            })
        };
        let warn = |cause: io::Error| {
            let dir = dir.display();
            warnings.push(format!(
                "cannot set up a flight recorder in {dir}: {cause}; going on without"
            ));
        };
        create().map_err(warn).ok()
    }

    fn describe(
        settings: &Settings,
        pointer: &Pointer,
        words: &'static [AtomicU64],
        timebase: &Timebase,
        wall_clock: &mut WallClock,
    ) -> io::Result<Self> {
        fs::create_dir_all(&settings.dir)?;
        let now = wall_clock.local_seconds();
        let name_at =
            |second| settings.dir.join(pointer.file_name(LocalTime::from_seconds(second)));
        let path = (now..now + ATTEMPTS).map(name_at).find(|path| !path.exists());
        let path = path.ok_or(ErrorKind::AlreadyExists)?;
        let crate::Config { max_file_size, max_dir_size, .. } = settings.config;
        let limits = [max_file_size, max_dir_size / 4].into_iter().filter(|&bytes| bytes > 0);
        let description = Description {
            header: pointer.header.clone(),
            format: settings.format(),
            max_file_bytes: limits.min().unwrap_or(u64::MAX),
            pointer: path.to_string_lossy().into_owned(),
        };
        let recorder = FlightRecorder::new(words, &description, timebase, wall_clock.offset_ns());
        let recorder =
            recorder.ok_or_else(|| io::Error::other("the log folder's path is too long"))?;
        let text = pointer.to_text(LocalTime::from_seconds(now));
        io::Write::write_all(&mut fs::File::create_new(&path)?, text.as_bytes())
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        let (recorder, file) = (&*Box::leak(Box::new(recorder)), pointer.recorder.clone());
        mirror::start(recorder);
        Ok(Self { recorder, file, pointer: path })
    }

    /// For a run whose log is complete.
    pub(super) fn remove(&self) {
        self.recorder.retire();
        let _ = fs::remove_file(&self.pointer);
        let _ = fs::remove_file(&self.file);
    }
}

fn create_file(
    dir: &Path,
    header: &Header,
    bytes: usize,
) -> io::Result<(PathBuf, &'static [AtomicU64])> {
    let _ = fs::create_dir_all(dir);
    for attempt in 0..ATTEMPTS {
        let path =
            dir.join(format!("{RECORDER_PREFIX}{}.{}.{attempt}", header.process, header.run));
        match sys::create_shared(&path, bytes) {
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::WouldBlock) => {}
            words => return Ok((path, words?)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// A recorder that cannot be recovered for now is kept, but only the newest such.
fn recover_dead_runs(folder: &Path, warnings: &mut Vec<String>) {
    let mut may_keep = true;
    for (path, pointer) in Pointer::all_in(folder).into_iter().rev() {
        let file = match sys::take_abandoned(&pointer.recorder) {
            Ok(Some(file)) => file,
            // After a restart of the machine. A run whose log is locked is in another container.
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
        let may_work_later = matches!(recovered, Err(Problem::Io(_) | Problem::OtherVersion));
        if !(may_work_later && std::mem::take(&mut may_keep)) {
            let _ = fs::remove_file(&pointer.recorder);
            let _ = fs::remove_file(path);
        }
    }
}

/// Recovery runs on the host's thread. If it is what ends the process, as by taking the last of a
/// container's memory, it must not end every later start too. So the file is read-only meanwhile.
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

fn is_running(folder: &Path, pointer: &Pointer) -> bool {
    let ending = format!(".{}", pointer.header.process);
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| {
        file.file_name().to_string_lossy().ends_with(&ending)
            && sys::is_being_written(&file.path()).unwrap_or(false)
    })
}

/// Removes the dead recorders that no log folder leads to: this program's, and those never used.
fn remove_orphans(dir: &Path, program: &str) {
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    for path in files.map(|file| file.path()).filter(|path| has_recorder_name(path)) {
        let Ok(Some(file)) = sys::take_abandoned(&path) else { continue };
        let is_orphan = match Description::read(&file) {
            Ok(it) if it.header.program != program => false,
            Ok(it) => match fs::metadata(&it.pointer) {
                // Its process died while it wrote the pointer, and so before its first scope.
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
