//! One pass over an input: bytes in, filtered frames out.

use std::io::{ErrorKind, Read};
use std::path::Path;

use log::warn;
use profiler_log::read::{Context, Gaps, Reader};
use profiler_log::{Catalog, Frame, NameId};

use super::filter::{Options, Sieve};
use super::memory::MemoryLimit;
use super::run_facts::RunFacts;
use super::source::Content;
use super::wall_time::{self, Futures};
use super::window::{Extent, Window};
use super::{FrameCallback, InlineTime, Piece};
use crate::dense::slot;
use crate::words::counted;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 64 * 1024;

/// The part of a pass that receives frames: it filters them, notes what they hold, and passes them
/// on.
#[derive(Debug)]
pub(super) struct Tally<'a> {
    filter: Sieve<'a>,
    memory: MemoryLimit,
    /// See [`Piece::process`].
    pub(super) process: usize,
    pub(super) extent: Extent,
    has_start_times: bool,
    /// Whether the input had any frame, and whether any has passed the filters.
    has_frames: bool,
    has_kept_frames: bool,
    /// The names of the scopes and of Apollo's frames that have passed. Each name is stored at its
    /// own index.
    scope_names: Vec<Option<NameId>>,
    frame_names: Vec<Option<NameId>>,
    futures: Futures,
    by_wall: bool,
}

impl Tally<'_> {
    #[inline]
    pub(super) fn take(
        &mut self,
        frame: &mut Frame,
        context: Context,
        inline: &mut Vec<InlineTime>,
        catalog: &Catalog,
        visit: FrameCallback,
    ) -> Result<()> {
        self.memory.check_after(frame.nodes.len() + frame.values.len() + frame.summaries.len())?;
        self.extent.add(frame, context.wall_offset_ns);
        self.has_frames = true;
        self.has_start_times &= context.has_start_times;
        if !self.filter.apply(frame, context.wall_offset_ns, inline, catalog) {
            return Ok(());
        }
        self.has_kept_frames = true;
        for node in &mut frame.nodes {
            let name = catalog.name_of(node.site);
            wall_time::apply(node, name, self.by_wall, &mut self.futures);
            *slot(&mut self.scope_names, name.index()) = Some(name);
        }
        if let Some(name) = context.frame_name {
            *slot(&mut self.frame_names, name.index()) = Some(name);
        }
        let Context { frame_name, continues_frame, has_start_times, wall_offset_ns, .. } = context;
        let process = self.process;
        visit(Piece {
            frame,
            catalog,
            frame_name,
            continues_frame,
            has_start_times,
            wall_offset_ns,
            to_ns: *self.filter.range.end(),
            inline,
            process,
        })
    }
}

