//! Everything below one call, summed by call path.

use foldhash::HashMap;
use profiler_log::{Catalog, Kind, NameId, Node, SiteId, Usage};

use super::awaits::{Awaited, Awaits};
use super::call_values::CallValues;
use super::caller_values::{EarlierValues, IndexedFrame};
use super::hold::Hold;
use super::holder::Wait;
use super::ranking::Call;
use crate::index::call::{CallKey, Clock, Position, ScopeKey};
use crate::index::workers::{Workers, WorkersByName};
use crate::input::Piece;

/// Workers are looked for under at most this many scopes of one call.
const MAX_PARENTS: usize = 100_000;
/// A worker hands over its result from inside its scope, so it can end a little after a parent that
/// waited for it. "A little" is the worker's time divided by this.
const OVERRUN_DIVISOR: u64 = 10;

/// One step of a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub name: NameId,
    /// It was linked with `parent =`, so its time is no part of its parent's.
    pub is_worker: bool,
}

/// The calls on one path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    /// How many of them ended within the call.
    pub calls: u64,
    /// Some are futures of several polls. These can end outside the call, so `calls` may be too low.
    pub(super) has_polls: bool,
    pub ns: u64,
    /// What they used during `ns`.
    pub usage: Usage,
    /// The part of `ns` that was spent waiting for the writer, outside any child.
    pub(super) writer_ns: u64,
    /// The part of `ns` in workers that outlived their parent, which thus did not wait for them.
    pub(super) not_awaited_ns: u64,
}

/// The calls on one path that were waits for a lock.
#[derive(Clone, Debug)]
pub(super) struct LockWaits {
    pub(super) lock: NameId,
    pub(super) sums: Sums,
    /// `None` if all were folded.
    pub(super) longest: Option<Wait>,
}

/// What is known of one path below the call.
#[derive(Clone, Debug)]
pub(super) struct PathSums {
    pub(super) step: Step,
    /// The site of its longest scope, and how long that was. Several sites can share a name.
    pub(super) longest: (SiteId, u64),
    pub(super) sums: Sums,
    /// The part of `sums` that was a wait for a lock. A plain scope can share its name with a lock.
    pub(super) lock_waits: Option<Box<LockWaits>>,
    /// The part of `sums` that was spent between polls, and in no child.
    pub(super) awaited: Option<Box<Awaited>>,
    pub(super) children: Vec<usize>,
}

impl PathSums {
    fn new(step: Step, site: SiteId) -> Self {
        Self {
            step,
            longest: (site, 0),
            sums: Sums::default(),
            lock_waits: None,
            awaited: None,
            children: Vec::new(),
        }
    }
}

/// A scope in the subtree that workers can name.
#[derive(Clone, Copy, Debug)]
struct Parent {
    row: usize,
    end_ns: u64,
    /// Its index in [`Subtree::awaits`], if it is a future that is followed there.
    task: Option<usize>,
}

/// One call with all below it. It is empty until `gather` fills it.
#[derive(Debug)]
pub struct Subtree {
    pub call: Call,
    /// The workers of all calls of its name.
    pub(super) workers: Workers,
    /// Whether the call's own frame has been gathered.
    pub is_found: bool,
    pub values: CallValues,
    /// Some workers may be missing, because they are too many or too deeply nested.
    pub lacks_workers: bool,
    /// It outgrew the limits of [`gather`](super::gather::gather), and holds nothing but the call.
    pub(super) is_abandoned: bool,
    /// The call itself is row 0, and a row comes after its parent.
    pub(super) rows: Vec<PathSums>,
    /// Set while the polls of a future are gathered, if its wall time is asked for.
    pub(super) awaits: Option<Box<Awaits>>,
    /// The index of each row but the first, by its parent's and its step.
    indices: HashMap<(usize, Step), usize>,
    parents: HashMap<CallKey, Parent>,
    /// The keys that were added to `parents` since [`Self::take_new_parents`].
    new_parents: Vec<CallKey>,
}

