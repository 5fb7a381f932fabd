//! Finds the files of each run, from the paths that the user names.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use profiler_log::flight::POINTER_PREFIX;
use profiler_log::{FileState, Format};

use super::source::{Content, Source, is_log};
use crate::{Error, Result};

/// glog never rotates a smaller file.
const SMALLEST_ROTATED_BYTES: u64 = 1 << 20;

/// The files that one process wrote, in order. The list is never empty. A pointer to a flight
/// recorder comes last.
#[derive(Clone, Debug)]
pub(super) struct RunFiles(pub(super) Vec<Source>);

impl RunFiles {
    /// The name of the run's last log file, or of its pointer if it has no log.
    pub(super) fn path(&self) -> &Path {
        let log = self.0.iter().rfind(|file| !matches!(file.content, Content::Recorder(_)));
        &log.unwrap_or(&self.0[0]).name
    }

    /// The program's name, if the log has it.
    pub(super) fn program(&self) -> Option<&str> {
        self.0[0].header().map(|header| header.program.as_str())
    }

    pub(super) fn process(&self) -> Option<u32> {
        self.0[0].process()
    }

    /// The id of the test run that the process was a part of.
    pub(super) fn test_run(&self) -> Option<&str> {
        self.0[0].header().map(|header| header.test_run.as_str()).filter(|id| !id.is_empty())
    }

    /// The test that the process ran. Empty outside a test run.
    pub(super) fn test(&self) -> &str {
        self.0[0].header().map_or("", |header| &header.test)
    }

    /// Whether the header of the last file says that the process has not ended normally.
    pub(super) fn lacks_end(&self) -> bool {
        self.0[self.0.len() - 1].header().is_some_and(|header| header.state != FileState::Done)
    }

    /// When the run started, in nanoseconds since 1970. For a log without our header, this is its
    /// first file's modification time.
    pub(super) fn started_ns(&self) -> u128 {
        self.0[0].header().map(|header| header.run.into()).unwrap_or_else(|| {
            let modified = self.0[0].name.metadata().and_then(|metadata| metadata.modified());
            let age = modified.ok().and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
            age.map_or(0, |age| age.as_nanos())
        })
    }
}

/// The logs in a folder.
pub(super) struct Folder {
    /// Oldest first. There is at least one.
    pub(super) processes: Vec<RunFiles>,
    /// Files with a log's name and nothing in them, such as logrotate leaves.
    pub(super) empty: Vec<PathBuf>,
    /// Files with a log's name that cannot be read, and why.
    pub(super) unreadable: Vec<(PathBuf, Error)>,
}

impl Folder {
    /// Lists the files that are named like logs. If there are none, lists the files whose contents
    /// look like logs.
    pub(super) fn list(folder: &Path) -> Result<Self> {
        let files = files_in(folder)?;
        let (mut logs, mut empty, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for path in files.iter().filter(|path| has_log_name(path) && path.is_file()) {
            match Source::file(&target_of(path)) {
                Ok(file) if file.content == Content::Empty => empty.push(file.name),
                Ok(file) => logs.push(file),
                // Rotation has deleted the file since the folder was listed.
                Err(_) if !path.exists() => {}
                Err(error) => failed.push((path.clone(), error)),
            }
        }
        if logs.is_empty() && failed.is_empty() {
            let readable = files.iter().filter(|path| path.is_file());
            logs.extend(readable.filter_map(|path| Source::file(path).ok()));
            logs.retain(|log| log.content.is_log() && log.content != Content::OpenCvThread);
        }
        if logs.is_empty() {
            let dangling = files.iter().filter(|path| has_log_name(path));
            let mut dangling =
                dangling.filter_map(|link| Some(unreadable(link, &link.metadata().err()?)));
            let cause = failed.pop().map(|(_, error)| error).or_else(|| dangling.next());
            return Err(cause.unwrap_or_else(|| match empty.first() {
                Some(file) => Error::at(file, "no scopes in it: it is empty"),
                None => Error::at(folder, "the folder holds no perf.INFO log and no OpenCV trace"),
            }));
        }
        let mut seen = HashSet::new();
        logs.retain(|log| seen.insert(identity(log)));
        logs.sort_by(|a, b| a.name.cmp(&b.name));
        let mut processes = into_runs(logs);
        // glog's file names sort by time. Unlike modification times, they survive copying.
        match processes.iter().all(|run| is_glog(&run.0[0])) {
            true => processes.sort_by(|a, b| a.0[0].name.cmp(&b.0[0].name)),
            false => processes.sort_by_cached_key(RunFiles::started_ns),
        }
        Ok(Self { processes, empty, unreadable: failed })
    }
}

/// Finds every run that `paths` name, with all its files, even if only one of them was named.
pub(super) fn runs_of(paths: &[PathBuf]) -> Result<Vec<RunFiles>> {
    let mut named = Vec::new();
    for path in paths {
        if path == "-" {
            named.push(Source::pipe(None));
            continue;
        }
        let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
        if metadata.is_dir() {
            let Folder { processes, unreadable, .. } = Folder::list(path)?;
            if let Some((_, error)) = unreadable.into_iter().next() {
                return Err(error);
            }
            named.extend(processes.into_iter().flat_map(|process| process.0));
        } else if metadata.is_file() {
            let file = Source::file(&target_of(path))?;
            named.push(rotated_copy(&file).unwrap_or(file));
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

/// Opens the first files of `runs` and keeps them open, because a running program deletes its
/// oldest files. A file that is already gone is dropped from its run.
pub(super) fn hold_oldest(runs: &mut Vec<RunFiles>) {
    /// With this many, two inputs stay within the 256 open files that some systems allow.
    const MOST_HELD: usize = 100;
    let mut count = 0;
    for run in &mut *runs {
        run.0.retain_mut(|part| {
            count += 1;
            count > MOST_HELD || part.hold()
        });
    }
    runs.retain(|run| !run.0.is_empty());
}

/// A path that is the same for all names of one file.
fn identity(source: &Source) -> Option<PathBuf> {
    source.path.as_ref().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()))
}

/// The file that `path` leads to, if it is a symlink. That file's name and folder are what lead to
/// the rest of its run.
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
        Err(_) => Error::at(path, "no such file or folder"),
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(|error| unreadable(folder, &error))?;
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    files.sort();
    Ok(files)
}

fn has_log_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(POINTER_PREFIX.as_bytes())
        || Format::ALL.iter().any(|format| {
            let link = format.link_name().as_bytes();
            name.starts_with(format.file_prefix().as_bytes())
                || name == link
                || is_rotated(name, link)
        })
}

