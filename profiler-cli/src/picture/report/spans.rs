//! The timeline's part of the page's data.

use std::collections::HashMap;

use profiler_log::{Kind, Link, printable};

use super::data::{Listed, Names};
use super::shape::{Extra, Fold, Future, SpanRow, Timeline, is_default};
use crate::picture::cut;
use crate::picture::pool::{Pool, Span, Worth, stretch_of};
use crate::picture::series::Surveyed;

/// Also returns how many values were thinned out.
pub(super) fn timeline(
    surveyed: &Surveyed,
    pool: &Pool,
    names: &mut Names,
    room: usize,
) -> (Timeline, u64) {
    let spans = pool.spans();
    let relations = Relations::new(&spans);
    let with_values = whose_values_fit(&spans, room / 2);
    let (mut sites, mut threads, mut futures) =
        (Listed::default(), Listed::default(), Listed::default());
    let mut thinned_values = surveyed.survey.values;
    let rows = spans.iter().enumerate().map(|(index, span)| {
        let Span { node, thread, .. } = span;
        let mut extra = marks_of(span);
        extra.future = node.future().filter(|_| node.fold().is_none()).map(|future| Future {
            id: futures.index((thread.process, future.id)),
            polls: future.polls,
            busy: future.busy_ns,
            began: surveyed.since_origin(node.start_ns),
        });
        let parent = |link: &Link| relations.by_handle.get(&(thread.process, link.parent_id));
        extra.link = node.link().map(|link| or_minus_one(parent(link).copied()));
        let values = if with_values[index] { span.values.as_slice() } else { &[] };
        extra.values =
            values.iter().map(|(name, datum)| (names.index(*name), datum.to_string())).collect();
        thinned_values = thinned_values.saturating_sub(values.len() as u64);
        extra.thinned_values = span.thinned_values + (span.values.len() - values.len()) as u64;
        extra.thinned_children = span.children.saturating_sub(relations.kept_children[index]);
        let (start_ns, end_ns) = stretch_of(node);
        SpanRow(
            sites.index(node.site),
            threads.index(span.lane),
            span.depth,
            surveyed.since_origin(start_ns),
            end_ns - start_ns,
            node.self_ns,
            or_minus_one(relations.parents[index]),
            or_minus_one(span.series),
            (!is_default(&extra)).then(|| extra.into()),
        )
    });
    let rows = rows.collect();

    let cells = pool.cells.sorted().into_iter().take(room / 5).map(|cell| {
        let (name, thread) = (names.index(cell.name), threads.index(cell.lane));
        let (start, length) = (surveyed.since_origin(cell.start_ns), cell.end_ns - cell.start_ns);
        (name, thread, cell.depth, start, length, cell.count, cell.longest_ns)
    });
    let cells = cells.collect();
    let threads = threads.keys.iter().map(|key| pool.thread_label(*key)).collect();
    let sites = sites.keys.iter().map(|site| {
        let site = surveyed.run.catalog.site(*site);
        let source = if site.file.is_empty() {
            String::new()
        } else {
            format!("{}:{}", site.file, site.line)
        };
        (names.index(site.name), cut(&printable(&source), 200))
    });
    (Timeline { spans: rows, cells, threads, sites: sites.collect() }, thinned_values)
}

/// How the kept spans hang together, by their indices.
struct Relations {
    parents: Vec<Option<usize>>,
    kept_children: Vec<u64>,
    /// By process and id, the scopes that linked work can name.
    by_handle: HashMap<(u32, u64), usize>,
}

impl Relations {
    fn new(spans: &[&Span]) -> Self {
        let by_id: HashMap<u64, usize> = spans.iter().map(|span| span.id).zip(0..).collect();
        let parents = Vec::from_iter(spans.iter().map(|span| by_id.get(&span.parent?).copied()));
        let mut kept_children = vec![0; spans.len()];
        parents.iter().flatten().for_each(|&parent| kept_children[parent] += 1);
        let by_handle = spans.iter().enumerate().filter_map(|(index, span)| {
            Some(((span.thread.process, span.node.detail.as_ref()?.id?), index))
        });
        Self { parents, kept_children, by_handle: by_handle.collect() }
    }
}

/// Half of `room` goes to the slowest frames first, and the rest by general worth.
fn whose_values_fit(spans: &[&Span], room: usize) -> Vec<bool> {
    let (mut fits, mut used) = (vec![false; spans.len()], 0);
    let mut fill = |limit: usize, worth: fn(Worth) -> f64| {
        let mut order: Vec<usize> = (0..spans.len()).filter(|&index| !fits[index]).collect();
        order.sort_by(|&a, &b| worth(spans[b].worth).total_cmp(&worth(spans[a].worth)));
        for index in order {
            fits[index] = used + spans[index].values.len() <= limit;
            used += if fits[index] { spans[index].values.len() } else { 0 };
        }
    };
    fill(room / 2, |worth| worth.reserved);
    fill(room, |worth| worth.general);
    fits
}

/// What sets a span apart from a plain call.
fn marks_of(Span { node, is_value, number, .. }: &Span) -> Extra {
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

fn or_minus_one(index: Option<usize>) -> i64 {
    index.map_or(-1, |index| index as i64)
}