impl Subtree {
    pub fn new(call: Call, catalog: &Catalog, workers: &WorkersByName) -> Self {
        let name = catalog.name_of(call.node.site);
        Self::with_root(call, Step { name, is_worker: false }, workers.of(name))
    }

    fn with_root(call: Call, step: Step, workers: Workers) -> Self {
        let own = CallKey::as_parent(&call.thread, &call.node).filter(|_| workers.exist);
        let waits = call.clock == Clock::Wall && call.node.future().is_some();
        let awaits =
            waits.then(|| Box::new(Awaits::new(CallKey::of(&call.thread, &call.node), &call.node)));
        let parent = Parent { row: 0, end_ns: call.node.end_ns, task: waits.then_some(0) };
        Self {
            is_found: false,
            values: CallValues::default(),
            lacks_workers: false,
            is_abandoned: false,
            rows: vec![PathSums::new(step, call.node.site)],
            awaits,
            indices: HashMap::default(),
            parents: own.map(|key| (key, parent)).into_iter().collect(),
            new_parents: Vec::from_iter(own),
            call,
            workers,
        }
    }

    /// A call that takes no time. Compared with it, all of another call's time is extra.
    pub(super) fn nothing_like(other: &Self) -> Self {
        let node = Node::new(Kind::Call, other.call.node.site, 1, 0, 0);
        let call = Call::new(Position::default(), &other.call.thread, &node);
        Self::with_root(call, other.rows[0].step, Workers::default())
    }

    /// Whether all that belongs to the call has been gathered.
    pub fn is_whole(&self) -> bool {
        self.is_found && !self.is_abandoned && !self.lacks_workers
    }

    /// Frees all that was gathered.
    pub(super) fn abandon(&mut self) {
        *self = Self::with_root(self.call.clone(), self.rows[0].step, self.workers);
        self.is_abandoned = true;
    }

    /// How many rows, parents and values it holds, as a measure of its memory.
    pub(super) fn entries(&self) -> usize {
        self.rows.len()
            + self.parents.len()
            + self.values.len()
            + self.awaits.as_deref().map_or(0, Awaits::entries)
    }

    /// Forgets the sums and values, but not which scopes can have workers.
    pub(super) fn begin_pass(&mut self) {
        for row in &mut self.rows {
            (row.sums, row.lock_waits) = (Sums::default(), None);
        }
        let Call { node, thread, .. } = &self.call;
        let usage = node.usage(thread.measures);
        self.rows[0].sums = Sums { calls: 1, ns: node.busy_ns(), usage, ..Sums::default() };
        self.is_found = false;
        self.values = CallValues::default();
        self.awaits.iter_mut().for_each(|awaits| awaits.begin_pass());
    }

    /// Adds the time between polls to the rows, once all polls have been gathered.
    pub(super) fn add_waits(&mut self) {
        let Some(division) = self.awaits.take().map(|awaits| awaits.divide()) else { return };
        let mut waited = vec![0; self.rows.len()];
        for (row, awaited) in division.awaited {
            waited[row] = awaited.total_ns();
            self.rows[row].awaited = Some(Box::new(awaited));
        }
        for row in (0..self.rows.len()).rev() {
            let children =
                self.rows[row].children.iter().filter(|&&it| !self.rows[it].step.is_worker);
            waited[row] = children.map(|&it| waited[it]).fold(waited[row], u64::saturating_add);
            self.rows[row].sums.ns = self.rows[row].sums.ns.saturating_add(waited[row]);
        }
        for (row, ns) in division.not_awaited {
            let sums = &mut self.rows[row].sums;
            sums.not_awaited_ns = sums.not_awaited_ns.saturating_add(ns).min(sums.ns);
        }
    }

    /// The scopes that can have workers and were not known at the last call of this method.
    pub(super) fn take_new_parents(&mut self) -> Vec<CallKey> {
        std::mem::take(&mut self.new_parents)
    }

    pub(super) fn child(&self, row: usize, step: Step) -> Option<usize> {
        self.indices.get(&(row, step)).copied()
    }

