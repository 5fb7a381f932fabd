//! The verdicts' part of the page's data. `page/data.d.ts` declares the same types, and explains
//! the fields.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_analysis::cause::SlowCall;
use profiler_analysis::cause::comparison::{Comparison, Part};
use profiler_analysis::cause::ranking::Call;
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::index::measure::Measure;
use profiler_log::NameId;
use serde::Serialize;

use super::Verdicts;
use crate::picture::report::data::Names;
use crate::picture::series::Surveyed;
use crate::picture::shortlist::Shortlist;

/// The most children of a typical call, and the most values of a call's callers.
const MOST_LISTED: usize = 30;
/// The verdicts may take this many bytes for each segment that the page has room for.
const BYTES_PER_SEGMENT: usize = 10;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::picture::report) struct VerdictRows {
    typical_calls: Vec<TypicalCall>,
    verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TypicalCall {
    name: usize,
    busy: u64,
    #[serde(rename = "self")]
    self_ns: u64,
    children: Vec<Child>,
    has_more_children: bool,
    is_recursive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Child {
    name: usize,
    is_worker: bool,
    time: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    segment: usize,
    typical: usize,
    sentences: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    path: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    caller_values: Vec<(usize, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

/// A figure for each of [`Measure::ALL`], and whether the thread states are rough.
#[derive(Serialize)]
struct Usage([Option<u64>; 6], bool);

impl Usage {
    /// `None` if nothing was measured.
    fn of(call: &Call) -> Option<Self> {
        let figures = Measure::ALL.map(|measure| call.usage().get(measure));
        figures.iter().any(Option::is_some).then(|| Self(figures, call.usage().is_rough()))
    }
}

impl Verdicts {
    /// The verdicts on the segments of `shortlist`, as far as they fit in a page with `room`.
    pub(in crate::picture::report) fn rows(
        &self,
        surveyed: &Surveyed,
        shortlist: &Shortlist,
        names: &mut Names,
        room: usize,
    ) -> VerdictRows {
        let segments: HashMap<u64, usize> =
            shortlist.segments().iter().map(|segment| segment.id).zip(0..).collect();
        let known_names = surveyed.run.catalog.names().count();
        let mut maker = RowMaker { surveyed, names, known_names };
        let mut typical_rows: HashMap<NameId, usize> = HashMap::default();
        let (mut rows, mut bytes) = (VerdictRows::default(), 0);
        for verdict in &self.verdicts {
            if bytes >= room * BYTES_PER_SEGMENT {
                break;
            }
            let Some(&segment) = segments.get(&verdict.segment_id) else { continue };
            let typical = *typical_rows.entry(verdict.name).or_insert_with(|| {
                let row = maker.typical_call(verdict.name, &self.typical[&verdict.name]);
                bytes += json_size(&row);
                rows.typical_calls.push(row);
                rows.typical_calls.len() - 1
            });
            let row = maker.verdict(segment, typical, &verdict.call);
            bytes += json_size(&row);
            rows.verdicts.push(row);
        }
        rows
    }
}

fn json_size(row: &impl Serialize) -> usize {
    serde_json::to_string(row).map_or(0, |json| json.len())
}

struct RowMaker<'a> {
    surveyed: &'a Surveyed,
    names: &'a mut Names,
    /// How many names the first pass met. A log that is still being written may have more by now,
    /// and the page cannot show those.
    known_names: usize,
}

impl RowMaker<'_> {
    fn index(&mut self, name: NameId) -> Option<usize> {
        (name.index() < self.known_names).then(|| self.names.index(name))
    }

    fn short_name(&self, name: NameId) -> String {
        if name.index() < self.known_names { self.surveyed.name(name) } else { "?".to_owned() }
    }

    fn typical_call(&mut self, name: NameId, tree: &Subtree) -> TypicalCall {
        // Comparing the call with itself gives the lines that `slowest` prints for it.
        let lines = Comparison::new(tree, tree).lines;
        let mut parts = Vec::from_iter(lines[0].children.iter().map(|&child| &lines[child]));
        parts.sort_by_key(|line| Reverse(line.sums.typical.ns));
        let self_time = parts.iter().find(|line| line.part == Part::SelfTime);
        let scopes = parts.iter().filter_map(|line| Some((line.step()?, line.sums.typical.ns)));
        let children = scopes.clone().take(MOST_LISTED).filter_map(|(step, time)| {
            Some(Child { name: self.index(step.name)?, is_worker: step.is_worker, time })
        });
        TypicalCall {
            children: children.collect(),
            has_more_children: scopes.count() > MOST_LISTED,
            is_recursive: lines[0].sums.typical.calls > 1,
            name: self.names.index(name),
            busy: tree.call.ns,
            self_ns: self_time.map_or(0, |line| line.sums.typical.ns),
            usage: Usage::of(&tree.call),
        }
    }

    fn verdict(&mut self, segment: usize, typical: usize, call: &SlowCall) -> Verdict {
        let sentences = call.sentences(&|name| self.short_name(name));
        let steps = call.cause.iter().flat_map(|cause| cause.main().steps());
        let path = steps.map_while(|step| self.index(step.name)).collect();
        let values = call.tree.values.iter().filter(|value| value.in_caller).take(MOST_LISTED);
        let values = values.filter_map(|it| Some((self.index(it.name)?, it.first[0].to_string())));
        let usage = Usage::of(&call.tree.call);
        Verdict { segment, typical, sentences, path, caller_values: values.collect(), usage }
    }
}
