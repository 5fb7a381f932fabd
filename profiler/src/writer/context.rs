//! What all streams share, and where their frames go.

use profiler_log::{Frame, Loss, Statistics, Thread};

use super::futures::Futures;
use super::output::Output;
use super::sites::Sites;
use super::summary;
use super::timebase::Timebase;
use crate::Snapshot;
use crate::runtime::Settings;
use crate::transport::Link;

/// A steady loss is reported this often.
const LOSS_INTERVAL_NS: u64 = 50_000_000;

pub(super) struct Context {
    pub(super) timebase: Timebase,
    pub(super) output: Output,
    /// Whether to fold all that may be folded.
    pub(super) behind: bool,
    pub(super) link: &'static Link,
    pub(super) sites: Sites,
    pub(super) futures: Futures,
    statistics: Statistics,
    /// Scopes that the statistics lack.
    dropped: u64,
    loss_reported_ns: u64,
    /// A frame that weighs more is cut into a slice.
    pub(super) max_frame_bytes: usize,
}

impl Context {
    pub(super) fn new(
        settings: &'static Settings,
        link: &'static Link,
        timebase: Timebase,
        output: Output,
    ) -> Self {
        let half_a_file = usize::try_from(output.max_file_bytes() / 2).unwrap_or(usize::MAX);
        Self {
            timebase,
            output,
            behind: false,
            link,
            sites: Sites::new(&settings.config.max_children),
            futures: Futures::new((settings.buffer_bytes / 512).max(4096)),
            statistics: Statistics::default(),
            dropped: 0,
            loss_reported_ns: 0,
            max_frame_bytes: (settings.buffer_bytes / 16).max(32 << 10).min(half_a_file),
        }
    }

    pub(super) fn begin_round(&mut self, has_events: bool) {
        self.timebase.advance();
        self.output.begin_round(has_events);
    }

    pub(super) fn emit(&mut self, frame: &Frame) {
        self.statistics.add(frame, &self.sites.catalog);
        self.output.frame(frame, &self.sites.catalog);
    }

    /// Writes a note of what has been lost, if that is due or `urgent`.
    pub(super) fn report_loss(&mut self, urgent: bool) {
        let now_ns = self.timebase.now_ns();
        if urgent || now_ns - self.loss_reported_ns >= LOSS_INTERVAL_NS {
            self.loss_reported_ns = now_ns;
            let loss: Loss = self.link.take_loss();
            self.dropped += loss.scopes;
            self.output.loss(loss, now_ns);
        }
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        summary::snapshot(&self.statistics, &self.sites.catalog, self.dropped)
    }

    pub(super) fn reset_statistics(&mut self) {
        (self.statistics, self.dropped) = Default::default();
    }

    /// Writes the futures that are suspended at exit, as unfinished.
    pub(super) fn finish_futures(&mut self) {
        let mut frame = Frame::default();
        frame.thread =
            Thread::new(0, std::process::id(), crate::sys::thread_id(), "suspended futures");
        for node in self.futures.take_suspended(&mut self.sites, self.timebase.now_ns()) {
            frame.nodes = vec![node];
            self.emit(&frame);
        }
    }
}