/// Whether logrotate could have made `name` from `original`, as in `NAME.1` or `NAME-20260302.gz`.
fn is_rotated(name: &[u8], original: &[u8]) -> bool {
    matches!(name.strip_prefix(original), Some([b'.' | b'-', b'0'..=b'9', ..]))
}

/// If logrotate has left `file` empty, the newest copy that it has made of the contents.
fn rotated_copy(file: &Source) -> Option<Source> {
    let original = file.name.file_name().filter(|_| file.content == Content::Empty)?;
    let is_copy = |path: &PathBuf| {
        is_rotated(
            path.file_name().unwrap_or_default().as_encoded_bytes(),
            original.as_encoded_bytes(),
        )
    };
    let copies = files_in(folder_of(&file.name)).ok()?.into_iter().filter(is_copy);
    let copies =
        copies.filter_map(|path| Source::file(&path).ok()).filter(|copy| copy.content.is_log());
    copies.max_by_key(|copy| copy.name.metadata().and_then(|metadata| metadata.modified()).ok())
}

/// Whether `source` is a log of Apollo's that still has the name that glog gave it.
fn is_glog(source: &Source) -> bool {
    source.header().is_none() && source.process_in_name().is_some()
}

/// The files that belong to the same runs as `named`, and lie in the same folders.
fn other_parts(named: &[Source]) -> Vec<Source> {
    let mut wanted: BTreeMap<&Path, Vec<&Source>> = BTreeMap::new();
    for source in named.iter().filter(|source| source.size.is_some()) {
        wanted.entry(folder_of(&source.name)).or_default().push(source);
    }
    let mut parts = Vec::new();
    for (folder, sources) in wanted {
        let processes: HashSet<u32> = sources.iter().filter_map(|s| s.process()).collect();
        let of_process = |path: &PathBuf| {
            let process = Source::pipe(Some(path)).process_in_name();
            process.is_some_and(|process| processes.contains(&process)) && path.is_file()
        };
        let files = files_in(folder).unwrap_or_default().into_iter().filter(of_process);
        let files = files.filter_map(|path| Source::file(&path).ok());
        let beside = into_runs(files.filter(|file| file.content != Content::Empty).collect());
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

/// The file that follows `part` in its run, if the process has rotated its log since.
pub(super) fn part_after(part: &Source) -> Option<Source> {
    let process = part.process()?;
    let files = files_in(folder_of(&part.name)).ok()?.into_iter();
    let of_process =
        files.filter(|path| Source::pipe(Some(path)).process_in_name() == Some(process));
    let order = |source: &Source| {
        let name = source.name.file_name().map(ToOwned::to_owned);
        source.header().map_or((0, name), |header| (header.part, None))
    };
    let parts = of_process.filter_map(|path| Source::file(&path).ok());
    let parts = parts.filter(|part| !matches!(part.content, Content::Recorder(_)));
    parts.filter(|next| run_of(next) == run_of(part) && order(next) > order(part)).min_by_key(order)
}

/// The process id and the run's id, which together identify a run of ours.
fn run_of(source: &Source) -> Option<(u32, u64)> {
    source.header().map(|header| (header.process, header.run))
}

/// Groups files by run. If there are two copies of one part, the first is kept.
fn into_runs(mut sources: Vec<Source>) -> Vec<RunFiles> {
    // Sorts glog's files by name among themselves, and leaves all others where they are.
    let mut sorted: Vec<Source> = sources.iter().filter(|s| is_glog(s)).cloned().collect();
    sorted.sort_by(|a, b| b.name.file_name().cmp(&a.name.file_name()));
    for (slot, source) in sources.iter_mut().filter(|s| is_glog(s)).zip(sorted.into_iter().rev()) {
        *slot = source;
    }
    let mut runs: Vec<RunFiles> = Vec::new();
    // For each process id and run id, the index of the latest run in `runs` that has them.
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

/// Whether `next` belongs to the same run as `previous`, given that their process ids do not
/// differ.
///
/// In a container every run may have the same process id, and Apollo's header does not tell runs
/// apart. So its file counts as a continuation only if it starts in the middle of a frame, or the
/// previous one is large enough to have been rotated.
fn continues(previous: &Source, next: &Source) -> bool {
    match (&previous.content, &next.content) {
        _ if previous.header().is_some() && next.header().is_some() => true,
        (Content::Foreign { .. }, Content::Foreign { begins_mid_frame }) => {
            let is_full = previous.size >= Some(SMALLEST_ROTATED_BYTES);
            *begins_mid_frame || (is_full && next.process_in_name().is_some())
        }
        _ => false,
    }
}

/// The folder that `path` is in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Whether `path` is a log, a pipe, or a folder that has logs.
pub fn holds_logs(path: &Path) -> bool {
    match path.metadata() {
        Ok(it) if it.is_dir() => Folder::list(path).is_ok(),
        Ok(it) => !it.is_file() || is_log(path),
        Err(_) => false,
    }
}
