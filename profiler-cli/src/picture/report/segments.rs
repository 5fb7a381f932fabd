//! The timeline's part of the page's data.

use std::collections::HashMap;

use profiler_analysis::index::call_key::CallKey;
use profiler_log::{Kind, SiteId, printable};

use super::data::{Indexer, Names};
use super::room::Room;
use super::rows::{BaselineRow, CellRow, SegmentRow, SiteRow, or_minus_one};
use super::shape::{Allocated, Extra, Fold, Future, Timeline, is_default};
use crate::picture::cut;
use crate::picture::series::Surveyed;
use crate::picture::shortlist::{Priority, Segment, Shortlist, stretch_of};
use crate::picture::states::{self, StateShares};

/// Returns the timeline, and how many values it leaves out.
pub(super) fn timeline(
    surveyed: &Surveyed,
    shortlist: &Shortlist,
    names: &mut Names,
    room: Room,
) -> (Timeline, u64) {
    let segments = shortlist.segments();
    let relations = Relations::new(&segments);
    let with_values = whose_values_fit(&segments, room.values());
    let (mut sites, mut threads, mut futures) =
        (Indexer::default(), Indexer::default(), Indexer::default());
    let mut paths = Indexer::default();
    let mut thinned_values = surveyed.survey.values;
    let rows = segments.iter().enumerate().map(|(index, segment)| {
        let Segment { node, thread, .. } = segment;
        let mut extra = marks_of(segment);
        extra.future = node.future().filter(|_| node.fold().is_none()).map(|future| Future {
            id: futures.index(CallKey::of(thread, node)),
            polls: future.polls,
            busy: future.busy_ns,
            began: surveyed.since_origin(node.start_ns),
        });
        let parent =
            CallKey::of_parent(thread, node).and_then(|key| relations.by_key_as_parent.get(&key));
        extra.link = node.link().map(|_| or_minus_one(parent.copied()));
        let values = if with_values[index] { segment.values.as_slice() } else { &[] };
        extra.values =
            values.iter().map(|(name, datum)| (names.index(*name), datum.to_string())).collect();
        thinned_values = thinned_values.saturating_sub(values.len() as u64);
        extra.thinned_values =
            segment.thinned_values + (segment.values.len() - values.len()) as u64;
        extra.thinned_children = segment.children.saturating_sub(relations.kept_children[index]);
        let (start_ns, end_ns) = stretch_of(node);
        let allocated = node.local_usage(thread.measures).allocated().filter(|it| it.count > 0);
        extra.allocated = allocated.map(|it| Allocated { count: it.count, bytes: it.bytes });
        extra.holder = segment.holder_label();
        SegmentRow {
            site: sites.index(node.site),
            thread: threads.index(segment.lane),
            depth: segment.depth,
            start: surveyed.since_origin(start_ns),
            length: end_ns - start_ns,
            self_ns: node.self_ns,
            parent: relations.parents[index],
            series: segment.series,
            baseline: segment.path.map(|path| paths.index(path)),
            states: StateShares::of(segment),
            extra: (!is_default(&extra)).then(|| extra.into()),
        }
    });
    let rows = rows.collect();

    let cells = shortlist.cells.sorted().into_iter().map(|cell| CellRow {
        name: names.index(cell.name),
        thread: threads.index(cell.lane),
        depth: cell.depth,
        start: surveyed.since_origin(cell.start_ns),
        length: cell.end_ns - cell.start_ns,
        count: cell.count,
        longest: cell.longest_ns,
    });
    let cells = cells.collect();
    let baselines = paths.keys.iter().map(|path| {
        let baseline = surveyed.survey.baselines.of(*path);
        BaselineRow {
            count: baseline.count,
            median: baseline.median_ns,
            exact: baseline.is_exact,
            spike_above: baseline.threshold_ns(),
        }
    });
    let timeline = Timeline {
        segments: rows,
        cells,
        states_note: states::unknown_note(segments),
        threads: threads.keys.iter().map(|key| shortlist.thread_label(*key)).collect(),
        sites: sites.keys.iter().map(|site| site_row(*site, surveyed, names)).collect(),
        baselines: baselines.collect(),
    };
    (timeline, thinned_values)
}

fn site_row(site: SiteId, surveyed: &Surveyed, names: &mut Names) -> SiteRow {
    const LONGEST_SOURCE: usize = 200;
    let site = surveyed.run.catalog.site(site);
    let source =
        if site.file.is_empty() { String::new() } else { format!("{}:{}", site.file, site.line) };
    SiteRow { name: names.index(site.name), source: cut(&printable(&source), LONGEST_SOURCE) }
}

/// Which of the kept segments belong together. Segments are known by their index in the page's data.
struct Relations {
    /// For each segment, the segment around it, if that was kept.
    parents: Vec<Option<usize>>,
    /// For each segment, how many of its children were kept.
    kept_children: Vec<u64>,
    /// The segments that work given `parent =` can refer to.
    by_key_as_parent: HashMap<CallKey, usize>,
}

impl Relations {
    fn new(segments: &[&Segment]) -> Self {
        let by_id: HashMap<u64, usize> =
            segments.iter().map(|segment| segment.id).zip(0..).collect();
        let parents =
            Vec::from_iter(segments.iter().map(|segment| by_id.get(&segment.parent?).copied()));
        let mut kept_children = vec![0; segments.len()];
        for &parent in parents.iter().flatten() {
            kept_children[parent] += 1;
        }
        let by_key_as_parent = segments.iter().enumerate().filter_map(|(index, segment)| {
            Some((CallKey::as_parent(&segment.thread, &segment.node)?, index))
        });
        Self { parents, kept_children, by_key_as_parent: by_key_as_parent.collect() }
    }
}

/// For each segment, whether the page has room for its values. At most `room` values are kept. The
/// slowest frames may take up to half of that first.
fn whose_values_fit(segments: &[&Segment], room: usize) -> Vec<bool> {
    let (mut fits, mut used) = (vec![false; segments.len()], 0);
    let mut fill = |limit: usize, priority: fn(Priority) -> f64| {
        let mut order: Vec<usize> = (0..segments.len()).filter(|&index| !fits[index]).collect();
        order.sort_by(|&a, &b| {
            priority(segments[b].priority).total_cmp(&priority(segments[a].priority))
        });
        for index in order {
            fits[index] = used + segments[index].values.len() <= limit;
            used += if fits[index] { segments[index].values.len() } else { 0 };
        }
    };
    fill(room / 2, |priority| priority.reserved);
    fill(room, |priority| priority.general);
    fits
}

/// The kind and the flags in which a segment differs from a plain call.
fn marks_of(Segment { node, is_value, number, .. }: &Segment) -> Extra {
    let kind = match node.kind {
        _ if *is_value => "value",
        Kind::Poll => "poll",
        Kind::Fold => "fold",
        Kind::Open => "open",
        Kind::Unfinished => "unfinished",
        _ => "",
    };
    let fold = node.fold().map(|fold| Fold {
        count: fold.count,
        total: fold.total_ns,
        min: fold.min_ns,
        max: fold.max_ns,
    });
    let (panicked, cancelled) = (node.panicked, node.cancelled);
    Extra { kind, fold, panicked, cancelled, number: *number, ..Extra::default() }
}
