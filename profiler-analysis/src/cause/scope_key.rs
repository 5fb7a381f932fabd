//! Recognises an open scope in its thread's later frames.

use profiler_log::Node;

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
