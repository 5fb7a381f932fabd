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
use crate::transport::{RunShared, Transport, registry};
use crate::writer::{Requests, Startup, Writer};
use crate::{Error, collector};

/// If a memory limit leaves no more bytes than this, the writer is not started, because its stack
/// and heap could take what the host needs.
const LEAST_MEMORY_LEFT: usize = 4 << 20;
/// Where an exit can kill the writer at any instruction (in a Windows DLL), the writer sleeps this
/// long before its first turn. A program that ends at once then kills it while it is idle, and the
/// exiting thread can still write the log.
const FIRST_PAUSE_IF_KILLABLE: Duration = Duration::from_millis(70);

/// All that belongs to one run. A run is never freed, so threads can hold `'static` references.
pub(super) struct Run {
    pub(super) shared: RunShared,
    pub(super) requests: Requests,
    /// The writer holds this lock for each turn, so whoever gets it sees a consistent state. Only
    /// `try_lock` is used, because the holder may have been killed.
    work: Mutex<Work>,
    /// Set once the writer's thread has reached our code.
    thread_has_begun: AtomicBool,
    /// The id of the process that made this run.
    process: u32,
    /// Set in a forked child. Comparing process ids is not enough, because an id can be reused.
    inherited: AtomicBool,
    /// In a forked child, the run that took this one's place.
    successor: OnceRef<'static, Run>,
}

/// The writer's state. It is kept here and not on the writer's stack, so that another thread can
/// complete the log.
///
/// At most one field is set. Neither is set after the last turn, or after a turn has panicked.
#[derive(Default)]
struct Work {
    /// Set until the first turn.
    startup: Option<Startup>,
    /// Set between turns, from the first to the last.
    writer: Option<Box<Writer>>,
}

/// The first run of a list that is linked by [`Run::successor`]. A new thread finds its recorder
/// here without the fork lock, whose holder could be preempted while thousands of threads wait.
static FIRST_RUN: OnceRef<'static, Run> = OnceRef::new();

/// Tells waiting threads that the writer has stopped, whether it returned or panicked.
struct StopOnDrop<'a>(&'a Transport);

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
        // The collector is loaded above, because its files must be open for the host's threads.
        let (clock, startup) = sys::with_private_descriptors(|| {
            let clock = Clock::choose(settings.config.counter);
            (clock, Startup::gather(settings, clock, warnings))
        });
        let transport = Transport::new(settings.buffer_bytes, startup.flight_recorder());
        if Self::latest().is_some() {
            registry::reset_sites();
        }
        Box::leak(Box::new(Self {
            shared: RunShared { settings, clock, forwarding: attached.unwrap_or(false), transport },
            requests: Requests::new(),
            work: Mutex::new(Work { startup: Some(startup), writer: None }),
            thread_has_begun: AtomicBool::new(false),
            process: std::process::id(),
            inherited: AtomicBool::new(false),
            successor: OnceRef::new(),
        }))
    }

    /// Makes this the run that [`Self::latest`] finds. The caller must hold the fork lock.
    pub(super) fn publish(&'static self) {
        let _ = Self::latest().map_or(&FIRST_RUN, |latest| &latest.successor).set(self);
    }

    /// The newest run of this process or of those that it was forked from.
    pub(super) fn latest() -> Option<&'static Self> {
        std::iter::successors(FIRST_RUN.get(), |run| run.successor.get()).last()
    }

    /// Whether this process made the run. False in a forked child, and also after a raw `clone`,
    /// which runs no fork hooks.
    pub(super) fn is_ours(&self) -> bool {
        self.process == std::process::id() && !self.inherited.load(Relaxed)
    }

    /// Notes in a forked child that this run is the parent's.
    pub(super) fn mark_inherited(&self) {
        if self.inherited.swap(true, Relaxed) {
            return;
        }
        // The child must neither write to the parent's flight recorder, nor hold the file lock
        // that tells other processes that the parent is alive.
        if let Some(flight) = self.transport().flight {
            sys::detach_shared(flight.words());
        }
    }

    pub(super) fn transport(&self) -> &Transport {
        &self.shared.transport
    }

    /// Starts the writer's thread. After a failure, this can be called again.
    pub(super) fn start_writer(&'static self) -> Result<Background, Error> {
        // This is found out before the writer starts, because on Windows it needs the loader's
        // lock, for which the writer must never wait.
        let pauses_first = sys::exit_may_kill_writer();
        let work = move || self.write_in_background(pauses_first);
        let started = check_memory().and_then(|()| match sys::may_start_threads() {
            true => Background::spawn(work),
            false => Err(io::Error::other("a SCHED_DEADLINE thread cannot start threads")),
        });
        self.transport().set_awaiting_writer(started.is_err());
        started.map_err(|cause| Error::Start { cause: Arc::new(cause) })
    }

    pub(super) fn thread_has_begun(&self) -> bool {
        self.thread_has_begun.load(Relaxed)
    }

    fn write_in_background(&'static self, pauses_first: bool) {
        self.thread_has_begun.store(true, Relaxed);
        let _stop = StopOnDrop(self.transport());
        if pauses_first {
            self.transport().sleep(FIRST_PAUSE_IF_KILLABLE, None, || ());
        }
        while let Some(pause) = self.work.try_lock().and_then(|mut work| self.turn(&mut work)) {
            if !pause.is_zero() {
                let budget = self.shared.settings.live().budget();
                self.transport().sleep(pause, budget, || self.sample_threads());
            }
        }
    }

    fn sample_threads(&self) {
        if let Some(writer) = self.work.try_lock().as_mut().and_then(|work| work.writer.as_mut()) {
            writer.sample_threads();
        }
    }

    /// Runs one turn of the writer. Returns how long to pause, or `None` once the log is complete.
    fn turn(&'static self, work: &mut Work) -> Option<Duration> {
        let RunShared { settings, transport, .. } = &self.shared;
        debug_assert!(work.startup.is_none() || work.writer.is_none());
        // The writer is taken out of `work`, so that a panic leaves no half-changed state there.
        let begin = |startup| Box::new(Writer::new(settings, transport, startup));
        let mut writer = work.writer.take().or_else(|| work.startup.take().map(begin))?;
        let pause = writer.turn(&self.requests)?;
        work.writer = Some(writer);
        Some(pause)
    }

    /// Completes the log on this thread. Returns false if the writer is in the middle of a turn,
    /// has died in one, or has already finished.
    pub(super) fn finish_on_this_thread(&'static self) -> bool {
        let Some(mut work) = self.work.try_lock() else { return false };
        if work.writer.is_none() && work.startup.is_none() {
            return false;
        }
        let _stop = StopOnDrop(self.transport());
        crate::writer::bypass_logger();
        self.requests.ask_to_stop();
        self.turn(&mut work).is_none()
    }
}

/// Fails if a limit leaves the host too little memory to spare any for the writer.
pub(super) fn check_memory() -> io::Result<()> {
    let is_short = || sys::memory_left().is_some_and(|left| left <= LEAST_MEMORY_LEFT);
    // The figure may be old. The new thread measures it afresh before it asks again.
    match is_short() && sys::with_private_descriptors(is_short) {
        true => Err(io::ErrorKind::OutOfMemory.into()),
        false => Ok(()),
    }
}
