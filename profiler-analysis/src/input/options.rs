//! What the user has said about the input.

use profiler_log::{Thread, printable};

use super::moment::Moment;
use super::progress::Progress;

/// The part of the input that a command looks at, and how it is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    pub last: Option<u64>,
    pub thread: Vec<String>,
    pub only: Vec<String>,
    pub max_memory: Option<u64>,
    /// Files and folders in which to look for the symbols of stacks.
    pub binaries: Vec<std::path::PathBuf>,
    /// A future's wall time replaces its busy time.
    pub by_wall: bool,
    /// The log is read as it grows, and so a flight recorder is left out.
    pub is_following: bool,
    pub on_progress: Option<fn(Progress)>,
}

impl Options {
    pub(super) fn progress(&self) -> fn(Progress) {
        self.on_progress.unwrap_or(drop)
    }

    pub fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.last.is_some()
    }

    /// Each filter that is set, as a flag with its value, such as `--from 1.5s`.
    pub(super) fn flags(&self) -> Vec<String> {
        let list = |items: &[String]| (!items.is_empty()).then(|| printable(&items.join(",")));
        let flags = [
            ("--from", self.from.map(|moment| moment.to_string())),
            ("--to", self.to.map(|moment| moment.to_string())),
            ("--last", self.last.map(|ns| Moment::IntoLog(ns).to_string())),
            ("--thread", list(&self.thread)),
            ("--only", list(&self.only)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?))).collect()
    }

    pub(super) fn keeps_thread(&self, thread: &Thread) -> bool {
        let fits = |wanted: &String| match wanted.strip_suffix('*') {
            Some(start) => thread.name.starts_with(start),
            None => **wanted == *thread.name || wanted.parse() == Ok(thread.id),
        };
        self.thread.is_empty() || self.thread.iter().any(fits)
    }
}
