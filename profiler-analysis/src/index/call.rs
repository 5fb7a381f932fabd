//! How a call is timed and where it is in the input, and how to recognise it in the several frames
//! that hold parts of it.

use profiler_log::{Distribution, Kind, Node, Thread};

use crate::input::as_latency;

/// Which of a call's times counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Busy,
    /// From a future's first poll to its end.
    Wall,
    /// On a CPU.
    Running,
}

impl Clock {
    /// The time of a node that is one call. `None` if the log does not have it.
    #[inline(always)]
    pub fn of(self, call: &Node, thread: &Thread) -> Option<u64> {
        match self {
            Self::Busy => Some(call.busy_ns()),
            Self::Wall => Some(call.wall_ns()),
            Self::Running => Some(call.usage(thread.measures).states(call.busy_ns())?.running_ns),
        }
    }

    /// Adds the time of each call that `node` stands for to `times`, and returns the longest. Where
    /// the log has only their sum, it adds nothing.
    #[inline(always)]
    pub(crate) fn add_to(
        self,
        times: &mut Distribution,
        node: &Node,
        thread: &Thread,
    ) -> Option<u64> {
        match node.kind {
            Kind::Call => self.of(node, thread).inspect(|ns| times.add(*ns)),
            _ => self.add_fold_to(times, node),
        }
    }

    fn add_fold_to(self, times: &mut Distribution, node: &Node) -> Option<u64> {
        let mut latency = None;
        let node = match self {
            _ if node.calls() == node.untimed_calls() => node,
            Self::Busy => node,
            Self::Wall => as_latency(latency.insert(node.clone())).then_some(latency.as_ref()?)?,
            Self::Running => return None,
        };
        let fold = node.fold()?;
        times.add_fold(fold);
        (node.calls() > node.untimed_calls()).then_some(fold.max_ns)
    }
}

/// Where a node is in the input. It is the same in every pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// See [`Piece::number`](crate::input::Piece::number).
    pub frame: u64,
    /// The node's index in that frame.
    pub node: usize,
}

/// Identifies a scope on one thread, in each of the slices that hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScopeKey {
    pub(crate) depth: u32,
    start_ns: u64,
}

impl ScopeKey {
    pub(crate) fn of(node: &Node) -> Self {
        Self { depth: node.depth, start_ns: node.start_ns }
    }
}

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

/// The index of each node's parent.
pub fn parents_of(nodes: &[Node]) -> Vec<Option<usize>> {
    let (mut parents, mut above) = (vec![None; nodes.len()], Vec::new());
    for (index, node) in nodes.iter().enumerate().rev() {
        above.truncate(node.depth as usize - 1);
        parents[index] = above.last().copied();
        above.push(index);
    }
    parents
}
