//! Recognises the nodes that belong to one call although they lie in different frames.

use profiler_log::{Kind, Node, SiteId, Thread};

/// Identifies a scope on one thread, in each of the slices that hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ScopeKey {
    pub(super) depth: u32,
    start_ns: u64,
}

impl ScopeKey {
    pub(super) fn of(node: &Node) -> Self {
        Self { depth: node.depth, start_ns: node.start_ns }
    }
}

/// A key that is equal for nodes which belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tie {
    /// The polls of a future.
    Future { process: u32, id: u64 },
    /// The slices of a scope.
    Slices { thread: u64, site: SiteId, scope: ScopeKey },
    /// A scope and the workers that name it with `parent =`.
    Parent { process: u32, id: u64 },
}

impl Tie {
    /// What ties `node` to the other polls or slices of its call, if it can have any.
    #[inline]
    pub(super) fn to_own_call(thread: &Thread, node: &Node) -> Option<Self> {
        match node.future() {
            Some(future) => Some(Self::Future { process: thread.process, id: future.id }),
            None if node.resumed || node.kind == Kind::Open => {
                let scope = ScopeKey::of(node);
                Some(Self::Slices { thread: thread.key, site: node.site, scope })
            }
            None => None,
        }
    }

    /// What ties `node` to the scope that it works for. A fold does not say which scope that was.
    #[inline]
    pub(super) fn to_parent(thread: &Thread, node: &Node) -> Option<Self> {
        let link = node.link().filter(|_| node.kind != Kind::Fold)?;
        Some(Self::Parent { process: thread.process, id: link.parent_id })
    }

    /// What ties workers to `node`.
    pub(super) fn to_workers(thread: &Thread, node: &Node) -> Option<Self> {
        Some(Self::Parent { process: thread.process, id: node.detail.as_ref()?.id? })
    }
}
