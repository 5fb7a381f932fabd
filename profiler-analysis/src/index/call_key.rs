//! Recognises one call in the several frames that hold parts of it, and the workers that name it.

use profiler_log::{Kind, Node, Thread};

/// Identifies a call within an input. It is plain words, so that it can be sorted in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallKey(pub [u64; 3]);

impl CallKey {
    // The key's middle word says what kind of key it is: one of these two, or else a scope's depth
    // and site.
    const FUTURE: u64 = u64::MAX;
    const PARENT: u64 = u64::MAX - 1;

    /// The ids of futures and parents are unique only within their run.
    fn in_run(thread: &Thread, kind: u64, id: u64) -> Self {
        Self([u64::from(thread.run_key) << 32 | u64::from(thread.process), kind, id])
    }

    /// The key of the call that `node` is, or of which it is a poll or a slice.
    #[inline]
    pub fn of(thread: &Thread, node: &Node) -> Self {
        let place = u64::from(node.depth) << 32 | node.site.index() as u64;
        match node.future() {
            Some(future) => Self::in_run(thread, Self::FUTURE, future.id),
            None => Self([thread.key, place, node.start_ns]),
        }
    }

    /// As [`Self::of`], but `None` if no other node can be a part of the same call.
    #[inline]
    pub fn of_part(thread: &Thread, node: &Node) -> Option<Self> {
        let is_part = node.future().is_some() || node.resumed || node.kind == Kind::Open;
        is_part.then(|| Self::of(thread, node))
    }

    /// The key by which workers name `node` as their parent, if it has given out a handle.
    pub fn as_parent(thread: &Thread, node: &Node) -> Option<Self> {
        Some(Self::in_run(thread, Self::PARENT, node.detail.as_ref()?.id?))
    }

    /// That key for the parent that `node` was given with `parent =`. A fold does not know it.
    #[inline]
    pub fn of_parent(thread: &Thread, node: &Node) -> Option<Self> {
        let link = node.link().filter(|link| link.parent_id != 0)?;
        Some(Self::in_run(thread, Self::PARENT, link.parent_id))
    }

    /// Both keys by which other nodes can refer to `node`.
    pub fn all_of(thread: &Thread, node: &Node) -> impl Iterator<Item = Self> + use<> {
        Self::of_part(thread, node).into_iter().chain(Self::as_parent(thread, node))
    }
}
