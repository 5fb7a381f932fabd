//! Builds a frame from its lines. It works out self times, and repairs the tree where lines are
//! missing.

use super::spill::Spill;
use crate::{Catalog, Frame, Kind, Node, Site};

/// The name of a scope whose children are in the log while its own line is not.
pub const MISSING_SCOPE: &str = "(missing)";

/// The lines of a frame so far.
#[derive(Debug, Default)]
pub(super) struct Tree {
    pub(super) frame: Frame,
    /// The depth and the summed time of the siblings whose parent is yet to come. Depths ascend.
    children: Vec<(u32, u64)>,
    /// Some node's parent is missing.
    has_gaps: bool,
    pub(super) lacks_start_times: bool,
    /// The frame's earlier nodes, if it is huge.
    pub(super) spill: Option<Spill>,
}

impl Tree {
    /// The time of the children that the next node has, if it is at `depth`.
    pub(super) fn children_ns(&self, depth: u32) -> u64 {
        self.children.last().filter(|(at, _)| *at > depth).map_or(0, |(_, ns)| *ns)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, mut node: Node, self_ns: Option<u64>) {
        let mut children_ns = 0u64;
        while let Some(&(depth, ns)) = self.children.last().filter(|last| last.0 > node.depth) {
            self.children.pop();
            children_ns = children_ns.saturating_add(ns);
            self.has_gaps |= depth > node.depth + 1;
        }
        node.self_ns = self_ns.unwrap_or(node.busy_ns().saturating_sub(children_ns));
        match self.children.last_mut() {
            Some((depth, ns)) if *depth == node.depth => *ns = ns.saturating_add(node.local_ns()),
            _ => self.children.push((node.depth, node.local_ns())),
        }
        self.frame.nodes.push(node);
    }

    /// Makes the frame well-formed. Returns how many nodes it had to add for missing ancestors.
    #[inline]
    pub(super) fn complete(&mut self, catalog: &mut Catalog) -> u64 {
        let count = self.frame.nodes.len();
        for value in &mut self.frame.values {
            value.node = value.node.filter(|node| (*node as usize) < count);
        }
        let lacks_root = self.frame.nodes.last().is_some_and(|last| last.depth > 1);
        if self.has_gaps || lacks_root { self.fill_gaps(catalog) } else { 0 }
    }

    /// Adds a [`MISSING_SCOPE`] wherever a node lacks its parent. One is enough for any number of
    /// missing levels, so a damaged depth of a million costs no memory.
    #[cold]
    fn fill_gaps(&mut self, catalog: &mut Catalog) -> u64 {
        let name = catalog.add_name(MISSING_SCOPE);
        let site = catalog.add_site(Site::new(name, "", 0));
        let written = std::mem::take(&mut self.frame.nodes);
        let mut places = vec![0; written.len()];
        let parents_first = &mut self.frame.nodes;
        // Each ancestor's depth in the log, and for a stand-in its index in `parents_first`.
        let mut ancestors: Vec<(u32, Option<usize>)> = Vec::new();
        for (index, mut node) in written.into_iter().enumerate().rev() {
            ancestors.truncate(ancestors.partition_point(|(depth, _)| *depth < node.depth));
            if ancestors.last().map_or(0, |(depth, _)| *depth) + 1 < node.depth {
                let outer = ancestors.last().map_or(0, |(depth, _)| *depth) + 1;
                if ancestors.last().is_none_or(|(_, stand_in)| stand_in.is_none()) {
                    ancestors.push((outer, Some(parents_first.len())));
                    let depth = ancestors.len() as u32;
                    let (start, end) = (node.start_ns, node.end_ns);
                    let stand_in = Node::new(Kind::Unfinished, site, depth, start, end);
                    parents_first.push(Node { self_ns: 0, ..stand_in });
                }
            }
            if let Some(&(_, Some(at))) = ancestors.last() {
                parents_first[at].start_ns = parents_first[at].start_ns.min(node.start_ns);
                parents_first[at].end_ns = parents_first[at].end_ns.max(node.end_ns);
            }
            ancestors.push((node.depth, None));
            node.depth = ancestors.len() as u32;
            places[index] = parents_first.len();
            parents_first.push(node);
        }
        parents_first.reverse();
        for node in self.frame.values.iter_mut().filter_map(|value| value.node.as_mut()) {
            *node = (parents_first.len() - 1 - places[*node as usize]) as u32;
        }
        (parents_first.len() - places.len()) as u64
    }

    /// Makes up starts and ends for nodes that have only durations. Siblings are put back to back,
    /// and the last ends with its parent.
    pub(super) fn lay_out(&mut self, clock_ns: &mut u64) {
        let nodes = &mut self.frame.nodes;
        let calls = nodes.iter().filter(|node| node.kind == Kind::Call);
        *clock_ns = clock_ns.saturating_add(calls.map(Node::wall_ns).max().unwrap_or(0));
        let mut ends = vec![*clock_ns];
        for node in nodes.iter_mut().rev() {
            ends.truncate(node.depth as usize);
            let Some(next_end) = ends.last_mut() else { continue };
            let duration = node.wall_ns();
            node.start_ns = next_end.saturating_sub(duration);
            node.end_ns = node.start_ns + duration;
            *next_end = node.start_ns;
            ends.push(node.end_ns);
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.frame.clear();
        self.children.clear();
        self.has_gaps = false;
        self.lacks_start_times = false;
    }
}
