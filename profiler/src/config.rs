//! Settings given from code.

use std::path::PathBuf;

/// What a thread does when the buffers are full.
///
/// ```
/// let lossless = profiler::Config::new().overflow(profiler::Overflow::Block);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// Go on, and count the most frequent short calls without timing them.
    #[default]
    Drop,
    /// Wait for the writer, unless it has stopped making progress.
    Block,
}

/// How the log is stored. Both formats hold the same, and `perfinfo` reads both.
///
/// ```
/// let cheapest = profiler::Config::new().format(profiler::Format::Compact);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Apollo's perf.INFO, which `aperf` reads too.
    #[default]
    Text,
    /// A binary log that takes a few bytes a scope, and far less time to write and to read.
    Compact,
}

/// Several settings under one name. A setting that is given by itself wins over it.
///
/// ```
/// let left_on = profiler::Config::new().preset(profiler::Preset::Production);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// A compact log of the slow calls, in at most 2 GiB, with a flight recorder of 16 MiB on Linux,
    /// for 2% of the program's CPU time.
    Production,
}

/// Whether the profiler starts switched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Enable {
    On,
    Off,
    /// Off, but with a writer that listens to `perfinfo set`.
    Standby,
}

impl From<bool> for Enable {
    fn from(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }
}

/// A limit overall and for some categories. 0 is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    /// `None` for the setting's default.
    pub(crate) overall: Option<u32>,
    pub(crate) by_category: Vec<(String, u32)>,
}

