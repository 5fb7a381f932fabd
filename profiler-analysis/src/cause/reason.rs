//! Divides the extra time of one line among the reasons for it.

use std::cmp::Reverse;

use profiler_log::{States, Usage};

use super::awaits::Awaited;
use super::comparison::{Comparison, Pair, Part, without_sleep};
use super::hold::Hold;
use super::subtree::{LockWaits, Sums};

/// Why a call took some extra time. No time has two of these reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// On a CPU, but neither in a page fault nor spinning for a lock.
    Running,
    /// Ready to run without a CPU, even if that was inside a wait for a lock.
    Preempted,
    /// Blocked, but not for any of the reasons below.
    Blocked,
    /// In a `perf_lock!`, be it blocked or spinning.
    Lock,
    PageFaults,
    /// Waiting for the profiler's writer.
    Writer,
    /// A future waited to be woken.
    Asleep,
    /// A future waited for a thread that was busy with something else.
    ThreadHeld,
    /// A future was not being polled, and the log does not tell why.
    BetweenPolls,
    /// The log has no thread states for it.
    NotMeasured,
    /// The log has thread states, but none for this time.
    NotKnown,
    /// The thread states differ by less than their error.
    TooSmall,
}

impl Reason {
    /// Whether more calls or allocations than usual could be its explanation.
    pub(super) fn may_be_work(self) -> bool {
        use Reason::*;
        matches!(self, Running | PageFaults | NotMeasured | NotKnown | TooSmall)
    }

    fn is_from_states(self) -> bool {
        matches!(self, Self::Running | Self::Preempted | Self::Blocked | Self::PageFaults)
    }
}

/// What the time between polls is divided among.
const BETWEEN_POLLS: [Reason; 4] =
    [Reason::Asleep, Reason::ThreadHeld, Reason::Preempted, Reason::BetweenPolls];

/// Extra time with one reason.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReasonTime {
    pub(super) reason: Reason,
    pub(super) ns: u64,
}

/// A line's extra time, by reason.
#[derive(Clone, Debug, Default)]
pub(super) struct Reasons {
    /// The main one first. None is 0, and no two have the same reason.
    list: Vec<ReasonTime>,
    /// On a busy machine, more work also brings more waiting for a CPU. This is how much, at the
    /// typical call's rate. It does not count when preemption is ranked against the other reasons.
    expected_preemption_ns: u64,
}

impl Reasons {
    /// Waits have a known reason, so they are taken out first. Thread states divide the rest.
    pub(super) fn of(comparison: &Comparison<'_>, line: usize) -> Self {
        let sums = comparison.lines[line].sums;
        let waits = waits_in(comparison, line);
        let mut shares = Self::by_state(sums.zip(waits, Waits::taken_from));

        // After a quick release, the waiter may still have to wait for a CPU.
        let lock_ns = waits.map(|waits| waits.lock_ns).extra();
        let runnable_ns = waits.map(Waits::runnable_in_locks_ns).extra().min(lock_ns);
        let preempted_ns = if runnable_ns > Usage::STATE_ERROR_NS { runnable_ns } else { 0 };
        shares.add(Reason::Preempted, preempted_ns);
        shares.add(Reason::Lock, lock_ns - preempted_ns);
        shares.add(Reason::Writer, waits.map(|waits| waits.writer_ns).extra());
        for (index, reason) in BETWEEN_POLLS.into_iter().enumerate() {
            shares.add(reason, waits.map(|waits| waits.between_polls_ns[index]).extra());
        }
        shares.shrink_to(sums.map(|sums| sums.ns).extra());

        let running_ns = shares.get(Reason::Running).saturating_add(shares.get(Reason::PageFaults));
        let expected_preemption_ns = usual_wait_for_cpu(comparison, running_ns);
        let mut trusted = Self { list: Vec::new(), expected_preemption_ns };
        for ReasonTime { reason, ns } in shares.list {
            let is_noise = reason.is_from_states() && ns <= Usage::STATE_ERROR_NS;
            trusted.add(if is_noise { Reason::TooSmall } else { reason }, ns);
        }
        debug_assert!(trusted.total_ns() <= sums.map(|sums| sums.ns).extra());
        trusted
    }

