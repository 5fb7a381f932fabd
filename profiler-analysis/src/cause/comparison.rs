//! A slow call's subtree beside the typical call's, line by line.

use profiler_log::{SiteId, Usage};

use super::awaits::Awaited;
use super::ranking::Call;
use super::subtree::{LockWaits, PathSums, Step, Subtree, Sums};

/// The same thing for the slow call and for the typical one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair<T> {
    pub slow: T,
    pub typical: T,
}

impl<T> Pair<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Pair<U> {
        Pair { slow: convert(self.slow), typical: convert(self.typical) }
    }

    pub(super) fn zip<U, V>(self, other: Pair<U>, combine: impl Fn(T, U) -> V) -> Pair<V> {
        Pair { slow: combine(self.slow, other.slow), typical: combine(self.typical, other.typical) }
    }
}

impl Pair<u64> {
    /// By how much the slow call's figure exceeds the typical call's.
    pub(super) fn extra(self) -> u64 {
        self.slow.saturating_sub(self.typical)
    }

    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

/// Where a line's time went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Scope(Step),
    /// The parent less its children on the same thread.
    SelfTime,
    /// A future between its polls.
    Waiting,
    /// The thread waited for the profiler's writer.
    Writer,
    /// A future's children in polls that were folded or lost.
    Unlisted,
}

/// One part of the two calls' time, which is a row of the table that `slowest` prints.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    pub part: Part,
    pub parent: Option<usize>,
    pub depth: usize,
    pub sums: Pair<Sums>,
    /// Where its scope is in the source. A line that is no scope has its parent's.
    pub site: SiteId,
    /// Set on the line that has a scope's self time: its `SelfTime`, or the scope's own line if it
    /// has no children.
    pub(super) lock_waits: Pair<Option<&'a LockWaits>>,
    /// Set on a line of [`Part::Waiting`].
    pub(super) awaited: Pair<Option<&'a Awaited>>,
    /// The most extra time first.
    pub children: Vec<usize>,
}

impl Line<'_> {
    pub fn extra_ns(&self) -> i128 {
        i128::from(self.sums.slow.ns) - i128::from(self.sums.typical.ns)
    }

    pub fn step(&self) -> Option<Step> {
        match self.part {
            Part::Scope(step) => Some(step),
            _ => None,
        }
    }

    pub fn is_worker(&self) -> bool {
        self.step().is_some_and(|step| step.is_worker)
    }
}

/// The index of one path's row in each subtree that has the path.
type RowPair = Pair<Option<usize>>;

#[derive(Debug)]
pub struct Comparison<'a> {
    /// The call itself is line 0, and a line comes after its parent.
    pub lines: Vec<Line<'a>>,
    trees: Pair<&'a Subtree>,
}

impl<'a> Comparison<'a> {
    pub fn new(slow: &'a Subtree, typical: &'a Subtree) -> Self {
        let mut this = Self { lines: Vec::new(), trees: Pair { slow, typical } };
        let whole = this.trees.map(|tree| Sums { ns: tree.call.elapsed_ns(), ..tree.rows[0].sums });
        this.push(None, Part::Scope(slow.rows[0].step), whole);
        let mut pending = vec![(0, RowPair { slow: Some(0), typical: Some(0) })];
        while let Some((line, rows)) = pending.pop() {
            let Pair { slow, typical } = this.rows(rows);
            this.lines[line].site =
                slow.or(typical).map_or(this.lines[line].site, |row| row.longest.0);
            let mut rest = this.sums_of(rows);
            for (step, below) in this.children_of(rows) {
                let sums = this.sums_of(below);
                if !step.is_worker {
                    rest = rest.zip(sums, without_child);
                }
                pending.push((this.push(Some(line), Part::Scope(step), sums), below));
            }
            let awaited = this.rows(rows).map(|row| row?.awaited.as_deref());
            let waiting = awaited.map(|it| time(it.map_or(0, Awaited::total_ns)));
            if !waiting.map(|sums| sums.ns).is_zero() {
                let own = this.push(Some(line), Part::Waiting, waiting);
                this.lines[own].awaited = awaited;
                rest = rest
                    .zip(waiting, |sums, it| Sums { ns: sums.ns.saturating_sub(it.ns), ..sums });
            }
            let own_line = this.push_rest(line, rest);
            this.lines[own_line].lock_waits = this.rows(rows).map(|row| row?.lock_waits.as_deref());
            let mut children = std::mem::take(&mut this.lines[line].children);
            children.sort_by_key(|&child| -this.lines[child].extra_ns());
            this.lines[line].children = children;
        }
        this
    }

    /// Adds lines for the `rest` of a line's time, which is in none of its children. Returns the
    /// line that has its self time.
    fn push_rest(&mut self, line: usize, rest: Pair<Sums>) -> usize {
        let writer_ns = rest.map(|sums| sums.writer_ns.min(sums.ns));
        if !writer_ns.is_zero() {
            self.push(Some(line), Part::Writer, writer_ns.map(time));
        }
        let rest = rest.zip(writer_ns, |sums, writer_ns| Sums {
            usage: without_sleep(sums.usage, writer_ns),
            ..time(sums.ns - writer_ns)
        });
        match line {
            0 => self.push_rest_of_call(rest),
            _ if self.lines[line].children.is_empty() => line,
            _ => self.push(Some(line), Part::SelfTime, rest),
        }
    }

