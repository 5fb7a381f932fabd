//! `PROFILER_KEEP`: decides which calls are kept, and so written one by one.
//!
//! A call is kept if it is slow, by the user's limit (`rules`) or by the usual time of its name
//! (`usual`); if it panicked; if it shows what its thread did while another thread stalled
//! (`stalls`); or if `perfinfo` will need it to choose a typical call from. `budget` limits all of
//! these.

mod budget;
mod polls;
mod rules;
mod stalls;
mod usual;

use foldhash::HashMap;

pub(super) use polls::Progress;
pub use rules::Keep;
pub(super) use stalls::{Stall, StallWatcher, Upcoming};

use super::tree::{Decision, LONG_NS};
use crate::{Kind, NameId, Node, Value};
use budget::{Budget, Priority};
use stalls::Stalls;
use usual::UsualTime;

/// How many typical calls of a name are written at the start, and how many after each slow call.
const FIRST_TYPICAL: u8 = 3;
const TYPICAL_AFTER_SLOW: u8 = 1;
/// Besides those, one typical call of a name is written this often.
const TYPICAL_INTERVAL_NS: u64 = 60_000_000_000;
/// One panic of each name in such an interval is written whatever the budget says.
const PANIC_INTERVAL_NS: u64 = 10_000_000_000;
/// How many values of suspended futures are held, over all futures.
const MAX_HELD_VALUES: usize = 1 << 14;

/// What the loop in [`plain`](super::plain) checks to see that a call of one name will not be kept.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    /// A call is slow above this: the user's limit or the learnt one, whichever is lower.
    pub(super) above_ns: u64,
    /// How many more calls may skip [`Retention::judge`]. The one after them is sampled.
    pub(super) calls_left: u32,
}

/// What is known about the calls of one name.
#[derive(Default)]
struct NameState {
    /// The user's limit.
    limit_ns: Option<u64>,
    usual: UsualTime,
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

/// What the tree knows about a call that has ended.
#[derive(Clone, Copy)]
pub(super) struct CallContext {
    pub(super) thread: u64,
    /// The call is a root, or its parent folds its children as they end.
    pub(super) is_outermost: bool,
    /// The call will be written in any case, because a descendant was kept or a slice has shown it.
    pub(super) is_certain: bool,
    /// Set for a poll that is not its future's last.
    pub(super) progress: Option<Progress>,
}

pub(super) struct Retention {
    keep: Keep,
    /// Both lists are indexed by name, and have the same length.
    pub(super) thresholds: Vec<Threshold>,
    names: Vec<NameState>,
    budget: Budget,
    stalls: Stalls,
    /// By the id of a suspended future, the values that its polls have recorded. They wait for its
    /// call, because only then is it known whether they are wanted.
    held_values: HashMap<u64, Vec<Value>>,
    /// How many values `held_values` has in all.
    pub(in crate::replay) held_count: usize,
    /// The ids of the *followed* futures, latest first. Their further polls and their calls are
    /// written.
    followed: Vec<u64>,
}

impl Retention {
    pub(super) fn new(keep: Keep) -> Self {
        let (thresholds, names, stalls, held_values, followed) = Default::default();
        Self {
            keep,
            thresholds,
            names,
            budget: Budget::new(),
            stalls,
            held_values,
            held_count: 0,
            followed,
        }
    }

    /// Adds a name. Call it before the name's first call.
    pub(super) fn add_name(&mut self, id: NameId, name: &str) {
        let count = self.names.len().max(id.index() + 1);
        self.thresholds.resize(count, Threshold { above_ns: u64::MAX, calls_left: 0 });
        self.names.resize_with(count, NameState::default);
        self.names[id.index()].limit_ns = self.keep.limit_of(name);
        self.update_threshold(id);
    }

    fn update_threshold(&mut self, id: NameId) {
        let NameState { limit_ns, usual, .. } = &self.names[id.index()];
        let limits = limit_ns.iter().chain(usual.slow_above_ns.iter().filter(|_| self.keep.slow));
        self.thresholds[id.index()].above_ns = limits.copied().min().unwrap_or(u64::MAX);
    }

    /// Whether nothing says yet which calls of a name are slow: the user gave no limit, and there
    /// have been too few calls to learn one. `main` is such a name.
    pub(super) fn lacks_limit(&self, id: NameId) -> bool {
        let name = &self.names[id.index()];
        name.limit_ns.is_none() && name.usual.slow_above_ns.is_none()
    }

    /// The priority of a call that took `wall_ns`. `None` if it is not slow.
    fn priority(&self, id: NameId, wall_ns: u64) -> Option<Priority> {
        let excess_ns =
            wall_ns.checked_sub(self.thresholds[id.index()].above_ns).filter(|&ns| ns > 0)?;
        let is_expected = self.names[id.index()].limit_ns.is_some_and(|limit| wall_ns > limit);
        Some(Priority { excess_ns, is_expected })
    }

