//! One process's recording, from its first scope to its exit.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use once_cell::race::OnceRef;
use parking_lot::Mutex;

use crate::runtime::Settings;
use crate::sys::{self, Background, Clock};
use crate::transport::{Link, Recorder};
use crate::writer::{Beginning, Requests, Writer};
use crate::{Error, collector, record};

/// With no more than this left under a limit, the writer's stack and heap could starve the host.
const LEAST_MEMORY_LEFT: usize = 4 << 20;
/// Where exit can kill the writer in mid-work, it first waits this long. A program that ends at
/// once then finds it idle, and not making its file.
const FIRST_PAUSE_IF_KILLABLE: Duration = Duration::from_millis(70);

/// It is never freed.
pub(super) struct Run {
    pub(super) recorder: Recorder,
    pub(super) requests: Requests,
    /// Locked for the length of a turn, so whoever gets it finds the writer's state whole. It is
    /// only ever tried.
    work: Mutex<Work>,
    /// Set once the writer's thread has reached our code.
    thread_has_begun: AtomicBool,
    process: u32,
    /// Set in a forked child, whose process id can equal an ancestor's.
    inherited: AtomicBool,
    /// In a forked child, the run that took this one's place.
    successor: OnceRef<'static, Run>,
}

/// The writer's state. It is not on the writer's stack, so that another thread can end the log.
#[derive(Default)]
struct Work {
    /// Until the first turn.
    beginning: Option<Beginning>,
    /// From the first turn to the last.
    writer: Option<Box<Writer>>,
}

/// The head of the chain of [`Run::successor`]s. Through it a new thread finds its recorder
/// without the gate, whose holder could be preempted while thousands wait.
static FIRST_RUN: OnceRef<'static, Run> = OnceRef::new();

/// Tells waiting threads that the writer is gone, however it went.
struct StopOnDrop<'a>(&'a Link);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Run {
    /// Makes a run that threads can record to, without a writer yet.
    pub(super) fn new(settings: &'static Settings) -> &'static Self {
        let mut warnings = settings.take_warnings();
        let attached = if settings.config.itt { collector::attach() } else { Ok(false) };
        warnings.extend(attached.clone().err());
        let clock = Clock::choose(settings.config.counter);
        let beginning = Beginning::now(settings, clock, warnings);
        let link = Link::new(settings.buffer_bytes, beginning.flight_recorder());
        Box::leak(Box::new(Self {
            recorder: Recorder { settings, clock, forwarding: attached.unwrap_or(false), link },
            requests: Requests::new(),
            work: Mutex::new(Work { beginning: Some(beginning), writer: None }),
            thread_has_begun: AtomicBool::new(false),
            process: std::process::id(),
            inherited: AtomicBool::new(false),
            successor: OnceRef::new(),
        }))
    }

    /// Makes this the run that [`Self::latest`] finds. Call it with the gate held.
    pub(super) fn publish(&'static self) {
        let _ = Self::latest().map_or(&FIRST_RUN, |latest| &latest.successor).set(self);
    }

    /// The newest run of this process or of those that it was forked from.
    pub(super) fn latest() -> Option<&'static Self> {
        std::iter::successors(FIRST_RUN.get(), |run| run.successor.get()).last()
    }

    /// False in a child, also in that of a raw `clone`, which runs no fork hooks.
    pub(super) fn is_ours(&self) -> bool {
        self.process == std::process::id() && !self.inherited.load(Relaxed)
    }

    pub(super) fn mark_inherited(&self) {
        // The flight recorder, and the lock that says that its process lives, stay the parent's.
        if !self.inherited.swap(true, Relaxed) {
            self.link().flight.inspect(|flight| sys::detach_shared(flight.words()));
        }
    }

    pub(super) fn link(&self) -> &Link {
        &self.recorder.link
    }

    /// Starts the writer's thread. After a failure it can be tried again.
    pub(super) fn start_writer(&'static self) -> Result<Background, Error> {
        // Asked here, because on Windows the answer needs a lock that the writer must not wait for.
        let pauses_first = sys::exit_may_kill_writer();
        let work = move || _ = record::unrecorded(|| self.write_in_background(pauses_first));
        let started = check_memory().and_then(|()| match sys::may_start_threads() {
            true => Background::spawn(work),
            false => Err(io::Error::other("a SCHED_DEADLINE thread cannot start threads")),
        });
        self.link().set_awaiting_writer(started.is_err());
        started.map_err(|cause| Error::Start { cause: Arc::new(cause) })
    }

    pub(super) fn thread_has_begun(&self) -> bool {
        self.thread_has_begun.load(Relaxed)
    }

    fn write_in_background(&'static self, pauses_first: bool) {
        self.thread_has_begun.store(true, Relaxed);
        let _stop = StopOnDrop(self.link());
        if pauses_first {
            self.link().sleep(FIRST_PAUSE_IF_KILLABLE);
        }
        while let Some(pause) = self.work.try_lock().and_then(|mut work| self.turn(&mut work)) {
            if !pause.is_zero() {
                self.link().sleep(pause);
            }
        }
    }

    /// One turn of the writer. Returns how long to pause, or `None` once the log is complete.
    fn turn(&'static self, work: &mut Work) -> Option<Duration> {
        let Recorder { settings, link, .. } = &self.recorder;
        // Taken out, so that a panic leaves no half-changed state behind.
        let begin = |beginning| Box::new(Writer::new(settings, link, beginning));
        let mut writer = work.writer.take().or_else(|| work.beginning.take().map(begin))?;
        let pause = writer.turn(&self.requests)?;
        work.writer = Some(writer);
        Some(pause)
    }

    /// Completes the log on this thread. False if the writer is, or died, in the middle of a turn.
    pub(super) fn finish_on_this_thread(&'static self) -> bool {
        let Some(mut work) = self.work.try_lock() else { return false };
        if work.writer.is_none() && work.beginning.is_none() {
            return false;
        }
        let _stop = StopOnDrop(self.link());
        crate::writer::bypass_logger();
        self.requests.ask_to_stop();
        self.turn(&mut work).is_none()
    }
}

/// Fails if a limit leaves the host too little memory to spare any for the writer.
pub(super) fn check_memory() -> io::Result<()> {
    match sys::memory_left() {
        Some(left) if left <= LEAST_MEMORY_LEFT => Err(io::ErrorKind::OutOfMemory.into()),
        _ => Ok(()),
    }
}
