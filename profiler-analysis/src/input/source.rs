//! One input file or pipe, and what kind of log its first bytes show it to be.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiler_log::flight::{POINTER_PREFIX, Pointer};
use profiler_log::read::{begins_mid_frame, compact_header, is_compact};
use profiler_log::{Format, Header, Signpost};

use super::decode::{decoded, peek};
use crate::{Error, Result};

/// The kind of a file is recognised from this many of its first bytes.
pub(super) const SNIFFED_BYTES: u64 = 16 * 1024;

/// What a file holds, judged by its start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Content {
    /// A text log with our header.
    Ours(Header),
    /// A compact log, whose header may be damaged.
    Compact(Option<Header>),
    /// Apollo's log, or ours without its header.
    Foreign {
        begins_mid_frame: bool,
    },
    /// A pointer to a run's flight recorder. It sorts after all parts of the run's log.
    Recorder(Pointer),
    /// The main file of an OpenCV trace.
    OpenCv,
    /// The events of one thread of an OpenCV trace. Their names are in the trace's main file.
    OpenCvThread,
    /// Not a single byte.
    Empty,
    Unknown,
}

impl Content {
    pub(super) fn of(start: &[u8], path: &Path) -> Result<Self> {
        if start.is_empty() {
            return Ok(Self::Empty);
        }
        if let Some(mut pointer) = Pointer::parse(start) {
            pointer.header.part = u64::MAX;
            return Ok(Self::Recorder(pointer));
        }
        if is_compact(start) {
            return compact_header(start).map(Self::Compact).map_err(|it| Error::at(path, it));
        }
        if let Some(header) = Header::find(start).map_err(|problem| Error::at(path, problem))? {
            return Ok(Self::Ours(header));
        }
        if let Some(begins_mid_frame) = begins_mid_frame(start) {
            return Ok(Self::Foreign { begins_mid_frame });
        }
        let mut lines = start.split(|byte| matches!(byte, b'\n' | b'\r'));
        let opencv = lines.find_map(|line| match line.trim_ascii() {
            [b'l', b',', b'0'..=b'9', ..] => Some(Self::OpenCv),
            [b'b' | b'e', b',', b'0'..=b'9', ..] => Some(Self::OpenCvThread),
            line => line.starts_with(b"#thread file:").then_some(Self::OpenCv),
        });
        // If the start of a compact file is damaged, only its name shows what it is.
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_named_compact = name.starts_with(Format::Compact.link_name().as_bytes());
        Ok(opencv.unwrap_or(if is_named_compact { Self::Compact(None) } else { Self::Unknown }))
    }

    pub(super) fn is_log(&self) -> bool {
        !matches!(self, Self::Empty | Self::Unknown)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// The source's name in messages.
    pub(super) name: PathBuf,
    /// The file to read. `None` for standard input, and for a flight recorder's replay, which is in
    /// `held`.
    pub(super) path: Option<PathBuf>,
    /// The size when the file was found. No pass reads beyond it, so all passes over a growing log
    /// see the same. `None` for a pipe, which can be read only once.
    pub(super) size: Option<u64>,
    pub(super) content: Content,
    /// The file, kept open so that it can still be read if rotation deletes it.
    pub(super) held: Option<Arc<File>>,
    /// For a flight recorder's replay, whether its process was alive. `None` for any other source.
    pub(super) is_live_recorder: Option<bool>,
    /// When a live recorder was last written. Writing to its memory changes no file's time.
    pub(super) written: Option<std::time::SystemTime>,
    /// Empty unless they have been looked for.
    pub(super) signposts: Vec<Signpost>,
}

impl Source {
    pub(super) fn pipe(path: Option<&Path>) -> Self {
        let name = path.unwrap_or("standard input".as_ref()).to_owned();
        Self {
            name,
            path: path.map(Path::to_owned),
            size: None,
            content: Content::Unknown,
            held: None,
            is_live_recorder: None,
            written: None,
            signposts: Vec::new(),
        }
    }

    pub(super) fn file(path: &Path) -> Result<Self> {
        let failed = |error| Error::at(path, error);
        let file = File::open(path).map_err(failed)?;
        let text = decoded(Box::new(&file)).map_err(failed)?;
        let (start, _) = peek(text, SNIFFED_BYTES).map_err(failed)?;
        // The size is taken after the header is read, so that a log whose header says `done` is
        // read to its end.
        let size = Some(file.metadata().map_err(failed)?.len());
        let content = Content::of(&start, path)?;
        Ok(Self { size, content, ..Self::pipe(Some(path)) })
    }

    /// Keeps a file open from now on. Returns false if it has been deleted since it was found.
    pub(super) fn hold(&mut self) -> bool {
        let opened = self.path.as_ref().filter(|_| self.size.is_some()).map(File::open);
        let is_gone =
            matches!(&opened, Some(Err(error)) if error.kind() == io::ErrorKind::NotFound);
        self.held = opened.and_then(|file| file.ok()).map(Arc::new);
        !is_gone
    }

    /// Opens these `bytes` of the source, without unpacking them. Readers of a held file share one
    /// position, so only the latest may be used.
    pub(super) fn open_part(&self, bytes: Range<u64>) -> io::Result<Box<dyn Read>> {
        let mut file = match (&self.held, &self.path) {
            (Some(file), _) => file.clone(),
            (None, Some(path)) => Arc::new(File::open(path)?),
            (None, None) => return Ok(Box::new(io::stdin())),
        };
        // A pipe cannot seek, and is only ever read from its start.
        if self.held.is_some() || bytes.start > 0 {
            file.seek(SeekFrom::Start(bytes.start))?;
        }
        Ok(Box::new(
            file.take(bytes.end.min(self.size.unwrap_or(u64::MAX)).saturating_sub(bytes.start)),
        ))
    }

    pub(super) fn header(&self) -> Option<&Header> {
        match &self.content {
            Content::Ours(header) | Content::Compact(Some(header)) => Some(header),
            Content::Recorder(pointer) => Some(&pointer.header),
            _ => None,
        }
    }

    pub(super) fn process(&self) -> Option<u32> {
        self.header().map(|header| header.process).or(self.process_in_name())
    }

    /// The process id that ends glog's file names, before whatever logrotate has added.
    pub(super) fn process_in_name(&self) -> Option<u32> {
        let name = self.name.file_name()?.to_str()?;
        let mut prefixes = Format::ALL.iter().map(|it| it.file_prefix()).chain([POINTER_PREFIX]);
        let name = prefixes.find_map(|prefix| name.strip_prefix(prefix))?;
        name.split('.').nth(1)?.split('-').next()?.parse().ok()
    }
}

/// Whether `path` is a file that could be read as input.
pub fn is_log(path: &Path) -> bool {
    path.is_file() && Source::file(path).is_ok_and(|file| file.content.is_log())
}
