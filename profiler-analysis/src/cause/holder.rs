//! Checks the recorded holder of a lock against the rest of the log.
//!
//! The profiler sees a lock being taken, but not released, so it records the latest taker. That
//! thread may have let go long before the wait: an earlier reader of a read-write lock can outlast
//! it, a `Condvar` hands the lock back unseen, and a thread that does not use `perf_lock!` is never
//! seen at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use profiler_log::{Kind, NameId, Node};

use crate::Result;
use crate::index::call::{ScopeKey, parents_of};
use crate::input::{Input, Piece};

/// A sentence names at most this many threads that may have held a lock.
const MOST_CANDIDATES: usize = 4;

/// A thread that took a lock.
#[derive(Clone, Debug)]
pub struct Taker {
    pub(super) thread_id: u64,
    /// Empty if the thread has none.
    pub thread_name: Arc<str>,
    /// The scopes that the thread was in, outermost first.
    pub path: Vec<NameId>,
}

/// How sure it is that a [`Taker`] held the lock during a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// It was the latest taker, and nothing in the log speaks against it.
    Held,
    /// Either the latest taker had left its scope, and only this one was in a scope that took the
    /// lock. Or there are [others](Wait::other_holders) in such scopes.
    Probable,
    /// It was the latest taker, but had left its scope. It may have returned the guard from there.
    LastTaker,
}

/// One written wait for a lock.
#[derive(Clone, Debug)]
pub struct Wait {
    pub(super) ns: u64,
    pub holder: Option<Taker>,
    pub certainty: Certainty,
    /// Those that may have held the lock instead.
    pub other_holders: Vec<Taker>,
    lock: Lock,
    /// The key of the waiting thread.
    waiter: u64,
    start_ns: u64,
    /// For how long another thread held the lock. The rest of `ns` was a wait for a CPU.
    held_ns: u64,
    /// When the recorded holder took the lock.
    taken_ns: u64,
}

/// The log does not tell apart the locks of one process that share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Lock {
    /// See [`Piece::process`].
    process: usize,
    name: NameId,
}

impl Wait {
    pub(super) fn new(piece: Piece<'_>, node: &Node) -> Self {
        let (thread, ns) = (&piece.frame.thread, node.local_ns());
        let holder = node.holder().map(|holder| Taker {
            thread_id: holder.thread_id,
            thread_name: holder.thread_name.clone(),
            path: piece.catalog.path(holder.path),
        });
        Self {
            ns,
            holder,
            certainty: Certainty::Held,
            other_holders: Vec::new(),
            lock: Lock { process: piece.process, name: piece.catalog.name_of(node.site) },
            waiter: thread.key,
            start_ns: node.start_ns,
            held_ns: ns.saturating_sub(node.local_usage(thread.measures).runnable_ns),
            taken_ns: node.holder().map_or(0, |holder| holder.taken_ns),
        }
    }

    /// Whether a scope that took the lock before the wait and ends at `end_ns` spans the wait. It
    /// may miss the last quarter, because the waiter takes a while to wake up.
    fn is_spanned_until(&self, end_ns: u64) -> bool {
        end_ns.saturating_sub(self.start_ns) >= self.held_ns - self.held_ns / 4
    }

    /// Whether the recorded holder's scope, which ended at `end_ns`, covers under 5% of the wait.
    fn is_missed_by_holder(&self, end_ns: u64) -> bool {
        end_ns.saturating_sub(self.start_ns.max(self.taken_ns)) < self.held_ns / 20
    }
}

/// Corrects the holders of `waits` and says how certain each is. If any wait has a holder, this
/// takes a pass over the input.
pub fn check_holders<'a>(input: &Input, waits: impl Iterator<Item = &'a mut Wait>) -> Result<()> {
    let mut checker = Checker::default();
    for wait in waits.filter(|wait| wait.holder.is_some()) {
        let index = checker.checks.len();
        let of_lock = checker.locks.entry(wait.lock).or_default();
        of_lock.by_start.entry(wait.start_ns).or_default().push(index);
        of_lock.by_taking.entry(wait.taken_ns).or_default().push(index);
        checker.checks.push(Check { wait, holder_left_ns: None, spanning: Vec::new() });
    }
    if checker.checks.is_empty() {
        return Ok(());
    }
    input.read(|piece| {
        checker.add(piece);
        Ok(())
    })?;
    checker.checks.into_iter().for_each(Check::conclude);
    Ok(())
}

/// What the log has shown about one wait.
struct Check<'a> {
    wait: &'a mut Wait,
    /// The latest time at which the recorded holder can have left its scope, if that was found.
    holder_left_ns: Option<u64>,
    /// Threads that took the lock in a scope which spans the wait, each with that scope's end. Those
    /// that left it first are kept.
    spanning: Vec<(u64, Taker)>,
}

impl Check<'_> {
    fn conclude(self) {
        let Self { wait, holder_left_ns, mut spanning } = self;
        if holder_left_ns.is_some_and(|end_ns| wait.is_missed_by_holder(end_ns)) {
            match <[_; 1]>::try_from(spanning) {
                Ok([(_, only)]) => {
                    (wait.holder, wait.certainty) = (Some(only), Certainty::Probable)
                }
                Err(_) => wait.certainty = Certainty::LastTaker,
            }
            return;
        }
        spanning
            .retain(|(_, it)| wait.holder.as_ref().is_none_or(|own| own.thread_id != it.thread_id));
        spanning.truncate(MOST_CANDIDATES - 1);
        let Some((first_end_ns, first)) = spanning.first_mut() else { return };
        // A guard mostly goes with its scope, so a scope that ends with the wait is the best sign.
        let ends_with_wait =
            |end_ns: u64| end_ns <= wait.start_ns.saturating_add(wait.ns + wait.ns / 20);
        if ends_with_wait(*first_end_ns)
            && !holder_left_ns.is_some_and(ends_with_wait)
            && let Some(recorded) = &mut wait.holder
        {
            std::mem::swap(recorded, first);
        }
        wait.certainty = Certainty::Probable;
        wait.other_holders = spanning.into_iter().map(|(_, taker)| taker).collect();
    }
}

