//! Logs, read back with the reader that `perfinfo` uses.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use profiler_log::read::{Context, Gaps, Reader, compact_header};
use profiler_log::{
    Catalog, Encoder, Format, Frame, Header, Kind, LocalTime, Node, SiteId, Statistics, Text,
    Totals,
};

/// The log files in `folder`, run by run and in the order written. The list is empty if the folder
/// does not exist.
pub fn log_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let is_log =
        |name: &str| Format::ALL.iter().any(|format| name.starts_with(format.file_prefix()));
    let logs = entries.filter(|entry| is_log(&entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = logs.map(|entry| entry.path()).collect();
    files.sort_by_cached_key(|file| {
        let Header { run, process, part, .. } = header_of(file);
        (run, process, part)
    });
    files
}

/// A file's header, in either format. If the file has none yet, this is the default header.
pub fn header_of(file: &Path) -> Header {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(4096).read_to_end(&mut start));
    let compact = compact_header(&start).ok().flatten();
    compact.or_else(|| Header::find(&start).ok().flatten()).unwrap_or_default()
}

/// How many scopes of one name were written, folded or left unfinished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Ended calls with a node of their own.
    pub written: u64,
    /// Timed calls in folds.
    pub folded: u64,
    /// Calls that were counted but not timed.
    pub untimed: u64,
    /// Scopes marked as running when their thread or process ended.
    pub unfinished: u64,
}

impl Counts {
    /// Written, folded and untimed.
    pub fn ended(self) -> u64 {
        self.written + self.folded + self.untimed
    }
}

/// Some log files, read completely into memory.
#[derive(Debug)]
pub struct Log {
    /// The files.
    pub files: Vec<PathBuf>,
    /// Their frames, in order.
    pub frames: Vec<Frame>,
    /// The frames that hold glimpses, which are not among the others.
    pub glimpses: Vec<Frame>,
    /// What the frames' ids refer to.
    pub catalog: Catalog,
    /// What the files say is missing from them.
    pub gaps: Gaps,
    statistics: Statistics,
}

impl Log {
    /// Reads all the [`log_files`] in `folder`.
    #[track_caller]
    pub fn in_folder(folder: &Path) -> Self {
        Self::read(&log_files(folder))
    }

    /// Reads `files` in order, and fails on any that the reader rejects.
    #[track_caller]
    pub fn read(files: &[PathBuf]) -> Self {
        let (mut reader, mut statistics) = (Reader::default(), Statistics::default());
        let mut frames = Vec::new();
        let mut keep = |frame: &mut Frame, _: Context, catalog: &mut Catalog| {
            statistics.add(frame, catalog);
            frames.push(frame.clone());
        };
        for file in files {
            let text = fs::read(file).unwrap();
            let read = reader.feed(&text, &mut keep).and_then(|()| reader.end_file(&mut keep));
            if let Err(problem) = read {
                panic!("{}:{}: {problem:?}", file.display(), reader.line());
            }
        }
        reader.finish(&mut keep).unwrap();
        let (frames, glimpses) = frames.into_iter().partition(|it: &Frame| it.glimpses.is_empty());
        let (catalog, gaps) = (reader.catalog().clone(), reader.gaps());
        Self { files: files.to_vec(), frames, glimpses, catalog, gaps, statistics }
    }

    /// The name that a node's or value's site records under.
    pub fn name(&self, site: SiteId) -> &str {
        self.catalog.name(self.catalog.name_of(site))
    }

    /// Every node of every frame.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.frames.iter().flat_map(|frame| &frame.nodes)
    }

    /// The nodes called `name`, of any kind.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Node> + use<'_> {
        let name = self.catalog.find_name(name);
        self.nodes().filter(move |node| Some(self.catalog.name_of(node.site)) == name)
    }

    /// Counts the scopes called `name`.
    pub fn counts(&self, name: &str) -> Counts {
        count(self.named(name))
    }

    /// Counts all scopes that are in the log.
    pub fn all_counts(&self) -> Counts {
        count(self.nodes())
    }

    /// The scopes that the log counts as lost.
    pub fn dropped(&self) -> u64 {
        self.gaps.dropped.scopes
    }

    /// The statistics of `name`, which must have an ended call.
    #[track_caller]
    pub fn totals(&self, name: &str) -> &Totals {
        let totals = self.catalog.find_name(name).and_then(|name| self.statistics.get(name));
        totals.unwrap_or_else(|| panic!("no call of {name} has ended"))
    }

    /// The frames as one text log. This is how a compact log can be given to aperf.
    pub fn to_text_log(&self) -> Vec<u8> {
        let (mut encoder, mut text) = (Encoder::default(), Text::default());
        self.frames.iter().for_each(|frame| encoder.frame(&mut text, frame, &self.catalog));
        [Header::default().to_text(LocalTime::from_seconds(0)).as_bytes(), text.as_bytes()].concat()
    }

    /// The files' text, one after the other.
    pub fn text(&self) -> String {
        self.files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
    }
}

fn count<'a>(nodes: impl Iterator<Item = &'a Node>) -> Counts {
    let mut counts = Counts::default();
    for node in nodes {
        match node.kind {
            Kind::Call => counts.written += 1,
            Kind::Unfinished => counts.unfinished += 1,
            _ if node.untimed_calls() > 0 => counts.untimed += node.calls(),
            _ => counts.folded += node.calls(),
        }
    }
    counts
}
