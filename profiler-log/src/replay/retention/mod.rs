//! `PROFILER_KEEP`: decides which calls are kept, and so written one by one.
//!
//! A call is kept if it is slow, by the user's limit (`rules`) or by the usual time of its name
//! (`usual`); if it panicked; if it shows what its thread did while another thread stalled
//! (`stalls`); or if `perfinfo` will need it to choose a typical call from. `budget` limits all of
//! these but the `longest` of each name.

mod budget;
mod longest;
mod polls;
mod rules;
mod stalls;
mod usual;

pub(super) use polls::Progress;
pub use rules::Keep;
pub(super) use stalls::{Stall, StallWatcher, Upcoming};

use super::LONG_NS;
use crate::{Kind, NameId, Node};
use budget::{Budget, Need};
use longest::{Longest, Rank};
use stalls::Stalls;
use usual::{MAX_GAP_AFTER_SLOW, UsualTime};

/// The longest calls are looked for anew after this long, or this long while the budget is in debt.
const STRETCH_NS: u64 = 10_000_000_000;
const STRETCH_IN_DEBT_NS: u64 = 60_000_000_000;
/// A call that exceeds its learnt limit by less than this has only a [`Need::Minor`].
const SERIOUS_EXCESS_NS: u64 = 2_000_000;
/// How many typical calls of a name are written at the start, and how many after each slow call.
const FIRST_TYPICAL: u8 = 3;
const TYPICAL_AFTER_SLOW: u8 = 1;
/// Besides those, one typical call of a name is written this often.
const TYPICAL_INTERVAL_NS: u64 = 60_000_000_000;
/// One panic of each name in such an interval is written whatever the budget says.
const PANIC_INTERVAL_NS: u64 = 10_000_000_000;

/// What has been decided about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// The call is written only if its parent is, with its children.
    MayFold,
    /// The call and its callers are written. Its children may be folded.
    Write,
    /// The call and its callers are written, and so are its descendants that are not yet folded.
    WriteSubtree,
}

/// What the loop in [`plain`](super::plain) checks to see that a call of one name will not be kept.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    /// No call up to this is slow, or sets a record.
    above_ns: u64,
    /// How many more calls may skip [`Retention::judge`]. The one after them is sampled.
    calls_left: u32,
}

impl Threshold {
    /// Whether a call of `ns` may skip [`Retention::judge`]. If so, it is counted.
    #[inline(always)]
    pub(super) fn pass(&mut self, ns: u64) -> bool {
        let passes = ns <= self.above_ns && self.calls_left > 0;
        if passes {
            self.calls_left -= 1;
        }
        passes
    }
}

/// What is known about the calls of one name.
#[derive(Default)]
struct NameState {
    /// The user's limit.
    limit_ns: Option<u64>,
    usual: UsualTime,
    longest: Longest,
    /// How many of the next calls that are not slow should be written as typical ones.
    typical_owed: u8,
    /// When to write the next typical call; 0 before the first.
    typical_due_ns: u64,
    /// From this time on, the next panic is written whatever the budget says.
    panic_due_ns: u64,
    /// How many futures of this name have ended while none was followed. `u8::MAX` once one has
    /// been.
    unfollowed_calls: u8,
}

impl NameState {
    /// The user's limit or the learnt one, whichever is lower. The latter counts only if it `learns`.
    fn slow_above(&self, learns: bool) -> u64 {
        let learnt_ns = self.usual.slow_above_ns.filter(|_| learns);
        self.limit_ns.into_iter().chain(learnt_ns).min().unwrap_or(u64::MAX)
    }

    /// A call above this may set a record. It would have been slow at some time, although that may
    /// since have become usual. Until there is a limit, any long call may be a slow one.
    fn notable_above(&self, learns: bool) -> u64 {
        let learnt_ns = self.usual.lowest_slow_above_ns.filter(|_| learns);
        let unknown_ns = if learns { LONG_NS } else { u64::MAX };
        self.limit_ns.into_iter().chain(learnt_ns).min().unwrap_or(unknown_ns)
    }
}

/// What its stream knows about a call that has ended.
#[derive(Clone, Copy)]
pub(super) struct CallContext {
    pub(super) thread: u64,
    /// The call is a root, or its parent folds its children as they end.
    pub(super) is_outermost: bool,
    /// The call will be written in any case, because a descendant was kept or a slice has shown it.
    pub(super) is_certain: bool,
    /// How many more nodes are written if the call keeps its descendants.
    pub(super) loose_nodes: usize,
    /// Set for a poll that is not its future's last.
    pub(super) progress: Option<Progress>,
}

pub(super) struct Retention {
    keep: Keep,
    /// Both lists are indexed by name, and have the same length.
    pub(super) thresholds: Vec<Threshold>,
    names: Vec<NameState>,
    pub(super) budget: Budget,
    /// When the current stretch of time ends.
    stretch_until_ns: u64,
    stalls: Stalls,
    /// The ids of the *followed* futures, latest first. Their further polls and their calls are
    /// written.
    followed: Vec<u64>,
}

