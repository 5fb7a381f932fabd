//! Counts time only once where scopes with the same key are nested, as in recursion.
//!
//! The *key* is whatever the totals are grouped by, such as a name or a category. A call inside
//! another with the same key adds nothing, because the outer call includes it. But in a slice the
//! outer scope is still open, and may never end. So the inner call counts at once, and is
//! subtracted from the outer one if that ends in a later frame.

use std::collections::HashMap;

use crate::{Frame, Kind, Measures, Node, Usage};

/// The part of a node's time and usage that no other node with its key accounts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counted {
    /// The part of its busy time.
    pub total_ns: u64,
    /// The part of its wall time.
    pub wall_ns: u64,
    /// The part of its usage.
    pub usage: Usage,
}

impl Counted {
    /// All of a node, for keys that cannot nest, such as call paths. `measures` are its thread's.
    #[inline(always)]
    pub fn whole(node: &Node, measures: Measures) -> Self {
        Self { total_ns: node.busy_ns(), wall_ns: node.wall_ns(), usage: node.usage(measures) }
    }
}

/// Whether the current node has an ancestor with some key.
#[derive(Clone, Copy, Debug, Default)]
enum Above {
    #[default]
    Nothing,
    /// The nearest one is still open, at this depth.
    Open(u32),
    /// One has ended, or is a future. Its call includes everything below it.
    Covering,
}

/// What has already been counted inside the open scope that has this key and depth.
#[derive(Debug)]
struct AlreadyCounted {
    key: usize,
    depth: u32,
    ns: u64,
    usage: Usage,
}

/// Walks frames and says how much of each node's time to add to its key's total.
///
/// Give it each thread's frames in order: it follows scopes from one slice into the next.
#[derive(Debug, Default)]
pub struct Nesting {
    /// Indexed by key.
    above: Vec<Above>,
    /// For each ancestor of the current node, its key and what `above` held before it.
    ancestors: Vec<(usize, Above)>,
    /// By the key of a thread, for the scopes that were open in its latest frame.
    counted_inside: HashMap<u64, Vec<AlreadyCounted>>,
}

impl Nesting {
    /// Calls `count` for every node that stands for ended calls, parents first.
    ///
    /// `key_of` gives a small dense number, such as the index of a node's name or category.
    #[inline]
    pub fn visit(
        &mut self,
        frame: &Frame,
        key_of: impl Fn(&Node) -> usize,
        mut count: impl FnMut(usize, &Node, Counted),
    ) {
        let mut earlier = match self.counted_inside.is_empty() {
            true => Vec::new(),
            false => self.counted_inside.remove(&frame.thread.key).unwrap_or_default(),
        };
        let mut counted_inside: Vec<AlreadyCounted> = Vec::new();
        let (mut rest, measures) = (frame.nodes.as_slice(), frame.thread.measures);
        while let [before @ .., node] = rest {
            rest = before;
            self.leave_to(node.depth.saturating_sub(1) as usize);
            let key = key_of(node);
            if key >= self.above.len() {
                self.above.resize(key + 1, Above::Nothing);
            }
            let above = self.above[key];
            if node.is_plain() && matches!(above, Above::Nothing) {
                // Nearly all nodes are like this. The next branch would do the same, but more
                // slowly.
                count(key, node, Counted::whole(node, measures));
            } else if node.calls() > 0 {
                let mut counted = match above {
                    Above::Covering => Counted {
                        usage: Usage::default().measured_by(measures),
                        ..Counted::default()
                    },
                    _ => Counted::whole(node, measures),
                };
                if let Above::Open(depth) = above {
                    match counted_inside.last_mut() {
                        Some(last) if (last.key, last.depth) == (key, depth) => {
                            last.ns = last.ns.saturating_add(counted.total_ns);
                            last.usage += counted.usage;
                        }
                        _ => counted_inside.push(AlreadyCounted {
                            key,
                            depth,
                            ns: counted.total_ns,
                            usage: counted.usage,
                        }),
                    }
                }
                if node.resumed {
                    let is_inside = |it: &AlreadyCounted| it.key == key && it.depth >= node.depth;
                    for inner in earlier.iter().filter(|it| is_inside(it)) {
                        counted.total_ns = counted.total_ns.saturating_sub(inner.ns);
                        counted.wall_ns = counted.wall_ns.saturating_sub(inner.ns);
                        counted.usage = counted.usage.without(inner.usage);
                    }
                    earlier.retain(|it| !is_inside(it));
                }
                count(key, node, counted);
            }
            if before.last().is_some_and(|child| child.depth > node.depth) {
                let is_open = matches!(node.kind, Kind::Open | Kind::Unfinished)
                    && node.future().is_none()
                    && !matches!(above, Above::Covering);
                self.ancestors.push((key, above));
                self.above[key] = if is_open { Above::Open(node.depth) } else { Above::Covering };
            }
        }
        self.leave_to(0);
        if frame.nodes.last().is_some_and(|root| root.kind == Kind::Open) {
            counted_inside.append(&mut earlier);
            self.carry_over(frame.thread.key, counted_inside);
        }
    }

    /// Forgets all but the outermost `depth` ancestors.
    #[inline]
    fn leave_to(&mut self, depth: usize) {
        while self.ancestors.len() > depth {
            if let Some((key, before)) = self.ancestors.pop() {
                self.above[key] = before;
            }
        }
    }

    /// Stores what has been counted for the thread's next frame. Entries for the same scope are
    /// merged, so that they do not grow with the number of slices.
    fn carry_over(&mut self, thread: u64, mut counted_inside: Vec<AlreadyCounted>) {
        counted_inside.sort_unstable_by_key(|entry| (entry.depth, entry.key));
        counted_inside.dedup_by(|next, kept| {
            let same = (next.depth, next.key) == (kept.depth, kept.key);
            if same {
                kept.ns = kept.ns.saturating_add(next.ns);
                kept.usage += next.usage;
            }
            same
        });
        if !counted_inside.is_empty() {
            self.counted_inside.insert(thread, counted_inside);
        }
    }
}
