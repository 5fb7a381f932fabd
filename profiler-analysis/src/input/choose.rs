//! Chooses the run to read when the user names none, and tells the user which it is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use log::warn;
use profiler_log::LocalTime;

use super::discover::{Folder, RunFiles};
use crate::words::counted;
use crate::{Error, Result};

/// The folder that the profiler writes to, given the same environment.
pub fn default_folder() -> PathBuf {
    let mut named = ["PROFILER_DIR", "GLOG_log_dir"].into_iter().filter_map(std::env::var_os);
    named.find(|dir| !dir.is_empty()).unwrap_or("perf-logs".into()).into()
}

/// What a user calls a run: either one process, or all the processes of one `cargo nextest run`.
///
/// There is at least one process, and they are in the order in which they started.
#[derive(Clone, Debug)]
pub struct WholeRun(pub(super) Vec<RunFiles>);

/// Numbers the whole runs from 0, and returns the number that each of `processes` belongs to.
pub(super) fn number_runs(processes: &[RunFiles]) -> Vec<usize> {
    let mut test_runs = HashMap::new();
    let mut count = 0;
    let number = |process: &RunFiles| {
        let number =
            process.test_run().map_or(count, |id| *test_runs.entry(id.to_owned()).or_insert(count));
        count += usize::from(number == count);
        number
    };
    processes.iter().map(number).collect()
}

impl WholeRun {
    /// The newest run in `folder`.
    pub fn newest(folder: &Path) -> Result<Self> {
        Ok(Self::newest_and_earlier(folder)?.0)
    }

    /// Returns `[old, new]`: `new` is the newest run, and `old` the latest earlier run of the same
    /// program or tests.
    pub fn last_two(folder: &Path) -> Result<[Self; 2]> {
        let (new, earlier) = Self::newest_and_earlier(folder)?;
        match earlier.into_iter().rfind(|old| old.ran_the_same_as(&new)) {
            Some(old) => Ok([old, new]),
            None => {
                let what = match new.0[0].test_run() {
                    Some(_) => "these tests",
                    None => new.0[0].program().unwrap_or("the program"),
                };
                let cause = format!("only one run of {what}: run it again, or give OLD and NEW");
                Err(Error::at(folder, cause))
            }
        }
    }

    fn newest_and_earlier(folder: &Path) -> Result<(Self, Vec<Self>)> {
        if !folder.exists() {
            let advice = "run a program built with `--features profiler` here, or name a log";
            return Err(Error::at(folder, format!("no such folder; {advice}")));
        }
        let Folder { processes, empty, unreadable } = Folder::list(folder)?;
        let mut runs: Vec<Self> = Vec::new();
        for (number, process) in number_runs(&processes).into_iter().zip(processes) {
            runs.resize_with(runs.len().max(number + 1), || Self(Vec::new()));
            runs[number].0.push(process);
        }
        let newest = runs.pop().ok_or_else(|| Error::at(folder, "no runs in it"))?;
        // An old file that cannot be read does not matter, but a newer one may be the run that the
        // user wants.
        let written = newest.0.iter().map(|process| modified(process.path())).max().flatten();
        let is_later = |path: &Path| modified(path) >= written;
        if let Some((_, error)) = unreadable.into_iter().find(|(path, _)| is_later(path)) {
            return Err(error);
        }
        if let Some(path) = empty.iter().find(|path| is_later(path)) {
            warn!("{}: left out because it is empty, though it is newer", path.display());
        }
        Ok((newest, runs))
    }

    /// Whether both runs are of the same program, or have a test in common. Test runs are not
    /// matched by their programs, because a rebuild renames test binaries.
    fn ran_the_same_as(&self, other: &Self) -> bool {
        let (own, others) = (&self.0[0], &other.0[0]);
        match (own.test_run(), others.test_run()) {
            (None, None) => own.program() == others.program(),
            (Some(_), Some(_)) => {
                let tests: std::collections::HashSet<_> =
                    self.0.iter().map(RunFiles::test).collect();
                other.0.iter().any(|process| tests.contains(&process.test()))
            }
            _ => false,
        }
    }

    /// The run's name in messages and titles.
    pub(super) fn label(&self) -> String {
        let path = self.0[0].path().display();
        match self.0.len() {
            1 => path.to_string(),
            processes => format!("{path} and {} more", processes - 1),
        }
    }

    /// Tells the user which run this is. That goes to standard error, so that piped output is not
    /// affected. `role` starts the line.
    pub fn announce(&self, role: &str) {
        let first = &self.0[0];
        let process = first.process().map(|id| format!("process {id}"));
        let one: Vec<String> =
            first.program().map(str::to_owned).into_iter().chain(process).collect();
        let mut facts = one.join(", ");
        if first.test_run().is_some() {
            facts = format!(
                "a test run of {}, the first from {facts}",
                counted(self.0.len() as u64, "log")
            );
        }
        // Apollo's header has a local time in an unknown zone, so the file's modification time is
        // used for it.
        let event = if first.program().is_some() { "started" } else { "last written" };
        let since_1970 = Duration::from_nanos(first.started_ns() as u64);
        let at = LocalTime::from_seconds(since_1970.as_secs() as i64);
        let age = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH + since_1970);
        let age = age.map_or("in the future".to_owned(), ago);
        let comma = if facts.is_empty() { "" } else { ", " };
        warn!("{role} {facts}{comma}{event} {at} UTC ({age}): {}", first.path().display());
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn ago(age: Duration) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let fitting = units.into_iter().find(|(seconds, _)| age.as_secs() >= 2 * seconds);
    let (seconds, unit) = fitting.unwrap_or((1, "second"));
    format!("{} ago", counted(age.as_secs() / seconds, unit))
}
