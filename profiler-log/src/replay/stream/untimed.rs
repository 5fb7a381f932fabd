//! The calls that a thread has counted but not timed.
//!
//! Nothing is known of their paths. So each site's calls become one fold, below a root of no calls
//! named [`UNTIMED`]. Their [estimated](crate::replay::estimates) time is taken out of the self time of
//! the timed calls around them, so that it is not there twice.

use std::ops::Range;

use super::Stream;
use crate::events::SiteKey;
use crate::replay::Replay;
use crate::replay::estimates::{Inside, Times};
use crate::replay::stack::Open;
use crate::{Fold, Kind, Measures, Node, UNTIMED};

impl Stream {
    /// Deals with the untimed calls before a begin or an end, whose time is that of the latest event.
    /// Returns true if it is the begin of a sample.
    pub(super) fn pass_untimed(&mut self) -> bool {
        let Some(untimed) = self.untimed.take() else { return false };
        if let Some(top) = self.stack.top() {
            let subtracted_ns = top.subtract(untimed.ns, self.last_ns);
            if let Some(inside) = self.samples.last_mut().filter(|_| top.is_sample) {
                inside.add(untimed, subtracted_ns);
            }
        }
        untimed.precedes_sample
    }

    /// Makes the scope that has just begun a sample.
    pub(super) fn begin_sample(&mut self) {
        self.stack.innermost().is_sample = true;
        self.samples.push(Inside::default());
    }

    /// Learns from a scope that has just ended, if it is a sample. A future that is timed although its
    /// site is counted is one too, and only its first poll was marked as such.
    pub(super) fn end_sample(&mut self, open: &Open, node: &Node, replay: &mut Replay) {
        let inside = if open.is_sample { self.samples.pop() } else { None };
        let is_sample =
            || inside.is_some() || node.future().is_some() && replay.estimates.has(open.site.key);
        if node.kind == Kind::Call && is_sample() {
            replay.add_sample(open.site.key, node, open.child_count, inside.unwrap_or_default());
        }
    }

    /// Adds each site's count of the calls that began `during_ns`. Together they cannot have taken
    /// more than `most_ns`.
    pub fn add_untimed(
        &mut self,
        counts: &[(SiteKey, u64)],
        during_ns: Range<u64>,
        most_ns: u64,
        replay: &mut Replay,
    ) {
        let fold_of = |site, depth, fold| {
            let mut node = Node::new(Kind::Fold, site, depth, during_ns.start, during_ns.end);
            (node.self_ns, node.detail_mut().fold) = (0, Some(fold));
            node
        };
        let estimate = |&(key, count): &(SiteKey, u64)| {
            (replay.site(key), count, replay.untimed_mean(key).scaled(count as f64))
        };
        let estimates = Vec::from_iter(counts.iter().map(estimate));
        // A few samples that were interrupted can make the estimates exceed all the time that there was.
        let all_self_ns: f64 = estimates.iter().map(|(.., times)| times.self_ns).sum();
        // What the previous estimates left unused is still there: they may have missed a rare long call.
        let (own_ns, most_ns) = (most_ns, most_ns.saturating_add(self.unused_ns));
        self.unused_ns = most_ns.saturating_sub(all_self_ns as u64).min(own_ns);
        let scale = (most_ns as f64 / all_self_ns.max(1.0)).min(1.0);
        let mut nodes = Vec::new();
        for (site, count, times) in estimates {
            let Times { busy_ns, wall_ns, total_ns, self_ns } =
                times.less(times.self_ns * (1.0 - scale));
            let (self_ns, waiting_ns) = (self_ns as u64, (wall_ns - total_ns) as u64);
            // A long call of a recursive name will have these in its own time when it ends.
            let covers = |open: &Open| {
                open.site.name == site.name
                    && open.start_ns <= during_ns.start.midpoint(during_ns.end)
            };
            let is_covered = busy_ns > total_ns && self.stack.scopes().iter().any(covers);
            let total_ns = if is_covered { 0 } else { (total_ns as u64).min(most_ns) };
            let times_ns = [busy_ns as u64, total_ns, total_ns + waiting_ns, self_ns];
            let mut node = fold_of(site.id, 2, Fold::untimed(count, times_ns));
            (node.self_ns, node.detail_mut().usage.lacks) = (self_ns, Measures::ALL);
            replay.statistics.of(site.name).add_untimed(&node);
            nodes.push(node);
        }
        if let Some(draft) = self.draft.as_mut().filter(|_| !nodes.is_empty()) {
            nodes.push(fold_of(replay.sites.stand_in(UNTIMED).id, 1, Fold::default()));
            draft.add_folds(&nodes, (&mut self.stack.levels[0], 0), replay);
        }
    }
}
