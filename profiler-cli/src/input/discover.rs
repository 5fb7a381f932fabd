//! From what the user names to the files of each run.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::source::{Content, LOG_PREFIX, Source};
use super::{DEFAULT_FOLDER, DEFAULT_LOG, folder_of};
use crate::error::{Error, Result};

/// glog never rotates a smaller file.
const SMALLEST_ROTATED_BYTES: u64 = 1 << 20;

/// The files that one process wrote, in order.
#[derive(Clone, Debug)]
pub(crate) struct RunFiles(pub(super) Vec<Source>);

impl RunFiles {
    /// The last of them.
    pub(crate) fn path(&self) -> &Path {
        &self.0[self.0.len() - 1].name
    }

    /// The program's name, if the log has it.
    pub(crate) fn program(&self) -> Option<&str> {
        self.0[0].header().map(|header| header.program.as_str())
    }

    fn started_ns(&self) -> u128 {
        self.0[0].header().map(|header| header.run.into()).unwrap_or_else(|| {
            let modified = self.0[0].name.metadata().and_then(|metadata| metadata.modified());
            let age = modified.ok().and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
            age.map_or(0, |age| age.as_nanos())
        })
    }
}

/// The runs in a folder, oldest first.
pub(crate) fn runs_in(folder: &Path) -> Result<Vec<RunFiles>> {
    let mut runs = into_runs(logs_in(folder)?);
    // glog's names sort by time, and outlast the copying that changes a file's own time.
    match runs.iter().all(|run| run.0[0].header().is_none() && run.0[0].process_in_name().is_some())
    {
        true => runs.sort_by(|a, b| a.0[0].name.cmp(&b.0[0].name)),
        false => runs.sort_by_cached_key(RunFiles::started_ns),
    }
    Ok(runs)
}

/// Every run that `paths` name or hold a part of.
pub(super) fn runs_of(paths: &[PathBuf]) -> Result<Vec<RunFiles>> {
    let mut named = Vec::new();
    for path in paths {
        if path == "-" {
            named.push(Source::pipe(None));
            continue;
        }
        let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
        if metadata.is_dir() {
            named.extend(runs_in(path)?.into_iter().flat_map(|run| run.0));
        } else if metadata.is_file() {
            named.push(Source::file(&target_of(path))?);
        } else {
            named.push(Source::pipe(Some(path)));
        }
    }
    if named.iter().any(|source| source.content == Content::OpenCv) {
        named.retain(|source| source.content != Content::OpenCvThread);
    }
    let others = other_parts(&named);
    let mut seen = HashSet::new();
    named.extend(others);
    named.retain(|source| seen.insert(identity(source)));
    Ok(into_runs(named))
}

fn identity(source: &Source) -> Option<PathBuf> {
    source.path.as_ref().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()))
}

