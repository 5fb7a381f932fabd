//! Turns lines into frames. It reads our text logs, and every form of Apollo's.

mod fields;
mod parts;
mod record;
mod sites;
mod spill;
mod syntax;
mod threads;
mod tree;
mod wall_time;

use crate::model::gaps::Gaps;
use crate::model::problem::{MAX_DEPTH, MAX_LINE_BYTES, Problem};
use crate::{Catalog, Frame, Kind, NameId, Node, SiteId};
use parts::Parts;
use sites::{Cache, Sites};
pub(crate) use spill::MakeFile;
use threads::Threads;
pub use tree::MISSING_SCOPE;
use wall_time::WallTime;

/// Receives each frame when it is complete. It may change the frame, which is not used again.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Frame, Context, &mut Catalog);

/// What a log says about a frame beyond the frame itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context {
    /// Apollo's name for it. `None` in our logs, where a frame goes by its root's name.
    pub frame_name: Option<NameId>,
    /// Whether Apollo counts it as a part of the thread's previous frame.
    pub continues_frame: bool,
    /// If false, the durations are real, but the starts and ends are made up.
    pub has_start_times: bool,
    /// What to add to its times to get local wall time since 1970, if the log says.
    pub wall_offset_ns: Option<i64>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            frame_name: None,
            continues_frame: false,
            has_start_times: true,
            wall_offset_ns: None,
        }
    }
}

/// The site and depth of a plain call's line. It is cached by the text between the line's prefix
/// and its times.
#[derive(Clone, Copy, Debug)]
struct KnownCall {
    site: SiteId,
    depth: u32,
}

/// The state of reading one text file.
#[derive(Debug, Default)]
struct File {
    sites: Sites,
    calls: Cache<KnownCall>,
    /// By the text of a line that starts a frame, Apollo's name for the frame.
    frame_lines: Cache<Option<NameId>>,
    /// `None` before the first scope.
    has_start_times: Option<bool>,
}

/// Reads text in pieces of any size.
#[derive(Debug, Default)]
pub(crate) struct LineReader {
    pub(crate) catalog: Catalog,
    file: File,
    wall_time: WallTime,
    pub(crate) threads: Threads,
    pub(crate) parts: Parts,
    pub(crate) gaps: Gaps,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    /// The last byte was a NUL, and the damage has been counted.
    is_in_nuls: bool,
    pub(crate) lines_ended: u64,
    pub(crate) make_file: Option<MakeFile>,
}

impl LineReader {
    /// Whether nothing of the current file has been read.
    pub(crate) fn is_at_start(&self) -> bool {
        self.lines_ended == 0 && self.partial.is_empty()
    }

    pub(crate) fn feed(&mut self, bytes: &[u8], sink: Sink) -> Result<(), Problem> {
        let mut start = 0;
        for end in memchr::memchr3_iter(b'\n', b'\r', 0, bytes) {
            let line = &bytes[start..end];
            let was_in_nuls = std::mem::replace(&mut self.is_in_nuls, bytes[end] == 0);
            if self.is_in_nuls {
                self.read_up_to_nul(line, was_in_nuls, sink)?;
            } else if self.partial.is_empty() && line.len() <= MAX_LINE_BYTES {
                self.read_line(line, sink)?;
            } else {
                self.hold(line)?;
                let line = std::mem::take(&mut self.partial);
                self.read_line(&line, sink)?;
            }
            self.lines_ended += u64::from(bytes[end] == b'\n');
            start = end + 1;
        }
        // Only Apollo's frames can be huge. The profiler cuts its own into slices.
        if let Some(make_file) = self.make_file.filter(|_| !self.file.sites.escaped) {
            self.threads.spill(make_file).map_err(|error| Problem::Spill(error.to_string()))?;
        }
        self.check_spill()?;
        self.hold(&bytes[start..])
    }

    pub(crate) fn end_file(&mut self, sink: Sink) -> Result<(), Problem> {
        let line = std::mem::take(&mut self.partial);
        self.read_any_line(&line, true, sink)?;
        self.file = File::default();
        (self.lines_ended, self.is_in_nuls) = (0, false);
        Ok(())
    }

    /// Learns the wall offset from the last `line` of a frame, whose prefix is the wall time at
    /// `end_ns`.
    #[inline]
    fn note_wall_time(&mut self, line: &[u8], end_ns: u64) {
        if let Some(offset_ns) = self.wall_time.offset_ns(line, end_ns) {
            self.threads.wall_offset_ns = Some(offset_ns);
        }
    }

    pub(crate) fn check_spill(&mut self) -> Result<(), Problem> {
        self.threads.failure.take().map_or(Ok(()), |error| Err(Problem::Spill(error.to_string())))
    }

    /// Adds `bytes` to the line whose end has not come yet.
    fn hold(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        if self.partial.len() + bytes.len() > MAX_LINE_BYTES {
            return Err(Problem::LineTooLong);
        }
        self.partial.extend_from_slice(bytes);
        Ok(())
    }

    /// After a power cut, a file has NULs where its text never reached the disk. Any number of
    /// them in a row count as one damaged line.
    #[cold]
    fn read_up_to_nul(
        &mut self,
        rest: &[u8],
        was_in_nuls: bool,
        sink: Sink,
    ) -> Result<(), Problem> {
        self.hold(rest)?;
        if !was_in_nuls || !self.partial.is_empty() {
            let line = std::mem::take(&mut self.partial);
            self.read_any_line(&line, true, sink)?;
            self.skip(true);
        }
        Ok(())
    }

    /// Reads a line. Most lines differ from an earlier one only in their prefix and times, and are
    /// looked up in a cache instead of being parsed.
    #[inline]
    fn read_line(&mut self, line: &[u8], sink: Sink) -> Result<(), Problem> {
        if let Some((thread, rest)) = syntax::after_prefix(line) {
            if let Some((text, [duration, start, end])) = syntax::last_times(rest) {
                let adds_up = end.checked_sub(start) == Some(duration);
                if let Some(KnownCall { site, depth }) =
                    self.file.calls.get(text).filter(|_| adds_up)
                {
                    self.threads.select(thread);
                    self.threads.tree().push(Node::new(Kind::Call, site, depth, start, end), None);
                    if depth == 1 {
                        self.note_wall_time(line, end);
                        self.threads.end_frame(&mut self.catalog, sink);
                    }
                    return Ok(());
                }
            } else if let Some(name) = self.file.frame_lines.get(rest) {
                self.threads.select(thread);
                self.threads.begin_frame(name, &mut self.catalog, sink);
                return Ok(());
            }
        }
        self.read_any_line(line, false, sink)
    }
}

/// Whether the first record in the start of a file is a scope rather than the line that opens a
/// frame. `None` if there is neither.
pub fn begins_mid_frame(start: &[u8]) -> Option<bool> {
    start.split(|byte| matches!(byte, b'\n' | b'\r')).find_map(|line| {
        let (_, rest) = syntax::after_prefix(line.trim_ascii())?;
        let (_, message) = syntax::place_and_message(rest)?;
        if syntax::frame_name(message).is_some() {
            return Some(false);
        }
        let (_, record) = syntax::first_number(message)?;
        syntax::Record::unescaped(record.strip_prefix(b",")?).map(|_| true)
    })
}
