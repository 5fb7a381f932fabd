//! Sums calls by their path, instead of writing each one.
//!
//! One table holds the folds of all open scopes of a thread. Each such scope has a *top*, an entry
//! that holds no calls itself, and every other entry is found by its parent and its site. Programs
//! repeat themselves, so an entry stays when its sums are written, and is used again.
//!
//! A full table takes no more paths. Their calls are summed by name, below [`OTHER_PATHS`](crate::OTHER_PATHS).

use super::sites::{KnownSite, Sites};
use super::sums::Sums;
use crate::{Kind, Link, Node, PathId, SiteId};

/// How much more text a fold's line has than a call's, apart from its histogram.
const FOLD_LINE_BYTES: usize = 128;
/// The hash table has at least this many slots for each entry, so that most searches end at the
/// first.
const SLOTS_PER_ENTRY: usize = 8;

/// The index of an entry.
pub(super) type Index = u32;
/// No entry. It fits in a [`Key`].
const NONE: Index = (1 << 22) - 1;

/// What an entry is found by.
#[derive(Clone, Copy, Default)]
struct Key {
    /// The parent's index, the site, and a number that tells the links of one site apart, or the
    /// depths of a top.
    bits: u64,
    /// A hash of the whole path. It does not depend on the parent's index, so the search for a child
    /// need not wait for that for its parent.
    hash: u64,
}

/// An entry, as the parent of others.
#[derive(Clone, Copy, Default)]
struct Parent {
    hash: u64,
    index: Index,
}

impl Parent {
    const OF_TOPS: Self = Self { hash: 0, index: NONE };