    /// As [`Self::push_rest`], for the call itself, which may be a future.
    fn push_rest_of_call(&mut self, rest: Pair<Sums>) -> usize {
        let self_ns = self.trees.zip(rest, |tree, rest| {
            // A future's node knows its self time even if some of its polls are not in the log.
            let is_lone_future = tree.call.node.future().is_some() && tree.rows[0].sums.calls == 1;
            if is_lone_future { tree.call.node.self_ns.min(rest.ns) } else { rest.ns }
        });
        let unlisted_ns = rest.zip(self_ns, |rest, self_ns| rest.ns - self_ns);
        let own_line = self.push(Some(0), Part::SelfTime, rest.zip(self_ns, share_of));
        if !unlisted_ns.is_zero() {
            self.push(Some(0), Part::Unlisted, rest.zip(unlisted_ns, share_of));
        }
        own_line
    }

    fn push(&mut self, parent: Option<usize>, part: Part, sums: Pair<Sums>) -> usize {
        let line = self.lines.len();
        let depth = parent.map_or(0, |parent| self.lines[parent].depth + 1);
        let site = parent.map_or(self.trees.slow.call.node.site, |parent| self.lines[parent].site);
        let (lock_waits, awaited, children) = Default::default();
        self.lines.push(Line { part, parent, depth, sums, site, lock_waits, awaited, children });
        if let Some(parent) = parent {
            self.lines[parent].children.push(line);
        }
        line
    }

    fn rows(&self, rows: RowPair) -> Pair<Option<&'a PathSums>> {
        self.trees.zip(rows, |tree, row| Some(&tree.rows[row?]))
    }

    fn sums_of(&self, rows: RowPair) -> Pair<Sums> {
        self.rows(rows).map(|row| row.map(|row| row.sums).unwrap_or_default())
    }

    /// The children that either call has at this path, the slow call's first.
    fn children_of(&self, rows: RowPair) -> Vec<(Step, RowPair)> {
        let steps = self.trees.zip(self.rows(rows), |tree, row| {
            row.into_iter().flat_map(|row| &row.children).map(|&child| tree.rows[child].step)
        });
        let find = |step| (step, self.trees.zip(rows, |tree, row| tree.child(row?, step)));
        let only_typical = steps.typical.map(find).filter(|(_, below)| below.slow.is_none());
        // A scope that a filter has left out is in the subtree only for its values or children.
        let is_shown =
            |row: &PathSums| row.sums.calls > 0 || row.sums.ns > 0 || !row.children.is_empty();
        let children = steps.slow.map(find).chain(only_typical).filter(|(_, below)| {
            let Pair { slow, typical } = self.rows(*below);
            slow.into_iter().chain(typical).any(is_shown)
        });
        children.collect()
    }

    pub(super) fn typical_call(&self) -> &Call {
        &self.trees.typical.call
    }

    /// Whether some workers were folded, so that either call may have had more than its lines show.
    pub(super) fn has_folded_workers(&self) -> bool {
        self.trees.slow.workers.folded > 0 || self.trees.typical.workers.folded > 0
    }

    /// The scope of the slow call itself.
    pub(super) fn call_step(&self) -> Step {
        self.trees.slow.rows[0].step
    }

    /// The lines from below the call down to `line`.
    pub fn path_to(&self, line: usize) -> Vec<usize> {
        let upwards = std::iter::successors(Some(line), |&line| self.lines[line].parent);
        let mut path: Vec<usize> = upwards.filter(|&line| line != 0).collect();
        path.reverse();
        path
    }

    /// The scopes among the lines of [`Self::path_to`].
    pub fn steps_to(&self, line: usize) -> Vec<Step> {
        self.path_to(line).into_iter().filter_map(|line| self.lines[line].step()).collect()
    }

    /// Every line, each before those below it.
    pub fn in_tree_order(&self) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![0]);
        while let Some(line) = pending.pop() {
            order.push(line);
            pending.extend(self.lines[line].children.iter().rev());
        }
        order
    }
}

/// Sums of which only the time is known.
fn time(ns: u64) -> Sums {
    Sums { ns, ..Sums::default() }
}

fn without_child(parent: Sums, child: Sums) -> Sums {
    let ns = parent.ns.saturating_sub(child.ns);
    Sums { ns, usage: parent.usage.without(child.usage), ..parent }
}

/// `usage` less `ns` in which the thread slept, or waited for a CPU after that sleep.
pub(super) fn without_sleep(mut usage: Usage, ns: u64) -> Usage {
    let blocked_ns = usage.blocked_ns.min(ns);
    usage.blocked_ns -= blocked_ns;
    usage.runnable_ns = usage.runnable_ns.saturating_sub(ns - blocked_ns);
    usage
}

/// A part of `whole` that took `ns`. The log does not say how the usage divides, so the part has
/// it only if the part is nearly all of the whole.
fn share_of(whole: Sums, ns: u64) -> Sums {
    let mut usage = whole.usage;
    usage.unknown_ns = usage.unknown_ns.saturating_add(whole.ns - ns);
    usage.lacks.allocations |= ns != whole.ns;
    Sums { usage, ..time(ns) }
}
