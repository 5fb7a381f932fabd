//! Chooses and explains the futures whose latency the report shows.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_log::NameId;

use super::explain::{SlowCall, Suspect, explain};
use super::gather::Limits;
use super::ranking::{Ranking, Recursion};
use crate::Result;
use crate::index::Index;
use crate::index::call::Clock;
use crate::index::point::Spot;
use crate::input::Input;

const LIMITS: Limits = Limits { passes: 8, entries: 400_000, visits_per_node: 32 };
/// Only this many names are looked at, which bounds the memory.
const MOST_NAMES: usize = 200;
const MOST_CALLS: usize = 8;

/// For each name of a future, the call with the longest wall time. Those that are furthest above
/// their name's median come first.
pub fn slowest_futures(input: &Input, index: &Index) -> Result<Vec<SlowCall>> {
    let names = index.run.scope_names.iter().copied().filter(|name| index.run.is_future(*name));
    let mut rankings: HashMap<NameId, Ranking> =
        names.take(MOST_NAMES).map(|name| (name, Ranking::default())).collect();
    if rankings.is_empty() {
        return Ok(Vec::new());
    }
    let mut recursion = Recursion::default();
    input.read_with_paths(|piece| {
        for (at, node) in piece.frame.nodes.iter().enumerate().filter(|(_, it)| it.calls() > 0) {
            let name = piece.catalog.name_of(node.site);
            if let Some(ranking) = rankings.get_mut(&name)
                && !recursion.is_inner(Spot::of(piece, at), node.depth, name, piece.catalog)
            {
                ranking.add(piece, at, Clock::Wall, 1);
            }
        }
        Ok(())
    })?;
    let mut suspects = Vec::from_iter(
        rankings.iter().filter_map(|(name, all)| Suspect::among(*name, all.slowest.first()?, all)),
    );
    suspects.retain(|it| it.call.ns > it.median_ns);
    suspects.sort_by_key(|it| (Reverse(it.call.ns - it.median_ns), it.name));
    suspects.truncate(MOST_CALLS);
    let mut calls = explain(input, index, &suspects, LIMITS)?;
    calls.retain(|call| call.tree.is_whole() && call.typical.is_whole());
    Ok(calls)
}
