//! Pairs one thread's begins with its ends, and counts each call as it ends.

use super::attribution::Unassigned;
use super::futures::{Poll, Polls};
use super::sites::KnownSite;
use super::statistics::{CountedTime, Statistics};
use super::trim;
use crate::events::{Ending, SiteKey};
use crate::{Catalog, Detail, Kind, Link, Measures, NameId, Node, PathId, Usage, push_in_place};

/// The caller's path of a poll is not looked up below this depth, nor once the catalog has this
/// many paths. That bounds the time and memory that futures can cost.
const MAX_PATH_DEPTH: usize = 128;
const MAX_PATHS: usize = 1 << 15;

/// A scope that has begun and not ended.
struct Open {
    site: KnownSite,
    /// Its call path. It is filled in only when a poll inside the scope needs it.
    path: Option<PathId>,
    start_ns: u64,
    /// The parent's [`Calls::children_ns`] when this scope began. It is restored at the end.
    siblings_ns: u64,
    /// What makes recursion count once in the totals of the scope's name. It has two forms.
    ///
    /// Between [`Calls::resume`] and [`Calls::pause`], it is the name's totals without the calls
    /// that ended inside this scope. When the scope ends, the totals are set to that plus its own
    /// time.
    ///
    /// While the thread is paused, other threads change the totals. It is then the time of the
    /// calls that ended inside this scope, which they cannot change.
    counted: CountedTime,
    /// The usage in it is the scope's own and that of its ended children. An open child's is added
    /// when that ends.
    detail: Option<Box<Detail>>,
}

impl Open {
    fn usage(&self) -> Usage {
        self.detail.as_ref().map(|detail| detail.usage).unwrap_or_default()
    }

    #[inline]
    fn add_usage(&mut self, usage: Usage) {
        if usage != Usage::default() {
            self.detail.get_or_insert_default().usage += usage;
        }
    }
}

/// The usage that a parent gets from its child. The child's `lacks` are not passed on: what the
/// thread had no room to record in the child, it records later in the parent.
fn for_parent(usage: Usage) -> Usage {
    Usage { lacks: Measures::default(), ..usage }
}

/// A call without flags or detail that has just ended.
#[derive(Clone, Copy)]
pub(super) struct PlainCall {
    pub(super) site: KnownSite,
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    pub(super) self_ns: u64,
}

/// How a scope ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
    pub(super) cut_short: bool,
    /// It is a poll and not the call of its future: either more polls follow, or some were lost.
    pub(super) is_poll: bool,
    /// If it is the last poll of a future, the sum of all the future's polls.
    pub(super) completes: Option<Polls>,
    /// The last poll only says that a span was closed. The span's time ended with the poll before.
    pub(super) closes_span: bool,
}

impl Outcome {
    /// The outcome of a scope that is not a poll.
    pub(super) fn of(ending: Ending) -> Self {
        let (panicked, cut_short) = (ending.has(Ending::PANICKED), ending.has(Ending::CUT_SHORT));
        Self { panicked, cut_short, ..Self::default() }
    }
}

/// One thread's open scopes. The times that its methods are given must never decrease.
#[derive(Default)]
pub(super) struct Calls {
    /// Outermost first, so their starts never decrease.
    stack: Vec<Open>,
    /// The time of the innermost scope's ended children, and of its waits for the writer. It is
    /// never more than that scope's age.
    children_ns: u64,
    /// [`Statistics::resets`] when this thread was last read.
    resets_seen: u64,
}

