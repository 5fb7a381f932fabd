//! Walks a frame's tree from the root down.

use profiler_log::Node;

/// Passes a result from each node to its children. It holds one for each ancestor of the current
/// node, and is reused from frame to frame to save allocations.
#[derive(Clone, Debug)]
pub struct Ancestors<T>(Vec<T>);

impl<T> Default for Ancestors<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Ancestors<T> {
    /// Visits a frame's `nodes` from the last to the first, and so each parent before its children.
    ///
    /// `visit` gets a node's index, the node, and what it returned for the node's parent.
    #[inline]
    pub fn walk(&mut self, nodes: &[Node], mut visit: impl FnMut(usize, &Node, Option<T>) -> T) {
        self.0.clear();
        for (index, node) in nodes.iter().enumerate().rev() {
            debug_assert!((1..=self.0.len() + 1).contains(&(node.depth as usize)));
            self.0.truncate(node.depth as usize - 1);
            let own = visit(index, node, self.0.last().copied());
            self.0.push(own);
        }
    }
}

/// Fills `parents` with the index of each node's parent.
pub fn find_parents(nodes: &[Node], parents: &mut Vec<Option<usize>>) {
    parents.resize(nodes.len(), None);
    Ancestors::default().walk(nodes, |index, _, parent| {
        parents[index] = parent;
        index
    });
}
