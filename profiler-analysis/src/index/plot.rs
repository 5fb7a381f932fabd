//! What pictures need of each group besides its totals, in bounded memory.

use profiler_log::{Distribution, Kind, NameId, Node, Thread};

use super::extremes::Extremes;
use super::point::{Group, Origin, Point};

/// The most points that a line of a chart has.
pub const LINE_POINTS: usize = 1500;
/// The most points that the report has of a scope which is no line of its first chart.
pub const SCOPE_POINTS: usize = 600;

/// Sums from which a deviation follows. As integers they stay exact where floats would cancel.
#[derive(Clone, Debug, Default)]
struct Moments {
    count: u64,
    sum: u64,
    squares: u128,
}

impl Moments {
    #[inline(always)]
    fn add(&mut self, ns: u64, count: u64) {
        self.count = self.count.saturating_add(count);
        self.sum = self.sum.saturating_add(ns.saturating_mul(count));
        self.squares =
            self.squares.saturating_add(u128::from(ns).pow(2).saturating_mul(count.into()));
    }

    /// The sample standard deviation, as aperf gives it.
    fn deviation_ns(&self) -> u64 {
        let of_mean = u128::from(self.sum).pow(2) / u128::from(self.count.max(1));
        (self.squares.saturating_sub(of_mean) as f64 / (self.count.max(2) - 1) as f64)
            .sqrt()
            .round() as u64
    }
}

#[derive(Clone, Debug)]
pub struct Plot {
    pub group: Group,
    /// The name of the group's first scope. For an Apollo frame it differs from the group's name.
    pub scope: NameId,
    pub extremes: Extremes,
    /// The extremes by wall time, of the futures that waited. Their points' times are wall times.
    pub latencies: Option<Box<Extremes>>,
    /// The earliest start and the latest end of the group's scopes.
    pub(crate) first_ns: u64,
    pub(crate) last_ns: u64,
    /// The longest time that one of the group's scopes, ended or not, was seen to run.
    pub(crate) longest_ns: u64,
    /// The scope that called this name nearest to a root. `None` if its scopes are all roots.
    pub(crate) caller: Option<NameId>,
    pub(super) called_at_depth: u32,
    moments: Moments,
}

impl Plot {
    pub(super) fn new(group: Group, scope: NameId) -> Self {
        let (extremes, moments) = (Extremes::new(LINE_POINTS), Moments::default());
        let (first_ns, called_at_depth) = (u64::MAX, u32::MAX);
        Self {
            group,
            scope,
            extremes,
            latencies: None,
            first_ns,
            last_ns: 0,
            longest_ns: 0,
            caller: None,
            called_at_depth,
            moments,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, node: &Node, thread: &Thread, origin: impl Fn() -> Origin) {
        self.first_ns = self.first_ns.min(node.start_ns);
        self.last_ns = self.last_ns.max(node.end_ns);
        if node.kind != Kind::Fold {
            self.longest_ns = self.longest_ns.max(node.end_ns - node.start_ns);
        }
        if node.kind == Kind::Call {
            self.moments.add(node.busy_ns(), 1);
            if !self.extremes.would_drop(node.start_ns, node.busy_ns()) {
                self.add_point(node, thread, origin(), node.busy_ns());
            }
        // An estimate is not drawn as if it had been measured.
        } else if let Some(fold) = node.fold().filter(|fold| fold.count > 0 && !fold.is_untimed) {
            fold.histogram.buckets().for_each(|(ns, count)| self.moments.add(ns, count));
            self.add_point(node, thread, origin(), fold.max_ns);
        }
        if node.detail.is_some() && node.wall_ns() != node.busy_ns() {
            self.add_latency(node, thread, origin());
        }
    }

    #[inline(never)]
    fn add_latency(&mut self, node: &Node, thread: &Thread, origin: Origin) {
        let wall_ns = match node.fold() {
            Some(fold) => fold.wall_times.as_ref().map(|times| times.max_ns),
            None => (node.kind == Kind::Call).then(|| node.wall_ns()),
        };
        let latencies = self.latencies.get_or_insert_with(|| Extremes::new(SCOPE_POINTS).into());
        if let Some(ns) = wall_ns.filter(|ns| !latencies.would_drop(node.start_ns, *ns)) {
            latencies.add(Point::new(node, thread, origin, ns));
        }
    }

    /// The plot's samples: one by busy time, and for futures one by wall time.
    pub(super) fn samples(&mut self) -> impl Iterator<Item = &mut Extremes> {
        [&mut self.extremes].into_iter().chain(self.latencies.as_deref_mut())
    }

    pub(super) fn deviation_ns(&self) -> u64 {
        self.moments.deviation_ns()
    }

    #[inline(never)]
    fn add_point(&mut self, node: &Node, thread: &Thread, origin: Origin, busy_ns: u64) {
        let at = if origin.has_start_times { node.start_ns } else { self.moments.count };
        self.extremes.add(Point {
            at,
            name: self.group.name(),
            ..Point::new(node, thread, origin, busy_ns)
        });
    }
}

/// The deviation of any `times`, to the precision of their buckets.
pub fn deviation_of(times: &Distribution) -> u64 {
    let mut moments = Moments::default();
    times.sorted().into_iter().for_each(|(ns, count)| moments.add(ns, count));
    moments.deviation_ns()
}
