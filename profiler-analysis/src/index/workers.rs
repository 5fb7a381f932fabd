//! Counts the workers of each name. A *worker* is a scope that was given its parent with
//! `parent =`, usually on another thread.

use profiler_log::{Kind, NameId};

use crate::dense::slot;
use crate::input::Piece;

/// The workers that the calls of one name have, directly or through scopes inside them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workers {
    pub exist: bool,
    /// How many of their calls were folded. A fold does not say which call it worked for.
    pub folded: u64,
}

#[derive(Debug, Default)]
pub struct WorkersByName(Vec<Workers>);

impl WorkersByName {
    pub(super) fn add(&mut self, piece: Piece<'_>) {
        for node in &piece.frame.nodes {
            let Some(link) = node.link() else { continue };
            let mut names = piece.catalog.path(link.path);
            // A recursion has its name in the path more than once.
            names.sort_unstable();
            names.dedup();
            for name in names {
                let workers = slot(&mut self.0, name.index());
                workers.exist = true;
                if node.kind == Kind::Fold {
                    workers.folded = workers.folded.saturating_add(node.calls());
                }
            }
        }
    }

    pub fn of(&self, name: NameId) -> Workers {
        self.0.get(name.index()).copied().unwrap_or_default()
    }
}