/// Settings for [`init`](crate::init). Each method stands for an environment variable, which
/// overrides it.
///
/// ```
/// let config = profiler::Config::new()
///     .dir("/var/log/rover")
///     .only("io,app::net")
///     .category_depth("mylib", 1)
///     .buffer(16 << 20);
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass it to `profiler::init`"]
pub struct Config {
    /// The names of the methods that have been called. A preset leaves their settings alone.
    pub(crate) chosen: Vec<&'static str>,
    pub(crate) preset: Option<Preset>,
    pub(crate) enable: Enable,
    /// In percent; 0 for no budget.
    pub(crate) overhead: f64,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) log: bool,
    pub(crate) format: Format,
    pub(crate) keep: String,
    pub(crate) summary: Option<bool>,
    pub(crate) only: String,
    pub(crate) depth: Limits,
    pub(crate) max_children: Limits,
    pub(crate) overflow: Overflow,
    pub(crate) buffer: u64,
    pub(crate) max_file_size: u64,
    pub(crate) max_files: u32,
    pub(crate) max_dir_size: u64,
    pub(crate) recorder: u64,
    pub(crate) recorder_dir: Option<PathBuf>,
    pub(crate) metrics: Option<PathBuf>,
    pub(crate) sync: bool,
    pub(crate) counter: bool,
    pub(crate) fence: bool,
    pub(crate) thread_states: bool,
    pub(crate) stacks: bool,
    pub(crate) itt: bool,
    pub(crate) itt_parent: bool,
    pub(crate) itt_thread_names: bool,
    pub(crate) itt_frame: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty) |$config:ident| $set:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $value: $type) -> Self {
            self.chosen.push(stringify!($name));
            let $config = &mut self;
            $set;
            self
        }
    )*};
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            chosen: Vec::new(),
            preset: None,
            enable: Enable::On,
            overhead: 0.0,
            dir: None,
            log: true,
            format: Format::Text,
            keep: String::new(),
            summary: None,
            only: String::new(),
            depth: Limits::default(),
            max_children: Limits::default(),
            overflow: Overflow::Drop,
            buffer: 64 << 20,
            max_file_size: 512 << 20,
            max_files: 8,
            max_dir_size: 0,
            recorder: 0,
            recorder_dir: None,
            metrics: None,
            sync: false,
            counter: true,
            fence: false,
            thread_states: true,
            stacks: true,
            itt: true,
            itt_parent: false,
            itt_thread_names: true,
            itt_frame: None,
        }
    }

    setters! {
        /// `PROFILER_ENABLE`: whether to start switched on.
        enable(on: bool) |config| config.enable = on.into();
        /// `PROFILER_PRESET`: defaults for several other settings.
        preset(preset: Preset) |config| config.preset = Some(preset);
        /// `PROFILER_OVERHEAD`: the profiler's budget in percent of the program's CPU time; 0 for none.
        overhead(percent: f64) |config| config.overhead = percent;
        /// `PROFILER_DIR`: where logs go.
        dir(dir: impl Into<PathBuf>) |config| config.dir = Some(dir.into());
        /// `PROFILER_LOG`: whether to write a file.
        log(on: bool) |config| config.log = on;
        /// `PROFILER_FORMAT`: how the log is stored.
        format(format: Format) |config| config.format = format;
        /// `PROFILER_KEEP`: which calls are written one by one, as in `slow,tick>5ms`.
        keep(list: impl Into<String>) |config| config.keep = list.into();
        /// `PROFILER_SUMMARY`: whether to print the table at exit.
        summary(on: bool) |config| config.summary = Some(on);
        /// `PROFILER_ONLY`: categories, paths or names, as in `io,app::net,-Tree::index`.
        only(list: impl Into<String>) |config| config.only = list.into();
        /// `PROFILER_DEPTH`: the deepest level recorded; 0 for no limit.
        depth(levels: u32) |config| config.depth.overall = Some(levels);
        /// `PROFILER_MAX_CHILDREN`: children written per parent and second; 0 for no limit.
        max_children(children: u32) |config| config.max_children.overall = Some(children);
        /// `PROFILER_OVERFLOW`: what to do when the buffers are full.
        overflow(overflow: Overflow) |config| config.overflow = overflow;
        /// `PROFILER_BUFFER`: the size of all buffers together, from 64 KiB to 1 GiB.
        buffer(bytes: u64) |config| config.buffer = bytes;
        /// `PROFILER_MAX_FILE_SIZE`: when to rotate; 0 for never.
        max_file_size(bytes: u64) |config| config.max_file_size = bytes;
        /// `PROFILER_MAX_FILES`: how many of this process's files to keep; 0 for all.
        max_files(files: u32) |config| config.max_files = files;
        /// `PROFILER_MAX_DIR_SIZE`: a cap on all logs in the folder, earlier runs' too; 0 for none.
        max_dir_size(bytes: u64) |config| config.max_dir_size = bytes;
        /// `PROFILER_RECORDER`: the size of a flight recorder, from 1M to 1G; 0 for none.
        recorder(bytes: u64) |config| config.recorder = bytes;
        /// `PROFILER_RECORDER_DIR`: where the flight recorder lives, if not in `/dev/shm`.
        recorder_dir(dir: impl Into<PathBuf>) |config| config.recorder_dir = Some(dir.into());
        /// `PROFILER_METRICS`: a file of Prometheus text, replaced every 10 s and at exit.
        metrics(file: impl Into<PathBuf>) |config| config.metrics = Some(file.into());
        /// `PROFILER_SYNC`: whether to run `sync` closures.
        sync(on: bool) |config| config.sync = on;
        /// `PROFILER_COUNTER`: whether to use the CPU's counter where it can be trusted.
        counter(on: bool) |config| config.counter = on;
        /// `PROFILER_FENCE`: whether to let earlier instructions finish before each stamp.
        fence(on: bool) |config| config.fence = on;
        /// `PROFILER_THREAD_STATES`: whether to ask the kernel if a thread was running, runnable or
        /// blocked.
        thread_states(on: bool) |config| config.thread_states = on;
        /// `PROFILER_STACKS`: whether to take the stacks of stalled threads. It needs the feature
        /// `stacks`.
        stacks(on: bool) |config| config.stacks = on;
        /// `PROFILER_ITT`: whether to forward to a collector that is attached.
        itt(on: bool) |config| config.itt = on;
        /// `PROFILER_ITT_PARENT`: whether to pass task and parent ids.
        itt_parent(on: bool) |config| config.itt_parent = on;
        /// `PROFILER_ITT_THREAD_NAMES`: whether to pass thread names.
        itt_thread_names(on: bool) |config| config.itt_thread_names = on;
        /// `PROFILER_ITT_FRAME`: the scope that VTune should see as a frame.
        itt_frame(scope: impl Into<String>) |config| config.itt_frame = Some(scope.into());
    }

    /// `PROFILER_ENABLE=standby`: start switched off, but listen to `perfinfo set`.
    pub fn standby(self) -> Self {
        Self { enable: Enable::Standby, ..self }
    }

    /// `PROFILER_DEPTH=category=levels`: how deep scopes of one category may nest.
    pub fn category_depth(mut self, category: impl Into<String>, levels: u32) -> Self {
        self.depth.by_category.push((category.into(), levels));
        self
    }

    /// `PROFILER_MAX_CHILDREN=category=children`: a separate limit for children of one category.
    pub fn category_max_children(mut self, category: impl Into<String>, children: u32) -> Self {
        self.max_children.by_category.push((category.into(), children));
        self
    }
}
