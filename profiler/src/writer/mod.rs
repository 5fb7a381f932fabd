//! The writer: polls the threads' streams, replays them, and writes the frames that result.

mod checkpoints;
mod context;
mod control_file;
mod disk_budget;
mod files;
mod flight;
mod floor;
mod folders;
mod governor;
mod listener;
mod metrics;
mod output;
mod overhead;
mod plan;
mod recovery;
mod requests;
mod round;
mod stolen;
mod stream;
mod summary;
mod untimed;
mod wall_clock;
mod watch;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use profiler_log::Header;
use profiler_log::flight::FlightRecorder;
use profiler_log::replay::Timebase;
pub(crate) use requests::{Answer, RequestKind, Requests};
pub(crate) use summary::{best_fits, write_table};

use crate::runtime::Settings;
use crate::sys::{self, Clock};
use crate::transport::Transport;
use context::Context;
use flight::Flight;
use governor::Governor;
use listener::Listener;
use round::Streams;
use wall_clock::WallClock;

const SHORTEST_SLEEP: Duration = Duration::from_micros(500);
/// Bounds how far the log can lag, and sets how often an idle process wakes up.
const LONGEST_SLEEP: Duration = Duration::from_millis(40);
/// How often the writer looks at the process's memory and threads, and at stolen time.
const SURVEY_INTERVAL_NS: u64 = 500_000_000;
/// The table at exit shows this many names.
const SUMMARY_ROWS: usize = 30;

/// What the writer starts from. It is gathered before the first event, while the host's thread that
/// starts the run waits.
pub(crate) struct Startup {
    clock: Clock,
    timebase: Timebase,
    wall_clock: WallClock,
    header: Header,
    flight: Option<Flight>,
    warnings: Vec<String>,
}

impl Startup {
    pub(crate) fn gather(settings: &Settings, clock: Clock, mut warnings: Vec<String>) -> Self {
        let mut header = Header::default();
        (header.program, header.machine) = (settings.program.clone(), sys::host_name());
        (header.process, header.run) = (std::process::id(), wall_clock::unix_ns() as u64);
        (header.clock, header.resolution_ns) = (clock.name().to_owned(), clock.resolution_ns());
        (header.test_run, header.test) = (settings.test_run.clone(), settings.test.clone());
        header.takes_lock = true;
        let mut wall_clock = WallClock::new();
        let flight = Flight::start(settings, &header, clock, &mut wall_clock, &mut warnings);
        let timebase = Timebase::new(clock.anchor());
        Self { clock, timebase, wall_clock, header, flight, warnings }
    }

    pub(crate) fn flight_recorder(&self) -> Option<&'static FlightRecorder> {
        Some(self.flight.as_ref()?.recorder)
    }
}

/// All that the writer keeps from one turn to the next.
pub(crate) struct Writer {
    settings: &'static Settings,
    transport: &'static Transport,
    context: Context,
    streams: Streams,
    flight: Option<Flight>,
    listener: Option<Listener>,
    /// The pause between turns, which adapts to the number of events.
    sleep: Duration,
    next_survey_ns: u64,
    /// A turn that begins in this time only makes a round for the watch. An earlier one has been asked for.
    brief_ns: Range<u64>,
    /// What such turns have read since the last whole one.
    unpaced_words: usize,
}

impl Writer {
    pub(crate) fn new(
        settings: &'static Settings,
        transport: &'static Transport,
        startup: Startup,
    ) -> Self {
        let Startup { clock, timebase, wall_clock, header, flight, warnings } = startup;
        warnings.iter().for_each(|warning| warn(warning));
        let listener = Listener::new(settings, &header);
        let output = output::Output::new(settings, transport, wall_clock, header);
        let mut context = Context::new(settings, transport, clock, timebase, output);
        let governor = Governor::new(settings, transport, clock, context.now_ns());
        let mut streams = Streams::new(settings, transport, governor, context.now_ns());
        streams.note_stolen_time(&mut context);
        Self {
            settings,
            transport,
            streams,
            context,
            flight,
            listener,
            sleep: SHORTEST_SLEEP,
            brief_ns: 0..0,
            unpaced_words: 0,
            next_survey_ns: sys::monotonic_ns() + SURVEY_INTERVAL_NS,
        }
    }

    /// Does only the part of a turn that cannot wait until threads have slept again.
    pub(crate) fn sample_threads(&mut self) {
        self.streams.sample_threads();
    }

    /// Writes what has been recorded and answers `requests`. Returns how long to pause before the
    /// next turn, or `None` once the run is over.
    pub(crate) fn turn(&mut self, requests: &Requests) -> Option<Duration> {
        if self.brief_ns.contains(&sys::monotonic_ns()) && !requests.has_any() {
            self.unpaced_words += self.streams.round(true, &mut self.context);
        } else {
            let pause = self.whole_turn(requests)?;
            self.brief_ns.end = sys::monotonic_ns() + pause.as_nanos() as u64;
        }
        let now_ns = sys::monotonic_ns();
        let pause_ns = self.brief_ns.end.saturating_sub(now_ns);
        let pause_ns = self.streams.watch_interval_ns().unwrap_or(u64::MAX).min(pause_ns);
        self.brief_ns.start = now_ns + pause_ns;
        Some(Duration::from_nanos(pause_ns))
    }

