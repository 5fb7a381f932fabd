//! Sums calls by their path, instead of writing each one.

use foldhash::HashMap;

use super::value_list::ValueList;
use crate::{Fold, Kind, Link, Node, PathId, SiteId, Usage};

/// The index of an entry in a [`FoldTree`].
type EntryIndex = u32;
/// The first entry. It stands for the scope whose descendants are folded, and holds no calls
/// itself.
const TOP: EntryIndex = 0;
/// About how much memory an entry takes, with its place in the hash map and its line of text, but
/// without its histogram.
const ENTRY_BYTES: usize = 576;

/// A site, and the path that `parent =` puts it under.
type Key = (SiteId, Option<PathId>);

/// The calls on one path.
#[derive(Default)]
pub(super) struct Entry {
    /// `None` only for [`TOP`].
    key: Option<Key>,
    parent: EntryIndex,
    /// The child that was looked up last, and the sibling that was looked up right after this
    /// entry. Programs repeat themselves, so these nearly always predict the next entry and save a
    /// hash look-up.
    last_child: EntryIndex,
    next_sibling: EntryIndex,
    start_ns: u64,
    end_ns: u64,
    self_ns: u64,
    waited_ns: u64,
    passed_over: u64,
    usage: Usage,
    fold: Fold,
    pub(super) values: ValueList,
}

impl Entry {
    #[inline(always)]
    fn add(&mut self, node: &Node) {
        self.start_ns = self.start_ns.min(node.start_ns);
        self.end_ns = self.end_ns.max(node.end_ns);
        let Some(detail) = &node.detail else {
            self.self_ns += node.self_ns;
            return self.fold.add(node);
        };
        self.waited_ns += detail.waited_ns;
        self.passed_over += detail.passed_over;
        match (node.kind, node.fold()) {
            (_, Some(fold)) => self.fold.merge(fold),
            (Kind::Call, _) => self.fold.add(node),
            // A poll's time and usage are counted with its future's call.
            _ => return,
        }
        self.usage += detail.usage;
        self.self_ns += node.self_ns;
    }

    /// Adds plain calls that follow one another, by their starts, ends and self times.
    #[inline(always)]
    fn add_plain(
        &mut self,
        calls: impl ExactSizeIterator<Item = [u64; 3]> + DoubleEndedIterator + Clone,
    ) {
        let Some((first, last)) = calls.clone().next().zip(calls.clone().next_back()) else {
            return;
        };
        (self.start_ns, self.end_ns) = (self.start_ns.min(first[0]), self.end_ns.max(last[1]));
        self.self_ns += calls.clone().map(|[_, _, self_ns]| self_ns).sum::<u64>();
        self.fold.add_plain(calls.map(|[start_ns, end_ns, self_ns]| [end_ns - start_ns, self_ns]));
    }
}

/// The folded descendants of one open scope, or a thread's folded roots.
pub(super) struct FoldTree {
    /// The depth of the scope that [`TOP`] stands for; 0 if the tree holds roots.
    depth: usize,
    /// Never empty. A parent comes before its children.
    entries: Vec<Entry>,
    indices: HashMap<(EntryIndex, Key), EntryIndex>,
    /// The entries from [`TOP`] down to that of the node that was added last.
    path: Vec<EntryIndex>,
    bytes: usize,
}

impl FoldTree {
    pub(super) fn new(depth: usize) -> Self {
        let (entries, path) = (vec![Entry::default()], vec![TOP]);
        Self { depth, entries, indices: HashMap::default(), path, bytes: 0 }
    }

    /// About how much memory it takes, with the text of its lines.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds a node to the entry for its path. A parent must be added before its children.
    #[inline(always)]
    pub(super) fn add(&mut self, node: &Node) -> &mut Entry {
        let above = node.depth as usize - self.depth - 1;
        self.path.truncate(above + 1);
        let index = self.child(self.path[above], (node.site, node.link().map(|link| link.path)));
        self.path.push(index);
        let entry = &mut self.entries[index as usize];
        self.bytes -= entry.fold.heap_bytes();
        entry.add(node);
        self.bytes += entry.fold.heap_bytes();
        entry
    }

