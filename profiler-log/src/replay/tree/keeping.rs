//! What a tree does differently with `PROFILER_KEEP`.
//!
//! A level that *folds as it goes*, such as a `main` with a loop, folds each child as it ends,
//! unless that child is kept. Its folds and the summaries of values wait across slices, because
//! writing them is most of what such a log holds.

use std::ops::Range;

use foldhash::HashMap;

use super::{Fate, Mark, SLICE_AGE_NS, Tree};
use crate::replay::retention::Witness;
use crate::{SiteId, Value, ValueSummary};

/// A call that has to be written keeps this many descendants as they are. Folded, so few would
/// take more room.
const FEW_NODES: usize = 64;
/// Beyond this many values of its own, a scope keeps only the latest of each site.
const FEW_VALUES: u32 = 256;
/// Folds are written as often as this rate allows, but at least once in this time.
const FOLD_BYTES_PER_SECOND: u64 = 6 << 10;
const MAX_FOLD_AGE_NS: u64 = 10_000_000_000;
/// A scope this old is not waited for by a slice.
pub(in crate::replay) const OLD_NS: u64 = SLICE_AGE_NS / 2;
/// A slice waits this long at a time, and this long at the most.
const WAIT_NS: u64 = OLD_NS / 2;
const MAX_WAIT_NS: u64 = 3 * SLICE_AGE_NS;
const SUMMARY_BYTES: usize = 256;
/// In place of a value's node: it has been summarised, or taken away.
const GONE: Option<u32> = Some(u32::MAX);

#[derive(Default)]
pub(super) struct Keeping {
    /// The parts of the frame that are certain to be written, in order.
    kept: Vec<Range<Mark>>,
    /// The memory of those that the budget has not been told of.
    uncharged_bytes: usize,
    summaries: HashMap<SiteId, ValueSummary>,
    folds_since_ns: u64,
    /// A slice waits for the young scopes to end, and should be asked about again at this time.
    pub(super) waiting_until_ns: Option<u64>,
    witness: Witness,
}

impl Keeping {
    pub(super) fn new(now_ns: u64) -> Self {
        Self { folds_since_ns: now_ns, ..Self::default() }
    }

    /// Adds a value to its summary. Returns how much memory that took.
    pub(super) fn summarise(&mut self, value: &mut Value) -> usize {
        let count = self.summaries.len();
        self.summaries
            .entry(value.site)
            .or_insert_with(|| ValueSummary::new(value.site))
            .add(value);
        value.node = GONE;
        (self.summaries.len() - count) * SUMMARY_BYTES
    }
}

impl Tree {
    pub(in crate::replay) fn witness(&mut self) -> Option<&mut Witness> {
        Some(&mut self.keeping.as_mut()?.witness)
    }

    pub(in crate::replay) fn take_uncharged_bytes(&mut self) -> usize {
        self.keeping.as_mut().map_or(0, |keeping| std::mem::take(&mut keeping.uncharged_bytes))
    }

    /// How many open scopes, from the outermost, fold as they go.
    pub(in crate::replay) fn folding_scopes(&self) -> usize {
        self.folding_levels.saturating_sub(1)
    }

    /// Whether the next scope inside those has too many descendants to be written as they are.
    pub(in crate::replay) fn next_scope_is_crowded(&self) -> bool {
        let level = self.levels.get(self.folding_levels);
        level.is_some_and(|level| self.frame.nodes.len() - level.start.nodes > FEW_NODES)
    }

    /// Has that scope fold as it goes.
    pub(in crate::replay) fn fold_next_scope(&mut self) {
        debug_assert!(self.folding_levels <= self.depth());
        self.folding_levels += 1;
    }

    /// Call it before the node of the level at `depth` is pushed, if that is to be written.
    pub(super) fn settle_descendants(&mut self, depth: usize, fate: Fate) {
        if self.keeping.is_none() || fate == Fate::Whole {
            return;
        }
        let start = self.levels[depth].start;
        let are_few =
            self.frame.nodes.len() - start.nodes <= FEW_NODES && depth >= self.folding_levels;
        if are_few {
            return;
        }
        // Folding takes nodes off the end, so the kept ones are put aside, from last to first.
        let mut aside = Vec::new();
        while let Some(kept) = self.pop_kept(start) {
            self.fold_from(kept.end, depth);
            let first = self.node_values.partition_point(|(index, _)| *index < kept.start.nodes);
            aside.push((
                self.frame.nodes.split_off(kept.start.nodes),
                self.node_values.split_off(first),
                kept.clone(),
            ));
            self.bytes = kept.start.node_bytes + self.other_bytes;
        }
        self.fold_from(start, depth);
        for (nodes, values, was) in aside.into_iter().rev() {
            let start = self.mark();
            let moved =
                values.into_iter().map(|(index, it)| (index - was.start.nodes + start.nodes, it));
            self.node_values.extend(moved);
            self.frame.nodes.extend(nodes);
            self.bytes += was.end.node_bytes - was.start.node_bytes;
            let end = self.mark();
            self.keeping.iter_mut().for_each(|keeping| keeping.kept.push(start..end));
        }
    }