/// The indices of the checks for one lock, by two of their times.
#[derive(Default)]
struct ChecksOfLock {
    by_start: BTreeMap<u64, Vec<usize>>,
    by_taking: BTreeMap<u64, Vec<usize>>,
}

/// For each lock that was taken directly in one scope, when that first happened.
type Takings = HashMap<Lock, u64>;

#[derive(Default)]
struct Checker<'a> {
    checks: Vec<Check<'a>>,
    locks: HashMap<Lock, ChecksOfLock>,
    /// What open scopes have taken in earlier slices, by the thread's key and the scope.
    open: HashMap<(u64, ScopeKey), Takings>,
    /// The index of the parent of each node in the current frame.
    parents: Vec<Option<usize>>,
}

impl Checker<'_> {
    fn add(&mut self, piece: Piece<'_>) {
        let (thread, nodes) = (piece.frame.thread.key, &piece.frame.nodes);
        self.parents = parents_of(nodes);
        // By the index of the scope. Children come first, so an entry is whole when it is reached.
        let mut in_frame: HashMap<usize, Takings> = HashMap::default();
        for (index, node) in nodes.iter().enumerate() {
            let site = piece.catalog.site(node.site);
            let lock = Lock { process: piece.process, name: site.name };
            let has_taken = site.is_lock && node.calls() > 0 && self.locks.contains_key(&lock);
            if let Some(parent) = self.parents[index].filter(|_| has_taken) {
                let taken_ns = if node.kind == Kind::Fold { node.start_ns } else { node.end_ns };
                let first_ns = in_frame.entry(parent).or_default().entry(lock).or_insert(taken_ns);
                *first_ns = taken_ns.min(*first_ns);
            }
            let mut takings = in_frame.remove(&index).unwrap_or_default();
            if node.resumed || node.kind == Kind::Open {
                takings.extend(self.open.remove(&(thread, ScopeKey::of(node))).unwrap_or_default());
            }
            if node.kind == Kind::Open && !takings.is_empty() {
                self.open.insert((thread, ScopeKey::of(node)), takings);
                continue;
            }
            for (lock, first_ns) in takings {
                self.note_end_of_holder(piece, node, lock);
                self.note_spanning(piece, index, lock, first_ns);
            }
        }
    }

    /// Notes the end of `scope` for the waits whose recorded holder took `lock` in it.
    fn note_end_of_holder(&mut self, piece: Piece<'_>, scope: &Node, lock: Lock) {
        let (thread, name) = (&piece.frame.thread, piece.catalog.name_of(scope.site));
        let checks = self.locks[&lock].by_taking.range(scope.start_ns..=scope.end_ns);
        for &index in checks.flat_map(|(_, checks)| checks) {
            let Check { wait, holder_left_ns, .. } = &mut self.checks[index];
            let is_this =
                |it: &&mut Taker| it.thread_id == thread.id && it.path.last() == Some(&name);
            let Some(holder) = wait.holder.as_mut().filter(is_this) else { continue };
            // A wait records only the start of the name.
            if thread.name.starts_with(&*holder.thread_name) {
                holder.thread_name = thread.name.clone();
            }
            let end_ns = match scope.fold() {
                Some(fold) if fold.count > 0 && fold.wall_ns == fold.total_ns => {
                    scope.end_ns.min(wait.taken_ns.saturating_add(fold.max_ns))
                }
                // A future can keep the guard from poll to poll.
                _ if matches!(scope.kind, Kind::Poll | Kind::Unfinished) => u64::MAX,
                _ => scope.end_ns,
            };
            *holder_left_ns = Some(end_ns).max(*holder_left_ns);
        }
    }

    /// Notes the scope at `index`, which first took `lock` at `taken_ns`, for the waits that it spans.
    fn note_spanning(&mut self, piece: Piece<'_>, index: usize, lock: Lock, taken_ns: u64) {
        let (thread, nodes) = (&piece.frame.thread, &piece.frame.nodes);
        let scope = &nodes[index];
        if scope.kind == Kind::Fold || taken_ns > scope.end_ns {
            return;
        }
        let checks = self.locks[&lock].by_start.range(taken_ns..=scope.end_ns);
        for &check in checks.flat_map(|(_, checks)| checks) {
            let check = &mut self.checks[check];
            if check.wait.waiter == thread.key || !check.wait.is_spanned_until(scope.end_ns) {
                continue;
            }
            // Of one thread's scopes the innermost ends first, and stays the one that is named.
            if check.spanning.iter().any(|(_, known)| known.thread_id == thread.id) {
                continue;
            }
            let upwards = std::iter::successors(Some(index), |&node| self.parents[node]);
            let mut path = Vec::from_iter(upwards.map(|at| piece.catalog.name_of(nodes[at].site)));
            path.reverse();
            let thread_name = thread.name.clone();
            let at = check.spanning.partition_point(|(end_ns, _)| *end_ns <= scope.end_ns);
            check
                .spanning
                .insert(at, (scope.end_ns, Taker { thread_id: thread.id, thread_name, path }));
            check.spanning.truncate(MOST_CANDIDATES);
        }
    }
}
