//! The arguments that several commands share.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use profiler_analysis::Result;
use profiler_analysis::input::{Input, Moment, Options, is_log, parse_moment, parse_size};
use profiler_analysis::words::parse_time;

use crate::output::show_progress;

/// The logs and filters of a command. Flatten it last, because it starts a help heading.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct InputArgs {
    /// Logs, OpenCV traces, folders of them, or - for standard input [default: the newest run in
    /// PROFILER_DIR, GLOG_log_dir or perf-logs]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The same as FILE, as aperf spells it
    #[arg(short = 'f', long = "file", value_name = "FILE")]
    flagged_files: Vec<PathBuf>,
    /// Where stacks are shown: a file or a folder with the executables or debug files that ran
    #[arg(long = "binary", value_name = "PATH", value_parser = existing())]
    binaries: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

/// The part of the input that a command looks at.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterArgs {
    /// Leave out calls that ended before this: a time into the log (2s), or of day (14:03:05)
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    from: Option<Moment>,
    /// Leave out calls that began after this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    to: Option<Moment>,
    /// Keep only this much before the end of the log, or before --to, such as 60s
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "from")]
    last: Option<u64>,
    /// Keep only the threads with these ids or names; `pool-*` matches by the start
    #[arg(long, value_name = "THREAD", value_delimiter = ',')]
    thread: Vec<String>,
    /// Keep only these categories, modules or names, and none with a minus: io,app::net,-Tree::index
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Stop reading an input that needs more memory than this [default: 150M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    max_memory: Option<u64>,
}

impl FilterArgs {
    pub(crate) fn options(&self) -> Options {
        let Self { from, to, last, thread, only, max_memory } = self.clone();
        let on_progress = Some(show_progress as _);
        Options { from, to, last, thread, only, max_memory, on_progress, ..Options::default() }
    }
}

impl InputArgs {
    /// What the user named, which may be nothing.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        [&self.flagged_files[..], &self.files].concat()
    }

    pub(crate) fn options(&self) -> Options {
        Options { binaries: self.binaries.clone(), ..self.filter.options() }
    }

    pub(crate) fn open(&self) -> Result<Input> {
        Input::open(&self.paths(), &self.options())
    }
}

fn existing() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| path.metadata().map(|_| path))
}

/// Parses the value of `-o`, and refuses a file that could be read as input.
pub(crate) fn not_a_log() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match is_log(&path) {
        true => Err("-o would overwrite this log; to read it, leave out -o"),
        false => Ok(path),
    })
}