    fn whole_turn(&mut self, requests: &Requests) -> Option<Duration> {
        let Self {
            settings,
            transport,
            context,
            streams,
            flight,
            listener,
            sleep,
            next_survey_ns,
            ..
        } = self;
        let is_survey = sys::monotonic_ns() >= *next_survey_ns;
        if is_survey {
            *next_survey_ns = sys::monotonic_ns() + SURVEY_INTERVAL_NS;
            if sys::memory_left().is_some() {
                sys::measure_memory();
            }
            // A process ends with its last thread, so the writer must not keep it alive.
            if sys::is_last_thread() {
                requests.ask_to_stop();
            }
        }
        let asked = requests.take();
        if let Some(flight) = flight {
            flight.maintain(settings);
        }
        let words = streams.round(false, context) + std::mem::take(&mut self.unpaced_words);
        if !asked.is_empty() {
            // The first round can leave a stream waiting for a future's earlier poll, which was
            // published too late for that round. A second round reads it.
            streams.round(false, context);
        }
        if is_survey {
            streams.note_stolen_time(context);
        }
        streams.collect_untimed(!asked.is_empty(), context);
        streams.untimed.governor.report_overhead(!asked.is_empty(), context);
        transport.warnings.1.try_iter().for_each(|warning| warn(&warning));
        streams.slice_old_frames(context);
        context.report_loss(!asked.is_empty());
        context.output.write_out();
        context.publish_metrics(false);
        match listener {
            Some(it) if asked.iter().any(|it| it.kind == RequestKind::Stop) => {
                _ = it.close(streams)
            }
            Some(it) => it.serve(words > 0, streams, context),
            None => {}
        }
        for request in asked {
            let answer = serve(request.kind, settings, streams, context);
            if request.kind == RequestKind::Stop {
                // The process may end as soon as it has the answer.
                if let Some(flight) = flight {
                    flight.remove();
                }
                request.answer(answer);
                return None;
            }
            request.answer(answer);
        }
        // The pause is set so that a round reads about 1/64 of the free pool. Threads then seldom
        // need to wake the writer.
        let share = words as f64 * 64.0 / (transport.pool.available_words() + 1) as f64;
        let period = Duration::from_nanos(governor::PERIOD_NS);
        let longest = if transport.counts.is_in_force() { period } else { LONGEST_SLEEP };
        *sleep = sleep.div_f64(share.max(0.5)).clamp(SHORTEST_SLEEP, longest);
        Some(if share < 1.0 { *sleep } else { Duration::ZERO })
    }
}

fn serve(
    kind: RequestKind,
    settings: &Settings,
    streams: &mut Streams,
    context: &mut Context,
) -> Answer {
    match kind {
        RequestKind::Path
        | RequestKind::BeginMeasurement { .. }
        | RequestKind::EndMeasurement(_) => {}
        RequestKind::Stop => streams.finish(context),
        RequestKind::Flush | RequestKind::Write | RequestKind::Snapshot | RequestKind::Reset => {
            streams.slice_all(context)
        }
    }
    context.output.write_out();
    let mut answer = Answer::default();
    match kind {
        RequestKind::Write => {}
        RequestKind::Flush => answer.failure = context.output.failure(),
        RequestKind::Snapshot => answer.snapshot = context.snapshot(),
        RequestKind::Reset => context.reset_statistics(),
        RequestKind::BeginMeasurement { key, outer } => {
            context.replay.measurements.begin(key, outer)
        }
        RequestKind::EndMeasurement(key) => answer.snapshot = context.end_measurement(key),
        RequestKind::Path => answer.path = context.output.path(),
        RequestKind::Stop => end_run(settings, context),
    }
    answer
}

/// Closes the log, and writes the last metrics and the table at exit.
fn end_run(settings: &Settings, context: &mut Context) {
    if let Some(keep) = &settings.live().keep {
        let names = context.replay.names();
        for typed in keep.unmatched(names.iter().copied()) {
            warn(&format!("PROFILER_KEEP has a limit for {typed:?}, but no scope has that name"));
        }
    }
    let path = context.output.path();
    context.output.close(context.now_ns());
    context.publish_metrics(true);
    // Only a thread with the host's descriptors can tell whether stderr is a terminal.
    let is_wanted = AtomicBool::new(false);
    sys::with_hosts_descriptors(|| is_wanted.store(settings.wants_summary(), Relaxed));
    if is_wanted.into_inner() {
        let mut text = String::new();
        let _ = write_table(&mut text, &context.snapshot(), SUMMARY_ROWS);
        text.extend(path.map(|path| format!("log: {}\n", path.display())));
        sys::with_hosts_descriptors(|| sys::write_stderr(&text));
    }
}

static BYPASS_LOGGER: AtomicBool = AtomicBool::new(false);

/// Sends all further warnings to stderr, because a thread of the host is about to do the writer's
/// work.
pub(crate) fn bypass_logger() {
    BYPASS_LOGGER.store(true, Relaxed);
}

/// Warns through the `log` crate, or on stderr if the host has no logger.
///
/// Only the writer may call this. A thread of the host could already be inside the logger.
fn warn(message: &str) {
    if log::max_level() == log::LevelFilter::Off || BYPASS_LOGGER.load(Relaxed) {
        warn_on_stderr(message);
    } else {
        let log = || log::warn!(target: "profiler", "{message}");
        sys::with_hosts_descriptors(|| drop(std::panic::catch_unwind(log)));
    }
}

pub(crate) fn warn_on_stderr(message: &str) {
    let line = format!("profiler: {message}\n");
    sys::with_hosts_descriptors(|| sys::write_stderr(&line));
}
