//! What all streams share: the replay, and the output that its frames go to.

use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::{MeasurementKey, PathKey, SiteKey};
use profiler_log::replay::{Keep, Options, Replay, Sink, SiteEntry, Tables, Timebase};
use profiler_log::{Frame, Loss, Thread};

use super::metrics::Metrics;
use super::output::Output;
use super::summary;
use crate::Snapshot;
use crate::runtime::Settings;
use crate::sys::{self, Clock};
use crate::transport::Transport;
use crate::transport::registry::HELD_OPEN;
use crate::transport::registry::{PATHS, SITES};

const DEFAULT_MAX_CHILDREN: u32 = 1000;
/// While scopes are being lost all the time, the log gets a note this often.
const LOSS_INTERVAL_NS: u64 = 50_000_000;

/// Gives the replay this process's tables of sites and paths.
struct Registry;

impl Tables for Registry {
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>> {
        Some(SITES.get(key)?.description.entry())
    }

    fn path_step(&self, key: PathKey) -> Option<(PathKey, SiteKey)> {
        PATHS.get(key).map(|step| (step.parent, step.site))
    }

    fn abandoned_futures(&self, key: SiteKey) -> u64 {
        SITES.get(key).map_or(0, |info| info.abandoned_futures.load(Relaxed))
    }
}

pub(super) struct Context {
    pub(super) replay: Replay,
    pub(super) output: Output,
    /// Glimpses that the replay has completed, for the watch to write.
    pub(super) glimpses: Vec<Frame>,
    metrics: Option<Metrics>,
    clock: Clock,
    transport: &'static Transport,
    /// How many scopes the statistics lack, because they were dropped since the last reset.
    dropped: u64,
    /// The value of [`Transport::lost`] that was last passed to the output, and when that was.
    pub(super) loss_reported: Loss,
    loss_reported_ns: u64,
}

impl Context {
    pub(super) fn new(
        settings: &Settings,
        transport: &'static Transport,
        clock: Clock,
        timebase: Timebase,
        output: Output,
    ) -> Self {
        let half_a_file = usize::try_from(output.max_file_bytes() / 2).unwrap_or(usize::MAX);
        let max_children = &settings.config.max_children;
        let options = Options {
            frames: settings.config.log,
            max_frame_bytes: (settings.buffer_bytes / 16).max(32 << 10).min(half_a_file),
            // A hash table is at most seven eighths full before it doubles.
            max_futures: (settings.buffer_bytes / 512).max(4096) / 8 * 7,
            max_children: max_children.overall.unwrap_or(DEFAULT_MAX_CHILDREN),
            max_children_by_category: max_children.by_category.clone(),
            keep: settings.live().keep.clone(),
            call_bytes: settings.format().call_bytes(),
        };
        let replay = Replay::new(Box::new(Registry), timebase, options);
        let metrics = settings.metrics.as_deref().map(Metrics::new);
        let (glimpses, dropped, loss_reported, loss_reported_ns) = Default::default();
        Self {
            replay,
            output,
            glimpses,
            metrics,
            clock,
            transport,
            dropped,
            loss_reported,
            loss_reported_ns,
        }
    }

    /// The time at which the current round began.
    pub(super) fn now_ns(&self) -> u64 {
        self.replay.timebase.now_ns()
    }

    pub(super) fn begin_round(&mut self, has_events: bool) {
        self.replay.timebase.advance_to(self.clock.anchor());
        if let Some(flight) = self.transport.flight {
            flight.note_time(&self.replay.timebase, self.output.wall_clock.offset_ns());
        }
        self.output.begin_round(has_events);
    }

    /// Runs a step of the replay, and writes the frames that it completes.
    pub(super) fn with_sink<R>(&mut self, step: impl FnOnce(&mut Replay, Sink) -> R) -> R {
        let result = step(&mut self.replay, &mut |frame, names| self.output.frame(frame, names));
        self.transport.note_progress();
        result
    }

    /// Writes a note of what has been lost, if that is due or `urgent`.
    pub(super) fn report_loss(&mut self, urgent: bool) {
        let now_ns = self.now_ns();
        if urgent || now_ns - self.loss_reported_ns >= LOSS_INTERVAL_NS {
            self.loss_reported_ns = now_ns;
            let all = self.transport.lost();
            let before = std::mem::replace(&mut self.loss_reported, all);
            let mut loss = Loss::new(all.scopes - before.scopes, all.values - before.values);
            loss += self.replay.take_loss();
            self.dropped += loss.scopes;
            self.replay.measurements.lose(loss.scopes);
            if let Some(metrics) = &mut self.metrics {
                metrics.dropped += loss;
            }
            self.output.loss(loss, now_ns);
        }
    }

    /// Writes the metrics file, if there is one. Unless the run `is_ending`, it is only written
    /// when due.
    pub(super) fn publish_metrics(&mut self, is_ending: bool) {
        if let Some(metrics) = &mut self.metrics {
            metrics.publish(&self.replay, self.output.unwritten, is_ending);
        }
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let held_open = HELD_OPEN.load(Relaxed);
        Snapshot { held_open, ..summary::snapshot(self.replay.statistics(), self.dropped) }
    }

    pub(super) fn end_measurement(&mut self, key: MeasurementKey) -> Snapshot {
        // The child of a fork does not know of its parent's measurements.
        let Some(measurement) = self.replay.measurements.end(key) else {
            return Snapshot { unavailable: true, ..Snapshot::default() };
        };
        let dropped = measurement.dropped;
        summary::snapshot(self.replay.statistics_of(measurement), dropped)
    }

    pub(super) fn reset_statistics(&mut self) {
        if let Some(metrics) = &mut self.metrics {
            metrics.carry_over(&self.replay);
        }
        self.replay.reset_statistics();
        self.dropped = 0;
    }

    pub(super) fn change_keep(&mut self, keep: Option<Keep>) {
        self.with_sink(|replay, sink| replay.change_keep(keep, suspended_futures(), sink));
    }

    /// Writes the futures that are suspended at exit, as unfinished.
    pub(super) fn finish_futures(&mut self) {
        let now_ns = self.now_ns();
        self.with_sink(|replay, sink| replay.finish(suspended_futures(), now_ns, sink));
        self.report_loss(true);
    }
}

/// The thread under which the log has what belongs to futures that are on none.
fn suspended_futures() -> Thread {
    Thread::new(0, std::process::id(), sys::thread_id(), profiler_log::SUSPENDED_FUTURES)
}