#[derive(Debug)]
pub(super) struct Pass<'a> {
    pub(super) reader: Reader,
    pub(super) tally: Tally<'a>,
    /// The gaps that `reader` does not know of: those of OpenCV's traces, and a truncated gzip
    /// stream.
    pub(super) gaps: Gaps,
    chunk: Vec<u8>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(filter: &'a Options, window: Window) -> Self {
        let tally = Tally {
            filter: Sieve::new(filter, window),
            memory: MemoryLimit::new(filter.max_memory),
            process: 0,
            extent: Extent::default(),
            has_start_times: true,
            has_frames: false,
            has_kept_frames: false,
            scope_names: Vec::new(),
            frame_names: Vec::new(),
            futures: Futures::new(),
            by_wall: filter.by_wall,
        };
        Self {
            reader: Reader::with_spill(tempfile::tempfile),
            tally,
            gaps: Gaps::default(),
            chunk: Vec::new(),
        }
    }

    /// Runs `step` on the reader, and passes the frames that it completes to `visit`. After the
    /// first error, the remaining frames are dropped.
    pub(super) fn drive<T>(
        &mut self,
        visit: FrameCallback,
        step: impl FnOnce(&mut Reader, profiler_log::read::Sink) -> T,
    ) -> Result<T> {
        let mut visited = Ok(());
        let outcome = step(&mut self.reader, &mut |frame, context, catalog| {
            if visited.is_ok() {
                visited = self.tally.take(frame, context, &mut Vec::new(), catalog, visit);
            }
        });
        visited.map(|()| outcome)
    }

    pub(super) fn begin_file(&mut self, content: &Content) {
        if matches!(content, Content::Compact(_)) {
            self.reader.expect_compact();
        }
    }

    /// Reads some more of a log, and returns whether there was any.
    pub(super) fn read_chunk(
        &mut self,
        text: &mut dyn Read,
        name: &Path,
        visit: FrameCallback,
    ) -> Result<bool> {
        let mut chunk = std::mem::take(&mut self.chunk);
        chunk.resize(CHUNK_BYTES, 0);
        let count = match text.read(&mut chunk) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.gaps.end_missing = true;
                0
            }
            Err(error) => return Err(Error::at(name, error)),
        };
        let fed = self.drive(visit, |reader, sink| reader.feed(&chunk[..count], sink))?;
        fed.map_err(|problem| self.error_at_line(name, problem))?;
        // Memory is checked by bytes too, because new names take memory even if no frame ends.
        self.tally.memory.check_after(count / 100)?;
        self.chunk = chunk;
        Ok(count > 0)
    }

    pub(super) fn end_file(&mut self, name: &Path, visit: FrameCallback) -> Result<()> {
        self.drive(visit, Reader::end_file)?.map_err(|problem| self.error_at_line(name, problem))
    }

    pub(super) fn finish(&mut self, label: &str, visit: FrameCallback) -> Result<()> {
        self.drive(visit, Reader::finish)?.map_err(|problem| Error::at(label.as_ref(), problem))
    }

    /// An error that names the file and the current line.
    fn error_at_line(&self, name: &Path, problem: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{}: {problem}", name.display(), self.reader.line()))
    }

    /// Returns the outcome of the pass, or an error that says why no frame was passed on.
    pub(super) fn conclude(&self, label: &str) -> Result<RunFacts> {
        let run = self.run(label);
        if self.tally.has_frames && !self.tally.has_kept_frames {
            return Err(Error::new(format!(
                "{label}: {}",
                self.tally.filter.why_nothing_passed(self.tally.extent)
            )));
        }
        if !self.tally.has_frames && run.gaps.dropped.is_empty() {
            let cause = match run.gaps.skipped_lines {
                0 if run.gaps.damaged_blocks > 0 => "all its blocks are damaged".to_owned(),
                0 => "it is empty, or only a header".to_owned(),
                lines if lines == run.gaps.damaged_lines => {
                    format!("{} skipped as cut or damaged", counted(lines, "line"))
                }
                lines => format!(
                    "{} skipped as neither perf.INFO nor an OpenCV trace",
                    counted(lines, "line")
                ),
            };
            return Err(Error::new(format!("{label}: no scopes in it: {cause}")));
        }
        Ok(run)
    }

    /// Warns about the items of `--only` that have matched nothing.
    pub(super) fn warn_of_unmatched_items(&self, label: &str) {
        if let Some(items) = self.tally.filter.unmatched_items(self.reader.catalog()) {
            warn!("{label}: --only {items} matches no category, path or name in it");
        }
    }

    /// The outcome of the pass so far.
    pub(super) fn run(&self, label: &str) -> RunFacts {
        let mut gaps = self.reader.gaps();
        gaps.end_missing |= self.gaps.end_missing;
        gaps.dropped += self.gaps.dropped;
        gaps.unfinished += self.gaps.unfinished;
        gaps.skipped_lines += self.gaps.skipped_lines;
        gaps.damaged_lines += self.gaps.damaged_lines;
        let (origin_ns, end_ns) = self.tally.extent.monotonic.unwrap_or_default();
        RunFacts {
            label: label.to_owned(),
            filters: self.tally.filter.args.flags(),
            catalog: self.reader.catalog().clone(),
            gaps,
            origin_ns,
            end_ns,
            last_start_ns: self.tally.extent.last_start_ns,
            window: self.tally.filter.range.clone(),
            beyond_window_ns: self.tally.filter.beyond_window_ns,
            has_start_times: self.tally.has_start_times,
            futures: self.tally.futures.clone(),
            by_wall: self.tally.by_wall,
            scope_names: self.tally.scope_names.iter().flatten().copied().collect(),
            frame_names: self.tally.frame_names.iter().flatten().copied().collect(),
        }
    }
}
