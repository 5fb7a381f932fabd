//! The first pass: what each name's calls were like, in bounded room per name.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use profiler_log::{Counted, Kind, NameId, Node, Thread, Totals};

use super::extremes::{Extremes, Identity, Point};
use crate::analysis::ancestors::Ancestors;
use crate::input::Piece;

/// The most points that a line of a chart has.
pub(super) const LINE_POINTS: usize = 1500;
/// With more points than this in all, the names that took least time give some up.
const POINTS_HELD: usize = 1 << 18;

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

    /// Where it stands in a table that holds both kinds.
    pub(super) fn index(self) -> usize {
        self.name().index() * 2 + usize::from(matches!(self, Self::Scope(_)))
    }
}

/// Welford's running variance, which stays exact where a sum of squares would cancel.
#[derive(Debug, Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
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
    has_start_times: bool,
}

/// An Apollo frame to which its thread's next root may still add.
#[derive(Debug)]
struct Growing {
    name: NameId,
    scope: NameId,
    thread: Thread,
    has_start_times: bool,
    sum: Node,
}

/// What is known of one group.
#[derive(Debug)]
pub(super) struct Calls {
    pub(super) group: Group,
    /// The name of its first scope, which for an Apollo frame is not the group's.
    pub(super) scope: NameId,
    pub(super) totals: Totals,
    pub(super) extremes: Extremes,
    pub(super) first_ns: u64,
    /// The longest time that one of its scopes, ended or not, was seen to run.
    pub(super) longest_ns: u64,
    /// Its least depth below a root, and the name above it there.
    pub(super) highest: (u32, Option<NameId>),
    spread: Spread,
    limit: usize,
}

impl Calls {
    fn new(group: Group, scope: NameId) -> Self {
        Self {
            group,
            scope,
            totals: Totals::default(),
            extremes: Extremes::default(),
            first_ns: u64::MAX,
            longest_ns: 0,
            highest: (u32::MAX, None),
            spread: Spread::default(),
            limit: LINE_POINTS,
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.totals.times.count()
    }

    /// The sample standard deviation, as aperf gives it.
    pub(super) fn deviation_ns(&self) -> u64 {
        (self.spread.squares / (self.spread.count - 1.0).max(1.0)).sqrt().round() as u64
    }

    fn add(&mut self, origin: Origin, node: &Node, above: Option<NameId>) {
        self.first_ns = self.first_ns.min(node.start_ns);
        if above.is_some() && node.depth < self.highest.0 {
            self.highest = (node.depth, above);
        }
        if node.kind != Kind::Fold {
            self.longest_ns = self.longest_ns.max(node.wall_ns());
        }
        if node.calls() == 0 {
            return;
        }
        self.totals.add(node, Counted::whole(node, origin.thread.measures));
        let Origin { thread, has_start_times } = origin;
        let point = Point {
            at: if has_start_times { node.start_ns } else { self.count() },
            name: self.group.name(),
            busy_ns: node.busy_ns(),
            start_ns: node.start_ns,
            end_ns: node.end_ns,
            folded: node.kind == Kind::Fold,
            identity: Identity::of(thread, node),
            handle: node.detail.as_ref().and_then(|detail| Some((thread.process, detail.id?))),
        };
        let Some(fold) = node.fold() else {
            self.spread.add(point.busy_ns, 1);
            return self.extremes.add(point, self.limit);
        };
        fold.histogram.buckets().for_each(|(ns, count)| self.spread.add(ns, count));
        for busy_ns in [fold.max_ns, fold.min_ns] {
            self.extremes.add(Point { busy_ns, ..point }, self.limit);
        }
    }
}

/// Every group of an input.
#[derive(Debug, Default)]
pub(super) struct Survey {
    groups: Vec<Option<Box<Calls>>>,
    /// From the earliest start to the latest end.
    extent: Option<(u64, u64)>,
    pub(super) frames: u64,
    pub(super) values: u64,
    pub(super) threads: HashSet<u64>,
    nodes_since_rationing: usize,
    /// By thread; `None` where each root counts alone.
    growing: Option<HashMap<u64, Growing>>,
}

impl Survey {
    /// Takes an Apollo frame with several roots for one call of their summed time, as aperf does.
    pub(super) fn summing_roots() -> Self {
        Self { growing: Some(HashMap::new()), ..Self::default() }
    }

