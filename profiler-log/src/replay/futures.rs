//! Joins the polls of each future, which may have run on any thread, into one call.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::Tables;
use super::retention::Progress;
use super::sites::Sites;
use crate::events::{Ending, SiteKey};
use crate::{FutureCall, Kind, Node, PathId, Usage};

/// One or more polls of a future, summed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Polls {
    pub(super) site: SiteKey,
    pub(super) count: u64,
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    pub(super) busy_ns: u64,
    pub(super) self_ns: u64,
    pub(super) usage: Usage,
    /// The path under which most of the time was spent, if it is known.
    pub(super) place: Option<PathId>,
    /// By how much the time under `place` exceeds that under other paths.
    lead_ns: u64,
}

impl Polls {
    pub(super) fn one(site: SiteKey, start_ns: u64, busy_ns: u64, self_ns: u64) -> Self {
        let end_ns = start_ns + busy_ns;
        let usage = Usage::default();
        Self {
            site,
            count: 1,
            start_ns,
            end_ns,
            busy_ns,
            self_ns,
            usage,
            place: None,
            lead_ns: busy_ns,
        }
    }

    /// A poll that only closes a span, and so adds nothing to its times.
    pub(super) fn closing(site: SiteKey) -> Self {
        Self { start_ns: u64::MAX, ..Self::one(site, 0, 0, 0) }
    }

    fn add(&mut self, other: Self) {
        // A majority vote, which finds the path that has over half the time without a list of all.
        if other.place == self.place {
            self.lead_ns += other.lead_ns;
        } else {
            self.place = if other.lead_ns > self.lead_ns { other.place } else { self.place };
            self.lead_ns = self.lead_ns.abs_diff(other.lead_ns);
        }
        self.count += other.count;
        self.start_ns = self.start_ns.min(other.start_ns);
        self.end_ns = self.end_ns.max(other.end_ns);
        self.busy_ns += other.busy_ns;
        self.self_ns += other.self_ns;
        self.usage += other.usage;
    }
}

/// A poll that is ending.
pub(super) struct Poll {
    pub(super) future: u64,
    pub(super) earlier_polls: u64,
    pub(super) own: Polls,
}

pub(super) enum Joined {
    /// More polls will follow.
    Poll,
    /// It was the last, and these are all of them.
    Call(Polls),
    /// It was the last, but some are missing for good.
    Lost,
    /// It was the last, and earlier ones are still unread in another stream.
    Waiting,
}

/// The futures that have been polled and have not ended.
pub(super) struct Futures {
    suspended: HashMap<u64, Polls>,
    capacity: usize,
    /// Polls for which there was no room.
    refused: usize,
}

impl Futures {
    pub(super) fn new(capacity: usize) -> Self {
        Self { suspended: HashMap::default(), capacity, refused: 0 }
    }

    pub(super) fn join(
        &mut self,
        poll: &Poll,
        ending: Ending,
        give_up: bool,
        tables: &dyn Tables,
    ) -> Joined {
        if !ending.has(Ending::LAST_POLL) {
            self.suspend(poll, tables);
            return Joined::Poll;
        }
        let mut whole = poll.own;
        if poll.earlier_polls > 0 {
            let seen = self.suspended.get(&poll.future).map_or(0, |polls| polls.count);
            if seen < poll.earlier_polls && !give_up {
                return Joined::Waiting;
            }
            self.suspended.remove(&poll.future).into_iter().for_each(|earlier| whole.add(earlier));
        }
        match whole.count == poll.earlier_polls + 1 && !ending.has(Ending::DAMAGED) {
            true => Joined::Call(whole),
            false => Joined::Lost,
        }
    }

    fn suspend(&mut self, poll: &Poll, tables: &dyn Tables) {
        if let Some(polls) = self.suspended.get_mut(&poll.future) {
            return polls.add(poll.own);
        }
        // A search that frees nothing is not repeated for every poll.
        if self.suspended.len() >= self.capacity && self.refused % (self.capacity / 8 + 1) == 0 {
            self.remove_abandoned(tables);
        }
        if self.suspended.len() < self.capacity {
            self.suspended.insert(poll.future, poll.own);
        } else {
            self.refused = self.refused.wrapping_add(1);
        }
    }

    /// Threads say only how many futures of a site they lost, so the oldest are taken for those.
    fn remove_abandoned(&mut self, tables: &dyn Tables) {
        let abandoned = |site| tables.abandoned_futures(site);
        let suspects = self.suspended.iter();
        let suspects =
            suspects.filter(|(_, it)| abandoned(it.site).is_some_and(|n| n.load(Relaxed) > 0));
        let mut suspects: Vec<_> = suspects.map(|(&id, it)| (it.start_ns, id, it.site)).collect();
        suspects.sort_unstable();
        for (_, id, site) in suspects {
            let one_less = |count: u64| count.checked_sub(1);
            if abandoned(site).is_some_and(|n| n.fetch_update(Relaxed, Relaxed, one_less).is_ok()) {
                self.suspended.remove(&id);
            }
        }
    }

    /// How far the future has come, if `node` is a poll and not its last.
    pub(super) fn progress(&self, node: &Node) -> Option<Progress> {
        let polls = self.suspended.get(&node.future().filter(|_| node.kind == Kind::Poll)?.id)?;
        Some(Progress { polls: polls.count, start_ns: polls.start_ns })
    }

    /// Drops a future that its thread's frame already shows, as unfinished or as a plain call.
    pub(super) fn forget(&mut self, future: u64) {
        self.suspended.remove(&future);
    }

    pub(super) fn suspended(&self) -> impl Iterator<Item = (u64, Polls)> {
        self.suspended.iter().map(|(&id, &polls)| (id, polls))
    }

    pub(super) fn insert(&mut self, future: u64, polls: Polls) {
        self.suspended.insert(future, polls);
    }

    /// The futures still suspended, as unfinished roots.
    pub(super) fn take_suspended(&mut self, sites: &Sites, now_ns: u64) -> Vec<Node> {
        self.remove_abandoned(&*sites.tables);
        let node = |(id, polls): (u64, Polls)| {
            let mut node =
                Node::new(Kind::Unfinished, sites.known(polls.site)?.id, 1, polls.start_ns, now_ns);
            node.self_ns = polls.self_ns;
            node.detail_mut().future.insert(FutureCall::default()).id = id;
            Some(node)
        };
        let mut nodes: Vec<Node> = self.suspended.drain().filter_map(node).collect();
        nodes.sort_unstable_by_key(|node| node.start_ns);
        nodes
    }
}
