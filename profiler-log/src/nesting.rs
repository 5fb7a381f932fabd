//! Counts time once where scopes of one kind nest, as in recursion.

use std::collections::HashMap;

use crate::{Frame, Kind, Measures, Node, Usage};

/// The part of a node's time and usage that no other node with its key accounts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counted {
    /// Of its busy time.
    pub total_ns: u64,
    /// Of its wall time.
    pub wall_ns: u64,
    /// Of its usage.
    pub usage: Usage,
}

impl Counted {
    /// All of a node, for keys that cannot nest, such as call paths. `measures` are its thread's.
    #[inline(always)]
    pub fn whole(node: &Node, measures: Measures) -> Self {
        Self { total_ns: node.busy_ns(), wall_ns: node.wall_ns(), usage: node.usage(measures) }
    }
}

/// The nearest ancestor with some key.
#[derive(Clone, Copy, Debug, Default)]
enum Above {
    #[default]
    Nothing,
    /// Running, at this depth. It may never end, so calls below it count now and it deducts them.
    Running(u32),
    /// Its time includes everything below it.
    Covering,
}

/// Time already counted below a scope that is still running.
#[derive(Debug)]
struct Advance {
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
    above: Vec<Above>,
    /// For each ancestor of the current node, its key and what `above` held before it.
    ancestors: Vec<(usize, Above)>,
    advances: HashMap<u64, Vec<Advance>>,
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
        let mut earlier = match self.advances.is_empty() {
            true => Vec::new(),
            false => self.advances.remove(&frame.thread.key).unwrap_or_default(),
        };
        let mut advances: Vec<Advance> = Vec::new();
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
                // The case below as nearly all nodes take it, on its own so that it compiles short.
                count(key, node, Counted::whole(node, measures));
            } else if node.calls() > 0 {
                let mut counted = match above {
                    Above::Covering => Counted {
                        usage: Usage::default().measured_by(measures),
                        ..Counted::default()
                    },
                    _ => Counted::whole(node, measures),
                };
                if let Above::Running(depth) = above {
                    match advances.last_mut() {
                        Some(last) if (last.key, last.depth) == (key, depth) => {
                            last.ns = last.ns.saturating_add(counted.total_ns);
                            last.usage += counted.usage;
                        }
                        _ => advances.push(Advance {
                            key,
                            depth,
                            ns: counted.total_ns,
                            usage: counted.usage,
                        }),
                    }
                }
                if node.resumed {
                    let is_inside = |it: &Advance| it.key == key && it.depth >= node.depth;
                    for paid in earlier.iter().filter(|it| is_inside(it)) {
                        counted.total_ns = counted.total_ns.saturating_sub(paid.ns);
                        counted.wall_ns = counted.wall_ns.saturating_sub(paid.ns);
                        counted.usage = counted.usage.without(paid.usage);
                    }
                    earlier.retain(|it| !is_inside(it));
                }
                count(key, node, counted);
            }
            if before.last().is_some_and(|child| child.depth > node.depth) {
                let running = matches!(node.kind, Kind::Open | Kind::Unfinished)
                    && node.future().is_none()
                    && !matches!(above, Above::Covering);
                self.ancestors.push((key, above));
                self.above[key] =
                    if running { Above::Running(node.depth) } else { Above::Covering };
            }
        }
        self.leave_to(0);
        if frame.nodes.last().is_some_and(|root| root.kind == Kind::Open) {
            advances.append(&mut earlier);
            self.carry_over(frame.thread.key, advances);
        }
    }

    #[inline]
    fn leave_to(&mut self, depth: usize) {
        while self.ancestors.len() > depth {
            if let Some((key, before)) = self.ancestors.pop() {
                self.above[key] = before;
            }
        }
    }

    /// Keeps one entry per running scope, however many slices it lasts.
    fn carry_over(&mut self, thread: u64, mut advances: Vec<Advance>) {
        advances.sort_unstable_by_key(|advance| (advance.depth, advance.key));
        advances.dedup_by(|next, kept| {
            let same = (next.depth, next.key) == (kept.depth, kept.key);
            if same {
                kept.ns = kept.ns.saturating_add(next.ns);
                kept.usage += next.usage;
            }
            same
        });
        if !advances.is_empty() {
            self.advances.insert(thread, advances);
        }
    }
}
