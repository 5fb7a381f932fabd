//! Starting the writer, and what happens at exit and at a fork.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use once_cell::race::OnceRef;

use super::{Settings, gate, settings, switch};
use crate::sys::{self, Background, Clock, Fork, Hooks};
use crate::transport::{Link, Sizes};
use crate::writer::{self, Requests};
use crate::{Error, collector, record};

/// How long exit waits for a writer that stands still.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// Unloading waits much longer, because a writer that outlives its code crashes the host.
const UNLOAD_WAIT: Duration = Duration::from_secs(60);
/// How long a process's first fork waits for the log.
const FORK_WAIT: Duration = Duration::from_secs(1);

/// One run: what the threads of one process record through. It is never freed.
pub(crate) struct Recorder {
    pub(crate) settings: &'static Settings,
    pub(crate) clock: Clock,
    /// Whether an ITT collector is attached.
    pub(crate) forwarding: bool,
    pub(crate) link: Link,
    pub(super) requests: Requests,
    arena: &'static [AtomicU64],
    process: u32,
    /// Set in a forked child, whose process id can equal an ancestor's.
    inherited: AtomicBool,
    /// In a forked child, the run that took this one's place.
    successor: OnceRef<'static, Recorder>,
}

/// The head of the chain of [`Recorder::successor`]s. Through it a new thread finds its recorder
/// without the gate, whose holder could be preempted while thousands wait.
static FIRST_RECORDER: OnceRef<'static, Recorder> = OnceRef::new();

fn latest_recorder() -> Option<&'static Recorder> {
    std::iter::successors(FIRST_RECORDER.get(), |recorder| recorder.successor.get()).last()
}

pub(super) enum Stage {
    Idle,
    Running(&'static Recorder, Background),
    /// It could not start, or the process is exiting.
    Over(Error),
}

pub(super) fn install_hooks() {
    sys::install(&Hooks { thread_exit: record::retire_thread, process_exit, fork });
}

/// The recorder, started if need be.
pub(crate) fn recorder() -> Result<&'static Recorder, Error> {
    let is_ours = |it: &&Recorder| it.process == std::process::id() && !it.inherited.load(Relaxed);
    if let Some(recorder) = latest_recorder().filter(|it| is_ours(it) && !sys::has_exited()) {
        return Ok(recorder);
    }
    let settings = settings();
    let mut stage = gate::enter().ok_or(Error::WriterUnavailable)?;
    if matches!(*stage, Stage::Idle) && !sys::has_exited() {
        *stage = start(settings).unwrap_or_else(|cause| {
            let error = Error::Start { cause: Arc::new(cause) };
            writer::warn_on_stderr(&format!("{error}; nothing is recorded"));
            // Or every scope would come here to learn the same.
            switch::set_enabled(false);
            Stage::Over(error)
        });
    }
    stage.recorder()?.ok_or(Error::WriterUnavailable)
}

impl Stage {
    /// `None` before the start.
    pub(super) fn recorder(&self) -> Result<Option<&'static Recorder>, Error> {
        match self {
            Self::Idle => Ok(None),
            // A raw `clone` makes a child without running the fork hooks.
            Self::Running(recorder, _) if recorder.process != std::process::id() => {
                Err(Error::WriterUnavailable)
            }
            Self::Running(recorder, _) => Ok(Some(recorder)),
            Self::Over(error) => Err(error.clone()),
        }
    }
}

fn start(settings: &'static Settings) -> std::io::Result<Stage> {
    let mut warnings = settings.take_warnings();
    let attached = if settings.config.itt { collector::attach() } else { Ok(false) };
    warnings.extend(attached.clone().err());

    // The last quarter of the buffer is the writer's.
    let words = settings.buffer_bytes / 4 * 3 / 8;
    let arena = sys::reserve_words(words)?;
    let large_chunk = (words / 64).clamp(256, 8192);
    let sizes =
        Sizes { small_chunk: 128, large_chunk, small_share: words / 6, small_backlog: 1024 };
    let recorder: &'static Recorder = Box::leak(Box::new(Recorder {
        settings,
        clock: Clock::choose(settings.config.counter),
        forwarding: attached.unwrap_or(false),
        link: Link::new(arena, sizes, settings.buffer_bytes / 2048),
        requests: Requests::new(),
        arena,
        process: std::process::id(),
        inherited: AtomicBool::new(false),
        successor: OnceRef::new(),
    }));
    let beginning = writer::Beginning::now(recorder.clock, warnings);
    let thread = Background::spawn(move || {
        let Recorder { settings, link, requests, .. } = recorder;
        record::unrecorded(|| writer::run(settings, link, requests, beginning));
    })?;
    let _ = latest_recorder().map_or(&FIRST_RECORDER, |latest| &latest.successor).set(recorder);
    Ok(Stage::Running(recorder, thread))
}

fn process_exit() {
    // `exit` can come from a signal handler that has interrupted the profiler on this thread.
    record::unrecorded(shut_down).unwrap_or_else(shut_down);
}

/// What a writer would have said, in a process that never had one.
fn say_why_nothing_ran(settings: &Settings) {
    settings.take_warnings().iter().for_each(|warning| writer::warn_on_stderr(warning));
    if settings.filter.has_admitted_nothing() && settings.wants_summary() {
        let only = &settings.config.only;
        writer::warn_on_stderr(&format!("PROFILER_ONLY={only} matched no scope; there is no log"));
    }
}

fn shut_down() {
    let over = Stage::Over(Error::WriterUnavailable);
    let ours = gate::enter().filter(|stage| stage.recorder().is_ok());
    let Some(Stage::Running(recorder, thread)) =
        ours.map(|mut stage| std::mem::replace(&mut *stage, over))
    else {
        return settings::fixed().into_iter().for_each(say_why_nothing_ran);
    };
    let at_least = if sys::is_unloading() { UNLOAD_WAIT } else { Duration::ZERO };
    let drained = recorder.requests.stop(&recorder.link, EXIT_PATIENCE, at_least);
    if !drained {
        writer::warn_on_stderr("the writer has stopped or is not answering; the log lacks its end");
    }
    if drained || recorder.link.is_stopped() {
        thread.finish();
        // For a plugin that is loaded many times. Threads may still be recording.
        sys::release_words(recorder.arena);
    }
}

fn fork(moment: Fork) {
    match moment {
        Fork::Before if gate::is_forking() => {}
        Fork::Before => {
            // A parent that daemonizes leaves through `_exit`, which drains nothing. Daemonizing
            // is a process's first fork, so later ones need not pay.
            if let Some(Ok(Some(recorder))) = gate::enter().map(|stage| stage.recorder()) {
                recorder.requests.flush_once(&recorder.link, FORK_WAIT);
            }
            gate::before_fork();
        }
        Fork::InParent => drop(gate::after_fork()),
        Fork::InChild => {
            record::forget_parent_process();
            if let Some(recorder) = latest_recorder() {
                recorder.inherited.store(true, Relaxed);
            }
            if let Some(mut stage) = gate::after_fork() {
                // The writer did not come along. The child's first scope starts its own.
                std::mem::forget(std::mem::replace(&mut *stage, Stage::Idle));
            }
        }
    }
}
