//! The verdicts on the report's calls. A *verdict* is what `perfinfo slowest` says about one call,
//! and it comes from the same code. A page can have 100,000 calls, which is too many for all.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_log::{Catalog, Kind, NameId};

use super::shortlist::{Segment, Shortlist};
use crate::Result;
use crate::cause::explain::{SlowCall, Suspect, explain};
use crate::cause::gather::Limits;
use crate::cause::ranking::{Call, Candidates, Recursion};
use crate::index::Index;
use crate::index::call::Position;
use crate::index::point::{Group, Spot};
use crate::index::usual::Baselines;
use crate::input::{Input, Piece};

/// An entry takes a few hundred bytes.
const LIMITS: Limits = Limits { passes: 8, entries: 60_000, visits_per_node: 32 };
const MOST_VERDICTS: usize = 4000;
/// This many of each path's slowest calls count as slow, even if they are no spikes.
const SLOWEST_OF_PATH: usize = 20;
/// The names after this many get no typical call, which bounds the memory.
const MOST_NAMES: usize = 10_000;

/// The search for the typical call of one name.
struct Search {
    /// The calls inside another of the name are ranked only if no outermost one has ended.
    takes_inner_calls: bool,
    median_ns: u64,
    longest_ns: u64,
    candidates: Candidates,
}

/// Finds the call nearest the median, for every name.
pub struct TypicalCalls {
    /// By the name's index.
    searches: Vec<Option<Search>>,
    /// By the same index. Most names find their call early, and then cost only a look at this.
    is_sought: Vec<bool>,
    recursion: Recursion,
}

impl TypicalCalls {
    pub fn new(index: &Index) -> Self {
        let search = |name: NameId| {
            let is_frame = index.run.frame_names.contains(&name);
            let row = index
                .rows
                .get(Group::Frame(name))
                .filter(|_| is_frame)
                .or(index.rows.get(Group::Scope(name)))?;
            let (outermost, times) =
                (index.baselines.outermost.get(&name).filter(|_| !is_frame), &row.totals.times);
            let (count, median_ns) = outermost
                .copied()
                .filter(|(count, _)| *count > 0)
                .unwrap_or((times.count(), times.percentile(50.0)));
            let takes_inner_calls = outermost.is_some_and(|(count, _)| *count == 0);
            // The only call of a name has nothing to be compared with.
            (count > 1).then(|| Search {
                takes_inner_calls,
                median_ns,
                longest_ns: times.max(),
                candidates: Candidates::default(),
            })
        };
        let searches: Vec<_> =
            index.run.catalog.names().take(MOST_NAMES).map(|(name, _)| search(name)).collect();
        Self {
            is_sought: searches.iter().map(Option::is_some).collect(),
            searches,
            recursion: Recursion::default(),
        }
    }

    /// The search that a call of `name` takes part in.
    #[inline(always)]
    fn search_for(
        &mut self,
        name: NameId,
        spot: Spot,
        depth: u32,
        catalog: &Catalog,
    ) -> Option<&mut Search> {
        let search = self.searches.get_mut(name.index())?.as_mut()?;
        (self.recursion.is_inner(spot, depth, name, catalog) == search.takes_inner_calls)
            .then_some(search)
    }

    #[inline(never)]
    pub(super) fn add(&mut self, piece: Piece<'_>) {
        for (index, node) in piece.frame.nodes.iter().enumerate() {
            let name = piece.catalog.name_of(node.site);
            if self.is_sought.get(name.index()) == Some(&true) {
                self.offer(piece, index, name);
            }
            if let Some(of_frame) =
                piece.context.frame_name.filter(|it| node.depth == 1 && *it != name)
            {
                self.offer(piece, index, of_frame);
            }
        }
    }

    fn offer(&mut self, piece: Piece<'_>, index: usize, name: NameId) {
        let (node, spot) = (&piece.frame.nodes[index], Spot::of(piece, index));
        let search = self.search_for(name, spot, node.depth, piece.catalog);
        if let Some(search) = search.filter(|_| node.kind == Kind::Call) {
            let position = Position { frame: piece.number, node: index };
            let call = || Call::new(position, &piece.frame.thread, node);
            search.candidates.offer(node.busy_ns(), Some(search.median_ns), call);
            self.is_sought[name.index()] = !search.candidates.is_settled;
        }
    }

    /// The verdicts, each with the id of its segment. The most important come first, because a page
    /// without room for all drops the last ones.
    pub fn judge(
        mut self,
        input: &Input,
        index: &Index,
        shortlist: &Shortlist,
    ) -> Result<Vec<(u64, SlowCall)>> {
        let suspects =
            by_importance(&index.baselines, shortlist).into_iter().filter_map(|(spot, segment)| {
                let Segment { position, ref thread, ref node, .. } = *segment;
                // This is the name that `perfinfo slowest` would be given.
                let name = spot.frame_name.filter(|_| node.depth == 1).unwrap_or(segment.name);
                let Search { median_ns, longest_ns, ref candidates, .. } =
                    *self.search_for(name, spot, node.depth, &index.run.catalog)?;
                let typical = Some(candidates.nearest(median_ns)?.clone());
                Some((
                    segment.id,
                    Suspect {
                        name,
                        call: Call::new(position, thread, node),
                        typical,
                        median_ns,
                        longest_ns,
                        victims: None,
                    },
                ))
            });
        let (ids, suspects): (Vec<u64>, Vec<Suspect>) = suspects.take(MOST_VERDICTS).unzip();
        let verdicts = ids.into_iter().zip(explain(input, index, &suspects, LIMITS)?);
        // A subtree that lacks something could lead to another cause than the command's.
        Ok(verdicts.filter(|(_, call)| call.tree.is_whole() && call.typical.is_whole()).collect())
    }
}

/// The calls on the page. Slow calls come before all others. The path with the n-th worst call gets
/// an n-th as many places as the path with the worst, so that no path crowds out the rest.
fn by_importance<'a>(baselines: &Baselines, shortlist: &'a Shortlist) -> Vec<(Spot, &'a Segment)> {
    let calls = shortlist.segments.iter().filter(|it| it.node.kind == Kind::Call);
    let mut calls = Vec::from_iter(calls.filter_map(|segment| Some((segment.spot?, &**segment))));
    calls.sort_by_cached_key(|(spot, it)| {
        Reverse(i128::from(it.node.busy_ns()) - i128::from(baselines.of(*spot).median_ns))
    });
    // For each path: its place among the paths, from 1, and how many of its calls have been met.
    let mut paths: HashMap<Spot, (usize, usize)> = HashMap::default();
    let mut with_keys = Vec::from_iter(calls.into_iter().map(|(spot, segment)| {
        let next_place = paths.len() + 1;
        let (place_of_path, place_in_path) = paths.entry(spot).or_insert((next_place, 0));
        *place_in_path += 1;
        let is_spike =
            baselines.of(spot).threshold_ns().is_some_and(|ns| segment.node.busy_ns() > ns);
        let is_ordinary = !is_spike && *place_in_path > SLOWEST_OF_PATH;
        ((is_ordinary, place_of_path.saturating_mul(*place_in_path)), (spot, segment))
    }));
    with_keys.sort_by_key(|(key, _)| *key);
    with_keys.into_iter().map(|(_, call)| call).collect()
}
