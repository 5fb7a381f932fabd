//! The settings in force. `init` or the first scope *fixes* them, after which only the
//! [`live`](super::live) ones change.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use once_cell::race::OnceBox;
use profiler_log::replay::Keep;

use super::live::{History, Live};
use super::{environment, switch};
use crate::config::{Enable, Limits};
use crate::{Config, Error, sys};

const MIN_BUFFER: u64 = 64 << 10;
const MAX_BUFFER: u64 = 1 << 30;

/// A `OnceBox` never blocks, so neither a forked child nor an instrumented allocator can hang on
/// it.
static SETTINGS: OnceBox<Settings> = OnceBox::new();

pub(crate) struct Settings {
    /// The host's configuration, overridden by the environment's variables, as it was at the start.
    pub(crate) config: Config,
    /// The log folder. The path is absolute, because a daemon changes its working directory.
    pub(crate) dir: PathBuf,
    /// The file of `PROFILER_METRICS`, also absolute.
    pub(crate) metrics: Option<PathBuf>,
    /// The folder of `PROFILER_RECORDER_DIR`, also absolute.
    pub(crate) recorder_dir: Option<PathBuf>,
    /// `PROFILER_BUFFER`, or less if the host's limits leave little room.
    pub(crate) buffer_bytes: usize,
    pub(crate) history: History,
    /// The executable's name. The writer must not look it up itself: on Windows that can need the
    /// loader's lock, which a thread that unloads a DLL holds while it waits for the writer.
    pub(crate) program: String,
    /// The id of the `cargo nextest run` that this process is a part of. Empty outside nextest.
    pub(crate) test_run: String,
    /// The test that nextest started this process for. Empty outside nextest.
    pub(crate) test: String,
    warnings: Vec<String>,
    warned: AtomicBool,
    /// Whether the limit on depth has been put in force.
    has_begun: AtomicBool,
}

impl Settings {
    fn new(mut config: Config) -> Self {
        let mut warnings = environment::apply_to(&mut config);
        if let Err(item) = Keep::parse(&config.keep) {
            warnings.push(format!("ignoring keep({item:?}): it takes {}", environment::KEEP_TAKES));
        }
        if !(0.0..=100.0).contains(&config.overhead) {
            let (percent, takes) =
                (std::mem::take(&mut config.overhead), environment::OVERHEAD_TAKES);
            warnings.push(format!("ignoring overhead({percent}): it takes {takes}"));
        }
        let dir = config.dir.clone().unwrap_or_else(|| "perf-logs".into());
        let variable = |name| {
            environment::variable(name).and_then(|it| it.into_string().ok()).unwrap_or_default()
        };
        let test = ["NEXTEST_BINARY_ID", "NEXTEST_TEST_NAME"].map(variable).join(" ");
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        // Only a thread of ours measures how much of a limit is used, and a program that starts
        // switched off is to have none.
        let left = match sys::memory_left() {
            Some(_) if config.enable != Enable::Off => {
                sys::with_private_descriptors(sys::memory_left)
            }
            unmeasured => unmeasured,
        };
        let affordable = left.map_or(u64::MAX, |left| (left / sys::MEMORY_SHARE) as u64);
        let program = std::env::current_exe().unwrap_or_default();
        Self {
            program: program.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            test_run: variable("NEXTEST_RUN_ID"),
            test: test.trim().to_owned(),
            dir: absolute(dir),
            metrics: config.metrics.clone().map(absolute),
            recorder_dir: config.recorder_dir.clone().map(absolute),
            buffer_bytes: config.buffer.min(affordable).clamp(MIN_BUFFER, MAX_BUFFER) as usize,
            history: History::new(config.clone()),
            config,
            warnings,
            warned: AtomicBool::new(false),
            has_begun: AtomicBool::new(false),
        }
    }

    pub(crate) fn format(&self) -> profiler_log::Format {
        match self.config.format {
            crate::Format::Text => profiler_log::Format::Text,
            crate::Format::Compact => profiler_log::Format::Compact,
        }
    }

    /// The settings that can change, as they are now.
    #[inline]
    pub(crate) fn live(&self) -> &Live {
        self.history.current()
    }

    pub(crate) fn wants_summary(&self) -> bool {
        self.config.summary.unwrap_or_else(|| std::io::stderr().is_terminal())
    }

    /// The warnings about bad settings. Only the first call returns them, so they are printed once.
    pub(crate) fn take_warnings(&self) -> Vec<String> {
        if self.warned.swap(true, Relaxed) { Vec::new() } else { self.warnings.clone() }
    }
}

impl Limits {
    /// The limit that is set for `category`. If the list names it twice, the last entry counts.
    pub(crate) fn of_category(&self, category: &str) -> Option<u32> {
        self.by_category.iter().rfind(|(name, _)| name == category).map(|&(_, limit)| limit)
    }
}

/// Returns the settings, after fixing them from the environment if they are not fixed yet.
pub(crate) fn get_or_fix() -> &'static Settings {
    let settings = SETTINGS.get_or_init(|| Box::new(Settings::new(Config::new())));
    switch::start_as(settings.config.enable);
    // The writer may change the limit, but it does not start before this has been done.
    if !settings.has_begun.load(Acquire) {
        switch::set_max_depth(settings.config.depth.overall);
        settings.has_begun.store(true, Release);
    }
    settings
}

/// The settings, or `None` if they are not fixed yet.
pub(crate) fn fixed() -> Option<&'static Settings> {
    SETTINGS.get()
}

/// Fixes the settings from `config` and the environment. Fails if they are already fixed.
pub(crate) fn fix(config: Config) -> Result<(), Error> {
    SETTINGS.set(Box::new(Settings::new(config))).map_err(|_| Error::AlreadyStarted)?;
    get_or_fix();
    Ok(())
}

/// What the settings would be if a scope fixed them now.
pub(crate) fn provisional() -> Config {
    let mut config = Config::new();
    environment::apply_to(&mut config);
    config
}

/// Whether `sync` closures are to run.
#[inline]
pub(crate) fn syncs() -> bool {
    fixed().is_some_and(|settings| settings.config.sync)
}