    #[inline(always)]
    fn key(self, site: SiteId, extra: u32) -> Key {
        let step = u64::from(extra) << 17 | site.index() as u64;
        let hash = (self.hash.rotate_left(29) ^ (step + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Key { bits: step << 22 | u64::from(self.index), hash }
    }
}

/// One path. What every call needs comes first, in one cache line.
#[repr(C, align(64))]
struct Entry {
    key: Key,
    /// One bit, chosen by its name.
    name_bit: u64,
    /// `u64::MAX` while the entry is not in use.
    start_ns: u64,
    end_ns: u64,
    line_bytes: u32,
    sums: Sums,
    site: KnownSite,
    link: Option<PathId>,
    tag: u32,
    /// These two link the entries that are in use into a tree.
    first_child: Index,
    next_sibling: Index,
}

impl Entry {
    fn parent(&self) -> Index {
        self.key.bits as Index & NONE
    }

    #[inline(always)]
    fn cover(&mut self, start_ns: u64, end_ns: u64) {
        (self.start_ns, self.end_ns) = (self.start_ns.min(start_ns), self.end_ns.max(end_ns));
    }
}

/// A caller of the node that is being added.
#[derive(Clone, Copy, Default)]
struct Ancestor {
    /// The [`Entry::name_bit`] of it and of its own callers.
    name_bits: u64,
    entry: Index,
    /// Where its children are looked for: in its own entry, unless they are summed `by_name`.
    parent: Parent,
    by_name: bool,
}

/// A table of paths.
#[derive(Default)]
pub(super) struct FoldTable {
    entries: Vec<Entry>,
    /// A hash table of `entries` with open addressing, whose length is a power of two. It holds
    /// only indices, because a general one took as long as all the rest of folding.
    slots: Vec<Index>,
    /// From the top down. Those below the latest node are stale.
    ancestors: Vec<Ancestor>,
    /// It is full with this many entries.
    pub(super) max_entries: usize,
    /// The text of the lines of the entries in use, without histograms. 0 if none is in use.
    pub(super) line_bytes: usize,
    /// The memory that the entries' sums hold.
    heap_bytes: usize,
}

/// The entry with this key, or else the free slot at which the search has ended.
#[inline(always)]
fn search(slots: &[Index], entries: &[Entry], key: Key) -> Result<usize, usize> {
    let mut slot = (key.hash >> 40) as usize;
    loop {
        slot &= slots.len().wrapping_sub(1);
        let index = slots.get(slot).map_or(usize::MAX, |index| *index as usize);
        match entries.get(index) {
            Some(entry) if entry.key.bits == key.bits => return Ok(index),
            Some(_) => slot += 1,
            None => return Err(slot),
        }
    }
}

impl FoldTable {
    /// About how much memory it takes.
    pub(super) fn memory(&self) -> usize {
        self.heap_bytes
            + self.entries.capacity() * size_of::<Entry>()
            + size_of_val(&self.slots[..])
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= self.max_entries
    }

    /// Has the next nodes added below the open scope of this `site` and `depth`. Returns its top.
    pub(super) fn select(&mut self, site: KnownSite, depth: usize) -> Index {
        let parent = self.find_or_add(Parent::OF_TOPS.key(site.id, depth as u32), site, None);
        self.ancestors.resize(self.ancestors.len().max(2), Ancestor::default());
        self.ancestors[0] = Ancestor { entry: parent.index, parent, ..Ancestor::default() };
        parent.index
    }

    fn find_or_add(&mut self, key: Key, site: KnownSite, link: Option<PathId>) -> Parent {
        if self.slots.len() <= SLOTS_PER_ENTRY * self.entries.len() {
            self.slots = vec![NONE; 2 * self.slots.len().max(SLOTS_PER_ENTRY)];
            for (index, entry) in (0..).zip(&self.entries) {
                if let Err(slot) = search(&self.slots, &self.entries, entry.key) {
                    self.slots[slot] = index;
                }
            }
        }
        let slot = match search(&self.slots, &self.entries, key) {
            Ok(index) => return Parent { hash: key.hash, index: index as Index },
            Err(slot) => slot,
        };
        let index = self.entries.len() as Index;
        self.slots[slot] = index;
        self.entries.push(Entry {
            key,
            name_bit: 1 << (site.name.index() % 64),
            start_ns: u64::MAX,
            end_ns: 0,
            line_bytes: site.line_bytes,
            sums: Sums::default(),
            site,
            link,
            tag: 0,
            first_child: NONE,
            next_sibling: NONE,
        });
        Parent { hash: key.hash, index }
    }

    /// Adds `nodes` from the last to the first, for as long as they are plain calls on frequent
    /// paths and not pinned. The selected scope's children are at `depth`. Returns how many nodes are
    /// left, and adds the others' lines to `line_bytes`.
    #[inline(never)]
    pub(super) fn add_plain(
        &mut self,
        mut nodes: &[Node],
        depth: u32,
        line_bytes: &mut usize,
    ) -> usize {
        let (slots, entries, ancestors) =
            (&self.slots[..], &mut self.entries[..], &mut self.ancestors[..]);
        let mut bytes = 0;
        while let [before @ .., node] = nodes {
            let Some([above, own, ..]) = ancestors.get_mut((node.depth - depth) as usize..) else {
                break;
            };
            if !node.is_plain() || node.is_pinned || node.tag != 0 {
                break;
            }
            let key = above.parent.key(node.site, 0);
            let Ok(index) = search(slots, entries, key) else { break };
            let entry = &mut entries[index];
            let may_recur = above.by_name & (entry.name_bit & above.name_bits != 0);
            if may_recur || entry.start_ns == u64::MAX || !entry.sums.try_add(node) {
                break;
            }
            entry.cover(node.start_ns, node.end_ns);
            let (name_bits, index) = (above.name_bits | entry.name_bit, index as Index);
            let parent =
                if above.by_name { above.parent } else { Parent { hash: key.hash, index } };
            *own = Ancestor { name_bits, entry: index, parent, by_name: above.by_name };
            (nodes, bytes) = (before, bytes + entry.line_bytes as usize);
        }
        *line_bytes += bytes;
        nodes.len()
    }

    /// Adds any node that is `below` levels under the selected scope's children. Its parent must be
    /// the latest node of the level above. Returns the entry's index.
    pub(super) fn add(&mut self, node: &Node, below: usize, sites: &mut Sites) -> Index {
        let mut own = self.place(node, below, sites);
        let (index, entry) = (own.entry, self.take_into_use(own.entry));
        entry.cover(node.start_ns, node.end_ns);
        own.name_bits |= entry.name_bit;
        entry.sums.is_unusual |= !node.is_plain() || node.tag != 0;
        if !(node.is_plain() && entry.sums.try_add(node)) {
            let bytes_before = entry.sums.heap_bytes();
            entry.sums.add(node);
            self.heap_bytes =
                self.entries[index as usize].sums.heap_bytes() + self.heap_bytes - bytes_before;
        }
        self.ancestors.resize(self.ancestors.len().max(below + 3), own);
        self.ancestors[below + 1] = own;
        index
    }

    /// Finds or makes the entry in which a node's calls are summed.
    fn place(&mut self, node: &Node, below: usize, sites: &mut Sites) -> Ancestor {
        let (site, link) = (*sites.of(node.site), node.link().map(|link| link.path));
        // The empty path has the highest index, which wraps to 1.
        let extra = link.map_or(0, |path| (path.index() as u32).wrapping_add(2));
        let mut above = self.ancestors[below];
        if !above.by_name {
            let key = above.parent.key(site.id, extra);
            let must_have_entry = below == 0 || !self.is_full() || node.untimed_calls() > 0;
            if must_have_entry || search(&self.slots, &self.entries, key).is_ok() {
                let (parent, by_name) =
                    (self.find_or_add(key, site, link), sites.is_other_paths(site.id));
                return Ancestor { entry: parent.index, parent, by_name, ..above };
            }
            // The calls stay below their outermost caller, unless even those sums are too many.
            let is_overfull = self.entries.len() >= 2 * self.max_entries;
            let caller = self.ancestors[usize::from(!is_overfull)].parent;
            (above.parent, above.by_name) = (self.stand_in(caller, sites.other_paths()), true);
        }
        // Readers count a name's time once by leaving out what is below the same name.
        let is_own_name = |it: &Ancestor| self.entries[it.entry as usize].site.name == site.name;
        let may_recur = above.name_bits >> (site.name.index() % 64) & 1 != 0;
        let parent = match may_recur && self.ancestors[1..=below].iter().any(is_own_name) {
            true => self.stand_in(above.parent, site),
            false => above.parent,
        };
        Ancestor { entry: self.find_or_add(parent.key(site.id, extra), site, link).index, ..above }
    }

    /// A child of `parent` that is needed to hold other entries, whether or not it has calls.
    fn stand_in(&mut self, parent: Parent, site: KnownSite) -> Parent {
        let child = self.find_or_add(parent.key(site.id, 0), site, None);
        let Entry { start_ns, end_ns, .. } = self.entries[self.ancestors[1].entry as usize];
        self.take_into_use(child.index).cover(start_ns, end_ns);
        child
    }

    fn take_into_use(&mut self, index: Index) -> &mut Entry {
        let entry = &self.entries[index as usize];
        if entry.start_ns == u64::MAX {
            self.line_bytes += entry.line_bytes as usize + FOLD_LINE_BYTES;
            let parent = entry.parent() as usize;
            let sibling = std::mem::replace(&mut self.entries[parent].first_child, index);
            self.entries[index as usize].next_sibling = sibling;
        }
        &mut self.entries[index as usize]
    }

    /// The tag by which values refer to an entry from now on: `offered`, unless it had one.
    pub(super) fn tag(&mut self, index: Index, offered: u32) -> u32 {
        let entry = &mut self.entries[index as usize];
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
    ) {
        // Each ancestor of the next node, with the index at which its descendants begin, and those of
        // its children that are still to come, the latest first.
        let mut path = vec![(None, 0, self.take_children(top))];
        while let Some((parent, _, children)) = path.last_mut() {
            let Some(index) = children.pop() else {
                if let Some((Some(node), first_node, _)) = path.pop() {
                    let has_content =
                        Node::calls(&node) > 0 || node.waited_ns() > 0 || node.tag != 0;
                    nodes.extend((has_content || nodes.len() > first_node).then_some(node));
                }
                continue;
            };
            let may_be_call = parent.as_ref().map_or(as_calls, |it: &Node| it.kind == Kind::Call);
            let (entry, depth) = (&mut self.entries[index as usize], depth + path.len() as u32);
            let start_ns = std::mem::replace(&mut entry.start_ns, u64::MAX);
            let mut node = Node::new(
                Kind::Fold,
                entry.site.id,
                depth,
                start_ns,
                std::mem::take(&mut entry.end_ns),
            );
            let is_in_order =
                nodes.last().is_none_or(|it| it.depth != depth || it.end_ns <= start_ns);
            self.heap_bytes -= entry.sums.heap_bytes();
            entry.sums.take_into(&mut node, may_be_call && is_in_order);
            self.heap_bytes += entry.sums.heap_bytes();
            self.line_bytes -= entry.line_bytes as usize + FOLD_LINE_BYTES;
            node.tag = std::mem::take(&mut entry.tag);
            if let Some(path) = entry.link {
                node.detail_mut().link = Some(Link::new(0, path));
            }
            path.push((Some(node), nodes.len(), self.take_children(index)));
        }
    }

    /// Unlinks the children of an entry that are in use, and returns them, the latest first.
    fn take_children(&mut self, parent: Index) -> Vec<Index> {
        let first = std::mem::replace(&mut self.entries[parent as usize].first_child, NONE);
        let next = |&index: &Index| Some(self.entries.get(index as usize)?.next_sibling);
        let mut children =
            Vec::from_iter(std::iter::successors(Some(first), next).take_while(|it| *it != NONE));
        children.sort_unstable_by_key(|&index| {
            std::cmp::Reverse(self.entries[index as usize].start_ns)
        });
        children
    }
}