    /// Adds the nodes at the indices `tops`, with all below them. Each must be a part of the call
    /// or a worker, and the indices must descend. Returns how many nodes were visited.
    pub(super) fn add(
        &mut self,
        frame: &IndexedFrame<'_>,
        tops: impl Iterator<Item = usize>,
        earlier: &EarlierValues,
    ) -> usize {
        let Piece { frame: contents, catalog, .. } = frame.piece;
        let (mut values, mut visited) = (Vec::new(), 0);
        let mut first_added = usize::MAX;
        for top in tops {
            // A node below an earlier top has been added with that one.
            if top >= first_added {
                continue;
            }
            first_added = self.add_branch(frame, top);
            visited += top - first_added + 1;
            values.extend(frame.values_in(first_added..=top));
            if contents.thread.key == self.call.thread.key && self.is_part(frame, top) {
                for value in earlier.in_callers(frame, top, self.call.node.start_ns) {
                    self.values.offer(value);
                }
            }
        }
        values.sort_unstable();
        for value in values.into_iter().map(|index| &contents.values[index]) {
            self.values.add_own(catalog.name_of(value.site), &value.datum);
        }
        if frame.piece.number == self.call.position.frame && self.is_found {
            let callers = || frame.callers_of(self.call.position.node);
            self.values
                .end_call(|| callers().map(|at| ScopeKey::of(&contents.nodes[at])).collect());
            // The report holds thousands of subtrees, and most are complete at this point.
            self.rows.shrink_to_fit();
        }
        visited
    }

    /// Whether the node at `index` is the call, one of its polls, or the call in an earlier slice.
    fn is_part(&self, frame: &IndexedFrame<'_>, index: usize) -> bool {
        let contents = frame.piece.frame;
        let key = CallKey::of_part(&contents.thread, &contents.nodes[index]);
        self.call.position == Position { frame: frame.piece.number, node: index }
            || (key.is_some() && key == CallKey::of_part(&self.call.thread, &self.call.node))
    }

    /// Adds the node at `top` and all below it. Returns the least index among them.
    fn add_branch(&mut self, frame: &IndexedFrame<'_>, top: usize) -> usize {
        let (piece, nodes) = (frame.piece, &frame.piece.frame.nodes);
        let top_depth = nodes[top].depth;
        let first = top - nodes[..top].iter().rev().take_while(|it| it.depth > top_depth).count();
        // The rows of the ancestors of the node being visited, each with the nearest task.
        let mut above: Vec<(usize, Option<usize>)> = Vec::new();
        for index in (first..=top).rev() {
            let node = &nodes[index];
            above.truncate((node.depth - top_depth) as usize);
            // A scope on the call's own stack counts there, whichever parent it names, because
            // the call spent that time.
            let (row, mut task, is_worker) = match above.last() {
                _ if self.is_part(frame, index) => (0, self.awaits.is_some().then_some(0), false),
                Some(&(parent, task)) => (self.add_child(parent, piece, node, false), task, false),
                None => match self.add_worker(piece, node) {
                    Some((row, task)) => (row, task, true),
                    None => return top,
                },
            };
            if let Some((awaits, parent)) = self.awaits.as_mut().zip(task)
                && (is_worker || node.future().is_some())
            {
                // Only the waits of the call and of workers are divided, so others need no callers.
                let callers =
                    frame.callers_of(index).take_while(|_| index == top).map(|at| &nodes[at]);
                let (key, hold) =
                    (CallKey::of(&piece.frame.thread, node), || Hold::before(piece, node, callers));
                task = Some(awaits.add((key, node), (row, parent, is_worker), hold));
            }
            let sums = &mut self.rows[row].sums;
            sums.writer_ns = sums.writer_ns.saturating_add(node.waited_ns());
            if piece.catalog.site(node.site).is_lock && node.kind != Kind::Open {
                self.add_lock_wait(row, piece, node);
            }
            if let Some(key) = CallKey::as_parent(&piece.frame.thread, node)
                && self.workers.exist
            {
                self.remember_parent(key, row, node, task.filter(|_| node.future().is_some()));
            }
            above.push((row, task));
        }
        first
    }

