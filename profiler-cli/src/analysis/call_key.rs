//! Recognises one call in the several frames that hold parts of it.

use profiler_log::{Kind, Node};

use crate::input::Piece;

/// Identifies a call within an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallKey(pub(crate) [u64; 3]);

impl CallKey {
    // The key's middle word says what kind of key it is: one of these two, or else the depth of a
    // call that spans slices.
    const FUTURE: u64 = u64::MAX;
    const PARENT: u64 = u64::MAX - 1;

    fn in_process(piece: Piece<'_>, kind: u64, id: u64) -> Self {
        Self([(piece.process as u64) << 32 | u64::from(piece.frame.thread.process), kind, id])
    }

    /// The key that all polls or slices of a call share. `None` if `node` is the whole call.
    pub(crate) fn of(piece: Piece<'_>, node: &Node) -> Option<Self> {
        match node.future() {
            Some(future) => Some(Self::in_process(piece, Self::FUTURE, future.id)),
            None if node.resumed || node.kind == Kind::Open => {
                Some(Self([piece.frame.thread.key, node.depth.into(), node.start_ns]))
            }
            None => None,
        }
    }

    /// The key of the parent that `node` was given with `parent =`.
    pub(crate) fn of_parent(piece: Piece<'_>, node: &Node) -> Option<Self> {
        let link = node.link().filter(|link| link.parent_id != 0)?;
        Some(Self::in_process(piece, Self::PARENT, link.parent_id))
    }

    /// Both keys that can refer to `node`: that of [`Self::of`], and the one that
    /// [`Self::of_parent`] gives for its children.
    pub(crate) fn all_of(piece: Piece<'_>, node: &Node) -> impl Iterator<Item = Self> + use<> {
        let id = node.detail.as_ref().and_then(|detail| detail.id);
        let as_parent = id.map(|id| Self::in_process(piece, Self::PARENT, id));
        Self::of(piece, node).into_iter().chain(as_parent)
    }
}
