//! The first pass: the figures and the longest and shortest calls of each name, in bounded memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use profiler_analysis::index::ancestors::Ancestors;
use profiler_analysis::index::call_key::CallKey;
use profiler_analysis::index::call_paths::CallPath;
use profiler_analysis::input::Piece;
use profiler_log::{Distribution, Kind, NameId, Node, Thread};

use super::extremes::{Extremes, Point};
use super::spikes::{Baselines, Paths, Spike};

/// The most points that a line of a chart has.
pub(super) const LINE_POINTS: usize = 1500;
/// With more points than this in all, the names that took least time give some up.
const POINTS_HELD: usize = 1 << 18;
/// This many groups then keep all their points. Below them, the limit falls with the rank.
const WHOLE_LINES: usize = 30;

/// Calls that are plotted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Group {
    /// The roots of the frames of this name.
    Frame(NameId),
    /// The scopes of this name, at any depth.
    Scope(NameId),
}

impl Group {
    pub(super) fn name(self) -> NameId {
        let (Self::Frame(name) | Self::Scope(name)) = self;
        name
    }

    /// The group's index in a table that holds both kinds of group.
    fn index(self) -> usize {
        self.name().index() * 2 + usize::from(matches!(self, Self::Scope(_)))
    }
}

/// Welford's running variance, which stays exact where a sum of squares would cancel.
#[derive(Debug, Default)]
struct Variance {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Variance {
    fn add(&mut self, ns: u64, count: u64) {
        let (offset, count) = (ns as f64 - self.mean, count as f64);
        self.count += count;
        self.mean += offset * count / self.count;
        self.squares += count * offset * (ns as f64 - self.mean);
    }
}

/// Where a node comes from.
#[derive(Clone, Copy)]
struct Origin<'a> {
    thread: &'a Thread,
    path: CallPath,
    has_start_times: bool,
}

/// An Apollo frame to which its thread's next root may still add.
#[derive(Debug)]
struct OpenFrame {
    name: NameId,
    first_root: NameId,
    thread: Thread,
    has_start_times: bool,
    /// The first root, lengthened by the time of each later root.
    sum: Node,
}

/// The place nearest to a root at which a name was called by another scope.
#[derive(Clone, Copy, Debug)]
pub(super) struct Caller {
    pub(super) name: NameId,
    /// The depth of the scope that was called.
    depth: u32,
}

/// What is known of one group.
#[derive(Debug)]
pub(super) struct Calls {
    pub(super) group: Group,
    /// The name of the group's first scope. For an Apollo frame it differs from the group's name.
    pub(super) scope: NameId,
    /// The busy times of the ended calls.
    pub(super) times: Distribution,
    pub(super) extremes: Extremes,
    /// The earliest start and the latest end of the group's scopes.
    pub(super) first_ns: u64,
    pub(super) last_ns: u64,
    /// The longest time that one of the group's scopes, ended or not, was seen to run.
    pub(super) longest_ns: u64,
    /// `None` if the group's scopes are all roots.
    pub(super) caller: Option<Caller>,
    /// The key of the thread that ran all of the group's scopes, or `None` if several threads did.
    pub(super) only_thread: Option<u64>,
    variance: Variance,
    /// The slowest call on each path, because `extremes` may drop the spike of a quick path.
    /// This stays empty while all calls share one path, whose slowest call `extremes` has.
    slowest_by_path: BTreeMap<CallPath, Point>,
    /// How many points `extremes` may keep.
    limit: usize,
}

