//! Pairs each scope with its `parent =`, whichever of the two comes first in the log. Memory is
//! bounded.

use std::collections::HashMap;

/// An entry is forgotten once this many to twice this many others have been used since.
const GENERATION: usize = 100_000;

/// A moment on a thread.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrackPoint {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) at_ns: u64,
}

/// A parent, or the children that came before it.
#[derive(Debug, Default)]
struct Family {
    parent: Option<TrackPoint>,
    waiting: Vec<TrackPoint>,
}

#[derive(Debug, Default)]
pub(super) struct Arrows {
    /// By process and the parent's id. After each [`GENERATION`] of uses, `recent` replaces
    /// `older`.
    recent: HashMap<(u32, u64), Family>,
    older: HashMap<(u32, u64), Family>,
    added: usize,
    /// How many children have not been paired with their parent.
    pub(super) unpaired: u64,
}

impl Arrows {
    /// Adds a parent, and returns its children that came before it.
    pub(super) fn add_parent(&mut self, id: u64, parent: TrackPoint) -> Vec<TrackPoint> {
        let family = self.family(parent.pid, id);
        family.parent = Some(parent);
        let children = std::mem::take(&mut family.waiting);
        self.unpaired -= children.len() as u64;
        children
    }

    /// Adds a child, and returns its parent if that has been added.
    pub(super) fn add_child(&mut self, parent_id: u64, child: TrackPoint) -> Option<TrackPoint> {
        let family = self.family(child.pid, parent_id);
        if family.parent.is_some() {
            return family.parent;
        }
        if family.waiting.len() < GENERATION {
            family.waiting.push(child);
        }
        self.unpaired += 1;
        None
    }

    fn family(&mut self, pid: u32, id: u64) -> &mut Family {
        self.added += 1;
        if self.added.is_multiple_of(GENERATION) {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent
            .entry((pid, id))
            .or_insert_with_key(|key| self.older.remove(key).unwrap_or_default())
    }
}
