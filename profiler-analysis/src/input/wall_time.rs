//! Replaces futures' busy times with their wall times for `--wall`, and notes which names are
//! futures.

use std::collections::BTreeMap;

use profiler_log::{Catalog, Kind, NameId, Node};

/// The names whose wall time differs from their busy time.
pub(super) type Futures = BTreeMap<NameId, KnownLatencies>;

/// What the log says about the wall times of one name's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KnownLatencies {
    /// It has each call's, or their distribution.
    Each,
    /// An older release has folded some calls, and kept only the sum.
    OnlySum,
}

/// Notes `node` in `futures` if it stands for futures that waited. With `by_wall`, its wall time
/// then replaces its busy time, so that all code that counts busy times counts latencies.
#[inline]
pub(super) fn apply(node: &mut Node, catalog: &Catalog, by_wall: bool, futures: &mut Futures) {
    if node.detail.is_none() || node.wall_ns() == node.busy_ns() {
        return;
    }
    let known = futures.entry(catalog.name_of(node.site)).or_insert(KnownLatencies::Each);
    // Untimed calls have no part in percentiles anyway.
    if node.fold().is_some_and(|fold| fold.wall_times.is_none() && !fold.is_untimed) {
        *known = KnownLatencies::OnlySum;
    }
    if by_wall {
        as_latency(node);
    }
}

/// Replaces the busy times of `node` with its wall times. Returns false if it is a fold that has
/// only their sum.
pub fn as_latency(node: &mut Node) -> bool {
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
