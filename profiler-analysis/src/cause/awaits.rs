//! Divides the time between a call's polls among the futures that it awaited.
//!
//! Several children can be pending at once, as in `join!` or `select!`. Each moment goes to only one:
//! the child that ended last, before its start the one that ended last by then, and so on backwards.
//! A cancelled child gets only what is left, as it does under a timeout.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use profiler_log::{Kind, LONG_POLL_NS, Node};

use super::hold::{Hold, LEAST_HOLD_NS, Occupant, length, overlap};
use crate::index::call::CallKey;

/// With more polls than this below one call, its waits are not divided.
const MAX_POLLS: usize = 50_000;
/// The hogs are looked for in this many of a call's longest waits.
const EXAMINED_WAITS: usize = 8;
/// The polls after long waits are kept first. If more than this many are missing, those may be too.
const MAX_MISSING_POLLS: u64 = 16;

/// The time that the futures on one path spent between their polls, and in none of their children.
#[derive(Clone, Debug, Default)]
pub(super) struct Awaited {
    /// The thread was at rest, so the future had not been woken.
    pub(super) asleep_ns: u64,
    /// The thread was busy with something else, and then went straight on to the future.
    pub(super) held_ns: u64,
    /// The same, but the thread had no CPU.
    pub(super) without_cpu_ns: u64,
    pub(super) unknown_ns: u64,
    /// The hold that took the most of this time, and how much.
    pub(super) longest_hold: Option<(u64, Hold)>,
}

impl Awaited {
    pub(super) fn total_ns(&self) -> u64 {
        self.asleep_ns + self.held_ns + self.without_cpu_ns + self.unknown_ns
    }

    /// Adds a `part` of a wait that ended with `hold`. `scale` takes out the time of unseen polls.
    fn add(&mut self, part: &Range<u64>, hold: &Hold, is_vague: bool, scale: f64) {
        let scaled = |range: &Range<u64>| (length(range) as f64 * scale) as u64;
        let held_ns = scaled(&overlap(part, &hold.during));
        *if is_vague { &mut self.unknown_ns } else { &mut self.asleep_ns } +=
            scaled(part) - held_ns;
        *match hold.occupant {
            _ if hold.hog.is_some() => &mut self.held_ns,
            Occupant::ComputingOrIdle => &mut self.unknown_ns,
            Occupant::WithoutCpu => &mut self.without_cpu_ns,
            _ => &mut self.held_ns,
        } += held_ns;
        if held_ns > self.longest_hold.as_ref().map_or(0, |longest| longest.0) {
            self.longest_hold = Some((held_ns, hold.clone()));
        }
    }
}

#[derive(Debug)]
struct SeenPoll {
    during: Range<u64>,
    hold: Hold,
}

/// The call itself, a future below it, or a worker.
#[derive(Debug)]
struct Task {
    /// Its row in the subtree.
    row: usize,
    /// The nearest task above it. The call has itself.
    parent: usize,
    is_worker: bool,
    /// In order, once [`Awaits::longest_waits`] has been called.
    polls: Vec<SeenPoll>,
    /// Set if it ended within the call.
    call: Option<Node>,
}

impl Task {
    fn life(&self) -> Range<u64> {
        let seen = || Some(self.polls.first()?.during.start..self.polls.last()?.during.end);
        self.call.as_ref().map(|it| it.start_ns..it.end_ns).or_else(seen).unwrap_or_default()
    }

    fn is_completed(&self) -> bool {
        self.call.as_ref().is_some_and(|call| !call.cancelled)
    }

    /// When its last real poll ended. A span's last entry only drops its future, so the winner of a
    /// `select!` need not be the one that ends last.
    fn decided_ns(&self) -> u64 {
        let is_span = self.call.as_ref().is_some_and(|call| call.local_ns() == 0);
        self.polls.iter().rev().nth(is_span.into()).map_or(0, |poll| poll.during.end)
    }

