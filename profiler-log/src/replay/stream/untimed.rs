//! Adds the calls that a thread has counted but not timed.
//!
//! Nothing is known of their paths. So each site's calls become one fold, below a root of no calls
//! named [`UNTIMED`]. Their times are estimated from the latest calls of that name that were timed.

use std::ops::Range;

use super::Stream;
use crate::events::SiteKey;
use crate::replay::Replay;
use crate::{Fold, Kind, Measures, Node, UNTIMED};

impl Stream {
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
            let site = replay.site(key);
            (
                site,
                count,
                replay.statistics.of(site.name).latest_means().map(|ns| ns * count as f64),
            )
        };
        let estimates = Vec::from_iter(counts.iter().map(estimate));
        // Timing makes a short call several times longer, so the estimates can exceed all the time
        // that there was.
        let all_self_ns: f64 = estimates.iter().map(|(_, _, [.., self_ns])| self_ns).sum();
        let scale = (most_ns as f64 / all_self_ns.max(1.0)).min(1.0);
        let mut nodes = Vec::new();
        for (site, count, times_ns) in estimates {
            let [busy_ns, total_ns, self_ns] = times_ns.map(|ns| (ns * scale) as u64);
            let total_ns = total_ns.min(most_ns).max(self_ns);
            let mut node = fold_of(site.id, 2, Fold::untimed(count, [busy_ns, total_ns, self_ns]));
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
