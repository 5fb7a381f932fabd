//! What the calls on each path usually take. A *spike* is a call that is slow compared with that.
//!
//! A name says too little. A thread pool's `job` may always take 5 ms for one caller and 30 µs for
//! another, and neither is a spike.

use foldhash::HashMap;
use profiler_log::{Catalog, Distribution, Kind, NameId, Node, Thread};

use super::call::Clock;
use super::point::{Group, Origin, Point, Shape, Spot};
use super::tree::{is_recursive, last_name};
use crate::dense::slot;
use crate::input::Piece;

/// With fewer calls than this, nobody can tell which of them are the usual ones.
const FEWEST_CALLS: u64 = 3;
/// A scope that has not ended hangs only if it has more extra time than this.
const LEAST_HANG_NS: u64 = 10_000_000;

/// A table with an entry for each spot.
#[derive(Debug, Default)]
pub(crate) struct BySpot<T> {
    by_path: Vec<T>,
    in_apollo_frames: HashMap<Spot, T>,
}

impl<T: Default> BySpot<T> {
    #[inline(always)]
    pub(crate) fn get(&self, spot: Spot) -> Option<&T> {
        match spot.frame_name {
            None => self.by_path.get(spot.path.index()),
            Some(_) => self.in_apollo_frames.get(&spot),
        }
    }

    #[inline(always)]
    pub(crate) fn entry(&mut self, spot: Spot) -> &mut T {
        match spot.frame_name {
            None => slot(&mut self.by_path, spot.path.index()),
            Some(_) => self.in_apollo_frames.entry(spot).or_default(),
        }
    }
}

/// The calls on one spot.
#[derive(Debug, Default)]
struct Sample {
    /// `None` until the second call. Where a log has very many paths, most have only one.
    times: Option<Box<Distribution>>,
    longest_ns: Option<u64>,
    /// The longest call, if it is to be plotted. A plot may drop the spike of a quick path.
    longest: Option<Box<Point>>,
    /// Whether that call was a root on its thread.
    is_root: bool,
}

impl Sample {
    fn into_times(self) -> Box<Distribution> {
        self.times.unwrap_or_else(|| {
            let mut times = Box::<Distribution>::default();
            self.longest_ns.into_iter().for_each(|ns| times.add(ns));
            times
        })
    }

    /// Returns whether `node` has the longest call so far.
    #[inline(always)]
    fn add(&mut self, node: &Node, thread: &Thread, clock: Clock) -> bool {
        let ns = match &mut self.times {
            Some(times) => clock.add_to(times, node, thread),
            None => self.add_early(node, thread, clock),
        };
        let is_longest = ns > self.longest_ns;
        if is_longest {
            self.longest_ns = ns;
        }
        is_longest
    }

