//! `PROFILER_METRICS`: a file of Prometheus text for node_exporter's textfile collector.

mod access;
mod counters;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::replay::Replay;
use profiler_log::{Loss, folder};

use super::folders;
use crate::runtime::settings;
use crate::sys::{self, Descriptor};
use counters::Counters;

const INTERVAL_NS: u64 = 10_000_000_000;

/// The id of the first process that wrote metrics. A process that finds this set is a forked child.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

pub(super) struct Metrics {
    path: PathBuf,
    /// The sum of all statistics that have been reset. It is added back, because a Prometheus
    /// counter must never fall.
    before_resets: Counters,
    /// All that was dropped while recording.
    pub(super) dropped: Loss,
    /// The file as we last wrote it. It stays open and locked, so that other processes do not
    /// replace it.
    current: Option<Descriptor>,
    due_ns: u64,
    is_forked: bool,
    warned: bool,
}

impl Metrics {
    pub(super) fn new(path: &Path) -> Self {
        let first = FIRST_PROCESS.compare_exchange(0, std::process::id(), Relaxed, Relaxed);
        Self {
            path: path.to_owned(),
            before_resets: Counters::default(),
            dropped: Loss::default(),
            current: None,
            due_ns: 0,
            is_forked: first.is_err(),
            warned: false,
        }
    }

    /// Saves the statistics of `replay`. Call this just before they are reset.
    pub(super) fn carry_over(&mut self, replay: &Replay) {
        self.before_resets.add(replay.statistics());
    }

    /// Replaces the file if that is due, or if the run `is_ending`. `unwritten` is what the log has
    /// lost to failed writes.
    pub(super) fn publish(&mut self, replay: &Replay, unwritten: Loss, is_ending: bool) {
        let now_ns = replay.timebase.now_ns();
        if now_ns < self.due_ns && !is_ending {
            return;
        }
        self.due_ns = now_ns + INTERVAL_NS;
        let mut counters = self.before_resets.clone();
        counters.add(replay.statistics());
        self.before_resets.keep_names_of(&counters);
        let source = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let Err(error) = self.replace(&counters.to_text(&source, self.dropped, unwritten)) else {
            return;
        };
        // A forked child leaves the file to its parent without a warning. It takes the file over if
        // the parent ends, as a daemon's parent does.
        let is_expected = self.is_forked && error.kind() == ErrorKind::ResourceBusy;
        if !is_expected && !std::mem::replace(&mut self.warned, true) {
            super::warn(&format!("cannot write the metrics to {}: {error}", self.path.display()));
        }
    }

    /// Replaces the file in one step, so that a reader never sees half of it.
    fn replace(&mut self, text: &str) -> io::Result<()> {
        // Symlinks are resolved and devices refused, because the rename would replace them.
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        if fs::symlink_metadata(&path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let is_ours = self.current.as_ref().is_some_and(|current| current.is_at(&path));
        if !is_ours && sys::is_being_written(&path).unwrap_or(false) {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "another process is writing it"));
        }
        settings::fixed().map(folders::create_for_metrics).transpose()?;
        // node_exporter ignores the draft, because it reads only names that end in `.prom`.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let draft = path.with_file_name(format!(".{name}.{}.draft", std::process::id()));
        let _ = fs::remove_file(&draft);
        let replaced = self.replace_with_draft(&path, &draft, text);
        let _ = fs::remove_file(&draft);
        replaced
    }

    fn replace_with_draft(&mut self, path: &Path, draft: &Path, text: &str) -> io::Result<()> {
        let mut descriptor = Descriptor::new(folder::create_private_file(draft)?, draft)?;
        if !access::copy(path, descriptor.file()?) {
            // A new file would shut the collector out, so the old one is written over.
            self.current = None;
            let file = access::open_in_place(path)?;
            return write_over(self.current.insert(Descriptor::new(file, path)?), text);
        }
        write_over(&mut descriptor, text)?;
        // Not every Windows file system can replace a file that is open.
        if cfg!(windows) {
            self.current = None;
        }
        fs::rename(draft, path)?;
        self.current = Some(descriptor);
        Ok(())
    }
}

fn write_over(descriptor: &mut Descriptor, text: &str) -> io::Result<()> {
    descriptor.file_to_write()?.write_all(text.as_bytes())?;
    descriptor.file()?.set_len(text.len() as u64)
}
