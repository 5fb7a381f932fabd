//! `PROFILER_KEEP`: decides which calls matter enough to be written one by one.

mod budget;
mod polls;
mod rules;
mod stalls;
mod usual;

use foldhash::HashMap;

pub(super) use polls::Progress;
pub use rules::Keep;
pub(super) use stalls::{Stall, Witness};

use super::tree::{Fate, LONG_NS};
use crate::{Kind, NameId, Node, Value};
use budget::{Budget, Claim};
use stalls::Stalls;
use usual::Usual;

/// How many typical calls of a name are written at first, and after each slow one.
const FIRST_TYPICAL: u8 = 3;
const TYPICAL_AFTER_SLOW: u8 = 1;
/// Otherwise one is written this often.
const TYPICAL_INTERVAL_NS: u64 = 60_000_000_000;
/// One panic of each name in such an interval is written whatever the budget says.
const PANIC_INTERVAL_NS: u64 = 10_000_000_000;
/// How many values of suspended futures are held, over all futures.
const MAX_HELD_VALUES: usize = 1 << 14;

/// All that has to be looked at for a call that needs no decision.
#[derive(Clone, Copy)]
pub(super) struct Gate {
    /// The lower of the name's two limits.
    pub(super) above_ns: u64,
    /// How many more calls can pass before one has to be judged.
    pub(super) calls_left: u32,
}

#[derive(Default)]
struct Name {
    /// The user's limit.
    limit_ns: Option<u64>,
    usual: Usual,
    typical_owed: u8,
    /// When to write the next typical call; 0 before the first.
    typical_due_ns: u64,
    panic_due_ns: u64,
    /// How many of its futures have ended before one was followed; `u8::MAX` after that.
    unfollowed_calls: u8,
}

/// What the tree knows about a call that has ended.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) thread: u64,
    /// It is a root, or its parent folds its children as they end.
    pub(super) is_outermost: bool,
    /// It will be written in any case.
    pub(super) is_certain: bool,
    /// Set for a poll that is not its future's last.
    pub(super) progress: Option<Progress>,
}

pub(super) struct Retention {
    keep: Keep,
    /// By name, as `names` is.
    pub(super) gates: Vec<Gate>,
    names: Vec<Name>,
    budget: Budget,
    stalls: Stalls,
    /// By the id of a suspended future, the values that its polls have recorded. They wait for its
    /// call, because only then is it known whether they are wanted.
    held_values: HashMap<u64, Vec<Value>>,
    pub(in crate::replay) held_count: usize,
    /// The ids of the futures whose further polls and whose call are to be written, latest first.
    followed: Vec<u64>,
}

impl Retention {
    pub(super) fn new(keep: Keep) -> Self {
        let (gates, names, stalls, held_values, followed) = Default::default();
        Self {
            keep,
            gates,
            names,
            budget: Budget::new(),
            stalls,
            held_values,
            held_count: 0,
            followed,
        }
    }

    /// Makes room for a name, before its first call.
    pub(super) fn admit(&mut self, id: NameId, name: &str) {
        let count = self.names.len().max(id.index() + 1);
        self.gates.resize(count, Gate { above_ns: u64::MAX, calls_left: 0 });
        self.names.resize_with(count, Name::default);
        self.names[id.index()].limit_ns = self.keep.limit_of(name);
        self.update_gate(id);
    }

    fn update_gate(&mut self, id: NameId) {
        let Name { limit_ns, usual, .. } = &self.names[id.index()];
        let limits = limit_ns.iter().chain(usual.slow_above_ns.iter().filter(|_| self.keep.slow));
        self.gates[id.index()].above_ns = limits.copied().min().unwrap_or(u64::MAX);
    }

    /// Whether a name has no limit and has had too few calls to say what is usual, as `main` has.
    pub(super) fn is_unknown(&self, id: NameId) -> bool {
        let name = &self.names[id.index()];
        name.limit_ns.is_none() && name.usual.slow_above_ns.is_none()
    }

    fn claim(&self, id: NameId, wall_ns: u64) -> Option<Claim> {
        let excess_ns =
            wall_ns.checked_sub(self.gates[id.index()].above_ns).filter(|&ns| ns > 0)?;
        let is_asked_for = self.names[id.index()].limit_ns.is_some_and(|limit| wall_ns > limit);
        Some(Claim { excess_ns, is_asked_for })
    }

    /// Whether an open scope has become slow, and its children so far are to be written.
    pub(super) fn wants_open(&mut self, id: NameId, start_ns: u64, now_ns: u64) -> bool {
        // Not ranked by its excess, which would grow with every slice.
        let claim = Claim { excess_ns: 0, is_asked_for: true };
        self.claim(id, now_ns.saturating_sub(start_ns)).is_some()
            && self.budget.allows(claim, now_ns)
    }