impl Calls {
    fn new(group: Group, scope: NameId, thread: &Thread) -> Self {
        Self {
            group,
            scope,
            times: Distribution::default(),
            extremes: Extremes::default(),
            first_ns: u64::MAX,
            last_ns: 0,
            longest_ns: 0,
            caller: None,
            only_thread: Some(thread.key),
            variance: Variance::default(),
            slowest_by_path: BTreeMap::new(),
            limit: LINE_POINTS,
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.times.count()
    }

    /// The sample standard deviation, as aperf gives it.
    pub(super) fn deviation_ns(&self) -> u64 {
        (self.variance.squares / (self.variance.count - 1.0).max(1.0)).sqrt().round() as u64
    }

    fn add(&mut self, origin: Origin, node: &Node, caller: Option<NameId>) {
        let Origin { thread, path, has_start_times } = origin;
        self.first_ns = self.first_ns.min(node.start_ns);
        self.last_ns = self.last_ns.max(node.end_ns);
        self.only_thread = self.only_thread.filter(|key| *key == thread.key);
        if let Some(name) = caller
            && self.caller.is_none_or(|known| node.depth < known.depth)
        {
            self.caller = Some(Caller { name, depth: node.depth });
        }
        if node.kind != Kind::Fold {
            self.longest_ns = self.longest_ns.max(node.wall_ns());
        }
        // An estimate is not drawn as if it had been measured.
        if node.calls() == node.untimed_calls() {
            return;
        }
        match node.fold() {
            Some(fold) => self.times.add_fold(fold),
            None => self.times.add(node.busy_ns()),
        }
        let point = Point {
            at: if has_start_times { node.start_ns } else { self.count() },
            name: self.group.name(),
            path,
            busy_ns: node.busy_ns(),
            start_ns: node.start_ns,
            end_ns: node.end_ns,
            folded: node.kind == Kind::Fold,
            key: CallKey::of(thread, node),
            key_as_parent: CallKey::as_parent(thread, node),
        };
        let Some(fold) = node.fold() else {
            self.variance.add(point.busy_ns, 1);
            return self.add_point(point);
        };
        for (ns, count) in fold.histogram.buckets() {
            self.variance.add(ns, count);
        }
        for busy_ns in [fold.max_ns, fold.min_ns] {
            self.add_point(Point { busy_ns, ..point });
        }
    }

    fn add_point(&mut self, point: Point) {
        let is_second_path = self.slowest_by_path.is_empty()
            && self.extremes.points().first().is_some_and(|earlier| earlier.path != point.path);
        if is_second_path {
            let earlier = self.extremes.slowest(1);
            self.slowest_by_path.extend(earlier.into_iter().map(|point| (point.path, point)));
        }
        if !self.slowest_by_path.is_empty() {
            let slowest = self.slowest_by_path.entry(point.path).or_insert(point);
            if point.busy_ns > slowest.busy_ns {
                *slowest = point;
            }
        }
        self.extremes.add(point, self.limit);
    }
}

/// Every group of an input.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// By [`Group::index`].
    groups: Vec<Option<Box<Calls>>>,
    pub(super) paths: Paths,
    pub(super) baselines: Baselines,
    /// The earliest start and the latest end, or `None` before the first scope or value.
    extent: Option<(u64, u64)>,
    /// How many frames and values were read.
    pub(super) frames: u64,
    pub(super) values: u64,
    /// The key of each thread.
    pub(super) threads: HashSet<u64>,
    nodes_since_limit_check: usize,
    /// By the thread's key. `None` unless the roots of an Apollo frame are to be summed.
    open_frames: Option<HashMap<u64, OpenFrame>>,
}

impl Survey {
    /// Takes an Apollo frame with several roots for one call of their summed time, as aperf does.
    pub(super) fn summing_roots() -> Self {
        Self { open_frames: Some(HashMap::new()), ..Self::default() }
    }

    pub(super) fn add(&mut self, piece: &Piece) {
        let (thread, has_start_times) = (&piece.frame.thread, piece.has_start_times);
        let mut paths = Vec::with_capacity(piece.frame.nodes.len());
        self.paths.assign(piece, &mut paths);
        Ancestors::default().walk(&piece.frame.nodes, |index, node, caller| {
            let name = piece.catalog.name_of(node.site);
            let origin = Origin { thread, path: paths[index], has_start_times };
            self.baselines.add(origin.path, node);
            self.entry(Group::Scope(name), name, thread).add(origin, node, caller);
            if node.depth == 1 {
                self.add_root(piece, origin, node);
            }
            self.widen_extent(node.start_ns, node.end_ns);
            self.nodes_since_limit_check += 1;
            if self.nodes_since_limit_check > POINTS_HELD.max(self.groups.len()) {
                self.limit_points();
            }
            name
        });
        for value in &piece.frame.values {
            self.widen_extent(value.at_ns, value.at_ns);
        }
        self.frames += 1;
        self.values += piece.frame.values.len() as u64;
        self.threads.insert(thread.key);
    }