    /// Divides extra time of which nothing is known but the thread states.
    fn by_state(sums: Pair<Sums>) -> Self {
        let extra_ns = sums.map(|sums| sums.ns).extra();
        let states = sums.map(|sums| match sums.ns {
            0 => Some(States::default()),
            ns => sums.usage.states(ns),
        });
        let mut shares = Self::default();
        if let Some(slow) = states.slow {
            // If the typical call's states are unknown, any one of them may have taken all its time.
            let extra = |state: fn(States) -> u64| {
                state(slow).saturating_sub(states.typical.map_or(sums.typical.ns, state))
            };
            let running_ns = extra(|states| states.running_ns);
            let blocked_ns = extra(|states| states.blocked_ns);
            // A minor fault counts as running, and a major one mostly as blocked.
            let faulting_ns = extra(|states| states.faulting_ns);
            let minor_ns = faulting_ns.min(running_ns);
            let major_ns = (faulting_ns - minor_ns).min(blocked_ns);
            shares.add(Reason::PageFaults, minor_ns + major_ns);
            shares.add(Reason::Running, running_ns - minor_ns);
            shares.add(Reason::Blocked, blocked_ns - major_ns);
            shares.add(Reason::Preempted, extra(|states| states.runnable_ns));
            shares.shrink_to(extra_ns);
        }
        let is_measured = !sums.slow.usage.lacks.states;
        let unknown = if is_measured { Reason::NotKnown } else { Reason::NotMeasured };
        shares.add(unknown, extra_ns - shares.total_ns());
        shares
    }

    pub(super) fn add(&mut self, reason: Reason, ns: u64) {
        let ns = self.remove(reason).saturating_add(ns);
        if ns > 0 {
            self.list.push(ReasonTime { reason, ns });
            self.list.sort_by_key(|share| match share.reason {
                Reason::Preempted => Reverse(share.ns.saturating_sub(self.expected_preemption_ns)),
                _ => Reverse(share.ns),
            });
        }
    }

    pub(super) fn get(&self, reason: Reason) -> u64 {
        self.list.iter().find(|share| share.reason == reason).map_or(0, |share| share.ns)
    }

    /// Returns the time that `reason` had.
    pub(super) fn remove(&mut self, reason: Reason) -> u64 {
        let index = self.list.iter().position(|share| share.reason == reason);
        index.map_or(0, |index| self.list.remove(index).ns)
    }

    /// Makes the shares add up to at most `ns`. They exceed a line's extra time if the slow call
    /// spent less than the typical one for some other reason.
    fn shrink_to(&mut self, ns: u64) {
        let total_ns: u128 = self.list.iter().map(|share| u128::from(share.ns)).sum();
        if total_ns > u128::from(ns) {
            for share in &mut self.list {
                share.ns = (u128::from(share.ns) * u128::from(ns) / total_ns) as u64;
            }
            self.list.retain(|share| share.ns > 0);
        }
    }

    pub(super) fn list(&self) -> &[ReasonTime] {
        &self.list
    }

    pub(super) fn total_ns(&self) -> u64 {
        self.list.iter().map(|share| share.ns).fold(0, u64::saturating_add)
    }

    /// `None` if there is no extra time.
    pub(super) fn main_reason(&self) -> Option<Reason> {
        Some(self.list.first()?.reason)
    }
}

/// How long the typical call would have waited for a CPU, had it run for `running_ns`.
fn usual_wait_for_cpu(comparison: &Comparison<'_>, running_ns: u64) -> u64 {
    let typical = comparison.typical_call().usage();
    let states = typical.usage.states(typical.busy_ns).unwrap_or_default();
    // In a call that hardly runs, the wait belongs to its wake-ups and says nothing of a rate.
    if states.running_ns <= Usage::STATE_ERROR_NS {
        return 0;
    }
    (running_ns as f64 * states.runnable_ns as f64 / states.running_ns as f64) as u64
}

