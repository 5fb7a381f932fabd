//! Decides which calls are spikes: calls that are slow compared with the others on their path.
//!
//! A name says too little. A thread pool's `job` may always take 5 ms for one caller and 30 µs for
//! another, and neither is a spike.

use profiler_analysis::dense::slot;
use profiler_analysis::index::call_paths::{CallPath, CallPaths};
use profiler_analysis::input::Piece;
use profiler_log::{Distribution, NameId, Node};

use super::extremes::Point;

/// With fewer calls than this, nobody can tell which of them are the usual ones.
const FEWEST_CALLS: u64 = 3;

/// A call that is slow for its path.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spike {
    pub(super) point: Point,
    /// How much longer it took than the median of its path. Spikes are ranked by this.
    pub(super) excess_ns: u64,
}

impl Spike {
    /// The median of its path.
    pub(super) fn median_ns(&self) -> u64 {
        self.point.busy_ns - self.excess_ns
    }
}

/// What the calls on one path usually take.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baseline {
    pub(super) count: u64,
    pub(super) median_ns: u64,
    /// Whether the median is exact, rather than within 1%.
    pub(super) is_exact: bool,
}

impl Baseline {
    /// Calls that take longer than this, 1.5 times the median, are spikes. `None` if the path has
    /// too few calls to tell.
    pub(super) fn threshold_ns(self) -> Option<u64> {
        (self.count >= FEWEST_CALLS).then(|| self.median_ns.saturating_add(self.median_ns / 2))
    }
}

/// Gives each node the path whose calls it is compared with.
#[derive(Clone, Debug, Default)]
pub(super) struct Paths(CallPaths);

impl Paths {
    /// Fills `paths` with the path of each node of `piece`.
    pub(super) fn assign(&mut self, piece: &Piece, paths: &mut Vec<CallPath>) {
        self.0.assign(piece.frame, piece.catalog, paths);
        // Apollo frames of different names may hold the same scopes. The frame's name, as one more
        // step, keeps their paths apart.
        if let Some(frame_name) = piece.frame_name {
            for path in paths {
                *path = self.0.add(Some(*path), frame_name);
            }
        }
    }

    /// The path of a whole Apollo frame, whose time is the sum of its roots.
    pub(super) fn of_summed_frame(&mut self, frame_name: NameId) -> CallPath {
        self.0.add(None, frame_name)
    }
}

/// The busy times of the calls on one path.
#[derive(Debug, Default)]
enum Times {
    #[default]
    None,
    /// Where a log has very many paths, most have a single call. This saves them a distribution.
    One(u64),
    Many(Box<Distribution>),
}

impl Times {
    fn add(&mut self, node: &Node) {
        let mut times = match (std::mem::take(self), node.fold()) {
            (Self::None, None) => {
                *self = Self::One(node.busy_ns());
                return;
            }
            (earlier, _) => earlier.into_distribution(),
        };
        match node.fold() {
            Some(fold) => times.add_fold(fold),
            None => times.add(node.busy_ns()),
        }
        *self = Self::Many(times);
    }

    fn into_distribution(self) -> Box<Distribution> {
        match self {
            Self::None => Box::default(),
            Self::One(ns) => {
                let mut times = Box::<Distribution>::default();
                times.add(ns);
                times
            }
            Self::Many(times) => times,
        }
    }
}

/// The baseline of every path of an input.
#[derive(Debug, Default)]
pub(super) struct Baselines {
    /// By path. [`Baselines::finish`] empties this, and fills `baselines`.
    times: Vec<Times>,
    baselines: Vec<Baseline>,
}

impl Baselines {
    pub(super) fn add(&mut self, path: CallPath, node: &Node) {
        debug_assert!(self.baselines.is_empty(), "a call was added after `finish`");
        if node.calls() > 0 {
            slot(&mut self.times, path.index()).add(node);
        }
    }

    pub(super) fn finish(&mut self) {
        let baseline = |times: Times| {
            let times = times.into_distribution();
            let median_ns = times.percentile(50.0);
            Baseline { count: times.count(), median_ns, is_exact: times.is_exact() }
        };
        self.baselines = std::mem::take(&mut self.times).into_iter().map(baseline).collect();
    }

    pub(super) fn of(&self, path: CallPath) -> Baseline {
        debug_assert!(self.times.is_empty(), "a baseline was read before `finish`");
        self.baselines.get(path.index()).copied().unwrap_or_default()
    }

    /// `point` as a spike, if it is one.
    pub(super) fn spike(&self, point: &Point) -> Option<Spike> {
        let baseline = self.of(point.path);
        (point.busy_ns > baseline.threshold_ns()?)
            .then(|| Spike { point: *point, excess_ns: point.busy_ns - baseline.median_ns })
    }
}
