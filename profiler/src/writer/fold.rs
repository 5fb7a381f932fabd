//! Sums calls by path, in place of writing each.

use std::collections::HashMap;

use profiler_log::{Fold, Frame, Kind, Link, Node, PathId, SiteId};

use super::values::ValueList;

/// Names an entry of a [`FoldTree`].
pub(super) type Place = u32;
/// The scope, itself not folded, that the tree hangs from.
pub(super) const ANCHOR: Place = 0;
/// An entry, its index and its line, but for the histogram.
const ENTRY_BYTES: usize = 512;

/// A site, and the path that `parent =` puts it under.
type Key = (SiteId, Option<PathId>);

/// The calls on one path.
#[derive(Default)]
pub(super) struct Entry {
    /// `None` for the anchor.
    key: Option<Key>,
    parent: Place,
    /// The child found last, and the sibling that was found after this one. Programs repeat
    /// themselves, so these nearly always save the hash look-up.
    last_child: Place,
    follower: Place,
    start_ns: u64,
    end_ns: u64,
    self_ns: u64,
    fold: Fold,
    pub(super) values: ValueList,
}

impl Entry {
    /// Notes that a scope has ended here, and counts its `call` unless it is only a poll. Returns
    /// how many bytes the histogram grew by.
    #[inline(always)]
    pub(super) fn leave(&mut self, now_ns: u64, call: Option<Call>) -> usize {
        let Self { fold, self_ns, end_ns, .. } = self;
        *end_ns = now_ns;
        let Some(call) = call else { return 0 };
        if fold.count == 0 {
            (fold.min_ns, fold.self_min_ns) = (u64::MAX, u64::MAX);
        }
        fold.count += 1;
        fold.panics += u64::from(call.panicked);
        fold.cancelled += u64::from(call.cancelled);
        fold.total_ns += call.busy_ns;
        fold.wall_ns += call.wall_ns;
        *self_ns += call.self_ns;
        (fold.min_ns, fold.max_ns) = (fold.min_ns.min(call.busy_ns), fold.max_ns.max(call.busy_ns));
        fold.self_min_ns = fold.self_min_ns.min(call.self_ns);
        fold.self_max_ns = fold.self_max_ns.max(call.self_ns);
        let before = fold.histogram.heap_bytes();
        fold.histogram.add(call.busy_ns, 1);
        fold.histogram.heap_bytes() - before
    }
}

/// One ended call, as a fold counts it.
pub(super) struct Call {
    pub(super) busy_ns: u64,
    pub(super) wall_ns: u64,
    pub(super) self_ns: u64,
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
}

/// The folded descendants of one open scope, or a thread's folded roots.
pub(super) struct FoldTree {
    /// The depth of the anchor; 0 for roots.
    pub(super) depth: usize,
    /// A parent stands before its children.
    entries: Vec<Entry>,
    places: HashMap<(Place, Key), Place>,
}

impl FoldTree {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, entries: vec![Entry::default()], places: HashMap::new() }
    }

    /// The entry for `key` below `parent`. Adds what a new one weighs to `bytes`.
    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        parent: Place,
        key: Key,
        now_ns: u64,
        bytes: &mut usize,
    ) -> Place {
        let previous = self.entries[parent as usize].last_child;
        let guess = self.entries[previous as usize].follower;
        let place = match previous != ANCHOR && self.entries[guess as usize].key == Some(key) {
            true => guess,
            false => self.find(parent, previous, key, now_ns, bytes),
        };
        self.entries[parent as usize].last_child = place;
        place
    }

    #[inline(never)]
    fn find(
        &mut self,
        parent: Place,
        previous: Place,
        key: Key,
        now_ns: u64,
        bytes: &mut usize,
    ) -> Place {
        let place = *self.places.entry((parent, key)).or_insert_with(|| {
            *bytes += ENTRY_BYTES;
            self.entries.push(Entry {
                key: Some(key),
                parent,
                start_ns: now_ns,
                ..Entry::default()
            });
            self.entries.len() as Place - 1
        });
        self.entries[previous as usize].follower = place;
        place
    }

    #[inline(always)]
    pub(super) fn at(&mut self, place: Place) -> &mut Entry {
        &mut self.entries[place as usize]
    }

    /// Appends the entries that hold anything to `frame`, in post-order.
    pub(super) fn emit(mut self, frame: &mut Frame) {
        // Last to first, so that each entry is complete before its parent is looked at.
        let mut children: Vec<Vec<usize>> = vec![Vec::new(); self.entries.len()];
        for place in (1..self.entries.len()).rev() {
            let entry = &self.entries[place];
            if entry.fold.count > 0 || !entry.values.is_empty() || !children[place].is_empty() {
                let (parent, end_ns) = (entry.parent as usize, entry.end_ns);
                children[parent].push(place);
                self.entries[parent].end_ns = self.entries[parent].end_ns.max(end_ns);
            }
        }
        let mut path = vec![ANCHOR as usize];
        while let Some(&place) = path.last() {
            if let Some(child) = children[place].pop() {
                path.push(child);
                continue;
            }
            path.pop();
            let mut entry = std::mem::take(&mut self.entries[place]);
            let Some((site, under)) = entry.key else { continue };
            let depth = (self.depth + path.len()) as u32;
            let mut node = Node::new(Kind::Fold, site, depth, entry.start_ns, entry.end_ns);
            node.self_ns = entry.self_ns;
            node.detail_mut().link = under.map(|path| Link::new(0, path));
            node.detail_mut().fold = Some(entry.fold);
            entry.values.assign(frame.nodes.len(), &mut frame.values);
            frame.nodes.push(node);
        }
    }
}
