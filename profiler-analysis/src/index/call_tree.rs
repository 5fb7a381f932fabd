//! Counts, times and usage for each call path, arranged as a tree.

use std::cmp::Reverse;

use profiler_log::{Measures, Node};

use super::call_paths::{CallPath, CallPaths};
use super::measure::UsageSum;
use crate::input::Piece;

/// The sums over the ended calls on one path.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    pub count: u64,
    pub total_ns: u64,
    pub wall_ns: u64,
    pub self_ns: u64,
    pub usage: UsageSum,
    /// Some of the calls have this parent because of `parent =`.
    pub is_linked: bool,
    /// The self time of this branch and of all below it. [`Tree::connect`] sets it.
    pub weight_ns: u64,
    /// Lightest first, so that a walk which pops them from a stack meets the heaviest first.
    /// [`Tree::connect`] fills it.
    pub children: Vec<CallPath>,
}

impl Branch {
    fn add(&mut self, node: &Node, measures: Measures) {
        self.is_linked |= node.link().is_some();
        if node.calls() > 0 {
            self.count = self.count.saturating_add(node.calls());
            self.total_ns = self.total_ns.saturating_add(node.busy_ns());
            self.wall_ns = self.wall_ns.saturating_add(node.wall_ns());
            self.self_ns = self.self_ns.saturating_add(node.self_ns);
            self.usage += UsageSum::of_calls(node, measures);
        }
    }
}

#[derive(Debug, Default)]
pub struct Tree {
    pub paths: CallPaths,
    /// One for each of `paths`, by the path's index.
    pub branches: Vec<Branch>,
    /// A branch without calls, whose children are the roots.
    pub trunk: Branch,
    /// A buffer that is kept from frame to frame.
    paths_of_nodes: Vec<CallPath>,
}

impl Tree {
    pub fn add(&mut self, piece: &Piece) {
        self.paths.assign(piece.frame, piece.catalog, &mut self.paths_of_nodes);
        self.branches.resize_with(self.paths.all().len(), Branch::default);
        for (node, path) in piece.frame.nodes.iter().zip(&self.paths_of_nodes) {
            self.branches[path.index()].add(node, piece.frame.thread.measures);
        }
    }

    /// Gives each branch its weight and its children. Call it once, after the last frame.
    pub fn connect(&mut self) {
        debug_assert!(self.trunk.children.is_empty());
        for path in self.paths.all().rev() {
            let branch = &mut self.branches[path.index()];
            branch.weight_ns = branch.weight_ns.saturating_add(branch.self_ns);
            let weight_ns = branch.weight_ns;
            let parent = self.paths.parent(path);
            let parent = parent.map_or(&mut self.trunk, |at| &mut self.branches[at.index()]);
            parent.weight_ns = parent.weight_ns.saturating_add(weight_ns);
            parent.children.push(path);
        }
        let weights: Vec<u64> = self.branches.iter().map(|branch| branch.weight_ns).collect();
        self.sort_children(|child| (weights[child.index()], Reverse(child)));
    }

    /// Orders siblings by `figure` in place of their weight, which still settles ties.
    ///
    /// A branch without ended calls, such as a main loop, takes the sum of its children's figures.
    pub fn sort_by(&mut self, figure: impl Fn(&Branch) -> Option<u64>) {
        let mut figures = vec![None::<u64>; self.branches.len()];
        for path in self.paths.all().rev() {
            let branch = &self.branches[path.index()];
            let of_children = branch.children.iter().filter_map(|child| figures[child.index()]);
            figures[path.index()] = match branch.count {
                0 => of_children.reduce(u64::saturating_add),
                _ => figure(branch),
            };
        }
        self.sort_children(|child| figures[child.index()]);
    }

    fn sort_children<Key: Ord>(&mut self, key: impl Fn(CallPath) -> Key) {
        for branch in self.branches.iter_mut().chain([&mut self.trunk]) {
            branch.children.sort_by_key(|child| key(*child));
        }
    }
}
