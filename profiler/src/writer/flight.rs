//! Sets up a run's flight recorder, and removes it when the run ends.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use profiler_log::flight::{Description, FlightRecorder, Pointer, RECORDER_PREFIX, WHY_GONE};
use profiler_log::replay::Timebase;
use profiler_log::{Header, LocalTime};

use super::wall_clock::WallClock;
use super::{files, floor, folders, recovery};
use crate::runtime::Settings;
use crate::sys::{self, Clock};
use crate::transport::mirror;

const DEFAULT_DIR: &str = "/dev/shm";
/// How many names to try for each of the two files.
const ATTEMPTS: i64 = 100;

/// This run's flight recorder.
pub(super) struct Flight {
    pub(super) recorder: &'static FlightRecorder,
    /// The recorder's own file.
    file: PathBuf,
    /// The [`Pointer`] to that file, in the log folder.
    pointer: PathBuf,
    pointer_text: String,
    is_deleted: bool,
}

impl Flight {
    /// Recovers the recorders of dead runs, and sets up this run's. Returns `None` if no recorder
    /// is wanted, or if it cannot be set up, which also adds a warning.
    ///
    /// This runs before the first scope and not on the writer's thread. So a program that dies at
    /// once still has a recorder, and one that keeps dying leaves only its latest.
    pub(super) fn start(
        settings: &Settings,
        header: &Header,
        clock: Clock,
        wall_clock: &mut WallClock,
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        let bytes = Some(settings.config.recorder).filter(|&bytes| bytes > 0)?;
        let dir = settings.recorder_dir.as_deref().unwrap_or(DEFAULT_DIR.as_ref());
        // Two anchors, with the work below between them, give the counter's rate.
        let first_anchor = clock.anchor();
        recovery::adopt_or_remove_orphans(dir, &header.program, settings);
        recovery::recover_dead_runs(&settings.dir, warnings);
        let mut create = || {
            let _ = folders::create_private(dir, settings);
            let (file, words) = create_file(dir, header, FlightRecorder::size_for(bytes))?;
            let mut timebase = Timebase::new(first_anchor);
            timebase.advance_to(clock.anchor());
            let pointer = Pointer { recorder: file, header: header.clone() };
            Self::set_up(settings, &pointer, words, &timebase, wall_clock).inspect_err(|_| {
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

    /// Initialises the recorder in `words`, and writes the pointer to it.
    fn set_up(
        settings: &Settings,
        pointer: &Pointer,
        words: &'static [AtomicU64],
        timebase: &Timebase,
        wall_clock: &mut WallClock,
    ) -> io::Result<Self> {
        let now = wall_clock.local_seconds();
        let name_at =
            |second| settings.dir.join(pointer.file_name(LocalTime::from_seconds(second)));
        let path = (now..now + ATTEMPTS).map(name_at).find(|path| !path.exists());
        let path = path.ok_or(ErrorKind::AlreadyExists)?;
        let description = Description {
            header: pointer.header.clone(),
            format: settings.format(),
            max_file_bytes: files::initial_max_file_bytes(&settings.config),
            pointer: path.to_string_lossy().into_owned(),
        };
        let recorder = FlightRecorder::new(words, &description, timebase, wall_clock.offset_ns());
        let recorder =
            recorder.ok_or_else(|| io::Error::other("the log folder's path is too long"))?;
        let pointer_text = pointer.to_text(LocalTime::from_seconds(now));
        recovery::write_pointer(&path, &pointer_text, settings)?;
        let (recorder, file) = (&*Box::leak(Box::new(recorder)), pointer.recorder.clone());
        mirror::start(recorder);
        Ok(Self { recorder, file, pointer: path, pointer_text, is_deleted: false })
    }

    /// Puts the pointer back if it has been deleted, and warns once if the recorder has.
    pub(super) fn maintain(&mut self, settings: &Settings) {
        let is_gone = |path: &Path| matches!(path.try_exists(), Ok(false));
        if is_gone(&self.pointer) {
            let _ = recovery::write_pointer(&self.pointer, &self.pointer_text, settings);
        }
        if !self.is_deleted && is_gone(&self.file) {
            self.is_deleted = true;
            let file = self.file.display();
            super::warn(&format!("the flight recorder {file} has been deleted; {WHY_GONE}"));
        }
    }

    /// Removes the recorder and its pointer. Call this once the log is complete.
    pub(super) fn remove(&self) {
        self.recorder.retire();
        let _ = fs::remove_file(&self.pointer);
        let _ = fs::remove_file(&self.file);
    }
}

/// Creates and maps the recorder's file under a name that is not taken.
fn create_file(
    dir: &Path,
    header: &Header,
    bytes: usize,
) -> io::Result<(PathBuf, &'static [AtomicU64])> {
    floor::check(dir, bytes)?;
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
