//! Tells the outermost calls of each name from those that lie in another call of the same name.

use profiler_log::{NameId, Node};

use crate::dense::slot;
use crate::input::Piece;

/// A node that stands for ended calls, under one of the names that it goes by.
#[derive(Clone, Copy, Debug)]
pub struct NamedCall {
    /// The node's index in its frame.
    pub index: usize,
    pub name: NameId,
    /// Whether it lies in, or works for, another call of that name.
    pub is_inner: bool,
}

/// Something that is kept apart for outermost calls and for the calls inside them.
#[derive(Debug, Default)]
pub struct ByNesting<T> {
    pub outermost: T,
    pub inner: T,
}

impl<T> ByNesting<T> {
    pub fn of(&mut self, call: NamedCall) -> &mut T {
        if call.is_inner { &mut self.inner } else { &mut self.outermost }
    }

    pub fn as_ref(&self) -> ByNesting<&T> {
        ByNesting { outermost: &self.outermost, inner: &self.inner }
    }

    /// The part for the calls that are ranked. These are the inner calls only in a recursion whose
    /// outermost call never ended.
    pub fn ranked(self, is_empty: impl Fn(&T) -> bool) -> T {
        if is_empty(&self.outermost) { self.inner } else { self.outermost }
    }
}

/// A name that is around the node being visited.
#[derive(Debug)]
struct Enclosing {
    name: NameId,
    /// The depth of the node that has this name, or that works for a scope of this name.
    depth: u32,
}

/// Lists the calls of a frame. It reuses its memory from frame to frame.
#[derive(Debug, Default)]
pub struct Nesting {
    /// Outermost first.
    enclosing: Vec<Enclosing>,
    /// For each name's index, how often the name is in `enclosing`.
    counts: Vec<u32>,
    calls: Vec<NamedCall>,
}

impl Nesting {
    /// The frame's calls and folds, in the order of its nodes. The root of an Apollo frame is
    /// listed under the frame's name too.
    pub fn calls_in(&mut self, piece: Piece<'_>) -> &[NamedCall] {
        self.calls.clear();
        for (index, node) in piece.frame.nodes.iter().enumerate().rev() {
            self.leave(node.depth);
            if let Some(link) = node.link() {
                for name in piece.catalog.path(link.path) {
                    self.enter(name, node.depth);
                }
            }
            let name = piece.catalog.name_of(node.site);
            self.visit(index, node, name);
            if let Some(frame_name) = piece.frame_name.filter(|&it| node.depth == 1 && it != name) {
                self.visit(index, node, frame_name);
            }
        }
        self.leave(1);
        debug_assert!(self.enclosing.is_empty());
        self.calls.reverse();
        &self.calls
    }

    fn visit(&mut self, index: usize, node: &Node, name: NameId) {
        let is_inner = self.enter(name, node.depth);
        if node.calls() > 0 {
            self.calls.push(NamedCall { index, name, is_inner });
        }
    }

    /// Returns whether `name` was already around the node.
    fn enter(&mut self, name: NameId, depth: u32) -> bool {
        self.enclosing.push(Enclosing { name, depth });
        let count = slot(&mut self.counts, name.index());
        *count += 1;
        *count > 1
    }

    /// Forgets the names of the nodes at `depth` and below.
    fn leave(&mut self, depth: u32) {
        while let Some(left) = self.enclosing.pop_if(|it| it.depth >= depth) {
            self.counts[left.name.index()] -= 1;
        }
    }
}