/// The time in a line whose reason is known without thread states.
#[derive(Clone, Copy, Debug, Default)]
struct Waits {
    lock_ns: u64,
    /// What was used during `lock_ns`.
    lock_usage: Usage,
    writer_ns: u64,
    /// For each of [`BETWEEN_POLLS`].
    between_polls_ns: [u64; 4],
}

impl Waits {
    fn with_lock(mut self, waits: Option<&LockWaits>) -> Self {
        if let Some(LockWaits { sums, .. }) = waits {
            self.lock_ns = self.lock_ns.saturating_add(sums.ns);
            self.lock_usage += sums.usage;
        }
        self
    }

    fn with_awaited(mut self, awaited: Option<&Awaited>) -> Self {
        let parts = awaited.map(|it| [it.asleep_ns, it.held_ns, it.without_cpu_ns, it.unknown_ns]);
        for (sum, ns) in self.between_polls_ns.iter_mut().zip(parts.unwrap_or_default()) {
            *sum = sum.saturating_add(ns);
        }
        self
    }

    fn runnable_in_locks_ns(self) -> u64 {
        self.lock_usage.states(self.lock_ns).map_or(0, |states| states.runnable_ns)
    }

    /// What is left of a line's `sums` without its `waits`.
    fn taken_from(sums: Sums, waits: Self) -> Sums {
        let times = [waits.lock_ns, waits.writer_ns].into_iter().chain(waits.between_polls_ns);
        let ns = times.fold(sums.ns, u64::saturating_sub);
        let usage = without_sleep(sums.usage.without(waits.lock_usage), waits.writer_ns);
        Sums { ns, usage, ..sums }
    }
}

fn waits_in(comparison: &Comparison<'_>, line: usize) -> Pair<Waits> {
    let mut waits = Pair::<Waits>::default();
    for line in on_same_thread(comparison, line).into_iter().map(|line| &comparison.lines[line]) {
        waits = waits.zip(line.lock_waits, Waits::with_lock).zip(line.awaited, Waits::with_awaited);
        if line.part == Part::Writer {
            let add = |it: Waits, sums: Sums| Waits {
                writer_ns: it.writer_ns.saturating_add(sums.ns),
                ..it
            };
            waits = waits.zip(line.sums, add);
        }
    }
    waits
}

/// The slow call's waits for the lock that has the most extra time in `line`.
pub(super) fn worst_lock<'a>(comparison: &Comparison<'a>, line: usize) -> Option<&'a LockWaits> {
    let lines = on_same_thread(comparison, line).into_iter();
    let waits = lines.map(|line| comparison.lines[line].lock_waits).filter(|it| it.slow.is_some());
    waits.max_by_key(|waits| waits.map(|it| it.map_or(0, |it| it.sums.ns)).extra())?.slow
}

/// The hold that took the most of the slow call's waits in `line`.
pub(super) fn worst_hold<'a>(comparison: &Comparison<'a>, line: usize) -> Option<&'a Hold> {
    let lines = on_same_thread(comparison, line).into_iter();
    let holds = lines.filter_map(|line| comparison.lines[line].awaited.slow?.longest_hold.as_ref());
    Some(&holds.max_by_key(|(ns, _)| *ns)?.1)
}

/// `line`, and the lines below it whose time is a part of its time.
fn on_same_thread(comparison: &Comparison<'_>, line: usize) -> Vec<usize> {
    let (mut found, mut pending) = (Vec::new(), vec![line]);
    while let Some(line) = pending.pop() {
        found.push(line);
        let children = comparison.lines[line].children.iter();
        pending.extend(children.filter(|&&child| !comparison.lines[child].is_worker()));
    }
    found
}
