//! What happens around a fork.

use std::time::Duration;

use super::run::Run;
use super::stage::{LockedStage, Stage};
use crate::record;
use crate::runtime::fork_lock;
use crate::sys::Fork;

/// How long a process's first fork waits for the writer to flush the log.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

pub(super) fn on_fork(moment: Fork) {
    match moment {
        // The hooks can be installed twice, and the first of them has already taken the lock.
        Fork::Before if fork_lock::is_forking() => {}
        Fork::Before => {
            // A parent that daemonizes leaves through `_exit`, which runs no exit hook, so its log
            // is flushed now. Daemonizing is a process's first fork, so later forks do not flush.
            let run = LockedStage::lock().and_then(|stage| stage.run().ok().flatten());
            if let Some(run) = run.filter(|run| !run.transport().is_awaiting_writer()) {
                run.requests.flush_once(run.transport(), FLUSH_WAIT);
            }
            fork_lock::before_fork();
        }
        Fork::InParent => drop(fork_lock::after_fork()),
        Fork::InChild => {
            record::forget_parent_process();
            if let Some(run) = Run::latest() {
                run.mark_inherited();
                run.shared.settings.history.after_fork();
            }
            if let Some(mut stage) = fork_lock::after_fork().and_then(LockedStage::with_fork_lock) {
                // A fork does not copy the writer's thread, so its handle must not be dropped here.
                // The child's first scope starts a run of its own.
                std::mem::forget(std::mem::replace(&mut *stage, Stage::Idle));
            }
        }
    }
}
