//! What the threads that stand still are doing: their stacks, who holds the locks that they wait for,
//! and whether those waits form a cycle.

use profiler_log::{Catalog, Glimpse, LockTaking};

use crate::Result;
use crate::input::{Input, RunFacts};
use crate::stacks::Stack;
use crate::symbols::{Symbols, Whereabouts};

/// A stall is looked at again before it has doubled. A glimpse that is overdue by this is out of date.
const GRACE_NS: u64 = 1_000_000_000;
/// The log and a flight recorder's replay may differ by this much about the time of one event.
const SLACK_NS: u64 = 50_000;

/// What is known of one [`Stack`] beyond its scopes.
#[derive(Default)]
pub struct Standstill {
    pub whereabouts: Option<Whereabouts>,
    /// The threads that may hold the lock that it waits for, the likeliest first.
    pub holders: Vec<LockTaking>,
    /// There is one holder. It took the lock last, and is still in the scope where it did.
    pub is_sure: bool,
}

pub struct Standstills {
    /// One for each stack.
    pub threads: Vec<Standstill>,
    /// Each is the indices of stacks that wait for the next, and the last for the first.
    pub deadlocks: Vec<Vec<usize>>,
}

impl Standstills {
    pub fn find(input: &Input, run: &RunFacts, stacks: &[Stack]) -> Result<Self> {
        let by_key = foldhash::HashMap::from_iter(stacks.iter().map(|it| it.thread.key).zip(0..));
        let mut latest: Vec<Option<Glimpse>> = vec![None; stacks.len()];
        let times = stacks
            .iter()
            .map(|it| it.last_event_ns.min(it.at_ns.saturating_sub(GRACE_NS))..=*run.window.end());
        input.read_glimpses(run, times.collect(), |piece, glimpse| {
            if let Some(&at) = by_key
                .get(&piece.frame.thread.key)
                .filter(|at| is_current(glimpse, &stacks[**at], run))
            {
                // A glimpse that has failed to get a stack says less than the one before.
                let is_blank = glimpse.backtrace.as_ref().is_some_and(|it| it.addresses.is_empty());
                if !is_blank || latest[at].is_none() {
                    latest[at] = Some(glimpse.clone());
                }
            }
            Ok(())
        })?;
        let mut symbols = Symbols::new(input.binaries());
        let by_id = foldhash::HashMap::from_iter(
            stacks.iter().map(|it| (it.process, it.thread.id)).zip(0usize..),
        );
        let index_of = |waiter: usize, it: &LockTaking| {
            by_id.get(&(stacks[waiter].process, it.thread_id)).copied()
        };
        let threads = Vec::from_iter(latest.into_iter().enumerate().map(|(at, glimpse)| {
            let Glimpse { backtrace, takings, .. } = glimpse.unwrap_or_default();
            let whereabouts = backtrace.map(|it| Whereabouts::of(&it, &mut symbols));
            let may_hold = |it: &LockTaking| {
                index_of(at, it).is_some_and(|taker| is_still_in(&stacks[taker], it, &run.catalog))
            };
            let mut holders = Vec::<LockTaking>::new();
            for taking in
                takings.iter().filter(|it| may_hold(it) && it.thread_id != stacks[at].thread.id)
            {
                if holders.iter().all(|it| it.thread_id != taking.thread_id) {
                    holders.push(taking.clone());
                }
            }
            let is_sure = holders.len() == 1
                && holders.first() == takings.first()
                && !holders[0].path.is_empty();
            // The latest taker may have returned its guard from its scope. It may also be the waiter.
            let is_possible = |it: &&LockTaking| {
                holders.is_empty() && (it.thread_id != stacks[at].thread.id || may_hold(it))
            };
            holders.extend(takings.first().filter(is_possible).cloned());
            Standstill { whereabouts, holders, is_sure }
        }));
        let awaited = |at: usize| {
            let mut holders = threads[at].holders.iter().filter_map(|it| index_of(at, it));
            holders.find(|holder| !threads[*holder].holders.is_empty())
        };
        let deadlocks = cycles(&Vec::from_iter((0..stacks.len()).map(awaited)));
        Ok(Self { threads, deadlocks })
    }
}

/// Whether `glimpse` is of the stall that the thread is in at the time of `stack`.
fn is_current(glimpse: &Glimpse, stack: &Stack, run: &RunFacts) -> bool {
    let innermost = stack.open.last().map(|it| run.catalog.site(it.node.site));
    let is_same_silence = stack.last_event_ns <= glimpse.at_ns
        && glimpse.scopes.last().map(String::as_str)
            == innermost.map(|it| run.catalog.name(it.name));
    // A hang may be a loop that goes on recording.
    let is_same_scope = glimpse.at_ns.saturating_add(GRACE_NS) >= stack.at_ns
        && glimpse.since_ns + SLACK_NS < glimpse.at_ns - glimpse.silent_ns
        && stack.open.iter().any(|it| it.start_ns.abs_diff(glimpse.since_ns) <= SLACK_NS);
    let now_ns =
        if stack.open.is_empty() { run.end_ns.min(*run.window.end()) } else { stack.at_ns };
    let is_recent =
        now_ns.saturating_sub(glimpse.at_ns) <= GRACE_NS.saturating_add(glimpse.silent_ns);
    let is_in_wait = innermost.is_some_and(|it| it.is_lock);
    glimpse.at_ns <= *run.window.end()
        && (is_same_scope && !is_in_wait || is_same_silence && (is_recent || is_in_wait))
}

/// Whether a thread has not left the scope in which it took a lock.
fn is_still_in(stack: &Stack, taking: &LockTaking, catalog: &Catalog) -> bool {
    let older =
        stack.open.iter().filter(|it| it.start_ns <= taking.taken_ns.saturating_add(SLACK_NS));
    let mut names = older.map(|it| catalog.name(catalog.name_of(it.node.site)));
    taking.path.last().map_or(!stack.open.is_empty(), |name| names.any(|it| it == name))
}

/// The cycles of a graph in which each index leads to at most one `next`.
fn cycles(next: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_visited = vec![false; next.len()];
    let cycle_from = |start: usize| {
        let onwards = std::iter::successors(Some(start), |at| next[*at]);
        let mut way =
            Vec::from_iter(onwards.take_while(|at| !std::mem::replace(&mut is_visited[*at], true)));
        let again = next[*way.last()?]?;
        Some(way.split_off(way.iter().position(|at| *at == again)?))
    };
    (0..next.len()).filter_map(cycle_from).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cycle_is_found_once_and_without_those_that_only_wait_for_it() {
        let next = [Some(1), Some(2), Some(1), Some(2), None, Some(4), Some(6)];
        assert_eq!(super::cycles(&next), [vec![1, 2], vec![6]]);
    }
}