    fn add_root(&mut self, piece: &Piece, origin: Origin, root: &Node) {
        let Origin { thread, has_start_times, .. } = origin;
        let first_root = piece.catalog.name_of(root.site);
        let name = piece.frame_name.unwrap_or(first_root);
        let is_in_apollo_frame = piece.frame_name.is_some() && root.kind == Kind::Call;
        let Some(open_frames) = self.open_frames.as_mut().filter(|_| is_in_apollo_frame) else {
            return self.entry(Group::Frame(name), first_root, thread).add(origin, root, None);
        };
        if piece.continues_frame
            && let Some(OpenFrame { sum, .. }) = open_frames.get_mut(&thread.key)
        {
            sum.end_ns = sum.end_ns.saturating_add(root.wall_ns());
            return;
        }
        let (thread, sum) = (thread.clone(), root.clone());
        let frame = OpenFrame { name, first_root, thread, has_start_times, sum };
        if let Some(previous) = open_frames.insert(frame.thread.key, frame) {
            self.close_frame(&previous);
        }
    }

    fn close_frame(&mut self, frame: &OpenFrame) {
        let OpenFrame { name, first_root, ref thread, has_start_times, ref sum } = *frame;
        let origin = Origin { thread, path: self.paths.of_summed_frame(name), has_start_times };
        self.baselines.add(origin.path, sum);
        self.entry(Group::Frame(name), first_root, thread).add(origin, sum, None);
    }

    /// Ends the pass: counts the Apollo frames that are still open, and works out the baselines.
    pub(super) fn finish(&mut self) {
        let mut last = Vec::from_iter(self.open_frames.take().unwrap_or_default().into_values());
        last.sort_by_key(|frame| (frame.sum.start_ns, frame.thread.key));
        for frame in &last {
            self.close_frame(frame);
        }
        self.baselines.finish();
    }

    fn entry(&mut self, group: Group, scope: NameId, thread: &Thread) -> &mut Calls {
        if self.groups.len() <= group.index() {
            self.groups.resize_with(group.index() + 1, || None);
        }
        self.groups[group.index()].get_or_insert_with(|| Calls::new(group, scope, thread).into())
    }

    fn widen_extent(&mut self, start_ns: u64, end_ns: u64) {
        let (from, to) = self.extent.unwrap_or((start_ns, end_ns));
        self.extent = Some((from.min(start_ns), to.max(end_ns)));
    }

    /// Lowers the groups' limits if together they hold more than [`POINTS_HELD`] points.
    fn limit_points(&mut self) {
        self.nodes_since_limit_check = 0;
        if self.all().map(|calls| calls.extremes.points().len()).sum::<usize>() > POINTS_HELD {
            let mut ranked: Vec<_> = self.groups.iter_mut().flatten().collect();
            ranked.sort_by_key(|calls| Reverse(calls.times.sum()));
            for (rank, calls) in ranked.into_iter().enumerate() {
                calls.limit = (WHOLE_LINES * LINE_POINTS / (rank + 1)).clamp(3, LINE_POINTS);
                calls.extremes.thin_to(calls.limit);
            }
        }
    }

    pub(super) fn get(&self, group: Group) -> Option<&Calls> {
        self.groups.get(group.index())?.as_deref()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Calls> {
        self.groups.iter().flatten().map(|calls| &**calls)
    }

    /// The [`Group::Scope`]s, which between them hold each call once.
    pub(super) fn scopes(&self) -> impl Iterator<Item = &Calls> {
        self.all().filter(|calls| matches!(calls.group, Group::Scope(_)))
    }

    /// The [`Group::Frame`]s.
    pub(super) fn frame_groups(&self) -> impl Iterator<Item = &Calls> {
        self.all().filter(|calls| matches!(calls.group, Group::Frame(_)))
    }

    /// The [`Group::Scope`]s, starting with the one that took most time.
    pub(super) fn scopes_by_time(&self) -> Vec<&Calls> {
        let mut scopes = Vec::from_iter(self.scopes());
        scopes.sort_by_key(|calls| Reverse(calls.times.sum()));
        scopes
    }

    /// At most `most` spikes among the calls of `groups`, the worst first.
    pub(super) fn worst_spikes(&self, groups: &[&Calls], most: usize) -> Vec<Spike> {
        let points = groups
            .iter()
            .flat_map(|calls| calls.extremes.points().iter().chain(calls.slowest_by_path.values()));
        let mut spikes = Vec::from_iter(points.filter_map(|point| self.baselines.spike(point)));
        spikes.sort_by_key(|spike| (Reverse(spike.excess_ns), spike.point.at));
        let mut seen = HashSet::new();
        spikes.into_iter().filter(|spike| seen.insert(spike.point.key)).take(most).collect()
    }

    /// The earliest start and the latest end of what passed the filters.
    pub(super) fn extent(&self) -> (u64, u64) {
        self.extent.unwrap_or_default()
    }
}