impl Calls {
    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.stack.len()
    }

    /// Call it before reading this thread's words, and [`Self::pause`] after.
    pub(super) fn resume(&mut self, statistics: &mut Statistics) {
        if std::mem::replace(&mut self.resets_seen, statistics.resets) != statistics.resets {
            self.stack.iter_mut().for_each(|open| open.counted = CountedTime::default());
        }
        self.swap_counted(statistics);
    }

    pub(super) fn pause(&mut self, statistics: &mut Statistics) {
        self.swap_counted(statistics);
        trim(&mut self.stack);
    }

    /// Converts [`Open::counted`] to its other form. The two forms add up to the name's totals, so
    /// one subtraction works in both directions.
    fn swap_counted(&mut self, statistics: &mut Statistics) {
        for Open { site, counted, .. } in &mut self.stack {
            let totals = statistics.of(site.name).counted();
            counted.total_ns = totals.total_ns.wrapping_sub(counted.total_ns);
            counted.wall_ns = totals.wall_ns.wrapping_sub(counted.wall_ns);
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, site: KnownSite, now_ns: u64, statistics: &mut Statistics) {
        let counted = statistics.of(site.name).counted();
        let siblings_ns = std::mem::take(&mut self.children_ns);
        push_in_place(&mut self.stack, || Open {
            site,
            path: None,
            start_ns: now_ns,
            siblings_ns,
            counted,
            detail: None,
        });
    }

    /// The innermost scope's detail, made if missing.
    pub(super) fn detail(&mut self) -> Option<&mut Detail> {
        Some(self.stack.last_mut()?.detail.get_or_insert_default())
    }

    /// Subtracts a wait for the writer, which ended at `now_ns`, from the innermost scope's self
    /// time.
    pub(super) fn waited(&mut self, ns: u64, now_ns: u64) {
        let Some(top) = self.stack.last_mut() else { return };
        let ns = ns.min(now_ns - top.start_ns - self.children_ns);
        self.children_ns += ns;
        top.detail.get_or_insert_default().waited_ns += ns;
    }

    /// Adds to the usage of the innermost scope.
    #[inline]
    pub(super) fn add_usage(&mut self, usage: Usage) {
        if let Some(top) = self.stack.last_mut() {
            top.add_usage(usage);
        }
    }

    /// Divides among the open scopes what the thread has used in the `interval_ns` up to `now_ns`.
    pub(super) fn divide_usage(&mut self, usage: Usage, interval_ns: u64, now_ns: u64) {
        let mut unassigned = Unassigned::new(usage, interval_ns);
        for open in self.stack.iter_mut().rev() {
            let age_ns = now_ns - open.start_ns;
            open.add_usage(unassigned.take(age_ns));
            if unassigned.is_empty() || age_ns >= interval_ns {
                break;
            }
        }
    }

    /// Counts a call without children. Most calls have none, and they are never pushed on the
    /// stack.
    #[inline(always)]
    pub(super) fn leaf(&mut self, name: NameId, ns: u64, statistics: &mut Statistics) {
        self.add_children(ns);
        statistics.of(name).times.add(ns);
    }

    /// Adds the time of calls that have been counted to the innermost scope's children.
    #[inline(always)]
    pub(super) fn add_children(&mut self, ns: u64) {
        self.children_ns += ns;
    }

    /// The name and start of the innermost scope, if it can be ended by [`Self::end_plain`].
    #[inline(always)]
    pub(super) fn plain_top(&self) -> Option<(NameId, u64)> {
        let top = self.stack.last().filter(|top| top.detail.is_none())?;
        Some((top.site.name, top.start_ns))
    }

    /// The name and start of each open scope, outermost first.
    pub(super) fn starts(&self) -> impl Iterator<Item = (NameId, u64)> {
        self.stack.iter().map(|open| (open.site.name, open.start_ns))
    }

    /// [`Self::end`] for a scope without detail that returned.
    #[inline(always)]
    pub(super) fn end_plain(
        &mut self,
        end_ns: u64,
        statistics: &mut Statistics,
    ) -> Option<PlainCall> {
        let (Open { site, start_ns, counted, .. }, children_ns) = self.pop(end_ns)?;
        let ns = end_ns - start_ns;
        statistics.of(site.name).add(counted, ns, ns, ns - children_ns);
        Some(PlainCall { site, start_ns, end_ns, self_ns: ns - children_ns })
    }

    /// Ends the innermost scope, if there is one.
    pub(super) fn end(
        &mut self,
        end_ns: u64,
        outcome: Outcome,
        statistics: &mut Statistics,
    ) -> Option<(KnownSite, Node)> {
        let depth = self.depth() as u32;
        let (Open { site, start_ns, counted, detail, .. }, children_ns) = self.pop(end_ns)?;
        let Outcome { panicked, cancelled, cut_short, is_poll, completes, closes_span } = outcome;
        let kind = if is_poll { Kind::Poll } else { Kind::Call };
        let mut node = Node::new(kind, site.id, depth, start_ns, end_ns);
        node.self_ns -= children_ns;
        (node.panicked, node.cancelled, node.cut_short) = (panicked, cancelled, cut_short);
        node.detail = detail;
        let own_usage = for_parent(node.usage(Measures::ALL));
        self.add_usage(own_usage);
        if let Some(all) = completes {
            let last_usage = if closes_span { Usage::default() } else { own_usage };
            let (detail, earlier) = (node.detail_mut(), for_parent(all.usage.without(last_usage)));
            detail.usage = all.usage;
            detail.earlier_usage = (earlier != Usage::default()).then(|| Box::new(earlier));
            // Two threads' clocks may differ by a few nanoseconds.
            node.start_ns = all.start_ns.min(end_ns.saturating_sub(all.busy_ns));
            node.self_ns = all.self_ns;
            let future = node.detail_mut().future.get_or_insert_default();
            (future.polls, future.busy_ns) = (all.count, all.busy_ns);
            future.last_poll_ns = end_ns - start_ns;
            if closes_span {
                (future.polls, future.last_poll_ns) = (all.count - 1, 0);
                // Several threads may be in a span at once, so it can be busy for longer than it lasts.
                (node.start_ns, node.end_ns) = (all.start_ns.min(all.end_ns), all.end_ns);
            }
        }
        let totals = statistics.of(site.name);
        if is_poll {
            // The future's call will cover what has ended inside this poll.
            totals.set_counted(counted);
        } else {
            totals.add(counted, node.busy_ns(), node.wall_ns(), node.self_ns);
            totals.panics += u64::from(panicked);
            totals.cancelled += u64::from(cancelled);
            totals.cut_short += u64::from(cut_short);
        }
        Some((site, node))
    }

    /// Removes the innermost scope, and returns it with the time of its children.
    #[inline(always)]
    fn pop(&mut self, end_ns: u64) -> Option<(Open, u64)> {
        let open = self.stack.pop()?;
        let ns = end_ns - open.start_ns;
        debug_assert!(self.children_ns <= ns);
        let children_ns = std::mem::replace(&mut self.children_ns, open.siblings_ns + ns);
        Some((open, children_ns))
    }

    /// The innermost scope, if it is a poll, as it would end at `now_ns`.
    pub(super) fn poll(&self, now_ns: u64) -> Option<Poll> {
        let top @ Open { site, start_ns, detail, .. } = self.stack.last()?;
        let future = detail.as_ref()?.future?;
        let busy_ns = now_ns - start_ns;
        let mut own = Polls::one(site.key, *start_ns, busy_ns, busy_ns - self.children_ns);
        own.usage = top.usage();
        Some(Poll { future: future.id, earlier_polls: future.polls, own })
    }

    /// The path of the innermost scope's caller. `None` if the scope was given a `parent =`, or if
    /// the path exceeds [`MAX_PATH_DEPTH`] or [`MAX_PATHS`].
    pub(super) fn caller_path(&mut self, catalog: &mut Catalog) -> Option<PathId> {
        let link_of = |open: &Open| open.detail.as_ref()?.link;
        let (top, ancestors) = self.stack.split_last_mut()?;
        if link_of(top).is_some() || ancestors.len() > MAX_PATH_DEPTH {
            return None;
        }
        let known = ancestors.iter().rposition(|open| open.path.is_some());
        let mut path = known.and_then(|known| ancestors[known].path).unwrap_or(PathId::EMPTY);
        for open in &mut ancestors[known.map_or(0, |known| known + 1)..] {
            if catalog.path_count() >= MAX_PATHS {
                return None;
            }
            let above = link_of(open).map_or(path, |link| link.path);
            path = catalog.add_path(Some(above), open.site.name);
            open.path = Some(path);
        }
        Some(path)
    }

    /// The parent that the innermost scope was given.
    pub(super) fn link(&self) -> Option<Link> {
        self.stack.last()?.detail.as_ref()?.link
    }

    /// Makes the innermost scope, which began as a poll, an ordinary call.
    pub(super) fn forget_future(&mut self) {
        let Some(Open { detail, .. }) = self.stack.last_mut() else { return };
        detail.iter_mut().for_each(|detail| detail.future = None);
        detail.take_if(|detail| **detail == Detail::default());
    }

    /// Gives the innermost scope the parent `path`, as `parent =` would.
    pub(super) fn move_to(&mut self, path: PathId) {
        if let Some(detail) = self.detail() {
            detail.link = Some(Link::new(0, path));
        }
    }

    /// The site, start, children's time and detail of each open scope, outermost first.
    pub(super) fn open_scopes(&self) -> impl Iterator<Item = (SiteKey, u64, u64, Option<&Detail>)> {
        let children = self.stack.iter().skip(1).map(|child| child.siblings_ns);
        let open = self.stack.iter().zip(children.chain([self.children_ns]));
        open.map(|(it, children_ns)| (it.site.key, it.start_ns, children_ns, it.detail.as_deref()))
    }

    /// The site and id of each future that is being polled, and not for the first time.
    pub(super) fn open_futures(&self) -> impl Iterator<Item = (SiteKey, u64)> {
        self.stack.iter().filter_map(|open| {
            let future = open.detail.as_ref()?.future?;
            (future.polls > 0).then_some((open.site.key, future.id))
        })
    }

    /// A node for each open scope as it is at `now_ns`, innermost first. The last `unreported_ns`
    /// have had no reading yet, so the thread's state in that time is unknown.
    pub(super) fn open_nodes(
        &mut self,
        kind: Kind,
        now_ns: u64,
        unreported_ns: u64,
    ) -> impl Iterator<Item = Node> {
        let mut children_ns = self.children_ns;
        let unknown_ns = if unreported_ns > Usage::STATE_ERROR_NS { unreported_ns } else { 0 };
        let mut inner_usage = Usage { unknown_ns, ..Usage::default() };
        self.stack.iter_mut().enumerate().rev().map(move |(above, open)| {
            let mut node = Node::new(kind, open.site.id, above as u32 + 1, open.start_ns, now_ns);
            node.self_ns = node.self_ns.saturating_sub(children_ns);
            children_ns = open.siblings_ns + node.wall_ns();
            node.detail.clone_from(&open.detail);
            if inner_usage != Usage::default() {
                node.detail_mut().usage += inner_usage;
            }
            inner_usage += for_parent(open.usage());
            // A wait for the writer appears in only one slice.
            open.detail.iter_mut().for_each(|detail| detail.waited_ns = 0);
            node
        })
    }
}
