//! Pairs scopes with their `parent =`, whichever of the two comes first, in bounded memory.

use std::collections::HashMap;

/// Twice this many parents and waiting children are remembered at most.
const GENERATION: usize = 100_000;

/// A moment on a thread.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) at_ns: u64,
}

#[derive(Debug, Default)]
struct Family {
    parent: Option<Point>,
    waiting: Vec<Point>,
}

#[derive(Debug, Default)]
pub(super) struct Arrows {
    recent: HashMap<(u32, u64), Family>,
    older: HashMap<(u32, u64), Family>,
    added: usize,
    /// Children that have not met their parent.
    pub(super) unpaired: u64,
}

impl Arrows {
    /// Returns the children that waited for it.
    pub(super) fn add_parent(&mut self, id: u64, parent: Point) -> Vec<Point> {
        let family = self.family(parent.pid, id);
        family.parent = Some(parent);
        let children = std::mem::take(&mut family.waiting);
        self.unpaired -= children.len() as u64;
        children
    }

    /// Returns its parent, if that has been seen.
    pub(super) fn add_child(&mut self, parent_id: u64, child: Point) -> Option<Point> {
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
