//! Counts and times per logical call path.

use std::cmp::Reverse;

use profiler_log::Node;

use crate::analysis::call_paths::{CallPath, CallPaths};
use crate::input::Piece;

#[derive(Clone, Debug, Default)]
pub(crate) struct Branch {
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    pub(crate) wall_ns: u64,
    pub(crate) self_ns: u64,
    /// It was put here by `parent =`.
    pub(crate) is_linked: bool,
    /// The self time of it and of all below it.
    pub(crate) weight_ns: u64,
    pub(crate) children: Vec<CallPath>,
}

impl Branch {
    fn add(&mut self, node: &Node) {
        self.is_linked |= node.link().is_some();
        if node.calls() > 0 {
            self.count = self.count.saturating_add(node.calls());
            self.total_ns = self.total_ns.saturating_add(node.busy_ns());
            self.wall_ns = self.wall_ns.saturating_add(node.wall_ns());
            self.self_ns = self.self_ns.saturating_add(node.self_ns);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) paths: CallPaths,
    pub(crate) branches: Vec<Branch>,
    /// What the roots hang from.
    pub(crate) trunk: Branch,
    paths_of_nodes: Vec<CallPath>,
}

impl Tree {
    pub(crate) fn add(&mut self, piece: &Piece) {
        self.paths.assign(piece.frame, piece.catalog, &mut self.paths_of_nodes);
        self.branches.resize_with(self.paths.all().len(), Branch::default);
        for (node, path) in piece.frame.nodes.iter().zip(&self.paths_of_nodes) {
            self.branches[path.index()].add(node);
        }
    }

    /// Gives each branch its weight and its children, lightest first.
    pub(crate) fn connect(&mut self) {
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
        for branch in self.branches.iter_mut().chain([&mut self.trunk]) {
            branch.children.sort_by_key(|child| (weights[child.index()], Reverse(*child)));
        }
    }
}