    /// Each wait, with the index of the poll that ended it.
    fn waits(&self) -> impl Iterator<Item = (Range<u64>, usize)> {
        let life = self.life();
        let mut from_ns = life.start;
        let waits = self.polls.iter().enumerate().map(move |(index, SeenPoll { during, .. })| {
            let wait = from_ns..during.start.min(life.end);
            // Several threads can be in a span at once.
            from_ns = from_ns.max(during.end);
            (wait, index)
        });
        waits.filter(|(wait, _)| !wait.is_empty())
    }

    /// Whether its end can be what `parent` was waiting for: the parent was ready soon after it.
    fn may_have_woken(&self, parent: &Self) -> bool {
        let life = self.life();
        // It hands over its result before its scope ends, and a wake-up takes a while.
        let slack_ns = (length(&life) / 8).max(LONG_POLL_NS);
        let first =
            parent.polls.partition_point(|it| it.during.end < life.end.saturating_sub(slack_ns));
        let is_prompt =
            |poll: &SeenPoll| poll.hold.during.start <= life.end.saturating_add(slack_ns);
        self.call.is_some() && parent.polls.get(first).is_some_and(is_prompt)
    }
}

/// The waits of one call, divided.
#[derive(Default)]
pub(super) struct Division {
    /// By the row of the subtree.
    pub(super) awaited: HashMap<usize, Awaited>,
    /// The rows and wall times of the workers that their parents did not wait for.
    pub(super) not_awaited: Vec<(usize, u64)>,
}

/// The polls of one call and of all futures below it.
#[derive(Debug)]
pub(super) struct Awaits {
    /// The call is first.
    tasks: Vec<Task>,
    indices: HashMap<CallKey, usize>,
    polls: usize,
}

impl Awaits {
    pub(super) fn new(key: CallKey, call: &Node) -> Self {
        let own = Task {
            row: 0,
            parent: 0,
            is_worker: false,
            polls: Vec::new(),
            call: Some(call.clone()),
        };
        Self { tasks: vec![own], indices: [(key, 0)].into_iter().collect(), polls: 0 }
    }

    pub(super) fn entries(&self) -> usize {
        self.polls.min(MAX_POLLS)
    }

    /// Forgets the polls. The tasks keep their indices.
    pub(super) fn begin_pass(&mut self) {
        self.tasks.iter_mut().for_each(|task| task.polls.clear());
        self.polls = 0;
    }

    /// Adds a poll or a worker that is on `row`, below the task `parent`. Returns its own task.
    pub(super) fn add(
        &mut self,
        (key, node): (CallKey, &Node),
        (row, parent, is_worker): (usize, usize, bool),
        hold: impl FnOnce() -> Hold,
    ) -> usize {
        self.polls += 1;
        if self.polls > MAX_POLLS {
            return parent;
        }
        let index = *self.indices.entry(key).or_insert_with(|| {
            self.tasks.push(Task { row, parent, is_worker, polls: Vec::new(), call: None });
            self.tasks.len() - 1
        });
        let task = &mut self.tasks[index];
        if node.kind == Kind::Call {
            task.call = Some(node.clone());
        }
        // The call of a span is no poll of its own.
        if node.kind == Kind::Poll || node.kind == Kind::Call && node.local_ns() > 0 {
            task.polls.push(SeenPoll { during: node.local_start_ns()..node.end_ns, hold: hold() });
        }
        index
    }

    /// The longest waits of the call and its workers, each with the hold that it ended in.
    pub(super) fn longest_waits(&mut self) -> impl Iterator<Item = (Range<u64>, &mut Hold)> {
        let mut all = Vec::new();
        for (index, task) in self.tasks.iter_mut().enumerate() {
            task.polls.sort_by_key(|poll| poll.during.start);
            if index == 0 || task.is_worker {
                let is_long = |(wait, _): &(Range<u64>, usize)| length(wait) > LEAST_HOLD_NS;
                let mut waits: HashMap<_, _> =
                    task.waits().filter(is_long).map(|(wait, at)| (at, wait)).collect();
                let polls = task.polls.iter_mut().enumerate();
                all.extend(
                    polls.filter_map(|(at, poll)| Some((waits.remove(&at)?, &mut poll.hold))),
                );
            }
        }
        all.sort_by_key(|(wait, _)| Reverse(length(wait)));
        all.into_iter().take(EXAMINED_WAITS)
    }