/// The file that a symlink leads to, whose name and neighbours tell of its run.
fn target_of(path: &Path) -> PathBuf {
    let beside = path.read_link().map(|target| path.with_file_name(target));
    match beside {
        Ok(target) if target.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) => target,
        Ok(_) => path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        Err(_) => path.to_owned(),
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    if error.kind() != std::io::ErrorKind::NotFound {
        return Error::at(path, error);
    }
    match path.read_link() {
        Ok(target) => {
            Error::at(path, format!("a dangling symlink: {} does not exist", target.display()))
        }
        Err(_) if path == DEFAULT_LOG || path == DEFAULT_FOLDER => Error::at(
            path,
            "no such file; run a program built with `--features profiler` here, or name a log",
        ),
        Err(_) => Error::at(path, "no such file or folder"),
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(|error| unreadable(folder, &error))?;
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    files.sort();
    Ok(files)
}

fn name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// The files with a log's name, or if there are none, those with a log's content.
fn logs_in(folder: &Path) -> Result<Vec<Source>> {
    let files = files_in(folder)?;
    let is_named = |path: &&PathBuf| {
        name_starts_with(path, LOG_PREFIX) || path.file_name() == Some("perf.INFO".as_ref())
    };
    let named = files.iter().filter(is_named).filter(|path| path.is_file());
    let mut logs: Vec<Source> =
        named.map(|path| Source::file(&target_of(path))).collect::<Result<_>>()?;
    if logs.is_empty() {
        let readable = files.iter().filter(|path| path.is_file());
        logs.extend(readable.filter_map(|path| Source::file(path).ok()));
        logs.retain(|log| !matches!(log.content, Content::Unknown | Content::OpenCvThread));
    }
    let mut seen = HashSet::new();
    logs.retain(|log| seen.insert(identity(log)));
    logs.sort_by(|a, b| a.name.cmp(&b.name));
    if logs.is_empty() {
        return Err(match files.iter().find(is_named).map(|link| (link, link.metadata())) {
            Some((link, Err(error))) => unreadable(link, &error),
            _ => Error::at(folder, "the folder holds no perf.INFO log and no OpenCV trace"),
        });
    }
    Ok(logs)
}

/// The rotated files beside `named` that belong to the same runs.
fn other_parts(named: &[Source]) -> Vec<Source> {
    let mut wanted: BTreeMap<&Path, Vec<&Source>> = BTreeMap::new();
    for source in named.iter().filter(|source| source.size.is_some()) {
        wanted.entry(folder_of(&source.name)).or_default().push(source);
    }
    let mut parts = Vec::new();
    for (folder, sources) in wanted {
        let process = |s: &&Source| s.header().map(|header| header.process).or(s.process_in_name());
        let processes: HashSet<u32> = sources.iter().filter_map(process).collect();
        let of_process = |path: &PathBuf| {
            let process = Source::pipe(Some(path)).process_in_name();
            process.is_some_and(|process| processes.contains(&process)) && path.is_file()
        };
        let files = files_in(folder).unwrap_or_default().into_iter().filter(of_process);
        let beside = into_runs(files.filter_map(|path| Source::file(&path).ok()).collect());
        let runs: HashSet<_> = sources.iter().filter_map(|source| run_of(source)).collect();
        let names: HashSet<_> = sources.iter().map(|source| source.name.file_name()).collect();
        let is_wanted = |part: &Source| match run_of(part) {
            Some(run) => runs.contains(&run),
            None => names.contains(&part.name.file_name()),
        };
        parts
            .extend(beside.into_iter().filter(|run| run.0.iter().any(is_wanted)).flat_map(|r| r.0));
    }
    parts
}

/// The file that `part`'s process has rotated to, if it has.
pub(super) fn part_after(part: &Source) -> Option<Source> {
    let process = part.header().map(|header| header.process).or(part.process_in_name())?;
    let files = files_in(folder_of(&part.name)).ok()?.into_iter();
    let of_process =
        files.filter(|path| Source::pipe(Some(path)).process_in_name() == Some(process));
    let place = |source: &Source| {
        let name = source.name.file_name().map(ToOwned::to_owned);
        source.header().map_or((0, name), |header| (header.part, None))
    };
    let parts = of_process.filter_map(|path| Source::file(&path).ok());
    parts.filter(|next| run_of(next) == run_of(part) && place(next) > place(part)).min_by_key(place)
}

fn run_of(source: &Source) -> Option<(u32, u64)> {
    source.header().map(|header| (header.process, header.run))
}

/// Groups files by run. Of two copies of a part, the first is kept.
fn into_runs(mut sources: Vec<Source>) -> Vec<RunFiles> {
    // glog's files go in the order of their names, in the places that they have.
    let is_glog = |source: &Source| source.header().is_none() && source.process_in_name().is_some();
    let mut sorted: Vec<Source> = sources.iter().filter(|s| is_glog(s)).cloned().collect();
    sorted.sort_by(|a, b| b.name.file_name().cmp(&a.name.file_name()));
    for (place, source) in sources.iter_mut().filter(|s| is_glog(s)).zip(sorted.into_iter().rev()) {
        *place = source;
    }
    let mut runs: Vec<RunFiles> = Vec::new();
    let mut latest: BTreeMap<(Option<u32>, Option<u64>), usize> = BTreeMap::new();
    for source in sources {
        let key = match run_of(&source) {
            Some((process, run)) => (Some(process), Some(run)),
            None => (source.process_in_name(), None),
        };
        let run = latest.get(&key).map(|run| &mut runs[*run].0);
        match run.filter(|run| continues(&run[run.len() - 1], &source)) {
            Some(run) => run.push(source),
            None => {
                latest.insert(key, runs.len());
                runs.push(RunFiles(vec![source]));
            }
        }
    }
    for RunFiles(parts) in runs.iter_mut().filter(|run| run.0[0].header().is_some()) {
        parts.sort_by_key(|part| part.header().map(|header| header.part));
        parts.dedup_by_key(|part| part.header().map(|header| header.part));
    }
    runs
}

/// Whether two files with the same process id, or none, are one run. In a container every run may
/// have the same id, and Apollo's header does not tell them apart.
fn continues(previous: &Source, next: &Source) -> bool {
    match (&previous.content, &next.content) {
        (Content::Ours(_), Content::Ours(_)) => true,
        (Content::Foreign { .. }, Content::Foreign { begins_mid_frame }) => {
            let is_full = previous.size >= Some(SMALLEST_ROTATED_BYTES);
            *begins_mid_frame || (is_full && next.process_in_name().is_some())
        }
        _ => false,
    }
}
