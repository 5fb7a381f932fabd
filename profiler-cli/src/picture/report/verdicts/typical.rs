//! Finds the typical call of every name: the median in one pass, and the call nearest it in the next.

use profiler_analysis::cause::nesting::{ByNesting, Nesting};
use profiler_analysis::cause::ranking::{Call, Candidates, Position};
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::cause::workers::WorkersByName;
use profiler_analysis::dense::slot;
use profiler_analysis::input::Piece;
use profiler_log::{Distribution, NameId};

/// The names after this many get no typical call, which bounds the memory.
const MOST_NAMES: usize = 10_000;

/// What the first pass collects.
#[derive(Default)]
pub(in crate::picture::report) struct Medians {
    nesting: Nesting,
    /// The busy times of each name's calls, by the name's index.
    times: Vec<ByNesting<Option<Box<Distribution>>>>,
    workers: WorkersByName,
}

impl Medians {
    pub(in crate::picture::report) fn add(&mut self, piece: Piece<'_>) {
        let nodes = &piece.frame.nodes;
        self.workers.add(piece);
        for &call in self.nesting.calls_in(piece).iter().filter(|it| it.name.index() < MOST_NAMES) {
            let times = slot(&mut self.times, call.name.index()).of(call).get_or_insert_default();
            match nodes[call.index].fold() {
                Some(fold) => times.add_fold(fold),
                None => times.add(nodes[call.index].busy_ns()),
            }
        }
    }

    pub(in crate::picture::report) fn finish(self) -> TypicalCalls {
        let search = |times: ByNesting<Option<Box<Distribution>>>| {
            let takes_inner_calls = times.outermost.is_none();
            // The only call of a name has nothing to be compared with.
            let times = times.ranked(Option::is_none).filter(|times| times.count() > 1)?;
            let median_ns = times.percentile(50.0);
            Some(Search { takes_inner_calls, median_ns, candidates: Candidates::near(median_ns) })
        };
        let searches = self.times.into_iter().map(search).collect();
        TypicalCalls { nesting: self.nesting, searches, workers: self.workers }
    }
}

/// The search for the typical call of one name.
struct Search {
    /// Whether the ranked calls are those inside another of the name. See [`ByNesting::ranked`].
    takes_inner_calls: bool,
    median_ns: u64,
    candidates: Candidates,
}

/// What the second pass collects.
pub(in crate::picture::report) struct TypicalCalls {
    nesting: Nesting,
    /// By the name's index.
    searches: Vec<Option<Search>>,
    pub(super) workers: WorkersByName,
}

impl TypicalCalls {
    /// `frame` is the number of frames before `piece`.
    pub(in crate::picture::report) fn add(&mut self, piece: Piece<'_>, frame: u64) {
        for call in self.nesting.calls_in(piece) {
            let node = &piece.frame.nodes[call.index];
            if let Some(Some(search)) = self.searches.get_mut(call.name.index())
                && call.is_inner == search.takes_inner_calls
                && node.fold().is_none()
            {
                let position = Position { frame, node: call.index };
                let call = || Call::new(position, &piece.frame.thread, node);
                search.candidates.offer(node.busy_ns(), call);
            }
        }
    }

    /// Whether `perfinfo slowest` ranks the gathered call among those of `name`.
    pub(super) fn is_ranked(&self, name: NameId, tree: &Subtree) -> bool {
        let search = self.searches.get(name.index()).and_then(Option::as_ref);
        let call = tree.found_as.iter().find(|call| call.name == name);
        search.zip(call).is_some_and(|(search, call)| call.is_inner == search.takes_inner_calls)
    }

    pub(super) fn of(&self, name: NameId) -> Option<&Call> {
        let search = self.searches.get(name.index())?.as_ref()?;
        search.candidates.nearest(search.median_ns)
    }
}