    /// Call [`Self::longest_waits`] first.
    pub(super) fn divide(&self) -> Division {
        let (mut division, chains) = (Division::default(), self.chains());
        for (index, task) in
            self.tasks.iter().enumerate().filter(|(at, it)| *at == 0 || it.is_worker)
        {
            let seen_ns = task.waits().map(|(wait, _)| length(&wait)).sum::<u64>();
            let all_ns =
                task.call.as_ref().map_or(seen_ns, |it| it.wall_ns().saturating_sub(it.busy_ns()));
            let is_whole = self.polls <= MAX_POLLS;
            for (wait, poll) in task.waits().filter(|_| is_whole) {
                let scale = (all_ns as f64 / seen_ns as f64).min(1.0);
                self.follow(index, wait, &chains, |leaf, part| {
                    let all_polls =
                        leaf.call.as_ref().and_then(Node::future).map_or(0, |it| it.polls);
                    let is_vague = all_polls > leaf.polls.len() as u64 + MAX_MISSING_POLLS;
                    let awaited = division.awaited.entry(leaf.row).or_default();
                    awaited.add(&part, &task.polls[poll].hold, is_vague, scale);
                });
            }
            let unseen_ns = all_ns.saturating_sub(if is_whole { seen_ns } else { 0 });
            if unseen_ns > 0 {
                division.awaited.entry(task.row).or_default().unknown_ns += unseen_ns;
            }
            if task.is_worker && is_whole && !task.may_have_woken(&self.tasks[task.parent]) {
                division.not_awaited.push((task.row, length(&task.life())));
            }
        }
        division
    }

    /// For each task, the children that it waited for, in order: the completed ones, and the others.
    fn chains(&self) -> Vec<[Vec<usize>; 2]> {
        let mut children =
            Vec::from_iter((1..self.tasks.len()).filter(|at| !self.tasks[*at].is_worker));
        children.sort_by_cached_key(|&at| {
            let child = &self.tasks[at];
            let polls = &self.tasks[child.parent].polls;
            let last_poll = polls.partition_point(|it| it.during.start <= child.life().end);
            Reverse((last_poll, child.decided_ns(), child.life().end))
        });
        let mut chains = vec![[Vec::<usize>::new(), Vec::new()]; self.tasks.len()];
        for at in children {
            let child = &self.tasks[at];
            let chain = &mut chains[child.parent][usize::from(!child.is_completed())];
            if chain.last().is_none_or(|next| child.life().end <= self.tasks[*next].life().start) {
                chain.push(at);
            }
        }
        chains.iter_mut().flatten().for_each(|chain| chain.reverse());
        chains
    }

    /// Calls `visit` for each part of a `wait` of `task`, with the innermost future that it was for.
    fn follow(
        &self,
        task: usize,
        wait: Range<u64>,
        chains: &[[Vec<usize>; 2]],
        mut visit: impl FnMut(&Task, Range<u64>),
    ) {
        let mut pending = vec![(task, 0, wait)];
        while let Some((task, round, mut rest)) = pending.pop() {
            if rest.is_empty() {
                continue;
            }
            let Some(chain) = chains[task].get(round) else {
                visit(&self.tasks[task], rest);
                continue;
            };
            let first = chain.partition_point(|&it| self.tasks[it].life().end <= rest.start);
            for &child in
                chain[first..].iter().take_while(|&&it| self.tasks[it].life().start < rest.end)
            {
                let part = overlap(&self.tasks[child].life(), &rest);
                pending.push((task, round + 1, rest.start..part.start));
                rest.start = part.end;
                pending.push((child, 0, part));
            }
            pending.push((task, round + 1, rest));
        }
    }
}
