//! Joins the polls of each future, which may have run on any thread, into one call.

use foldhash::HashMap;

use super::retention::Progress;
use super::sites::Sites;
use super::{LONG_NS, Tables};
use crate::events::{Ending, SiteKey};
use crate::{FutureCall, Kind, Loss, Node, PathId, Usage};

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
    /// The program has called `keep` in one of the polls.
    pub(super) is_kept: bool,
    /// By how much the time in `caller` exceeds the time in all other callers.
    lead_ns: u64,
    /// The end of the latest poll but one, or 0.
    earlier_end_ns: u64,
    /// The latest poll did next to nothing.
    pub(super) ends_idly: bool,
    /// See [`Futures::keep_mark`].
    pub(super) mark: Option<u64>,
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
            is_kept: false,
            lead_ns: busy_ns,
            earlier_end_ns: 0,
            ends_idly: false,
            mark: None,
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
        let earlier_end_ns = self.earlier_end_ns.max(other.earlier_end_ns);
        self.earlier_end_ns = earlier_end_ns.max(self.end_ns.min(other.end_ns));
        if other.end_ns > self.end_ns {
            (self.end_ns, self.ends_idly) = (other.end_ns, other.ends_idly);
        }
        self.busy_ns += other.busy_ns;
        self.self_ns += other.self_ns;
        self.usage += other.usage;
        self.is_kept |= other.is_kept;
        self.mark = self.mark.or(other.mark);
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
    /// For each site, the first polls that have been read less the last ones. Unlike `suspended`,
    /// this includes the futures that there was no room for.
    unended: HashMap<SiteKey, i64>,
    /// How many polls of other futures have come while `suspended` was full.
    polls_when_full: usize,
}

impl Futures {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            suspended: HashMap::default(),
            capacity,
            unended: HashMap::default(),
            polls_when_full: 0,
        }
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
            if poll.earlier_polls == 0 {
                self.count_unended(poll.own.site, 1);
            }
            return Joined::Poll;
        }
        let mut whole = poll.own;
        if poll.earlier_polls > 0 {
            let seen = self.suspended.get(&poll.future).map_or(0, |polls| polls.count);
            if seen < poll.earlier_polls && !give_up {
                return Joined::Waiting;
            }
            self.suspended.remove(&poll.future).into_iter().for_each(|earlier| whole.add(earlier));
            self.count_unended(poll.own.site, -1);
        }
        // A future that is dropped long after it completed enters its span once more.
        let is_late = whole.end_ns - whole.earlier_end_ns > LONG_NS && whole.earlier_end_ns > 0;
        if ending.has(Ending::AFTER_DROP) && whole.ends_idly && is_late {
            whole.end_ns = whole.earlier_end_ns;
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
        if self.suspended.len() >= self.capacity {
            // The search reads the whole table, so it must not be repeated for every poll.
            if self.polls_when_full % (self.capacity / 8 + 1) == 0 {
                self.remove_abandoned(tables);
            }
            self.polls_when_full = self.polls_when_full.saturating_add(1);
        }
        if self.suspended.len() < self.capacity {
            self.suspended.insert(poll.future, poll.own);
        }
    }

    fn count_unended(&mut self, site: SiteKey, change: i64) {
        *self.unended.entry(site).or_default() += change;
    }

    /// For each site, how many more futures are in `suspended` than can still end. It is negative
    /// if some that can still end are not there.
    fn surplus(&self, tables: &dyn Tables) -> HashMap<SiteKey, i64> {
        let of_site = |(&site, &unended): (&SiteKey, &i64)| {
            (site, tables.abandoned_futures(site) as i64 - unended)
        };
        let mut surplus: HashMap<SiteKey, i64> = self.unended.iter().map(of_site).collect();
        self.suspended.values().for_each(|polls| *surplus.entry(polls.site).or_default() += 1);
        surplus
    }

    /// Forgets the futures that will never end. Threads say only how many futures of a site they
    /// have lost, and not which, so the oldest of that site are removed. If one of those ends after
    /// all, it is counted as lost, and the site has a surplus again.
    fn remove_abandoned(&mut self, tables: &dyn Tables) {
        let mut surplus = self.surplus(tables);
        surplus.retain(|&site, count| *count > 0 && tables.abandoned_futures(site) > 0);
        let suspects = self.suspended.iter().filter(|(_, it)| surplus.contains_key(&it.site));
        let mut suspects: Vec<_> = suspects.map(|(&id, it)| (it.start_ns, id, it.site)).collect();
        suspects.sort_unstable();
        for (_, id, site) in suspects {
            if let Some(count) = surplus.get_mut(&site).filter(|count| **count > 0) {
                *count -= 1;
                self.suspended.remove(&id);
            }
        }
    }

    /// The polls of the future so far, if `node` is a poll and not the last one.
    pub(super) fn progress(&self, node: &Node) -> Option<Progress> {
        let polls = self.suspended.get(&node.future().filter(|_| node.kind == Kind::Poll)?.id)?;
        let waited_ns = node.start_ns.saturating_sub(polls.earlier_end_ns.max(polls.start_ns));
        Some(Progress { polls: polls.count, start_ns: polls.start_ns, waited_ns })
    }

    /// Tasks name their parent by the id of the poll that spawned them. If `poll` has one and may be
    /// folded, that id goes to its future's call, so that they still find a call that turns out slow.
    pub(super) fn keep_mark(&mut self, poll: &Node) {
        let ids = poll.detail.as_ref().and_then(|it| it.id.zip(it.future));
        if let Some((mark, polls)) =
            ids.and_then(|(mark, it)| Some((mark, self.suspended.get_mut(&it.id)?)))
        {
            polls.mark = Some(mark);
        }
    }

    /// The polls of a suspended future that have been read.
    pub(super) fn get(&self, future: u64) -> Option<&Polls> {
        self.suspended.get(&future)
    }

    /// Forgets a future that is already in its thread's frame, as an unfinished scope or a plain
    /// call. At least one of its polls must have been joined.
    pub(super) fn forget(&mut self, site: SiteKey, future: u64) {
        self.suspended.remove(&future);
        self.count_unended(site, -1);
    }

    pub(super) fn suspended(&self) -> impl Iterator<Item = (u64, Polls)> {
        self.suspended.iter().map(|(&id, &polls)| (id, polls))
    }

    pub(super) fn insert(&mut self, future: u64, polls: Polls) {
        self.suspended.insert(future, polls);
        self.count_unended(polls.site, 1);
    }

    /// The futures still suspended, as unfinished roots. Those that there was no room for are added
    /// to `loss`.
    pub(super) fn take_suspended(
        &mut self,
        sites: &Sites,
        now_ns: u64,
        loss: &mut Loss,
    ) -> Vec<Node> {
        self.remove_abandoned(&*sites.tables);
        if self.polls_when_full > 0 {
            let missing = |surplus: i64| surplus.min(0).unsigned_abs();
            loss.scopes += self.surplus(&*sites.tables).into_values().map(missing).sum::<u64>();
        }
        self.unended.clear();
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
