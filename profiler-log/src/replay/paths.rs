//! Sums calls by their path, instead of writing each one.
//!
//! One table holds the folds of all open scopes of a thread. Each such scope has a *top*, an entry
//! that holds no calls itself, and every other entry is found by its parent and its site. Programs
//! repeat themselves, so an entry stays when its sums are written, and is used again.

use foldhash::HashMap;

use super::sites::{KnownSite, Sites};
use crate::{
    Detail, Fold, Kind, Link, NameId, Node, OTHER_PATHS, PathId, SiteId, Usage, bucket_of,
};

/// A table with this many entries takes no further paths. Calls on those are summed by name.
pub(super) const MAX_PATHS: usize = 4096;
/// A fold's times are listed, and added to its histogram this many at a time.
const LISTED_TIMES: usize = 1024;
/// About how much memory an entry takes with its place in the hash map, and how much a fold's line
/// takes beyond a call's.
const ENTRY_BYTES: usize = 256;
const FOLD_LINE_BYTES: usize = 128;

/// The index of an entry.
pub(super) type Index = u32;
/// No entry. It fits in a [`key`].
const NONE: Index = (1 << 22) - 1;

/// What an entry is found by. `extra` tells the links of one site apart, and the depths of a top.
#[inline(always)]
fn key(parent: Index, site: SiteId, extra: u32) -> u64 {
    u64::from(extra) << 39 | (site.index() as u64) << 22 | u64::from(parent)
}

/// The calls on one path.
struct Entry {
    /// `u64::MAX` while the entry is not in use.
    start_ns: u64,
    end_ns: u64,
    self_ns: u64,
    allocations: u64,
    allocated_bytes: u64,
    fold: Fold,
    /// The buckets of the calls that are not in the fold's histogram yet.
    times: Vec<u16>,
    /// Set once a node that is not plain has been added.
    detail: Option<Box<Detail>>,
    site: SiteId,
    link: Option<PathId>,
    tag: u32,
    parent: Index,
    /// These two link the entries that are in use into a tree.
    first_child: Index,
    next_sibling: Index,
}

impl Entry {
    fn new(parent: Index, site: SiteId, link: Option<PathId>) -> Self {
        Self {
            start_ns: u64::MAX,
            end_ns: 0,
            self_ns: 0,
            allocations: 0,
            allocated_bytes: 0,
            fold: Fold { min_ns: u64::MAX, self_min_ns: u64::MAX, ..Fold::default() },
            times: Vec::new(),
            detail: None,
            site,
            link,
            tag: 0,
            parent,
            first_child: NONE,
            next_sibling: NONE,
        }
    }

    fn heap_bytes(&self) -> usize {
        self.fold.heap_bytes() + 2 * self.times.capacity()
    }

    fn count_times(&mut self) {
        self.fold.histogram.add_to_buckets(&self.times);
        self.times.clear();
    }

    /// Adds a node's calls. Returns by how much the entry's memory has grown.
    #[inline(always)]
    fn add(&mut self, node: &Node) -> usize {
        let has_room = self.times.len() < self.times.capacity();
        if !(has_room && node.is_plain() && self.fold.wall_times.is_none()) {
            return self.add_slowly(node);
        }
        let ns = node.end_ns - node.start_ns;
        self.times.push(bucket_of(ns) as u16);
        self.fold.add_plain(ns, node.self_ns);
        self.self_ns += node.self_ns;
        self.allocations += u64::from(node.allocations);
        self.allocated_bytes += u64::from(node.allocated_bytes);
        0
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&mut self, node: &Node) -> usize {
        let bytes_before = self.heap_bytes();
        // Wall times begin as a copy of the histogram, which must then be complete.
        if self.times.len() >= LISTED_TIMES || node.future().is_some() || node.fold().is_some() {
            self.count_times();
        }
        if node.is_plain() && self.fold.wall_times.is_none() {
            self.times.reserve(1);
            self.add(node);
        } else {
            self.add_unusual(node);
        }
        self.heap_bytes() - bytes_before
    }

    fn add_unusual(&mut self, node: &Node) {
        let own = self.detail.get_or_insert_default();
        if let Some(detail) = &node.detail {
            own.waited_ns += detail.waited_ns;
            own.passed_over += detail.passed_over;
        }
        match (node.kind, node.fold()) {
            (_, Some(fold)) => self.fold.merge(fold),
            (Kind::Call, _) => self.fold.add(node),
            // A poll's time and usage are counted with its future's call.
            _ => return,
        }
        own.usage += node.usage(crate::Measures::ALL);
        self.self_ns += node.self_ns;
    }

