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
    /// The path of the caller in which most of the time was spent, if it is known.
    pub(super) caller: Option<PathId>,
    /// By how much the time in `caller` exceeds the time in all other callers.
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
            caller: None,
            lead_ns: busy_ns,
        }
    }

    /// A poll that only closes a span, and so adds nothing to its times.
    pub(super) fn closing(site: SiteKey) -> Self {
        Self { start_ns: u64::MAX, ..Self::one(site, 0, 0, 0) }
    }

    fn add(&mut self, other: Self) {
        // This is the Boyer-Moore majority vote. If one caller has over half of the time, it wins,
        // and no list of callers is needed.
        if other.caller == self.caller {
            self.lead_ns += other.lead_ns;
        } else {
            self.caller = if other.lead_ns > self.lead_ns { other.caller } else { self.caller };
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

/// The result of adding a poll to its future.
pub(super) enum Joined {
    /// More polls will follow.
    Poll,
    /// It was the last poll. This is the sum of all of them.
    Call(Polls),
    /// It was the last poll, but an earlier one is lost.
    Lost,
    /// It was the last poll, and earlier ones have not been read yet from another thread's stream.
    Waiting,
}

/// The futures that have been polled and have not ended.
pub(super) struct Futures {
    /// By the future's id.
    suspended: HashMap<u64, Polls>,
    capacity: usize,
    /// How many polls were not stored because `suspended` was full.
    refused: usize,
}

impl Futures {
    pub(super) fn new(capacity: usize) -> Self {
        Self { suspended: HashMap::default(), capacity, refused: 0 }
    }

    /// Adds `poll` to its future. With `give_up`, earlier polls that are missing count as lost and
    /// are not waited for.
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
        // The search reads the whole table. If it frees nothing, it must not be repeated for every
        // poll.
        if self.suspended.len() >= self.capacity && self.refused % (self.capacity / 8 + 1) == 0 {
            self.remove_abandoned(tables);
        }
        if self.suspended.len() < self.capacity {
            self.suspended.insert(poll.future, poll.own);
        } else {
            self.refused = self.refused.wrapping_add(1);
        }
    }

    /// Forgets the futures that will never end. Threads say only how many futures of a site they
    /// have lost, and not which, so the oldest of that site are removed.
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

    /// The polls of the future so far, if `node` is a poll and not the last one.
    pub(super) fn progress(&self, node: &Node) -> Option<Progress> {
        let polls = self.suspended.get(&node.future().filter(|_| node.kind == Kind::Poll)?.id)?;
        Some(Progress { polls: polls.count, start_ns: polls.start_ns })
    }

    /// Forgets a future that is already in its thread's frame, as an unfinished scope or a plain
    /// call.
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
