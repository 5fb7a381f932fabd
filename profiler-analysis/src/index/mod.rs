//! The first pass, which every command shares: totals by name, the tree of paths, what is usual on
//! each path, and the calls to plot. A command says which parts it wants, and pays only for those.

pub mod call;
pub mod extremes;
pub mod measure;
pub mod plot;
pub mod plotted;
pub mod point;
mod recent;
pub mod row;
mod share;
pub mod tree;
pub mod usual;
pub mod values;
pub mod workers;

use std::collections::BTreeMap;
use std::path::PathBuf;

use profiler_log::{Counted, Kind, Nesting, Node, PathId, Thread};

use crate::Result;
use crate::input::{Arrival, Input, Options, Piece, RunFacts, follow_run};
use call::Clock;
use point::Origin;
use recent::Recent;
use row::Rows;
use share::Share;
use tree::Tree;
use usual::{Baselines, UsualTimes};
use values::ValueIndex;
use workers::WorkersByName;

/// The parts of an [`Index`] that a command wants. The others stay empty.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Rows for scopes and for Apollo's frames.
    pub rows: bool,
    /// The scopes get a row for each path, and not for each name.
    pub rows_by_path: bool,
    pub self_times: bool,
    /// The category whose time each row is to have.
    pub share: Option<String>,
    /// The rows hold only the calls that ended this long ago at most, in a log that is followed.
    pub last_ns: Option<u64>,
    /// An Apollo frame with several roots is one call of their summed time, as in aperf.
    pub sums_roots: bool,
    /// Each row gets a [`Plot`], and the roots of every log get rows as frames. It needs `usual`.
    pub plots: bool,
    pub tree: bool,
    /// What the calls on each path usually take, by this clock.
    pub usual: Option<Clock>,
    pub values: bool,
    pub workers: bool,
    /// The caller needs [`Piece::paths`] for itself.
    pub paths: bool,
}

impl Wanted {
    /// What a picture needs.
    pub fn for_pictures() -> Self {
        Self { rows: true, plots: true, usual: Some(Clock::Busy), ..Self::default() }
    }

    fn needs_paths(&self) -> bool {
        self.paths || self.rows_by_path || self.tree || self.usual.is_some()
    }
}

#[derive(Debug)]
pub struct Index {
    pub run: RunFacts,
    pub rows: Rows,
    pub tree: Tree,
    pub baselines: Baselines,
    pub values: ValueIndex,
    pub workers: WorkersByName,
}

impl Index {
    pub fn read(input: &Input, wanted: Wanted) -> Result<Self> {
        Self::read_also(input, wanted, |_| ())
    }

    /// Follows one run until it ends or dies, and now and then has its rows so far shown.
    pub fn follow(
        paths: &[PathBuf],
        options: &Options,
        wanted: Wanted,
        mut show: impl FnMut(&RunFacts, &Rows) -> Result<()>,
    ) -> Result<Self> {
        let (needs_paths, mut indexer) = (wanted.needs_paths(), Indexer::new(wanted));
        let run = follow_run(paths, options, needs_paths, |arrival| match arrival {
            Arrival::Frame(piece) => {
                indexer.add(piece);
                Ok(())
            }
            Arrival::Pause(run) => show(run, &indexer.rows_so_far(run)?),
        })?;
        indexer.finish(run)
    }

    /// The start and the end of what pictures show, on the monotonic clock.
    pub fn window(&self) -> (u64, u64) {
        let (first_ns, last_ns) = self.rows.extent();
        let bound = |ns: &u64| (*ns).clamp(first_ns, last_ns);
        (bound(self.run.window.start()), bound(self.run.window.end()))
    }

    /// `also` is shown each frame, which saves its caller a pass.
    pub fn read_also(
        input: &Input,
        wanted: Wanted,
        mut also: impl FnMut(Piece<'_>),
    ) -> Result<Self> {
        let (needs_paths, mut indexer) = (wanted.needs_paths(), Indexer::new(wanted));
        let visit = |piece: Piece<'_>| {
            indexer.add(piece);
            also(piece);
            Ok(())
        };
        let run = if needs_paths { input.read_with_paths(visit) } else { input.read(visit) }?;
        indexer.finish(run)
    }
}

/// A frame as Apollo counts it. Its thread's next root may still add to it.
#[derive(Debug)]
struct ApolloFrame {
    /// The first root, lengthened by the time of each later one.
    call: Node,
    thread: Thread,
    source: Origin,
}

/// Builds an [`Index`] from frames.
#[derive(Debug, Default)]
struct Indexer {
    wanted: Wanted,
    rows: Rows,
    /// If this is set, calls are counted here and not in `rows`.
    recent: Option<Recent>,
    nesting: Nesting,
    share: Option<Share>,
    /// By the thread's key.
    apollo_frames: BTreeMap<u64, ApolloFrame>,
    tree: Tree,
    usual: UsualTimes,
    values: ValueIndex,
    workers: WorkersByName,
}

impl Indexer {
    fn new(wanted: Wanted) -> Self {
        let (recent, share) =
            (wanted.last_ns.map(Recent::new), wanted.share.as_deref().map(Share::new));
        Self { wanted, recent, share, ..Self::default() }
    }