    #[cold]
    fn add_early(&mut self, node: &Node, thread: &Thread, clock: Clock) -> Option<u64> {
        match node.kind {
            Kind::Call if self.longest_ns.is_none() => clock.of(node, thread),
            _ if node.calls() == 0 => None,
            _ => {
                let first = Self { longest_ns: self.longest_ns, ..Self::default() };
                clock.add_to(self.times.insert(first.into_times()), node, thread)
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct UsualTimes(BySpot<Sample>);

impl UsualTimes {
    #[inline(never)]
    pub(super) fn add(&mut self, piece: Piece<'_>, clock: Clock, plots: bool) {
        let thread = &piece.frame.thread;
        for (index, node) in piece.frame.nodes.iter().enumerate() {
            let sample = self.0.entry(Spot::of(piece, index));
            if sample.add(node, thread, clock) && plots && piece.context.has_start_times {
                let ns = node.fold().map_or(node.busy_ns(), |fold| fold.max_ns);
                sample.is_root = node.depth == 1;
                sample.longest =
                    Some(Point::new(node, thread, Origin::of(piece, index), ns).into());
            }
        }
    }

    pub(super) fn add_summed(&mut self, spot: Spot, call: &Node) {
        self.0.entry(spot).add(call, &Thread::default(), Clock::Busy);
    }

    pub(super) fn finish(self, catalog: &Catalog) -> Baselines {
        let BySpot { by_path, in_apollo_frames } = self.0;
        let own = catalog.paths().map(|path| Spot { path, frame_name: None }).zip(by_path);
        let recursive = catalog.paths().filter(|path| is_recursive(*path, catalog));
        let mut outermost = HashMap::from_iter(
            recursive.map(|it| (last_name(it, catalog), Distribution::default())),
        );
        let mut baselines = Baselines::default();
        for (spot, mut sample) in own.chain(in_apollo_frames) {
            let (longest, is_root, times) =
                (sample.longest.take(), sample.is_root, sample.into_times());
            *baselines.by_spot.entry(spot) = Baseline::of(&times);
            if let Some(point) = longest.filter(|point| baselines.spike(point).is_some()) {
                let frame = is_root.then(|| Group::Frame(spot.frame_name.unwrap_or(point.name)));
                for group in frame.into_iter().chain([Group::Scope(point.name)]) {
                    baselines
                        .longest_spikes
                        .entry(group)
                        .or_default()
                        .push(Point { name: group.name(), ..*point });
                }
            }
            if let Some(of_name) =
                catalog.last_step(spot.path).and_then(|(_, name)| outermost.get_mut(&name))
                && !is_recursive(spot.path, catalog)
            {
                of_name.merge(&times);
            }
        }
        let medians =
            outermost.into_iter().map(|(name, it)| (name, (it.count(), it.percentile(50.0))));
        Baselines { outermost: medians.collect(), ..baselines }
    }
}

/// A call that is slow for its path.
#[derive(Clone, Copy, Debug)]
pub struct Spike {
    pub point: Point,
    /// How much longer it took than the median of its path. Spikes are ranked by this.
    pub excess_ns: u64,
}

/// What the calls on one path usually take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baseline {
    pub count: u64,
    pub median_ns: u64,
    /// Whether the median is exact, rather than within 1%.
    pub is_exact: bool,
}

impl Baseline {
    pub(crate) fn of(times: &Distribution) -> Self {
        Self { count: times.count(), median_ns: times.percentile(50.0), is_exact: times.is_exact() }
    }

    /// Calls that take longer than this, 1.5 times the median, are spikes. `None` if the path has
    /// too few calls to tell.
    pub fn threshold_ns(self) -> Option<u64> {
        (self.count >= FEWEST_CALLS).then(|| self.median_ns.saturating_add(self.median_ns / 2))
    }

    /// The extra time of a scope that has been open for `age_ns`, if that makes it a hang.
    pub fn overdue_ns(self, age_ns: u64) -> Option<u64> {
        age_ns.checked_sub(self.median_ns).filter(|ns| *ns > LEAST_HANG_NS.max(self.median_ns / 2))
    }
}

/// The baseline of every path of an input.
#[derive(Debug, Default)]
pub struct Baselines {
    by_spot: BySpot<Baseline>,
    /// The longest call of each path that has a spike.
    pub(crate) longest_spikes: HashMap<Group, Vec<Point>>,
    /// For each name that recurses, the number and the median of the calls that lie in no other.
    pub(crate) outermost: HashMap<NameId, (u64, u64)>,
}

impl Baselines {
    #[inline(always)]
    pub fn of(&self, spot: Spot) -> Baseline {
        self.by_spot.get(spot).copied().unwrap_or_default()
    }

    /// `point` as a spike, if it is one.
    pub fn spike(&self, point: &Point) -> Option<Spike> {
        let baseline = self.of(point.spot);
        let excess_ns = match point.shape {
            Shape::Unended => baseline.overdue_ns(point.busy_ns)?,
            _ if point.busy_ns > baseline.threshold_ns()? => point.busy_ns - baseline.median_ns,
            _ => return None,
        };
        Some(Spike { point: *point, excess_ns })
    }
}