    pub(super) fn add(&mut self, piece: &Piece) {
        let origin = Origin { thread: &piece.frame.thread, has_start_times: piece.has_start_times };
        Ancestors::default().walk(&piece.frame.nodes, |_, node, above| {
            let name = piece.catalog.name_of(node.site);
            self.entry(Group::Scope(name), name).add(origin, node, above);
            if node.depth == 1 {
                self.add_root(piece, origin, node);
            }
            self.extend(node.start_ns, node.end_ns);
            self.nodes_since_rationing += 1;
            if self.nodes_since_rationing > POINTS_HELD.max(self.groups.len()) {
                self.ration();
            }
            name
        });
        piece.frame.values.iter().for_each(|value| self.extend(value.at_ns, value.at_ns));
        self.frames += 1;
        self.values += piece.frame.values.len() as u64;
        self.threads.insert(piece.frame.thread.key);
    }

    fn add_root(&mut self, piece: &Piece, origin: Origin, root: &Node) {
        let scope = piece.catalog.name_of(root.site);
        let name = piece.frame_name.unwrap_or(scope);
        let is_apollos = piece.frame_name.is_some() && root.kind == Kind::Call;
        let Some(growing) = self.growing.as_mut().filter(|_| is_apollos) else {
            return self.entry(Group::Frame(name), scope).add(origin, root, None);
        };
        let Origin { thread, has_start_times } = origin;
        if let Some(Growing { sum, .. }) =
            growing.get_mut(&thread.key).filter(|_| piece.continues_frame)
        {
            sum.end_ns = sum.end_ns.saturating_add(root.wall_ns());
        } else {
            let frame =
                Growing { name, scope, thread: thread.clone(), has_start_times, sum: root.clone() };
            growing.insert(thread.key, frame).into_iter().for_each(|grown| self.add_grown(&grown));
        }
    }

    fn add_grown(&mut self, grown: &Growing) {
        let origin = Origin { thread: &grown.thread, has_start_times: grown.has_start_times };
        self.entry(Group::Frame(grown.name), grown.scope).add(origin, &grown.sum, None);
    }

    /// Counts the frames that could still have grown.
    pub(super) fn finish(&mut self) {
        let mut last = Vec::from_iter(self.growing.take().unwrap_or_default().into_values());
        last.sort_by_key(|grown| (grown.sum.start_ns, grown.thread.key));
        last.iter().for_each(|grown| self.add_grown(grown));
    }

    fn entry(&mut self, group: Group, scope: NameId) -> &mut Calls {
        if self.groups.len() <= group.index() {
            self.groups.resize_with(group.index() + 1, || None);
        }
        self.groups[group.index()].get_or_insert_with(|| Calls::new(group, scope).into())
    }

    fn extend(&mut self, start_ns: u64, end_ns: u64) {
        let (from, to) = self.extent.unwrap_or((start_ns, end_ns));
        self.extent = Some((from.min(start_ns), to.max(end_ns)));
    }

    fn ration(&mut self) {
        self.nodes_since_rationing = 0;
        if self.all().map(|calls| calls.extremes.points().len()).sum::<usize>() > POINTS_HELD {
            let mut ranked: Vec<_> = self.groups.iter_mut().flatten().collect();
            ranked.sort_by_key(|calls| Reverse(calls.totals.total_ns));
            for (rank, calls) in ranked.into_iter().enumerate() {
                calls.limit = (30 * LINE_POINTS / (rank + 1)).clamp(3, LINE_POINTS);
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

    /// The groups of scopes, those that took most time first.
    pub(super) fn scopes_by_time(&self) -> Vec<&Calls> {
        let mut scopes: Vec<_> =
            self.all().filter(|c| matches!(c.group, Group::Scope(_))).collect();
        scopes.sort_by_key(|calls| Reverse(calls.totals.total_ns));
        scopes
    }

    pub(super) fn extent(&self) -> (u64, u64) {
        self.extent.unwrap_or_default()
    }
}