    /// Takes the last kept part, if it lies after `start`.
    fn pop_kept(&mut self, start: Mark) -> Option<Range<Mark>> {
        let kept = &mut self.keeping.as_mut()?.kept;
        kept.last().filter(|last| last.start.nodes >= start.nodes)?;
        kept.pop()
    }

    /// Notes that the nodes from `start` on are to be written, and `free_bytes` of them are folds
    /// that would have been written anyway.
    pub(super) fn note_kept(&mut self, start: Mark, free_bytes: usize) {
        let end = self.mark();
        let mut new_bytes = end.node_bytes - start.node_bytes;
        while let Some(inner) = self.pop_kept(start) {
            new_bytes -= inner.end.node_bytes - inner.start.node_bytes;
        }
        let Some(keeping) = &mut self.keeping else { return };
        keeping.kept.push(start..end);
        keeping.uncharged_bytes += new_bytes.saturating_sub(free_bytes);
        // What its callers recorded last says which call this was, so no later value replaces it.
        let callers = self.levels.iter_mut().take(self.folding_levels);
        callers.filter_map(|level| level.extra.as_mut()).for_each(|it| it.latest_values.clear());
    }

    /// In a scope with many values, puts `value` in the place of its site's previous one and
    /// summarises that. Otherwise gives `value` back.
    pub(super) fn replace_latest_value(&mut self, mut value: Value) -> Option<Value> {
        let depth = self.depth();
        let Some(keeping) = &mut self.keeping else { return Some(value) };
        let extra = self.levels[depth].extra.get_or_insert_default();
        extra.value_count = extra.value_count.saturating_add(1);
        if depth >= self.folding_levels && extra.value_count <= FEW_VALUES {
            return Some(value);
        }
        let Some(&index) = extra.latest_values.get(&value.site) else {
            extra.latest_values.insert(value.site, self.frame.values.len());
            return Some(value);
        };
        value.node = self.frame.values[index].node;
        let bytes = keeping.summarise(&mut std::mem::replace(&mut self.frame.values[index], value));
        self.add_other_bytes(bytes);
        None
    }

    /// Takes the innermost scope's own values out of the frame.
    pub(in crate::replay) fn take_own_values(&mut self) -> Vec<Value> {
        let (depth, mut own) = (self.depth(), Vec::new());
        if let Some(extra) = &mut self.levels[depth].extra {
            extra.latest_values.clear();
            extra.values.drain(&mut self.frame.values, |value| {
                own.push(Value { node: None, ..value.clone() });
                value.node = GONE;
            });
        }
        self.drop_last_gone_values();
        own.reverse();
        own
    }

    /// Values that are gone nearly always stand last, so the frame does not grow with them.
    pub(super) fn drop_last_gone_values(&mut self) {
        let values = &mut self.frame.values;
        let count = values.iter().rposition(|value| value.node != GONE).map_or(0, |last| last + 1);
        let bytes = (values.len() - count) * (self.value_bytes / values.len().max(1));
        values.truncate(count);
        self.value_bytes -= bytes;
        (self.bytes, self.other_bytes) = (self.bytes - bytes, self.other_bytes - bytes);
    }

    /// When the folds and summaries that wait should be written, if there are any.
    pub(super) fn folds_due_ns(&self, keeping: &Keeping) -> Option<u64> {
        let bytes = (self.other_bytes - self.value_bytes) as u64;
        let age_ns =
            (bytes * 1_000_000_000 / FOLD_BYTES_PER_SECOND).clamp(SLICE_AGE_NS, MAX_FOLD_AGE_NS);
        (bytes > 0).then_some(keeping.folds_since_ns + age_ns)
    }

    /// Puts a slice off until only `old` scopes are open. False if it has to be made now.
    ///
    /// A slice writes every open scope, and most young ones will turn out not to matter.
    pub(in crate::replay) fn put_off_slice(&mut self, old: usize, now_ns: u64) -> bool {
        let may_wait = old < self.depth() && now_ns < self.since_ns + MAX_WAIT_NS;
        let Some(keeping) = self.keeping.as_mut().filter(|_| may_wait) else { return false };
        (keeping.waiting_until_ns, self.due_depth) = (Some(now_ns + WAIT_NS), old);
        true
    }

    /// Finishes a frame. With `folds_at_ns`, it takes the summaries.
    pub(super) fn finish_kept_frame(&mut self, folds_at_ns: Option<u64>) {
        let Some(keeping) = &mut self.keeping else { return };
        keeping.kept.clear();
        self.frame.values.retain(|value| value.node != GONE);
        for level in &mut self.levels {
            level.start = Mark::default();
            level.extra.iter_mut().for_each(|extra| extra.latest_values.clear());
        }
        if let Some(now_ns) = folds_at_ns {
            keeping.folds_since_ns = now_ns;
            self.other_bytes -= keeping.summaries.len() * SUMMARY_BYTES;
            self.frame.summaries.extend(keeping.summaries.drain().map(|(_, summary)| summary));
            self.frame.summaries.sort_by_key(|summary| summary.site);
        }
    }
}