impl Retention {
    pub(super) fn new(keep: Keep, call_bytes: usize) -> Self {
        let (thresholds, names, stalls, followed) = Default::default();
        Self {
            keep,
            thresholds,
            names,
            budget: Budget::new(call_bytes),
            stretch_until_ns: 0,
            stalls,
            followed,
        }
    }

    /// Adds a name. Call it before the name's first call.
    pub(super) fn add_name(&mut self, id: NameId, name: &str) {
        let count = self.names.len().max(id.index() + 1);
        self.thresholds.resize(count, Threshold { above_ns: u64::MAX, calls_left: 0 });
        self.names.resize_with(count, NameState::default);
        self.names[id.index()].limit_ns = self.keep.limit_of(name);
        self.update_threshold(id.index());
    }

    fn update_threshold(&mut self, index: usize) {
        let (name, learns) = (&self.names[index], self.keep.slow);
        let record_ns = name.notable_above(learns).max(name.longest.record_ns());
        self.thresholds[index].above_ns = name.slow_above(learns).min(record_ns);
    }

    /// A call of this name is slow above this time.
    pub(super) fn slow_above(&self, id: NameId) -> u64 {
        self.names[id.index()].slow_above(self.keep.slow)
    }

    /// Starts the next stretch of time, if that is due at `now_ns`.
    pub(super) fn advance_to(&mut self, now_ns: u64) {
        self.budget.advance_to(now_ns);
        if now_ns >= self.stretch_until_ns {
            let is_in_debt = !self.budget.allows(Need::Serious, 0);
            self.stretch_until_ns =
                now_ns + if is_in_debt { STRETCH_IN_DEBT_NS } else { STRETCH_NS };
            for index in 0..self.names.len() {
                self.names[index].longest = Longest::default();
                self.update_threshold(index);
            }
        }
    }

    /// Whether nothing says yet which calls of a name are slow: the user gave no limit, and there
    /// have been too few calls to learn one. `main` is such a name.
    pub(super) fn lacks_limit(&self, id: NameId) -> bool {
        let name = &self.names[id.index()];
        name.limit_ns.is_none() && name.usual.slow_above_ns.is_none()
    }

    /// How much a call that took `wall_ns` matters, whatever its rank. `None` if it is not slow.
    fn need(&self, id: NameId, wall_ns: u64) -> Option<Need> {
        let excess_ns = wall_ns.checked_sub(self.slow_above(id)).filter(|&ns| ns > 0)?;
        let is_expected = self.names[id.index()].limit_ns.is_some_and(|limit| wall_ns > limit);
        Some(if is_expected { Need::Serious } else { need_of_excess(excess_ns) })
    }

    /// Whether an open scope is already slow, so that the `nodes` that it has had so far should be
    /// written.
    pub(super) fn wants_open(
        &mut self,
        id: NameId,
        age_ns: u64,
        nodes: usize,
        now_ns: u64,
    ) -> bool {
        self.advance_to(now_ns);
        self.need(id, age_ns).is_some() && self.budget.allows(Need::Serious, nodes)
    }

    /// Decides whether a call or poll that has just ended is kept. A slow call that the budget
    /// refuses is marked as `passed_over`.
    pub(super) fn judge(
        &mut self,
        id: NameId,
        node: &mut Node,
        context: CallContext,
        watcher: &mut StallWatcher,
    ) -> Decision {
        self.advance_to(node.end_ns);
        let own = match node.kind {
            Kind::Call => self.judge_alone(id, node, context),
            Kind::Poll => self.judge_poll(id, node, context),
            _ => Decision::MayFold,
        };
        let need = watcher.wants(node.local_start_ns(), node.end_ns).map(need_of_excess);
        match own {
            Decision::MayFold if self.shows_held_thread(node) => {
                self.with_descendants(Need::Detail, context)
            }
            Decision::MayFold if need.is_some_and(|it| self.budget.allows(it, 0)) => {
                Decision::Write
            }
            own => own,
        }
    }

