//! Encodes frames, writes them in batches, and accounts for what cannot be written.

use std::path::PathBuf;

use profiler_log::{Catalog, Encoder, Frame, Loss, Text};

use super::files::Files;
use super::wall_clock::WallClock;
use crate::runtime::Settings;
use crate::{Error, sys};

/// Large enough to spread the cost of a `write`, small enough to stay in the cache.
const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Output {
    /// `None` with `PROFILER_LOG=0`.
    files: Option<Files>,
    wall_clock: WallClock,
    encoder: Encoder,
    text: Text,
    batch_bytes: usize,
    max_file_bytes: u64,
    /// What is lost if `text` cannot be written.
    at_stake: Loss,
    /// Lost, and not yet said so in the log.
    unreported: Loss,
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
        clock: sys::Clock,
        wall_clock: WallClock,
        machine: String,
    ) -> Self {
        let config = &settings.config;
        Self {
            files: config.log.then(|| Files::new(settings, clock, machine)),
            wall_clock,
            encoder: Encoder::default(),
            text: Text::default(),
            batch_bytes: BATCH_BYTES.min(settings.buffer_bytes / 16),
            max_file_bytes: if config.max_file_size == 0 { u64::MAX } else { config.max_file_size },
            at_stake: Loss::default(),
            unreported: Loss::default(),
            failure: None,
            bytes_to_recover: 0,
            last_write_failed: false,
            warned: false,
        }
    }

    pub(super) fn max_file_bytes(&self) -> u64 {
        self.max_file_bytes
    }

    /// What `flush` reports. Having been reported, a failure is over with any write that works.
    pub(super) fn failure(&mut self) -> Option<Error> {
        self.bytes_to_recover = 0;
        if self.last_write_failed { self.failure.clone() } else { self.failure.take() }
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.files.as_ref()?.path()
    }

    pub(super) fn begin_round(&mut self, has_events: bool) {
        let offset_ns = self.wall_clock.local_ns().wrapping_sub_unsigned(sys::monotonic_ns());
        self.encoder.set_wall_offset(offset_ns);
        let Some(files) = self.files.as_mut().filter(|_| has_events) else { return };
        // The log appears with the first event, not with the first frame.
        if let Err(error) = files.open(&mut self.wall_clock) {
            self.fail(error);
        }
    }

    pub(super) fn frame(&mut self, frame: &Frame, catalog: &Catalog) {
        let at_stake = Loss::new(frame.calls(), frame.values.len() as u64);
        self.append(at_stake, |encoder, text| encoder.frame(text, frame, catalog));
    }

    /// Notes `loss` in the log, with whatever failed writes have lost.
    pub(super) fn loss(&mut self, mut loss: Loss, now_ns: u64) {
        loss += std::mem::take(&mut self.unreported);
        if !loss.is_empty() {
            self.append(loss, |encoder, text| encoder.loss(text, loss, sys::thread_id(), now_ns));
        }
    }

    /// Appends one frame, to the next file if it would take this one over its size.
    #[inline]
    fn append(&mut self, at_stake: Loss, mut encode: impl FnMut(&mut Encoder, &mut Text)) {
        let Some(files) = &mut self.files else { return };
        let before = self.text.as_bytes().len();
        if before == 0 && files.leave_if_deleted() {
            self.encoder.forget_declarations();
        }
        let (file_bytes, has_frames) = files.extent();
        encode(&mut self.encoder, &mut self.text);
        if file_bytes + self.text.as_bytes().len() as u64 > self.max_file_bytes
            && (has_frames || before > 0)
        {
            self.text.truncate(before);
            self.write_out();
            self.files.iter_mut().for_each(Files::rotate);
            self.encoder.forget_declarations();
            encode(&mut self.encoder, &mut self.text);
        }
        self.at_stake += at_stake;
        if self.text.as_bytes().len() >= self.batch_bytes {
            self.write_out();
        }
    }

    pub(super) fn write_out(&mut self) {
        let Some(files) = self.files.as_mut().filter(|_| !self.text.as_bytes().is_empty()) else {
            return;
        };
        let (at_stake, bytes) = (std::mem::take(&mut self.at_stake), self.text.as_bytes().len());
        match files.write(self.text.as_bytes(), &mut self.wall_clock) {
            Ok(()) => {
                self.last_write_failed = false;
                self.bytes_to_recover = self.bytes_to_recover.saturating_sub(bytes);
                self.failure.take_if(|_| self.bytes_to_recover == 0);
            }
            Err(error) => {
                self.bytes_to_recover = self.bytes_to_recover.max(bytes);
                self.unreported += at_stake;
                self.encoder.forget_declarations();
                self.fail(error);
            }
        }
        self.text.clear(2 * self.batch_bytes);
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
