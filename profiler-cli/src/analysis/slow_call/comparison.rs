//! A slow call's subtree beside the typical call's, and what explains the difference.

use super::subtree::{Step, Subtree, Sums};

/// Where a line's time went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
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

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub(crate) part: Part,
    pub(crate) parent: Option<usize>,
    pub(crate) depth: usize,
    pub(crate) slow: Sums,
    pub(crate) typical: Sums,
    /// The most extra time first.
    pub(crate) children: Vec<usize>,
}

impl Line {
    pub(crate) fn extra_ns(&self) -> i128 {
        i128::from(self.slow.ns) - i128::from(self.typical.ns)
    }

    pub(crate) fn is_worker(&self) -> bool {
        matches!(self.part, Part::Scope(Step { worker: true, .. }))
    }
}

#[derive(Debug)]
pub(crate) struct Comparison {
    /// The call itself is line 0.
    pub(crate) lines: Vec<Line>,
}

impl Comparison {
    pub(crate) fn new(slow: &Subtree, typical: &Subtree, by_wall: bool) -> Self {
        let trees = [slow, typical];
        let whole = trees.map(|tree| Sums { ns: tree.call.ns, ..tree.rows[0].sums });
        let mut this = Self { lines: Vec::new() };
        this.push(None, Part::Scope(slow.rows[0].step), whole);
        let mut pending = vec![(0, [Some(0), Some(0)])];
        while let Some((line, rows)) = pending.pop() {
            let mut rest = sums_of(trees, rows).map(|sums| sums.ns);
            for (step, below) in children_of(trees, rows) {
                let sums = sums_of(trees, below);
                if !step.worker {
                    rest = [0, 1].map(|side| rest[side].saturating_sub(sums[side].ns));
                }
                pending.push((this.push(Some(line), Part::Scope(step), sums), below));
            }
            let waited = [0, 1].map(|side| sums_of(trees, rows)[side].waited_ns.min(rest[side]));
            if waited != [0, 0] {
                this.push(Some(line), Part::Writer, waited.map(time));
                rest = [0, 1].map(|side| rest[side] - waited[side]);
            }
            if line == 0 {
                this.push_own_time(trees, rest, by_wall);
            } else if !this.lines[line].children.is_empty() {
                this.push(Some(line), Part::SelfTime, rest.map(time));
            }
            let mut children = std::mem::take(&mut this.lines[line].children);
            children.sort_by_key(|&child| -this.lines[child].extra_ns());
            this.lines[line].children = children;
        }
        this
    }

    fn push_own_time(&mut self, trees: [&Subtree; 2], rest: [u64; 2], by_wall: bool) {
        let own = [0, 1].map(|side| match &trees[side].call.node {
            node if node.future().is_some() && trees[side].rows[0].sums.calls == 1 => {
                node.self_ns.min(rest[side])
            }
            _ => rest[side],
        });
        self.push(Some(0), Part::SelfTime, own.map(time));
        if own != rest {
            self.push(Some(0), Part::Unlisted, [0, 1].map(|side| time(rest[side] - own[side])));
        }
        let waiting = trees.map(|tree| tree.call.ns.saturating_sub(tree.call.node.busy_ns()));
        if by_wall && waiting != [0, 0] {
            self.push(Some(0), Part::Waiting, waiting.map(time));
        }
    }

    fn push(&mut self, parent: Option<usize>, part: Part, [slow, typical]: [Sums; 2]) -> usize {
        let line = self.lines.len();
        let depth = parent.map_or(0, |parent| self.lines[parent].depth + 1);
        self.lines.push(Line { part, parent, depth, slow, typical, children: Vec::new() });
        if let Some(parent) = parent {
            self.lines[parent].children.push(line);
        }
        line
    }

    /// The part with the most extra time, followed down while one part holds half of its parent's.
    pub(crate) fn cause(&self) -> Option<usize> {
        let mut cause = self.largest_part(0).filter(|_| self.lines[0].extra_ns() > 0)?;
        while let Some(part) = self.largest_part(cause) {
            if 2 * self.lines[part].extra_ns() <= self.lines[cause].extra_ns() {
                break;
            }
            cause = part;
        }
        Some(cause)
    }

    /// Workers run beside their parent, so they explain only time that it may have spent waiting.
    fn largest_part(&self, line: usize) -> Option<usize> {
        let children = || self.lines[line].children.iter().copied();
        let own = children().find(|&child| !self.lines[child].is_worker())?;
        let may_wait = matches!(self.lines[own].part, Part::SelfTime | Part::Waiting);
        let worker = children().find(|&child| self.lines[child].is_worker()).filter(|&worker| {
            may_wait && 2 * self.lines[worker].extra_ns() >= self.lines[own].extra_ns()
        });
        worker.or(Some(own))
    }

    /// The lines from below the call down to `line`.
    pub(crate) fn path_to(&self, line: usize) -> Vec<usize> {
        let upwards = std::iter::successors(Some(line), |&line| self.lines[line].parent);
        let mut path: Vec<usize> = upwards.filter(|&line| line != 0).collect();
        path.reverse();
        path
    }

    /// Every line, each before those below it.
    pub(crate) fn in_tree_order(&self) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![0]);
        while let Some(line) = pending.pop() {
            order.push(line);
            pending.extend(self.lines[line].children.iter().rev());
        }
        order
    }
}

type Rows = [Option<usize>; 2];

fn time(ns: u64) -> Sums {
    Sums { ns, ..Sums::default() }
}

fn sums_of(trees: [&Subtree; 2], rows: Rows) -> [Sums; 2] {
    [0, 1].map(|side| rows[side].map(|row| trees[side].rows[row].sums).unwrap_or_default())
}

/// The children that either call has at this path.
fn children_of(trees: [&Subtree; 2], rows: Rows) -> Vec<(Step, Rows)> {
    let mut children = Vec::new();
    for (side, tree) in trees.into_iter().enumerate() {
        for &child in rows[side].iter().flat_map(|&row| &tree.rows[row].children) {
            let step = tree.rows[child].step;
            let below = [0, 1].map(|side| trees[side].child(rows[side]?, step));
            let used = sums_of(trees, below).iter().any(|sums| sums.calls > 0 || sums.ns > 0);
            let listed = side == 1 && below[0].is_some();
            if !listed && (used || !tree.rows[child].children.is_empty()) {
                children.push((step, below));
            }
        }
    }
    children
}