    /// Returns its row, and its parent's task.
    fn add_worker(&mut self, piece: Piece<'_>, node: &Node) -> Option<(usize, Option<usize>)> {
        let thread = &piece.frame.thread;
        let parent = *self.parents.get(&CallKey::of_parent(thread, node)?)?;
        let row = self.add_child(parent.row, piece, node, true);
        // A worker that wakes its parent often loses its CPU to it, before its own scope can end.
        let runnable_ns = node.local_usage(thread.measures).runnable_ns;
        let overrun_ns = node.end_ns.saturating_sub(parent.end_ns).saturating_sub(runnable_ns);
        if parent.task.is_none()
            && node.kind != Kind::Open
            && overrun_ns > node.local_ns() / OVERRUN_DIVISOR
        {
            let sums = &mut self.rows[row].sums;
            sums.not_awaited_ns = sums.not_awaited_ns.saturating_add(node.local_ns());
        }
        Some((row, parent.task))
    }

    /// Counts `node` below the row `parent`, and returns its own row.
    fn add_child(&mut self, parent: usize, piece: Piece, node: &Node, is_worker: bool) -> usize {
        let step = Step { name: piece.catalog.name_of(node.site), is_worker };
        // Direct recursion shares a row, which has its time from the outermost call.
        let is_recursive = !is_worker && self.rows[parent].step.name == step.name;
        let row = if is_recursive { parent } else { self.row(parent, step, node.site) };
        let PathSums { sums, longest, .. } = &mut self.rows[row];
        sums.calls = sums.calls.saturating_add(node.calls());
        sums.has_polls |= node.kind == Kind::Poll;
        // The slice in which an open scope ends has all of its time and usage.
        if !is_recursive && node.kind != Kind::Open {
            sums.ns = sums.ns.saturating_add(node.local_ns());
            sums.usage += node.local_usage(piece.frame.thread.measures);
            if node.local_ns() > longest.1 {
                *longest = (node.site, node.local_ns());
            }
        }
        row
    }

    /// The row for `step` below the row `parent`, added if new.
    fn row(&mut self, parent: usize, step: Step, site: SiteId) -> usize {
        *self.indices.entry((parent, step)).or_insert_with(|| {
            let row = self.rows.len();
            self.rows.push(PathSums::new(step, site));
            self.rows[parent].children.push(row);
            row
        })
    }

    fn add_lock_wait(&mut self, row: usize, piece: Piece<'_>, node: &Node) {
        let lock = piece.catalog.name_of(node.site);
        let empty = || Box::new(LockWaits { lock, sums: Sums::default(), longest: None });
        let LockWaits { sums, longest, .. } =
            &mut **self.rows[row].lock_waits.get_or_insert_with(empty);
        sums.calls = sums.calls.saturating_add(node.calls());
        sums.ns = sums.ns.saturating_add(node.local_ns().saturating_sub(node.waited_ns()));
        sums.usage += node.local_usage(piece.frame.thread.measures);
        if node.kind != Kind::Fold && longest.as_ref().is_none_or(|it| it.ns < node.local_ns()) {
            *longest = Some(Wait::new(piece, node));
        }
    }

    fn remember_parent(&mut self, key: CallKey, row: usize, node: &Node, task: Option<usize>) {
        let end_ns = match node.kind {
            _ if row == 0 => self.call.node.end_ns,
            // A poll does not tell when its future ends.
            Kind::Poll => u64::MAX,
            _ => node.end_ns,
        };
        if let Some(known) = self.parents.get_mut(&key) {
            known.end_ns = known.end_ns.max(end_ns);
        } else if self.parents.len() < MAX_PARENTS {
            self.parents.insert(key, Parent { row, end_ns, task });
            self.new_parents.push(key);
        } else {
            self.lacks_workers = true;
        }
    }
}