    /// Decides about a call by its own time, whatever other threads were doing.
    fn judge_alone(&mut self, id: NameId, node: &mut Node, context: CallContext) -> Decision {
        let (wall_ns, now_ns) = (node.wall_ns(), node.end_ns);
        let (slow, lacked_limit) = (self.need(id, wall_ns), self.lacks_limit(id));
        let slow_from_ns = node.start_ns.saturating_add(self.slow_above(id));
        let is_notable = wall_ns > self.names[id.index()].notable_above(self.keep.slow);
        self.learn(id, wall_ns, slow.is_some());
        let was_followed = self.stop_following(node);
        let name = &mut self.names[id.index()];
        let mut rank = if is_notable { name.longest.rank(wall_ns) } else { Rank::Other };
        if node.panicked && now_ns >= name.panic_due_ns {
            (name.panic_due_ns, rank) = (now_ns + PANIC_INTERVAL_NS, Rank::Record);
        }
        let is_worst = rank == Rank::AmongLongest && wall_ns > name.longest.record_ns();
        let need = match slow {
            _ if rank == Rank::Record || is_worst => Need::Worst,
            Some(Need::Serious) if rank == Rank::AmongLongest => Need::Worst,
            _ if node.panicked || (is_notable && lacked_limit) => Need::Serious,
            Some(need) => need,
            None if was_followed => return Decision::WriteSubtree,
            None if self.may_be_typical(id, node) => {
                return self.judge_typical(id, context, now_ns);
            }
            None => return Decision::MayFold,
        };
        // The budget is not asked for a call that is written in any case, nor for a future whose
        // first poll it has already allowed.
        let is_certain = context.is_certain || was_followed || rank == Rank::Record;
        if !is_certain && !self.budget.allows(need, 0) {
            node.detail_mut().passed_over = 1;
            return Decision::MayFold;
        }
        name.longest.add(if is_notable { wall_ns } else { 0 });
        if slow.is_some() {
            let (start_ns, thread) = (node.start_ns, context.thread);
            self.stalls.ended = Some(Stall { slow_from_ns, start_ns, end_ns: now_ns, thread });
            if context.is_outermost || name.limit_ns.is_some() {
                name.typical_owed = name.typical_owed.max(TYPICAL_AFTER_SLOW);
                self.thresholds[id.index()].calls_left = 0;
            }
        }
        self.update_threshold(id.index());
        match slow.is_some() || node.panicked {
            true => self.with_descendants(need, context),
            false => Decision::Write,
        }
    }

    /// How a call that is written is to be written: whole if there is room, or else with its
    /// children folded.
    fn with_descendants(&self, need: Need, context: CallContext) -> Decision {
        let need = if need == Need::Worst { Need::Serious } else { Need::Detail };
        match self.budget.allows(need, context.loose_nodes) {
            true => Decision::WriteSubtree,
            false => Decision::Write,
        }
    }

    /// Counts a call, and takes its time as a sample if one is due.
    fn learn(&mut self, id: NameId, wall_ns: u64, is_slow: bool) {
        let threshold = &mut self.thresholds[id.index()];
        match threshold.calls_left.checked_sub(1) {
            Some(left) if is_slow => threshold.calls_left = left.min(MAX_GAP_AFTER_SLOW),
            Some(left) => threshold.calls_left = left,
            None => {
                threshold.calls_left = self.names[id.index()].usual.sample(wall_ns);
                self.update_threshold(id.index());
            }
        }
    }

    /// Decides whether a call that is not slow is written as a typical one. It is written with its
    /// descendants, so only outermost names and those with a limit need typical calls of their own.
    fn judge_typical(&mut self, id: NameId, context: CallContext, now_ns: u64) -> Decision {
        let name = &mut self.names[id.index()];
        let is_watched = name.limit_ns.is_some() || (self.keep.slow && context.is_outermost);
        let mut need = Need::Minor;
        if is_watched && name.usual.slow_above_ns.is_some() && now_ns >= name.typical_due_ns {
            name.typical_owed = if name.typical_due_ns == 0 { FIRST_TYPICAL } else { 1 };
            (name.typical_due_ns, need) = (now_ns + TYPICAL_INTERVAL_NS, Need::Worst);
        }
        let Some(owed) = name.typical_owed.checked_sub(1) else { return Decision::MayFold };
        name.typical_owed = owed;
        if owed > 0 {
            self.thresholds[id.index()].calls_left = 0;
        }
        match self.budget.allows(need, 0) {
            true => self.with_descendants(need, context),
            false => Decision::MayFold,
        }
    }

    /// Tells a thread's `watcher` of the other threads' stalls. Call it before the thread is read.
    pub(super) fn resume(&mut self, watcher: &mut StallWatcher, thread: u64, upcoming: Upcoming) {
        self.pause(watcher, None);
        watcher.prepare(&self.stalls, thread, upcoming);
    }

    /// Tells the other threads which open scope of this one will become slow first. Call it after
    /// the thread has been read.
    pub(super) fn pause(&mut self, watcher: &mut StallWatcher, stall: Option<Stall>) {
        if let Some(earlier) = std::mem::replace(&mut watcher.own, stall) {
            self.stalls.open.remove(&earlier);
        }
        self.stalls.open.extend(stall);
    }
}

/// How much it matters that a call, or another thread's stall, exceeds its limit by `excess_ns`.
fn need_of_excess(excess_ns: u64) -> Need {
    if excess_ns >= SERIOUS_EXCESS_NS { Need::Serious } else { Need::Minor }
}