    /// Whether an open scope is already slow, so that the children that it has had so far should be
    /// written.
    pub(super) fn wants_open(&mut self, id: NameId, start_ns: u64, now_ns: u64) -> bool {
        // The excess of an open scope grows with every slice, and would crowd out ended calls. So
        // it counts as 0.
        let priority = Priority { excess_ns: 0, is_expected: true };
        self.priority(id, now_ns.saturating_sub(start_ns)).is_some()
            && self.budget.allows(priority, now_ns)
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
        let own = match node.kind {
            Kind::Call => self.judge_alone(id, node, context),
            Kind::Poll => self.judge_poll(id, node, context),
            _ => Decision::MayFold,
        };
        let excess_ns = watcher.wants(node.local_start_ns(), node.end_ns);
        let priority = excess_ns.map(|excess_ns| Priority { excess_ns, is_expected: false });
        match own {
            Decision::MayFold if priority.is_some_and(|it| self.budget.allows(it, node.end_ns)) => {
                Decision::Write
            }
            own => own,
        }
    }

    /// Decides about a call by its own time, whatever other threads were doing.
    fn judge_alone(&mut self, id: NameId, node: &mut Node, context: CallContext) -> Decision {
        let (wall_ns, now_ns) = (node.wall_ns(), node.end_ns);
        let (priority, lacked_limit) = (self.priority(id, wall_ns), self.lacks_limit(id));
        let slow_from_ns = node.start_ns.saturating_add(self.thresholds[id.index()].above_ns);
        self.learn(id, wall_ns);
        let was_followed = self.stop_following(node);
        let name = &mut self.names[id.index()];
        let panic = node.panicked.then_some(Priority { excess_ns: 0, is_expected: true });
        let Some(priority) = priority.or(panic) else {
            // Until the usual time is learnt, any long call may be a slow one.
            if lacked_limit && self.keep.slow && wall_ns > LONG_NS {
                let priority = Priority { excess_ns: 0, is_expected: true };
                return if self.budget.allows(priority, now_ns) {
                    Decision::Write
                } else {
                    Decision::MayFold
                };
            }
            return match was_followed {
                true => Decision::WriteSubtree,
                false if self.may_be_typical(id, node) => self.judge_typical(id, context, now_ns),
                false => Decision::MayFold,
            };
        };
        let is_first_panic = node.panicked && now_ns >= name.panic_due_ns;
        if is_first_panic {
            name.panic_due_ns = now_ns + PANIC_INTERVAL_NS;
        }
        // The budget is not asked for a call that is written in any case, nor for a future whose
        // first poll it has already allowed.
        if !context.is_certain && !was_followed {
            if !self.budget.allows(priority, now_ns) && !is_first_panic {
                node.detail_mut().passed_over = 1;
                return Decision::MayFold;
            }
            self.budget.rank(priority, now_ns);
        }
        if priority.excess_ns > 0 {
            let (start_ns, thread) = (node.start_ns, context.thread);
            self.stalls.ended = Some(Stall { slow_from_ns, start_ns, end_ns: now_ns, thread });
            if context.is_outermost || name.limit_ns.is_some() {
                name.typical_owed = name.typical_owed.max(TYPICAL_AFTER_SLOW);
                self.thresholds[id.index()].calls_left = 0;
            }
        }
        Decision::WriteSubtree
    }

    /// Counts a call, and takes its time as a sample if one is due.
    fn learn(&mut self, id: NameId, wall_ns: u64) {
        let threshold = &mut self.thresholds[id.index()];
        match threshold.calls_left.checked_sub(1) {
            Some(left) => threshold.calls_left = left,
            None => {
                threshold.calls_left = self.names[id.index()].usual.sample(wall_ns);
                self.update_threshold(id);
            }
        }
    }

    /// Decides whether a call that is not slow is written as a typical one. It is written with all
    /// its descendants, so only outermost names and those with a limit need typical calls of their
    /// own.
    fn judge_typical(&mut self, id: NameId, context: CallContext, now_ns: u64) -> Decision {
        let name = &mut self.names[id.index()];
        let is_watched = name.limit_ns.is_some() || (self.keep.slow && context.is_outermost);
        if is_watched && name.usual.slow_above_ns.is_some() && now_ns >= name.typical_due_ns {
            name.typical_owed = if name.typical_due_ns == 0 { FIRST_TYPICAL } else { 1 };
            name.typical_due_ns = now_ns + TYPICAL_INTERVAL_NS;
        }
        let Some(owed) = name.typical_owed.checked_sub(1) else { return Decision::MayFold };
        name.typical_owed = owed;
        if owed > 0 {
            self.thresholds[id.index()].calls_left = 0;
        }
        if self.budget.allows_typical() { Decision::WriteSubtree } else { Decision::MayFold }
    }

    /// Charges the budget for nodes that have become certain to be written.
    pub(super) fn charge(&mut self, bytes: usize) {
        self.budget.charge(bytes);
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

    pub(super) fn has_room_for_values(&self) -> bool {
        self.held_count < MAX_HELD_VALUES
    }

    pub(super) fn hold_values(&mut self, future: u64, values: Vec<Value>) {
        if !values.is_empty() {
            self.held_count += values.len();
            self.held_values.entry(future).or_default().extend(values);
        }
    }

    /// Removes and returns the values that are held for one future, or with `None` for all.
    pub(super) fn take_values(&mut self, future: Option<u64>) -> Vec<Value> {
        let values = match future {
            Some(future) => self.held_values.remove(&future).unwrap_or_default(),
            None => self.held_values.drain().flat_map(|(_, values)| values).collect(),
        };
        self.held_count -= values.len();
        debug_assert_eq!(self.held_count == 0, self.held_values.is_empty());
        values
    }
}