    fn add(&mut self, piece: Piece<'_>) {
        if self.wanted.rows {
            self.add_scopes(piece);
        }
        if self.wanted.rows && (self.wanted.plots || piece.context.frame_name.is_some()) {
            self.add_roots(piece);
        }
        if self.wanted.plots {
            self.rows.plot_scopes(piece);
        }
        if let Some(clock) = self.wanted.usual {
            self.usual.add(piece, clock, self.wanted.plots);
        }
        if self.wanted.tree {
            self.tree.add(piece);
        }
        if self.wanted.values {
            self.values.add(piece);
        }
        if self.wanted.workers {
            self.workers.add(piece);
        }
    }

    fn add_scopes(&mut self, piece: Piece<'_>) {
        let (Piece { frame, catalog, .. }, has_self_times) = (piece, self.wanted.self_times);
        let name_of = |node: &Node| catalog.name_of(node.site).index();
        if self.share.is_none() && self.recent.is_none() && !self.wanted.rows_by_path {
            let (rows, thread) = (&mut self.rows, &frame.thread);
            return self.nesting.visit(
                frame,
                name_of,
                #[inline(always)]
                |name, node, counted| {
                    rows.scope_mut(name).add(node, counted, thread, has_self_times);
                },
            );
        }
        if let Some((share, root)) = self.share.as_mut().zip(frame.nodes.last()) {
            let rows = self.recent.as_mut().map_or(&mut self.rows, |it| it.rows_at(root.end_ns));
            rows.share_ns = rows.share_ns.saturating_add(share.add(piece));
        }
        // These are the nodes that `Nesting::visit` counts, in its order.
        let mut indices = (0..frame.nodes.len()).rev().filter(|at| frame.nodes[*at].calls() > 0);
        self.nesting.visit(frame, name_of, |name, node, counted| {
            let index = indices.next().expect("each counted node has an index");
            let rows = self.recent.as_mut().map_or(&mut self.rows, |it| it.rows_at(node.end_ns));
            // Paths cannot nest.
            let (row, counted) = match self.wanted.rows_by_path {
                true => (piece.paths[index].index(), Counted::whole(node, frame.thread.measures)),
                false => (name, counted),
            };
            let row = rows.scope_mut(row);
            row.add(node, counted, &frame.thread, has_self_times);
            let share_ns = self.share.as_ref().map_or(0, |share| share.of_nodes[index]);
            row.share_ns = row.share_ns.saturating_add(share_ns.min(counted.total_ns));
        });
    }

    fn add_roots(&mut self, piece: Piece<'_>) {
        let (thread, nodes) = (&piece.frame.thread, &piece.frame.nodes);
        // Only folds can stand before another root, so most frames need no search.
        let first =
            if nodes.last().is_some_and(|it| it.kind == Kind::Call) { nodes.len() - 1 } else { 0 };
        for (index, root) in nodes.iter().enumerate().skip(first).filter(|(_, it)| it.depth == 1) {
            let mut source = Origin::of(piece, index);
            let is_summed = self.wanted.sums_roots
                && source.spot.frame_name.is_some()
                && root.kind == Kind::Call;
            if !is_summed {
                self.rows.add_frame(root, thread, source, self.wanted.plots);
            } else if let Some(open) =
                self.apollo_frames.get_mut(&thread.key).filter(|_| piece.context.continues_frame)
            {
                open.call.end_ns = open.call.end_ns.saturating_add(root.wall_ns());
            } else {
                source.spot.path = PathId::EMPTY;
                let call = Node::new(Kind::Call, root.site, 1, root.start_ns, root.end_ns);
                let open = ApolloFrame { call, thread: thread.clone(), source };
                if let Some(ended) = self.apollo_frames.insert(thread.key, open) {
                    self.end_apollo_frame(&ended);
                }
            }
        }
    }

    fn end_apollo_frame(&mut self, ApolloFrame { call, thread, source }: &ApolloFrame) {
        let rows = self.recent.as_mut().map_or(&mut self.rows, |it| it.rows_at(call.end_ns));
        rows.add_frame(call, thread, *source, self.wanted.plots);
        if self.wanted.plots {
            self.usual.add_summed(source.spot, call);
        }
    }

    /// The rows of a log that is still being followed.
    fn rows_so_far(&mut self, run: &RunFacts) -> Result<Rows> {
        let start_ns = self.recent.as_mut().map(|it| it.start_ns(run, true)).transpose()?;
        let mut rows = self
            .recent
            .as_ref()
            .zip(start_ns)
            .map_or_else(|| self.rows.clone(), |(it, ns)| it.since(ns));
        for open in self.apollo_frames.values().filter(|it| Some(it.call.end_ns) >= start_ns) {
            rows.add_frame(&open.call, &open.thread, open.source, false);
        }
        Ok(rows)
    }

    fn finish(mut self, run: RunFacts) -> Result<Index> {
        let mut last = Vec::from_iter(std::mem::take(&mut self.apollo_frames).into_values());
        last.sort_by_key(|frame| frame.call.start_ns);
        last.iter().for_each(|frame| self.end_apollo_frame(frame));
        if let Some(recent) = &mut self.recent {
            let start_ns = recent.start_ns(&run, false)?;
            self.rows = recent.since(start_ns);
        }
        self.share.iter().try_for_each(Share::check_category)?;
        self.rows.finish_plots();
        self.tree.connect(&run.catalog);
        let Self { rows, tree, usual, values, workers, .. } = self;
        Ok(Index { baselines: usual.finish(&run.catalog), run, rows, tree, values, workers })
    }
}
