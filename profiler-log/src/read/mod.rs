//! Turns bytes into frames. It reads both formats of our logs, and every form of Apollo's.

mod blocks;
mod fields;
mod gaps;
mod problem;
mod record;
mod sites;
mod spill;
mod syntax;
mod threads;
mod tree;
mod wall_time;

pub use blocks::{compact_header, is_compact};
pub use gaps::Gaps;
pub use problem::{MAX_DEPTH, MAX_LINE_BYTES, Problem};
use spill::MakeFile;

use crate::compact::block::SIGNATURE;
use crate::{Catalog, Frame, Header, Kind, NameId, Node, SiteId};
use blocks::Blocks;
use gaps::Parts;
use sites::{Cache, Sites};
use threads::Threads;
pub use tree::MISSING_SCOPE;
use wall_time::WallTime;

/// Receives each frame when it is complete. It may change the frame, which is not used again.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Frame, Context, &Catalog);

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

/// Reads files in pieces of any size. A compact file is recognised only if its first piece holds
/// its whole signature, or after [`Self::expect_compact`].
///
/// ```
/// use profiler_log::read::Reader;
///
/// let mut calls = 0;
/// let mut reader = Reader::default();
/// let log = "I1030 16:22:31.753248 7 frame.cc:53] 1,main,20,100,120\n";
/// reader.feed(log.as_bytes(), &mut |frame, _, _| calls += frame.calls())?;
/// assert_eq!(calls, 1);
/// # Ok::<(), profiler_log::read::Problem>(())
/// ```
#[derive(Debug, Default)]
pub struct Reader {
    catalog: Catalog,
    file: File,
    /// Set while a compact file is read.
    blocks: Option<Box<Blocks>>,
    wall_time: WallTime,
    threads: Threads,
    parts: Parts,
    gaps: Gaps,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    /// The last byte was a NUL, and the damage has been counted.
    is_in_nuls: bool,
    lines_ended: u64,
    make_file: Option<MakeFile>,
}

impl Reader {
    /// A reader that keeps a huge frame of Apollo's in a temporary file, and emits it in slices.
    pub fn with_spill(make_file: MakeFile) -> Self {
        Self { make_file: Some(make_file), ..Self::default() }
    }

    /// Says that the next file is compact. That is needed if its first bytes are damaged.
    pub fn expect_compact(&mut self) {
        self.blocks.get_or_insert_default();
    }

    /// Reads more of the current file. After a [`Problem`], [`Reader::line`] says where it is.
    pub fn feed(&mut self, bytes: &[u8], sink: Sink) -> Result<(), Problem> {
        if self.lines_ended == 0 && self.partial.is_empty() && bytes.starts_with(&SIGNATURE) {
            self.expect_compact();
        }
        let Some(mut blocks) = self.blocks.take() else { return self.feed_lines(bytes, sink) };
        let fed = self.feed_blocks(&mut blocks, bytes, false, sink);
        self.blocks = Some(blocks);
        fed
    }

    fn feed_lines(&mut self, bytes: &[u8], sink: Sink) -> Result<(), Problem> {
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

    /// Ends a file, whose last line may lack its newline or be cut. A frame may go on in the next.
    pub fn end_file(&mut self, sink: Sink) -> Result<(), Problem> {
        if let Some(mut blocks) = self.blocks.take() {
            return self.feed_blocks(&mut blocks, &[], true, sink);
        }
        let line = std::mem::take(&mut self.partial);
        self.read_any_line(&line, true, sink)?;
        self.file = File::default();
        (self.lines_ended, self.is_in_nuls) = (0, false);
        Ok(())
    }

    /// Says that another run follows. `process` is its process id, or 0 if that is unknown. A log
    /// with our header needs no such call.
    pub fn begin_run(&mut self, process: u32, sink: Sink) {
        self.threads.begin_run(process, 0, &mut self.catalog, sink);
    }

    /// Emits the frames that never ended.
    pub fn finish(&mut self, sink: Sink) -> Result<(), Problem> {
        self.threads.end_all(&mut self.catalog, sink);
        self.check_spill()
    }

    /// The number of the line being read, from 1.
    pub fn line(&self) -> u64 {
        self.lines_ended + 1
    }

    /// What is missing from all that has been read.
    pub fn gaps(&self) -> Gaps {
        let mut gaps = self.gaps.clone();
        self.threads.report(&mut gaps);
        self.parts.report(&mut gaps);
        gaps
    }

    /// Updates the state of a file whose writer has changed its header since that was read.
    pub fn update_header(&mut self, header: &Header) {
        self.parts.add(header);
    }

    /// What the frames' ids refer to.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The catalog, for frames of another format that are read along with these.
    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.catalog
    }

    /// A thread of the current run, for frames of another format that are read along with these.
    pub fn new_thread(&mut self, id: u64) -> crate::Thread {
        self.threads.new_thread(id)
    }

    /// Learns the wall offset from the last `line` of a frame, whose prefix is the wall time at
    /// `end_ns`.
    #[inline]
    fn note_wall_time(&mut self, line: &[u8], end_ns: u64) {
        if let Some(offset_ns) = self.wall_time.offset_ns(line, end_ns) {
            self.threads.wall_offset_ns = Some(offset_ns);
        }
    }

    fn check_spill(&mut self) -> Result<(), Problem> {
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