    /// Whether it holds one plain call, all of which is thus still known.
    fn is_one_call(&self) -> bool {
        self.fold.count == 1 && self.detail.is_none()
    }

    fn into_node(mut self, depth: u32, as_call: bool) -> Node {
        let kind = if as_call { Kind::Call } else { Kind::Fold };
        let mut node = Node::new(kind, self.site, depth, self.start_ns, self.end_ns);
        (node.self_ns, node.tag) = (self.self_ns, self.tag);
        let (allocations, allocated_bytes) = (self.allocations, self.allocated_bytes);
        if as_call {
            (node.allocations, node.allocated_bytes) = (allocations as u16, allocated_bytes as u32);
            return node;
        }
        self.count_times();
        let detail = node.detail.insert(self.detail.unwrap_or_default());
        detail.usage += Usage { allocations, allocated_bytes, ..Usage::default() };
        detail.link = self.link.map(|path| Link::new(0, path));
        detail.fold = Some(if self.fold.count > 0 { self.fold } else { Fold::default() });
        node
    }
}

/// A caller of the node that is being added.
#[derive(Clone, Copy)]
struct Ancestor {
    /// [`NONE`] if its path has no entry.
    entry: Index,
    name: NameId,
}

/// A table of paths.
#[derive(Default)]
pub(super) struct Paths {
    entries: Vec<Entry>,
    indices: HashMap<u64, Index>,
    /// From the top down. Those below the latest node are stale.
    ancestors: Vec<Ancestor>,
    /// The memory that the entries in use add, with their lines of text. 0 if none is in use.
    used_bytes: usize,
}

impl Paths {
    /// About how much memory it takes, with the text of its lines.
    pub(super) fn bytes(&self) -> usize {
        self.used_bytes + self.entries.len() * ENTRY_BYTES
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.used_bytes > 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= MAX_PATHS
    }

    /// Has the next nodes added below the open scope of this `site` and `depth`. Returns its top.
    pub(super) fn select(&mut self, site: &KnownSite, depth: usize) -> Index {
        let entry = self.find_or_add(key(NONE, site.id, depth as u32), NONE, site.id, None);
        self.ancestors.resize(1, Ancestor { entry, name: site.name });
        self.ancestors[0].entry = entry;
        entry
    }

    fn find_or_add(
        &mut self,
        key: u64,
        parent: Index,
        site: SiteId,
        link: Option<PathId>,
    ) -> Index {
        *self.indices.entry(key).or_insert_with(|| {
            self.entries.push(Entry::new(parent, site, link));
            self.entries.len() as Index - 1
        })
    }

