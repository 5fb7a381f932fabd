//! What happens around a fork.

use std::time::Duration;

use super::run::Run;
use super::stage::{LockedStage, Stage};
use crate::record;
use crate::runtime::gate;
use crate::sys::Fork;

/// How long a process's first fork waits for the log.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

pub(super) fn on_fork(moment: Fork) {
    match moment {
        Fork::Before if gate::is_forking() => {}
        Fork::Before => {
            // A parent that daemonizes leaves through `_exit`, which drains nothing. Daemonizing
            // is a process's first fork, so later ones need not pay.
            let run = LockedStage::lock().and_then(|stage| stage.run().ok().flatten());
            if let Some(run) = run.filter(|run| !run.link().is_awaiting_writer()) {
                run.requests.flush_once(run.link(), FLUSH_WAIT);
            }
            gate::before_fork();
        }
        Fork::InParent => drop(gate::after_fork()),
        Fork::InChild => {
            record::forget_parent_process();
            Run::latest().into_iter().for_each(Run::mark_inherited);
            if let Some(mut stage) = gate::after_fork().and_then(LockedStage::behind) {
                // The writer did not come along. The child's first scope starts its own.
                std::mem::forget(std::mem::replace(&mut *stage, Stage::Idle));
            }
        }
    }
}
