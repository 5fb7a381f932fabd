//! Futures by their wall time, and which names that makes a difference to.

use std::collections::BTreeMap;

use profiler_log::{Kind, NameId, Node};

/// The names whose wall time differs from their busy time, and whether its spread is known. It is
/// not where an older release has folded calls.
pub(super) type Futures = BTreeMap<NameId, bool>;

/// Notes `node` in `futures` if it stands for futures that waited. With `by_wall` it then takes its
/// wall time for its busy time, so that whatever counts busy times counts latencies.
#[inline]
pub(super) fn take(node: &mut Node, name: NameId, by_wall: bool, futures: &mut Futures) {
    if node.detail.is_none() || node.wall_ns() == node.busy_ns() {
        return;
    }
    *futures.entry(name).or_insert(true) &= node.fold().is_none_or(|it| it.wall_times.is_some());
    if by_wall {
        as_latency(node);
    }
}

/// Gives `node` its wall times as its busy times. Returns false if it has only their sum.
pub(crate) fn as_latency(node: &mut Node) -> bool {
    let (wall_ns, busy_ns, kind) = (node.wall_ns(), node.busy_ns(), node.kind);
    let Some(detail) = &mut node.detail else { return true };
    if let Some(future) = detail.future.as_mut().filter(|_| kind == Kind::Call) {
        future.busy_ns = wall_ns;
    }
    let Some(fold) = &mut detail.fold else { return true };
    fold.total_ns = wall_ns;
    let Some(wall) = fold.wall_times.take() else { return wall_ns == busy_ns };
    (fold.min_ns, fold.max_ns, fold.histogram) = (wall.min_ns, wall.max_ns, wall.histogram);
    true
}
