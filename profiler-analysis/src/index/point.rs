//! A call as a point of a chart, and the calls that it is summed and compared with.

use profiler_log::{Kind, NameId, Node, PathId, Thread};

use super::call::{CallKey, Position};
use crate::input::Piece;

/// Calls that are summed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    /// The roots of the frames of this name.
    Frame(NameId),
    /// The scopes of this name, at any depth.
    Scope(NameId),
}

impl Group {
    pub fn name(self) -> NameId {
        let (Self::Frame(name) | Self::Scope(name)) = self;
        name
    }
}

/// The calls that a call is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    /// Empty for an Apollo frame whose roots are summed.
    pub path: PathId,
    /// Apollo frames of different names may hold the same scopes.
    pub frame_name: Option<NameId>,
}

impl Spot {
    #[inline(always)]
    pub(crate) fn of(piece: Piece<'_>, node: usize) -> Self {
        Self { path: piece.paths[node], frame_name: piece.context.frame_name }
    }
}

/// Where a node comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub(super) scope: NameId,
    pub(crate) spot: Spot,
    pub(crate) position: Position,
    pub(super) has_start_times: bool,
}

impl Origin {
    pub(crate) fn of(piece: Piece<'_>, node: usize) -> Self {
        Self {
            scope: piece.catalog.name_of(piece.frame.nodes[node].site),
            // Only a pass with plots is sure to have paths, and only they use the path.
            spot: Spot {
                path: *piece.paths.get(node).unwrap_or(&PathId::EMPTY),
                frame_name: piece.context.frame_name,
            },
            position: Position { frame: piece.number, node },
            has_start_times: piece.context.has_start_times,
        }
    }
}

/// What a [`Point`] stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Call,
    /// The longest call of a fold. The point's start and end are the fold's. The other times are
    /// only drawn, so floats are exact enough, and keep points small.
    Fold {
        min_ns: f32,
        mean_ns: f32,
    },
    /// A scope that was still open when the log ended. It took at least the point's time.
    Unended,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The call's place along the chart: its start, or its number in a log without start times.
    pub at: u64,
    pub name: NameId,
    pub spot: Spot,
    pub busy_ns: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub shape: Shape,
    /// What the second pass recognises the call by, its earlier polls or slices, and its workers.
    pub position: Position,
    pub key: Option<CallKey>,
    pub key_as_parent: Option<CallKey>,
}

impl Point {
    pub(crate) fn new(node: &Node, thread: &Thread, origin: Origin, busy_ns: u64) -> Self {
        let (Origin { scope: name, spot, position, .. }, Node { start_ns, end_ns, .. }) =
            (origin, node);
        let (key, key_as_parent) =
            (CallKey::of_part(thread, node), CallKey::as_parent(thread, node));
        let (start_ns, end_ns) = (*start_ns, *end_ns);
        let shape = match node.fold() {
            Some(fold) => Shape::Fold {
                min_ns: fold.min_ns as f32,
                mean_ns: fold.total_ns as f32 / fold.count as f32,
            },
            None if node.kind == Kind::Call => Shape::Call,
            None => Shape::Unended,
        };
        Self {
            at: start_ns,
            name,
            spot,
            busy_ns,
            start_ns,
            end_ns,
            shape,
            position,
            key,
            key_as_parent,
        }
    }
}
