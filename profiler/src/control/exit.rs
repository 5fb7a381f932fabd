//! Completing the log when the process exits or a plugin is unloaded.

use std::time::Duration;

use super::run::{self, Run};
use super::stage::{LockedStage, Stage};
use crate::runtime::{Settings, settings};
use crate::sys::{self, Background, OtherThreads};
use crate::transport::Transport;
use crate::{record, writer};

/// How long exit waits for a writer that makes no progress.
const STALL_LIMIT: Duration = Duration::from_secs(2);
/// Unloading a plugin waits much longer, because a writer that still runs when its code is unmapped
/// crashes the host.
const UNLOAD_WAIT: Duration = Duration::from_secs(60);

pub(super) fn on_exit() {
    // `unrecorded` refuses to run if a signal handler has called `exit` while the profiler was at
    // work on this thread. The log must be completed in that case too.
    record::unrecorded(shut_down).unwrap_or_else(shut_down);
}

fn shut_down() {
    // A run that was inherited from a parent process is not ours to end.
    let ours = LockedStage::lock().filter(|stage| stage.run().is_ok());
    match ours.map(|mut stage| std::mem::replace(&mut *stage, Stage::Over)) {
        Some(Stage::Running(run, thread)) => {
            stop_writer(run, thread);
            warn_about_filter(run.shared.settings);
        }
        Some(Stage::AwaitingWriter(run, error)) => {
            run.transport().set_awaiting_writer(false);
            if run::check_memory().is_err() || !run.finish_on_this_thread() {
                run.transport().stop();
                writer::warn_on_stderr(&format!("{error}; there is no log"));
            }
            release_memory(run.transport());
        }
        _ => {
            if let Some(settings) = settings::fixed() {
                warn_without_writer(settings);
            }
        }
    }
}

/// Has the writer complete the log, or completes it on this thread if the writer cannot run.
fn stop_writer(run: &'static Run, thread: Background) {
    let transport = run.transport();
    let ask_writer = || {
        let at_least = if sys::is_unloading() { UNLOAD_WAIT } else { Duration::ZERO };
        run.requests.stop(transport, STALL_LIMIT, at_least)
    };
    let is_complete = match sys::other_threads_at_exit() {
        OtherThreads::Run => ask_writer(),
        OtherThreads::CannotBegin => {
            (!run.thread_has_begun() && run.finish_on_this_thread()) || ask_writer()
        }
        // If a thread was killed while it opened a chunk, its message is half sent, and reading the
        // channel would wait for ever.
        OtherThreads::WereKilled => !transport.pool.is_opening() && run.finish_on_this_thread(),
    };
    if !is_complete {
        writer::warn_on_stderr("the writer has stopped or is not answering; the log lacks its end");
    }
    if is_complete || transport.is_stopped() {
        thread.finish();
        release_memory(transport);
    }
}

/// Gives the chunks' memory back, so that a plugin which is loaded many times does not leak it. The
/// addresses stay valid, because other threads may still be recording.
fn release_memory(transport: &Transport) {
    match transport.flight {
        Some(flight) => sys::detach_shared(flight.words()),
        None => {
            transport.pool.reserved().chain([transport.counts.words]).for_each(sys::release_words)
        }
    }
}

/// Prints the warnings that the writer would have printed, in a process that never started one.
fn warn_without_writer(settings: &Settings) {
    for warning in settings.take_warnings() {
        writer::warn_on_stderr(&warning);
    }
    warn_about_filter(settings);
}

fn warn_about_filter(settings: &Settings) {
    if let Some(warning) = settings
        .history
        .first()
        .warning()
        .filter(|_| std::ptr::eq(settings.history.first(), settings.live()))
    {
        writer::warn_on_stderr(&warning);
    }
}
