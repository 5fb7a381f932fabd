//! Starts the profiler.
//!
//! Starting the writer can fail for a while: a `SCHED_DEADLINE` thread may start no threads, and a
//! limit on threads or memory may be reached. Threads then record all the same. The start is tried
//! again at each thread's first scope, at each call that needs the writer, and now and then as
//! chunks fill.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::run::Run;
use super::stage::{LockedStage, Stage};
use super::{exit, fork};
use crate::runtime::{Settings, settings, switch};
use crate::sys::{self, Hooks};
use crate::transport::{RunShared, Transport};
use crate::{Error, record, writer};

/// How often threads that are already recording try to start the writer.
const RETRY_INTERVAL_NS: u64 = 50_000_000;
/// A failure to start the writer gets a warning once it has lasted this long.
const WARN_AFTER_NS: u64 = 2_000_000_000;

pub(super) fn install_hooks() {
    sys::install(&Hooks {
        thread_exit: record::end_thread,
        process_exit: exit::on_exit,
        fork: fork::on_fork,
        unrecorded: |work| _ = record::unrecorded(work),
    });
}

/// Returns the settings, after fixing them if this is the first call. On standby, it also starts the
/// writer.
pub(crate) fn settings() -> &'static Settings {
    let settings = settings::get_or_fix();
    install_hooks();
    if switch::take_listener_duty() {
        drop(start());
    }
    settings
}

/// Returns this process's recorder, after starting a run if there is none. The run may have no
/// writer yet.
pub(crate) fn shared() -> Result<&'static RunShared, Error> {
    let needs_no_start = |run: &&Run| {
        let can_start_writer = || run.transport().is_awaiting_writer() && sys::may_start_threads();
        run.is_ours() && !sys::has_exited() && !can_start_writer()
    };
    let run = match Run::latest().filter(needs_no_start) {
        Some(run) => run,
        None => start()?.run()?.ok_or(Error::WriterUnavailable)?,
    };
    Ok(&run.shared)
}

/// Tries again to start the writer, if it is missing and the last try was long enough ago. A thread
/// calls this when it needs another chunk.
#[inline]
pub(crate) fn retry_writer(transport: &Transport) {
    #[cold]
    fn retry_if_due() {
        static LAST_TRY_NS: AtomicU64 = AtomicU64::new(0);
        let now_ns = sys::monotonic_ns();
        if now_ns.saturating_sub(LAST_TRY_NS.load(Relaxed)) >= RETRY_INTERVAL_NS
            && sys::may_start_threads()
        {
            LAST_TRY_NS.store(now_ns, Relaxed);
            drop(start());
        }
    }
    if transport.is_awaiting_writer() {
        retry_if_due();
    }
}

/// Starts the run and its writer, unless they have already been started.
pub(super) fn start() -> Result<LockedStage, Error> {
    let settings = settings();
    let mut stage = LockedStage::lock().ok_or(Error::WriterUnavailable)?;
    if matches!(*stage, Stage::Idle) && !sys::has_exited() {
        let run = Run::new(settings);
        *stage = Stage::AwaitingWriter(run, Error::WriterUnavailable);
        start_writer(&mut stage);
        run.publish();
    } else {
        start_writer(&mut stage);
    }
    Ok(stage)
}

/// Starts the writer, if there is a run that awaits one.
fn start_writer(stage: &mut Stage) {
    let Stage::AwaitingWriter(run, _) = *stage else { return };
    if run.is_ours() && !sys::has_exited() {
        *stage = match run.start_writer() {
            Ok(thread) => Stage::Running(run, thread),
            Err(error) => {
                warn_if_lasting(&error);
                Stage::AwaitingWriter(run, error)
            }
        };
    }
}

/// Returns the run once its writer has been started, or `None` before the first scope.
pub(super) fn run_with_writer(stage: &mut Stage) -> Result<Option<&'static Run>, Error> {
    start_writer(stage);
    stage.writer_failure().map_or_else(|| stage.run(), Err)
}

/// Warns once, when starting the writer has been failing for [`WARN_AFTER_NS`].
fn warn_if_lasting(error: &Error) {
    static FIRST_FAILURE_NS: AtomicU64 = AtomicU64::new(0);
    static WARNED: AtomicBool = AtomicBool::new(false);
    let now_ns = sys::monotonic_ns();
    let Err(first_ns) = FIRST_FAILURE_NS.compare_exchange(0, now_ns, Relaxed, Relaxed) else {
        return;
    };
    if now_ns.saturating_sub(first_ns) >= WARN_AFTER_NS && !WARNED.swap(true, Relaxed) {
        writer::warn_on_stderr(&format!("{error}; nothing is written until it can be started"));
    }
}
