//! Chooses the calls that get a verdict. A page can have 100,000 calls, which is too many for all.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_analysis::cause::ranking::Call;
use profiler_analysis::index::call_paths::CallPath;
use profiler_log::{Kind, NameId};

use super::typical::TypicalCalls;
use crate::picture::series::Surveyed;
use crate::picture::shortlist::{Segment, Shortlist};

const MOST_VERDICTS: usize = 4000;
/// This many of each path's slowest calls count as slow, even if they are no spikes.
const SLOWEST_OF_PATH: usize = 20;

/// A call that is to get a verdict.
pub(super) struct Chosen<'a> {
    pub(super) segment: &'a Segment,
    /// The name that `perfinfo slowest` would be given: that of its Apollo frame, or else its own.
    pub(super) name: NameId,
    pub(super) typical: &'a Call,
}

/// The calls to judge, the most important first.
///
/// Slow calls come before all others. The path with the n-th worst call gets an n-th as many
/// verdicts as the path with the worst, so that no path crowds out the rest.
pub(super) fn choose<'a>(
    surveyed: &Surveyed,
    shortlist: &'a Shortlist,
    typical_calls: &'a TypicalCalls,
) -> Vec<Chosen<'a>> {
    let baselines = &surveyed.survey.baselines;
    let calls = shortlist.segments().into_iter().filter(|it| it.node.kind == Kind::Call);
    let mut candidates = Vec::from_iter(calls.filter_map(|segment| {
        let name = segment.frame_name.unwrap_or(segment.name);
        Some((segment.path?, Chosen { segment, name, typical: typical_calls.of(name)? }))
    }));
    candidates.sort_by_cached_key(|(path, Chosen { segment, .. })| {
        Reverse(i128::from(segment.node.busy_ns()) - i128::from(baselines.of(*path).median_ns))
    });

    // For each path: its place among the paths, from 1, and how many of its calls have been met.
    let mut paths: HashMap<CallPath, (usize, usize)> = HashMap::default();
    let mut with_keys = Vec::from_iter(candidates.into_iter().map(|(path, call)| {
        let next_place = paths.len() + 1;
        let (place_of_path, place_in_path) = paths.entry(path).or_insert((next_place, 0));
        *place_in_path += 1;
        let threshold_ns = baselines.of(path).threshold_ns();
        let is_spike = threshold_ns.is_some_and(|ns| call.segment.node.busy_ns() > ns);
        let is_ordinary = !is_spike && *place_in_path > SLOWEST_OF_PATH;
        ((is_ordinary, place_of_path.saturating_mul(*place_in_path)), call)
    }));
    with_keys.sort_by_key(|(key, _)| *key);
    with_keys.into_iter().take(MOST_VERDICTS).map(|(_, call)| call).collect()
}
