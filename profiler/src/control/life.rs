//! Starting the writer, and what happens at exit and at a fork.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use once_cell::race::OnceRef;
use parking_lot::{Mutex, MutexGuard};

use crate::runtime::{Settings, gate, settings, switch};
use crate::sys::{self, Background, Clock, Fork, Hooks};
use crate::transport::{Link, Recorder, Sizes};
use crate::writer::{self, Requests};
use crate::{Error, collector, record};

/// How long exit waits for a writer that stands still.
const EXIT_STALL_LIMIT: Duration = Duration::from_secs(2);
/// Unloading waits much longer, because a writer that outlives its code crashes the host.
const UNLOAD_WAIT: Duration = Duration::from_secs(60);
/// How long a process's first fork waits for the log.
const FORK_WAIT: Duration = Duration::from_secs(1);

/// One process's recording, from its start to its exit. It is never freed.
pub(super) struct Run {
    pub(super) recorder: Recorder,
    pub(super) requests: Requests,
    arena: &'static [AtomicU64],
    process: u32,
    /// Set in a forked child, whose process id can equal an ancestor's.
    inherited: AtomicBool,
    /// In a forked child, the run that took this one's place.
    successor: OnceRef<'static, Run>,
}

/// The head of the chain of [`Run::successor`]s. Through it a new thread finds its recorder
/// without the gate, whose holder could be preempted while thousands wait.
static FIRST_RUN: OnceRef<'static, Run> = OnceRef::new();

fn latest_run() -> Option<&'static Run> {
    std::iter::successors(FIRST_RUN.get(), |run| run.successor.get()).last()
}

enum Stage {
    Idle,
    Running(&'static Run, Background),
    /// It could not start, or the process is exiting.
    Over(Error),
}

/// Locked only by the holder of the gate, so it is always free for that thread and at a fork.
static STAGE: Mutex<Stage> = Mutex::new(Stage::Idle);

/// The stage, and the gate that guards it. Fields drop in order, so the gate is released last.
pub(super) struct LockedStage {
    stage: MutexGuard<'static, Stage>,
    _gate: gate::Held,
}

impl LockedStage {
    fn behind(gate: gate::Held) -> Option<Self> {
        Some(Self { stage: STAGE.try_lock()?, _gate: gate })
    }

    fn replace(&mut self, stage: Stage) -> Stage {
        std::mem::replace(&mut self.stage, stage)
    }

    /// `None` before the start.
    pub(super) fn run(&self) -> Result<Option<&'static Run>, Error> {
        match &*self.stage {
            Stage::Idle => Ok(None),
            // A raw `clone` makes a child without running the fork hooks.
            Stage::Running(run, _) if run.process != std::process::id() => {
                Err(Error::WriterUnavailable)
            }
            Stage::Running(run, _) => Ok(Some(run)),
            Stage::Over(error) => Err(error.clone()),
        }
    }
}

pub(super) fn lock_stage() -> Option<LockedStage> {
    LockedStage::behind(gate::enter()?)
}

/// The settings, which this call fixes if they are not yet.
pub(crate) fn settings() -> &'static Settings {
    let settings = settings::get_or_fix();
    install_hooks();
    settings
}

pub(super) fn install_hooks() {
    sys::install(&Hooks { thread_exit: record::retire_thread, process_exit, fork });
}

/// The recorder, started if need be.
pub(crate) fn recorder() -> Result<&'static Recorder, Error> {
    let is_ours = |it: &&Run| it.process == std::process::id() && !it.inherited.load(Relaxed);
    if let Some(run) = latest_run().filter(|it| is_ours(it) && !sys::has_exited()) {
        return Ok(&run.recorder);
    }
    let settings = settings();
    let mut locked = lock_stage().ok_or(Error::WriterUnavailable)?;
    if matches!(*locked.stage, Stage::Idle) && !sys::has_exited() {
        *locked.stage = start(settings).unwrap_or_else(|cause| {
            let error = Error::Start { cause: Arc::new(cause) };
            writer::warn_on_stderr(&format!("{error}; nothing is recorded"));
            // Or every scope would come here to learn the same.
            switch::set_enabled(false);
            Stage::Over(error)
        });
    }
    locked.run()?.map(|run| &run.recorder).ok_or(Error::WriterUnavailable)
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
    let recorder = Recorder {
        settings,
        clock: Clock::choose(settings.config.counter),
        forwarding: attached.unwrap_or(false),
        link: Link::new(arena, sizes, settings.buffer_bytes / 2048),
    };
    let run: &'static Run = Box::leak(Box::new(Run {
        recorder,
        requests: Requests::new(),
        arena,
        process: std::process::id(),
        inherited: AtomicBool::new(false),
        successor: OnceRef::new(),
    }));
    let beginning = writer::Beginning::now(run.recorder.clock, warnings);
    let thread = Background::spawn(move || {
        record::unrecorded(|| writer::run(settings, &run.recorder.link, &run.requests, beginning));
    })?;
    let _ = latest_run().map_or(&FIRST_RUN, |latest| &latest.successor).set(run);
    Ok(Stage::Running(run, thread))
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
    let ours = lock_stage().filter(|stage| stage.run().is_ok());
    let Some(Stage::Running(run, thread)) = ours.map(|mut stage| stage.replace(over)) else {
        return settings::fixed().into_iter().for_each(say_why_nothing_ran);
    };
    let at_least = if sys::is_unloading() { UNLOAD_WAIT } else { Duration::ZERO };
    let drained = run.requests.stop(&run.recorder.link, EXIT_STALL_LIMIT, at_least);
    if !drained {
        writer::warn_on_stderr("the writer has stopped or is not answering; the log lacks its end");
    }
    if drained || run.recorder.link.is_stopped() {
        thread.finish();
        // For a plugin that is loaded many times. Threads may still be recording.
        sys::release_words(run.arena);
    }
}

fn fork(moment: Fork) {
    match moment {
        Fork::Before if gate::is_forking() => {}
        Fork::Before => {
            // A parent that daemonizes leaves through `_exit`, which drains nothing. Daemonizing
            // is a process's first fork, so later ones need not pay.
            if let Some(Ok(Some(run))) = lock_stage().map(|stage| stage.run()) {
                run.requests.flush_once(&run.recorder.link, FORK_WAIT);
            }
            gate::before_fork();
        }
        Fork::InParent => drop(gate::after_fork()),
        Fork::InChild => {
            record::forget_parent_process();
            if let Some(run) = latest_run() {
                run.inherited.store(true, Relaxed);
            }
            if let Some(mut stage) = gate::after_fork().and_then(LockedStage::behind) {
                // The writer did not come along. The child's first scope starts its own.
                std::mem::forget(stage.replace(Stage::Idle));
            }
        }
    }
}