    /// Decides about a call that has just ended, and marks it if it is passed over.
    pub(super) fn judge(
        &mut self,
        id: NameId,
        node: &mut Node,
        setting: Setting,
        witness: &mut Witness,
    ) -> Fate {
        let own = match node.kind {
            Kind::Call => self.judge_alone(id, node, setting),
            Kind::Poll => self.judge_poll(id, node, setting),
            _ => Fate::Ordinary,
        };
        let excess_ns = witness.wants(node.end_ns - node.local_ns(), node.end_ns);
        let claim = excess_ns.map(|excess_ns| Claim { excess_ns, is_asked_for: false });
        match own {
            Fate::Ordinary if claim.is_some_and(|it| self.budget.allows(it, node.end_ns)) => {
                Fate::Written
            }
            own => own,
        }
    }

    fn judge_alone(&mut self, id: NameId, node: &mut Node, setting: Setting) -> Fate {
        let (wall_ns, now_ns) = (node.wall_ns(), node.end_ns);
        let (claim, was_unknown) = (self.claim(id, wall_ns), self.is_unknown(id));
        let slow_from_ns = node.start_ns.saturating_add(self.gates[id.index()].above_ns);
        self.learn(id, wall_ns);
        let was_followed = self.stop_following(node);
        let name = &mut self.names[id.index()];
        let panic = node.panicked.then_some(Claim { excess_ns: 0, is_asked_for: true });
        let Some(claim) = claim.or(panic) else {
            if was_unknown && self.keep.slow && wall_ns > LONG_NS {
                let claim = Claim { excess_ns: 0, is_asked_for: true };
                return if self.budget.allows(claim, now_ns) {
                    Fate::Written
                } else {
                    Fate::Ordinary
                };
            }
            return match was_followed {
                true => Fate::Whole,
                false if self.may_be_typical(id, node) => self.judge_typical(id, setting, now_ns),
                false => Fate::Ordinary,
            };
        };
        let is_first_panic = node.panicked && now_ns >= name.panic_due_ns;
        if is_first_panic {
            name.panic_due_ns = now_ns + PANIC_INTERVAL_NS;
        }
        // A scope that is slow because a child is has been paid for by that child, and a
        // followed future by its poll.
        if !setting.is_certain && !was_followed {
            if !self.budget.allows(claim, now_ns) && !is_first_panic {
                node.detail_mut().passed_over = 1;
                return Fate::Ordinary;
            }
            self.budget.rank(claim, now_ns);
        }
        if claim.excess_ns > 0 {
            let (start_ns, thread) = (node.start_ns, setting.thread);
            self.stalls.ended = Some(Stall { slow_from_ns, start_ns, end_ns: now_ns, thread });
            if setting.is_outermost || name.limit_ns.is_some() {
                name.typical_owed = name.typical_owed.max(TYPICAL_AFTER_SLOW);
                self.gates[id.index()].calls_left = 0;
            }
        }
        Fate::Whole
    }

    /// Counts a call against its gate, and samples it if that is due.
    fn learn(&mut self, id: NameId, wall_ns: u64) {
        let gate = &mut self.gates[id.index()];
        match gate.calls_left.checked_sub(1) {
            Some(left) => gate.calls_left = left,
            None => {
                gate.calls_left = self.names[id.index()].usual.sample(wall_ns);
                self.update_gate(id);
            }
        }
    }

    /// A typical call is written whole, so those of outermost names bring the others with them.
    fn judge_typical(&mut self, id: NameId, setting: Setting, now_ns: u64) -> Fate {
        let name = &mut self.names[id.index()];
        let is_watched = name.limit_ns.is_some() || (self.keep.slow && setting.is_outermost);
        if is_watched && name.usual.slow_above_ns.is_some() && now_ns >= name.typical_due_ns {
            name.typical_owed = if name.typical_due_ns == 0 { FIRST_TYPICAL } else { 1 };
            name.typical_due_ns = now_ns + TYPICAL_INTERVAL_NS;
        }
        let Some(owed) = name.typical_owed.checked_sub(1) else { return Fate::Ordinary };
        name.typical_owed = owed;
        if owed > 0 {
            self.gates[id.index()].calls_left = 0;
        }
        if self.budget.allows_typical() { Fate::Whole } else { Fate::Ordinary }
    }

    /// Takes the memory of nodes that are now certain to be written off the budget.
    pub(super) fn charge(&mut self, bytes: usize) {
        self.budget.charge(bytes);
    }

    /// Call it before a thread is read. For `times`, see [`Witness::look`].
    pub(super) fn resume(&mut self, witness: &mut Witness, thread: u64, times: [u64; 3]) {
        self.pause(witness, None);
        witness.look(&self.stalls, thread, times);
    }

    /// Call it after a thread has been read, with the open scope that becomes slow first.
    pub(super) fn pause(&mut self, witness: &mut Witness, stall: Option<Stall>) {
        if let Some(earlier) = std::mem::replace(&mut witness.own, stall) {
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

    /// The values that are held for one future, or for all.
    pub(super) fn take_values(&mut self, future: Option<u64>) -> Vec<Value> {
        let values = match future {
            Some(future) => self.held_values.remove(&future).unwrap_or_default(),
            None => self.held_values.drain().flat_map(|(_, values)| values).collect(),
        };
        self.held_count -= values.len();
        values
    }
}