    /// Adds nodes that are in post-order, from the last to the first. They must be whole subtrees,
    /// or come directly before the node that was added last.
    #[inline(never)]
    pub(super) fn add_all(&mut self, mut nodes: &[Node]) {
        while let [before @ .., node] = nodes {
            let entry = self.add(node);
            let bytes_before = entry.fold.heap_bytes();
            // The calls of a loop are neighbours, so they go to the same entry without a look-up.
            let is_alike = |other: &Node| {
                (other.site, other.depth) == (node.site, node.depth) && other.is_plain()
            };
            let alike = before.iter().rev().take_while(|it| node.detail.is_none() && is_alike(it));
            let run;
            (nodes, run) = before.split_at(before.len() - alike.count());
            entry.add_plain(run.iter().map(|it| [it.start_ns, it.end_ns, it.self_ns]));
            self.bytes += entry.fold.heap_bytes() - bytes_before;
        }
    }

    /// Adds calls without children directly below [`TOP`]. Each is given by its start and end.
    #[inline(always)]
    pub(super) fn add_leaves(&mut self, site: SiteId, calls: &[[u64; 2]]) {
        let index = self.child(TOP, (site, None));
        let entry = &mut self.entries[index as usize];
        self.bytes -= entry.fold.heap_bytes();
        entry.add_plain(
            calls.iter().map(|&[start_ns, end_ns]| [start_ns, end_ns, end_ns - start_ns]),
        );
        self.bytes += entry.fold.heap_bytes();
    }

    /// The entry for `key` below `parent`, made if missing.
    #[inline(always)]
    fn child(&mut self, parent: EntryIndex, key: Key) -> EntryIndex {
        let previous = self.entries[parent as usize].last_child;
        let guess = self.entries[previous as usize].next_sibling;
        let index = match previous != TOP && self.entries[guess as usize].key == Some(key) {
            true => guess,
            false => self.look_up(parent, previous, key),
        };
        self.entries[parent as usize].last_child = index;
        index
    }

    #[inline(never)]
    fn look_up(&mut self, parent: EntryIndex, previous: EntryIndex, key: Key) -> EntryIndex {
        let index = *self.indices.entry((parent, key)).or_insert_with(|| {
            self.bytes += ENTRY_BYTES;
            let entry = Entry { key: Some(key), parent, start_ns: u64::MAX, ..Entry::default() };
            self.entries.push(entry);
            self.entries.len() as EntryIndex - 1
        });
        self.entries[previous as usize].next_sibling = index;
        index
    }

    /// Turns each entry that holds anything into a node, and gives it to `take` with its values.
    /// The nodes come in post-order.
    pub(super) fn into_nodes(mut self, mut take: impl FnMut(Node, ValueList)) {
        // Last to first, so that an entry's children are known before it is looked at.
        let mut children: Vec<Vec<usize>> = vec![Vec::new(); self.entries.len()];
        for (index, entry) in self.entries.iter().enumerate().skip(1).rev() {
            let has_content = entry.fold.count > 0 || entry.waited_ns > 0;
            if has_content || !entry.values.is_empty() || !children[index].is_empty() {
                children[entry.parent as usize].push(index);
            }
        }
        for siblings in &mut children {
            siblings.sort_by_key(|&index| std::cmp::Reverse(self.entries[index].start_ns));
        }
        let mut path = vec![TOP as usize];
        while let Some(&index) = path.last() {
            if let Some(child) = children[index].pop() {
                path.push(child);
                continue;
            }
            path.pop();
            let entry = std::mem::take(&mut self.entries[index]);
            let Some((site, under)) = entry.key else { continue };
            let depth = (self.depth + path.len()) as u32;
            let mut node = Node::new(Kind::Fold, site, depth, entry.start_ns, entry.end_ns);
            node.self_ns = entry.self_ns;
            let detail = node.detail_mut();
            detail.link = under.map(|path| Link::new(0, path));
            (detail.fold, detail.waited_ns) = (Some(entry.fold), entry.waited_ns);
            (detail.passed_over, detail.usage) = (entry.passed_over, entry.usage);
            take(node, entry.values);
        }
    }
}
