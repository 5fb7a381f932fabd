//! Encodes frames, writes them in batches, and accounts for what cannot be written.

use std::path::PathBuf;

use profiler_log::flight::LogEnd;
use profiler_log::{Batch, Catalog, Frame, Header, Loss};

use super::files::Files;
use super::wall_clock::WallClock;
use crate::runtime::Settings;
use crate::transport::Link;
use crate::{Error, sys};

/// Large enough to spread the cost of a `write`, small enough to stay in the cache.
const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Output {
    link: &'static Link,
    /// `None` with `PROFILER_LOG=0`.
    files: Option<Files>,
    pub(super) wall_clock: WallClock,
    batch: Box<dyn Batch>,
    batch_bytes: usize,
    /// What is lost if the batch cannot be written.
    at_stake: Loss,
    /// The part of that which is in frames, and not in notes of earlier losses.
    frames_at_stake: Loss,
    /// Lost, and not yet said so in the log.
    pub(super) unreported: Loss,
    /// All that failed writes have lost.
    pub(super) unwritten: Loss,
    /// Why a write failed, until the log is known to work again.
    failure: Option<Error>,
    /// How much must be written to know that. A full disk still takes what fits its last block.
    bytes_to_recover: usize,
    last_write_failed: bool,
    warned: bool,
}

impl Output {
    pub(super) fn new(
        settings: &Settings,
        link: &'static Link,
        wall_clock: WallClock,
        header: Header,
    ) -> Self {
        let files = settings.config.log.then(|| Files::new(settings, link, header));
        let max_write_bytes = files.as_ref().map_or(u64::MAX, Files::max_write_bytes);
        Self {
            link,
            files,
            wall_clock,
            batch: settings.format().batch(),
            batch_bytes: max_write_bytes.min(BATCH_BYTES.min(settings.buffer_bytes / 16) as u64)
                as usize,
            unwritten: Loss::default(),
            at_stake: Loss::default(),
            frames_at_stake: Loss::default(),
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

    /// What `flush` reports. Having been reported, a failure is over with any write that works.
    pub(super) fn failure(&mut self) -> Option<Error> {
        self.bytes_to_recover = 0;
        if self.last_write_failed { self.failure.clone() } else { self.failure.take() }
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.files.as_ref()?.path()
    }

    /// How far the log has been written. Without a log, the run's first part counts as missing.
    pub(super) fn end(&self) -> LogEnd {
        self.files.as_ref().map_or(LogEnd { part: 1, ..LogEnd::default() }, Files::end)
    }

    pub(super) fn begin_round(&mut self, has_events: bool) {
        self.batch.set_wall_offset(self.wall_clock.offset_ns());
        let Some(files) = &mut self.files else { return };
        if self.batch.size() == 0 && files.tend() {
            self.batch.forget_declarations();
        } else if !has_events {
            return;
        }
        // The log appears with the first event, not with the first frame.
        if let Err(error) = files.open(&mut self.wall_clock) {
            self.fail(error);
        }
    }

    pub(super) fn frame(&mut self, frame: &Frame, catalog: &Catalog) {
        let at_stake = Loss::new(frame.calls(), frame.value_count());
        self.append(at_stake, true, |batch| batch.frame(frame, catalog));
    }

    /// Notes `loss` in the log, with whatever failed writes have lost.
    pub(super) fn loss(&mut self, mut loss: Loss, now_ns: u64) {
        loss += std::mem::take(&mut self.unreported);
        if !loss.is_empty() {
            self.append(loss, false, |batch| batch.loss(loss, sys::thread_id(), now_ns));
        }
    }

    /// Appends one frame, to the next file if it would take this one over its size.
    #[inline]
    fn append(&mut self, at_stake: Loss, is_frame: bool, mut encode: impl FnMut(&mut dyn Batch)) {
        let Some(files) = &mut self.files else { return };
        let before = self.batch.size();
        if before == 0 && files.leave_if_deleted() {
            self.batch.forget_declarations();
        }
        let (file_bytes, has_frames) = files.extent();
        encode(&mut *self.batch);
        if file_bytes + self.batch.size() as u64 > files.max_file_bytes()
            && (has_frames || before > 0)
        {
            self.batch.take_back_latest();
            self.write_out();
            self.files.iter_mut().for_each(Files::rotate);
            encode(&mut *self.batch);
        }
        self.at_stake += at_stake;
        if is_frame {
            self.frames_at_stake += at_stake;
        }
        if self.batch.size() >= self.batch_bytes {
            self.write_out();
        }
    }

    pub(super) fn write_out(&mut self) {
        let Some(files) = self.files.as_mut().filter(|_| self.batch.size() > 0) else {
            return;
        };
        let (at_stake, sealed) = (std::mem::take(&mut self.at_stake), self.batch.seal());
        let bytes = sealed.len();
        match files.write(sealed, &mut self.wall_clock) {
            Ok(()) => {
                // On a slow disk, the writes of one chunk can outlast the wait at exit.
                self.link.note_progress();
                (self.last_write_failed, self.frames_at_stake) = (false, Loss::default());
                self.bytes_to_recover = self.bytes_to_recover.saturating_sub(bytes);
                self.failure.take_if(|_| self.bytes_to_recover == 0);
            }
            Err(error) => {
                self.bytes_to_recover = self.bytes_to_recover.max(bytes);
                self.unreported += at_stake;
                self.unwritten += std::mem::take(&mut self.frames_at_stake);
                self.batch.forget_declarations();
                self.fail(error);
            }
        }
        self.batch.clear(2 * self.batch_bytes);
    }

    fn fail(&mut self, error: Error) {
        if !std::mem::replace(&mut self.warned, true) {
            super::warn(&format!("{error}; scopes are counted as lost until it can be written"));
        }
        (self.failure, self.last_write_failed) = (Some(error), true);
    }

    /// Ends the run. A log that lacks scopes without saying so is not marked as done.
    pub(super) fn close(&mut self, now_ns: u64) {
        self.loss(Loss::default(), now_ns);
        self.write_out();
        if self.unreported.is_empty() {
            self.files.iter_mut().for_each(Files::finish);
        }
    }
}
