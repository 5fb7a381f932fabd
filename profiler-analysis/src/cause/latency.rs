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
const CALLS_OF_NAME: usize = 3;
const MOST_CALLS: usize = 10;

/// For each name of a future, the call with the longest wall time, and the next ones if they
/// took over twice the median. Those that are furthest above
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
                ranking.add(piece, at, Clock::Wall, CALLS_OF_NAME);
            }
        }
        Ok(())
    })?;
    let mut suspects = Vec::new();
    for (name, all) in &rankings {
        let slowest = all.slowest.iter().filter_map(|call| Suspect::among(*name, call, all));
        let is_slow = |(at, it): &(usize, Suspect)| {
            it.call.ns > it.median_ns.saturating_mul(1 + u64::from(*at > 0))
        };
        suspects.extend(slowest.enumerate().filter(is_slow));
    }
    // Every name's slowest call gets a place before any name's second.
    let extra = |it: &Suspect| (Reverse(it.call.ns - it.median_ns), it.name);
    suspects.sort_by_key(|(at, it)| (*at, extra(it)));
    let mut suspects = Vec::from_iter(suspects.into_iter().take(MOST_CALLS).map(|(_, it)| it));
    suspects.sort_by_key(extra);
    let mut calls = explain(input, index, &suspects, LIMITS)?;
    calls.retain(|call| call.tree.is_whole() && call.typical.is_whole());
    Ok(calls)
}