    /// Adds a node that is `below` levels under the selected scope's children. Its parent must be
    /// the latest node of the level above. Returns the entry's index.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        node: &Node,
        site: KnownSite,
        below: usize,
        sites: &mut Sites,
    ) -> Index {
        let (parent, link) = (self.ancestors[below].entry, node.link().map(|link| link.path));
        let known = (parent != NONE).then(|| self.indices.get(&key(parent, site.id, number(link))));
        let (entry, index) = match known.flatten() {
            Some(&index) => (index, index),
            None => self.place_new(node, below, sites),
        };
        let own = Ancestor { entry, name: site.name };
        match self.ancestors.get_mut(below + 1) {
            Some(ancestor) => *ancestor = own,
            None => self.ancestors.push(own),
        }
        self.used_bytes += self.cover(index, node, &site).add(node);
        index
    }

    /// Widens the time that an entry covers to that of `node`, and so takes it into use.
    #[inline(always)]
    fn cover(&mut self, index: Index, node: &Node, site: &KnownSite) -> &mut Entry {
        if self.entries[index as usize].start_ns == u64::MAX {
            self.take_into_use(index, site);
        }
        let entry = &mut self.entries[index as usize];
        entry.start_ns = entry.start_ns.min(node.start_ns);
        entry.end_ns = entry.end_ns.max(node.end_ns);
        entry
    }

    #[cold]
    fn take_into_use(&mut self, index: Index, site: &KnownSite) {
        let parent = self.entries[index as usize].parent as usize;
        let sibling = std::mem::replace(&mut self.entries[parent].first_child, index);
        self.entries[index as usize].next_sibling = sibling;
        self.used_bytes += site.line_bytes as usize + FOLD_LINE_BYTES;
    }

    /// For a path without an entry. Returns the entry that the path gets, if any, and the one in
    /// which its calls are summed.
    #[inline(never)]
    fn place_new(&mut self, node: &Node, below: usize, sites: &mut Sites) -> (Index, Index) {
        let (site, link) = (*sites.of(node.site), node.link().map(|link| link.path));
        let is_untimed = node.untimed_calls() > 0;
        let parent = self.ancestors[below].entry;
        if below == 0 || is_untimed || (parent != NONE && !self.is_full()) {
            let index = self.child(parent, site.id, link);
            return (index, index);
        }
        // The calls stay below their outermost caller, unless even those sums have become too many.
        let caller = self.ancestors[usize::from(self.entries.len() < 2 * MAX_PATHS)].entry;
        let mut parent = self.stand_in(caller, sites.stand_in(OTHER_PATHS));
        // Readers count a name's time once by leaving out what is below the same name.
        if self.ancestors[1..=below].iter().any(|caller| caller.name == site.name) {
            parent = self.stand_in(parent, site);
        }
        (NONE, self.child(parent, site.id, link))
    }

    fn child(&mut self, parent: Index, site: SiteId, link: Option<PathId>) -> Index {
        self.find_or_add(key(parent, site, number(link)), parent, site, link)
    }

    /// A child of `parent` that is only needed to hold other entries.
    fn stand_in(&mut self, parent: Index, site: KnownSite) -> Index {
        let index = self.child(parent, site.id, None);
        let Entry { start_ns, end_ns, .. } = self.entries[self.ancestors[1].entry as usize];
        self.cover(index, &Node::new(Kind::Fold, site.id, 1, start_ns, end_ns), &site);
        index
    }

    /// Notes that a call with values was added to an entry. Returns the tag that the entry has from
    /// now on: `offered`, unless it had one.
    pub(super) fn tag(&mut self, index: Index, offered: u32) -> u32 {
        let entry = &mut self.entries[index as usize];
        entry.detail.get_or_insert_default();
        entry.tag = if entry.tag == 0 { offered } else { entry.tag };
        entry.tag
    }

    /// Appends the folds below `top`, which is at `depth`, in post-order, and empties their
    /// entries. With `as_calls`, a fold of one call becomes that call where it keeps calls in order.
    pub(super) fn unfold(
        &mut self,
        (top, depth): (Index, u32),
        as_calls: bool,
        nodes: &mut Vec<Node>,
        sites: &Sites,
    ) {
        // Each has its depth, and whether it may be a call. Once its children are queued, it also
        // has the index at which their nodes begin.
        let mut queue = vec![(top, depth, as_calls, None)];
        while let Some((index, depth, as_call, first_node)) = queue.pop() {
            let entry = &mut self.entries[index as usize];
            let Some(first_node) = first_node else {
                let is_in_order =
                    nodes.last().is_none_or(|it| it.depth != depth || it.end_ns <= entry.start_ns);
                let as_call = as_call && (index == top || entry.is_one_call() && is_in_order);
                queue.extend((index != top).then_some((index, depth, as_call, Some(nodes.len()))));
                let (mut child, first) =
                    (std::mem::replace(&mut entry.first_child, NONE), queue.len());
                while child != NONE {
                    queue.push((child, depth + 1, as_call, None));
                    child = self.entries[child as usize].next_sibling;
                }
                let start_ns = |index: Index| self.entries[index as usize].start_ns;
                queue[first..].sort_unstable_by_key(|it| std::cmp::Reverse(start_ns(it.0)));
                continue;
            };
            let entry = std::mem::replace(entry, Entry::new(entry.parent, entry.site, entry.link));
            self.used_bytes -= sites.of(entry.site).line_bytes as usize + FOLD_LINE_BYTES;
            self.used_bytes -= entry.heap_bytes();
            let has_waited = entry.detail.as_ref().is_some_and(|detail| detail.waited_ns > 0);
            if entry.fold.count > 0 || has_waited || entry.tag != 0 || nodes.len() > first_node {
                nodes.push(entry.into_node(depth, as_call));
            }
        }
    }
}

/// What stands for a link in a [`key`].
#[inline(always)]
fn number(link: Option<PathId>) -> u32 {
    // The empty path has the highest index, which wraps to 1.
    link.map_or(0, |path| (path.index() as u32).wrapping_add(2))
}
