//! Encodes frames, writes them in batches, and accounts for what cannot be written.

use std::path::PathBuf;

use profiler_log::flight::LogEnd;
use profiler_log::{Batch, Catalog, Extent, Frame, Header, Loss, Note, Signpost};

use super::files::Files;
use super::wall_clock::WallClock;
use crate::runtime::Settings;
use crate::transport::Transport;
use crate::{Error, sys};

/// Large enough to spread the cost of a `write`, small enough to stay in the cache.
const BATCH_BYTES: usize = 128 << 10;

/// A stretch of the file ends once it has this many bytes, and [`STRETCH_BYTES_PER_SITE`] for each
/// site, because the next one has to declare the sites again.
const STRETCH_BYTES: u64 = 1 << 20;
const STRETCH_BYTES_PER_SITE: u64 = 4 << 10;

pub(super) struct Output {
    transport: &'static Transport,
    /// `None` with `PROFILER_LOG=0`.
    files: Option<Files>,
    pub(super) wall_clock: WallClock,
    batch: Box<dyn Batch>,
    /// The batch is written once it has this size.
    batch_bytes: usize,
    /// The number of the file that the latest frame went to, and the stretch of it that is open.
    stretch: (u64, Signpost),
    /// The size of the largest recent batch. It fades with each smaller one.
    recent_bytes: usize,
    /// What is lost if the batch cannot be written: the contents of its frames, and the losses that
    /// its notes report.
    batch_loss: Loss,
    /// The part of `batch_loss` that is in frames, and so has not been counted as lost before.
    batch_frames_loss: Loss,
    /// What has been lost, and is not yet noted in the log.
    pub(super) unreported: Loss,
    /// All that failed writes have lost.
    pub(super) unwritten: Loss,
    /// Why a write failed. It is kept until the log is known to work again.
    failure: Option<Error>,
    /// How many more bytes must be written before the log is known to work again. One small write
    /// proves nothing, because a full disk still accepts what fits in the file's last block.
    bytes_to_recover: usize,
    /// If this is set, so is `failure`.
    last_write_failed: bool,
    warned: bool,
}

impl Output {
    pub(super) fn new(
        settings: &'static Settings,
        transport: &'static Transport,
        wall_clock: WallClock,
        header: Header,
    ) -> Self {
        let files = settings.config.log.then(|| Files::new(settings, transport, header));
        let max_write_bytes = files.as_ref().map_or(u64::MAX, Files::max_write_bytes);
        Self {
            transport,
            files,
            wall_clock,
            batch: settings.format().batch(),
            batch_bytes: max_write_bytes.min(BATCH_BYTES.min(settings.buffer_bytes / 16) as u64)
                as usize,
            stretch: Default::default(),
            recent_bytes: 0,
            unwritten: Loss::default(),
            batch_loss: Loss::default(),
            batch_frames_loss: Loss::default(),
            unreported: Loss::default(),
            failure: None,
            bytes_to_recover: 0,
            last_write_failed: false,
            warned: false,
        }
    }

    pub(super) fn max_file_bytes(&self) -> u64 {
        self.files.as_ref().map_or(u64::MAX, Files::max_file_bytes)
    }

    /// The failure for `flush` to report. Once it has been reported, any write that succeeds ends
    /// it.
    pub(super) fn failure(&mut self) -> Option<Error> {
        debug_assert!(!self.last_write_failed || self.failure.is_some());
        self.bytes_to_recover = 0;
        if self.last_write_failed { self.failure.clone() } else { self.failure.take() }
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.files.as_ref()?.path()
    }

    /// How far the log has been written. With `PROFILER_LOG=0` this is the start of part 1, so that
    /// a recovered log shows that its beginning is missing.
    pub(super) fn end(&self) -> LogEnd {
        self.files.as_ref().map_or(LogEnd { part: 1, ..LogEnd::default() }, Files::end)
    }

    pub(super) fn begin_round(&mut self, has_events: bool) {
        self.batch.set_wall_offset(self.wall_clock.offset_ns());
        let Some(files) = &mut self.files else { return };
        if self.batch.size() == 0 && files.maintain() {
            self.batch.forget_declarations();
        } else if !has_events {
            return;
        }
        // The file is created at the first event, and does not wait for the first frame.
        if let Err(error) = files.open(&mut self.wall_clock) {
            self.fail(error);
        }
    }

    /// Returns how many bytes the frame takes.
    pub(super) fn frame(&mut self, frame: &Frame, catalog: &Catalog) -> usize {
        let (contents, mut bytes) = (Loss::new(frame.calls(), frame.value_count()), 0);
        self.append(contents, true, |batch| {
            let before = batch.size();
            batch.frame(frame, catalog);
            bytes = batch.size().saturating_sub(before);
        });
        self.extend_stretch(frame, catalog);
        bytes
    }

