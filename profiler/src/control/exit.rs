//! Completing the log when the process exits or a plugin is unloaded.

use std::time::Duration;

use super::run::{self, Run};
use super::stage::{LockedStage, Stage};
use crate::runtime::{Settings, settings};
use crate::sys::{self, Background, OtherThreads};
use crate::transport::Link;
use crate::{record, writer};

/// How long exit waits for a writer that stands still.
const STALL_LIMIT: Duration = Duration::from_secs(2);
/// Unloading waits much longer, because a writer that outlives its code crashes the host.
const UNLOAD_WAIT: Duration = Duration::from_secs(60);

pub(super) fn on_exit() {
    // `exit` can come from a signal handler that has interrupted the profiler on this thread.
    record::unrecorded(shut_down).unwrap_or_else(shut_down);
}

fn shut_down() {
    let ours = LockedStage::lock().filter(|stage| stage.run().is_ok());
    match ours.map(|mut stage| std::mem::replace(&mut *stage, Stage::Over)) {
        Some(Stage::Running(run, thread)) => {
            stop_writer(run, thread);
            settings::fixed().into_iter().for_each(complain_of_filter);
        }
        Some(Stage::AwaitingWriter(run, error)) => {
            run.link().set_awaiting_writer(false);
            if run::check_memory().is_err() || !run.finish_on_this_thread() {
                run.link().stop();
                writer::warn_on_stderr(&format!("{error}; there is no log"));
            }
            release_memory(run.link());
        }
        _ => settings::fixed().into_iter().for_each(say_why_nothing_ran),
    }
}

fn stop_writer(run: &'static Run, thread: Background) {
    let link = run.link();
    let ask_writer = || {
        let at_least = if sys::is_unloading() { UNLOAD_WAIT } else { Duration::ZERO };
        run.requests.stop(link, STALL_LIMIT, at_least)
    };
    let is_complete = match sys::other_threads_at_exit() {
        OtherThreads::Run => ask_writer(),
        OtherThreads::CannotBegin => {
            (!run.thread_has_begun() && run.finish_on_this_thread()) || ask_writer()
        }
        // The channel would wait for ever for a thread that was killed while it opened a chunk.
        OtherThreads::WereKilled => !link.pool.is_opening() && run.finish_on_this_thread(),
    };
    if !is_complete {
        writer::warn_on_stderr("the writer has stopped or is not answering; the log lacks its end");
    }
    if is_complete || link.is_stopped() {
        thread.finish();
        release_memory(link);
    }
}

/// For a plugin that is loaded many times. Threads may still be recording.
fn release_memory(link: &Link) {
    match link.flight {
        Some(flight) => sys::detach_shared(flight.words()),
        None => link.pool.reserved().for_each(sys::release_words),
    }
}

/// What a writer would have said, in a process that never had one.
fn say_why_nothing_ran(settings: &Settings) {
    settings.take_warnings().iter().for_each(|warning| writer::warn_on_stderr(warning));
    complain_of_filter(settings);
}

fn complain_of_filter(settings: &Settings) {
    settings.filter.complaint(&settings.config.only).inspect(|text| writer::warn_on_stderr(text));
}