    /// Adds the frame that has just been appended to the open stretch, and ends that if it is full.
    #[inline]
    fn extend_stretch(&mut self, frame: &Frame, catalog: &Catalog) {
        let (LogEnd { part, length, .. }, (known_part, stretch)) = (self.end(), &mut self.stretch);
        if std::mem::replace(known_part, part) != part {
            *stretch = Signpost::default();
        }
        stretch.extent.join(Extent::of(frame));
        let bytes = length.saturating_sub(stretch.bytes.start);
        if bytes >= STRETCH_BYTES.max(STRETCH_BYTES_PER_SITE * catalog.sites().len() as u64) {
            self.end_stretch(frame.thread.id);
        }
    }

    #[cold]
    fn end_stretch(&mut self, thread_id: u64) {
        self.write_out();
        self.batch.forget_declarations();
        let (mut signpost, end) = (std::mem::take(&mut self.stretch.1), self.end().length);
        (signpost.bytes.end, self.stretch.1.bytes.start) = (end, end);
        signpost.wall_offset_ns = self.wall_clock.offset_ns();
        let (at_ns, note) = (signpost.extent.last_ns, Note::Signpost(signpost));
        self.append(Loss::default(), false, |batch| batch.note(&note, thread_id, at_ns));
    }

    /// Notes `loss` in the log, together with any earlier loss that is not yet noted.
    pub(super) fn loss(&mut self, mut loss: Loss, now_ns: u64) {
        loss += std::mem::take(&mut self.unreported);
        if !loss.is_empty() {
            self.note(&Note::Loss(loss), now_ns);
        }
    }

    pub(super) fn note(&mut self, note: &Note, now_ns: u64) {
        let if_unwritten = if let Note::Loss(loss) = note { *loss } else { Loss::default() };
        self.append(if_unwritten, false, |batch| batch.note(note, sys::thread_id(), now_ns));
        let extent = &mut self.stretch.1.extent;
        extent.include(now_ns, now_ns);
        // A reader that wants the calls of that time must not skip this stretch.
        if let Note::Stolen(stolen) = note {
            extent.first_ended_ns = extent.first_ended_ns.min(stolen.since_ns);
        }
    }

    /// Appends one frame or note to the batch, and first rotates if the file would grow too large.
    /// `if_unwritten` is what is lost if the batch cannot be written.
    #[inline]
    fn append(
        &mut self,
        if_unwritten: Loss,
        is_frame: bool,
        mut encode: impl FnMut(&mut dyn Batch),
    ) {
        let Some(files) = &mut self.files else { return };
        let before = self.batch.size();
        if before == 0 && files.leave_if_deleted() {
            self.batch.forget_declarations();
        }
        encode(&mut *self.batch);
        if files.current_bytes() + self.batch.size() as u64 > files.max_file_bytes()
            && (files.has_frames() || before > 0)
        {
            self.batch.take_back_latest();
            self.write_out();
            if let Some(files) = &mut self.files {
                files.rotate();
            }
            encode(&mut *self.batch);
        }
        self.batch_loss += if_unwritten;
        if is_frame {
            self.batch_frames_loss += if_unwritten;
        }
        if self.batch.size() >= self.batch_bytes {
            self.write_out();
        }
    }

    /// Writes the batch. If that fails, its contents are counted as lost.
    pub(super) fn write_out(&mut self) {
        let Some(files) = self.files.as_mut().filter(|_| self.batch.size() > 0) else {
            return;
        };
        debug_assert!(self.batch_frames_loss.scopes <= self.batch_loss.scopes);
        let loss = std::mem::take(&mut self.batch_loss);
        let frames_loss = std::mem::take(&mut self.batch_frames_loss);
        let sealed = self.batch.seal();
        let bytes = sealed.len();
        match files.write(sealed, &mut self.wall_clock) {
            Ok(()) => {
                // Each write counts as progress, because on a slow disk the writes for one chunk
                // can take longer than exit waits for a writer that makes none.
                self.transport.note_progress();
                self.last_write_failed = false;
                self.bytes_to_recover = self.bytes_to_recover.saturating_sub(bytes);
                if self.bytes_to_recover == 0 {
                    self.failure = None;
                }
            }
            Err(error) => {
                self.bytes_to_recover = self.bytes_to_recover.max(bytes);
                self.unreported += loss;
                self.unwritten += frames_loss;
                self.batch.forget_declarations();
                self.fail(error);
            }
        }
        // A batch that shrank after each large frame would take page faults for the next.
        self.recent_bytes = bytes.max(self.recent_bytes - self.recent_bytes / 8);
        self.batch.clear(2 * self.batch_bytes.max(self.recent_bytes));
    }

    fn fail(&mut self, error: Error) {
        if !std::mem::replace(&mut self.warned, true) {
            super::warn(&format!("{error}; scopes are counted as lost until it can be written"));
        }
        (self.failure, self.last_write_failed) = (Some(error), true);
    }

    /// Ends the log. If scopes were lost and that could not be noted, the log is not marked as
    /// complete.
    pub(super) fn close(&mut self, now_ns: u64) {
        self.write_out();
        if let Some(files) = &mut self.files {
            files.allow_last_note();
        }
        self.loss(Loss::default(), now_ns);
        self.write_out();
        let Some(files) = &mut self.files else { return };
        if self.unreported.is_empty() {
            files.finish();
        }
    }
}
