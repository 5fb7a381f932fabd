//! What a tree does differently with `PROFILER_KEEP`.
//!
//! A *folding* level, such as a `main` with a loop, folds each child as it ends, unless that child
//! is kept. Its folds and the summaries of values are not written with every slice, because they
//! are most of what such a log holds.

use std::ops::Range;

use foldhash::HashMap;

use super::frames::SLICE_AGE_NS;
use super::{Decision, Position, Tree};
use crate::replay::retention::StallWatcher;
use crate::{SiteId, Value, ValueSummary};

/// A call that is written for the sake of a descendant keeps up to this many nodes unfolded. Folds
/// of that few nodes would take more room than the nodes.
const FEW_NODES: usize = 64;
/// Beyond this many values of its own, a scope keeps only the latest of each site.
const FEW_VALUES: u32 = 256;
/// Folds are written as often as this rate allows, but at least once in [`MAX_FOLD_AGE_NS`].
const FOLD_BYTES_PER_SECOND: u64 = 6 << 10;
const MAX_FOLD_AGE_NS: u64 = 10_000_000_000;
/// A slice is put off for scopes that are younger than this.
pub(in crate::replay) const OLD_NS: u64 = SLICE_AGE_NS / 2;
/// A slice is put off for this long at a time, until the frame is [`MAX_WAIT_NS`] old.
const WAIT_NS: u64 = OLD_NS / 2;
const MAX_WAIT_NS: u64 = 3 * SLICE_AGE_NS;
/// About how much memory a summary and its line take.
const SUMMARY_BYTES: usize = 256;
/// Stored as a value's `node` once it has been summarised or moved elsewhere. The value itself
/// stays for now, so that the indices of the others do not change.
const REMOVED: Option<u32> = Some(u32::MAX);

#[derive(Default)]
pub(super) struct KeepState {
    /// The ranges of the frame that are certain to be written. They ascend and do not overlap.
    kept: Vec<Range<Position>>,
    /// The memory of the kept nodes for which the budget has not been charged yet.
    uncharged_bytes: usize,
    /// The values that were folded since `folds_since_ns`.
    summaries: HashMap<SiteId, ValueSummary>,
    /// When the folds and summaries were last written.
    folds_since_ns: u64,
    /// Set while a slice is put off: the time at which to try again.
    pub(super) waiting_until_ns: Option<u64>,
    watcher: StallWatcher,
}

impl KeepState {
    pub(super) fn new(now_ns: u64) -> Self {
        Self { folds_since_ns: now_ns, ..Self::default() }
    }

    /// Moves a value into its site's summary. Returns by how many bytes the summaries have grown.
    pub(super) fn summarise(&mut self, value: &mut Value) -> usize {
        let count = self.summaries.len();
        self.summaries
            .entry(value.site)
            .or_insert_with(|| ValueSummary::new(value.site))
            .add(value);
        value.node = REMOVED;
        (self.summaries.len() - count) * SUMMARY_BYTES
    }
}

impl Tree {
    pub(in crate::replay) fn watcher(&mut self) -> Option<&mut StallWatcher> {
        Some(&mut self.keeping.as_mut()?.watcher)
    }

    pub(in crate::replay) fn take_uncharged_bytes(&mut self) -> usize {
        self.keeping.as_mut().map_or(0, |keeping| std::mem::take(&mut keeping.uncharged_bytes))
    }

    /// How many open scopes, from the outermost, are folding levels.
    pub(in crate::replay) fn folding_scopes(&self) -> usize {
        self.folding_levels.saturating_sub(1)
    }

    /// Whether the outermost scope that is not folding has more than [`FEW_NODES`] descendants.
    pub(in crate::replay) fn next_scope_is_crowded(&self) -> bool {
        let level = self.levels.get(self.folding_levels);
        level.is_some_and(|level| self.frame.nodes.len() - level.start.nodes > FEW_NODES)
    }

    /// Makes the outermost scope that is not folding a folding level.
    pub(in crate::replay) fn fold_next_scope(&mut self) {
        debug_assert!(self.folding_levels <= self.depth());
        self.folding_levels += 1;
    }

    /// Folds the descendants of the level at `depth`, except for those that were kept. Call it
    /// before the node of a level that is certain to be written is pushed.
    pub(super) fn fold_unkept_descendants(&mut self, depth: usize, decision: Decision) {
        if self.keeping.is_none() || decision == Decision::WriteSubtree {
            return;
        }
        let start = self.levels[depth].start;
        let are_few =
            self.frame.nodes.len() - start.nodes <= FEW_NODES && depth >= self.folding_levels;
        if are_few {
            return;
        }
        // Only the end of the frame can be folded. So the kept ranges are taken off too, from last
        // to first, and put back afterwards.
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
            let start = self.position();
            let moved =
                values.into_iter().map(|(index, it)| (index - was.start.nodes + start.nodes, it));
            self.node_values.extend(moved);
            self.frame.nodes.extend(nodes);
            self.bytes += was.end.node_bytes - was.start.node_bytes;
            let end = self.position();
            self.keeping.iter_mut().for_each(|keeping| keeping.kept.push(start..end));
        }
    }

    /// Removes and returns the last kept range, unless it begins before `start`.
    fn pop_kept(&mut self, start: Position) -> Option<Range<Position>> {
        let kept = &mut self.keeping.as_mut()?.kept;
        kept.last().filter(|last| last.start.nodes >= start.nodes)?;
        kept.pop()
    }

    /// Marks the nodes from `start` on as kept. The budget is not charged for `free_bytes` of them,
    /// which are folds that would have been written anyway.
    pub(super) fn note_kept(&mut self, start: Position, free_bytes: usize) {
        let end = self.position();
        let mut new_bytes = end.node_bytes - start.node_bytes;
        while let Some(inner) = self.pop_kept(start) {
            new_bytes -= inner.end.node_bytes - inner.start.node_bytes;
        }
        let Some(keeping) = &mut self.keeping else { return };
        debug_assert!(keeping.kept.last().is_none_or(|last| last.end.nodes <= start.nodes));
        keeping.kept.push(start..end);
        keeping.uncharged_bytes += new_bytes.saturating_sub(free_bytes);
        // The callers' latest values, such as a frame's number, tell which call this was. So later
        // values must not replace them.
        let callers = self.levels.iter_mut().take(self.folding_levels);
        callers.filter_map(|level| level.extra.as_mut()).for_each(|it| it.latest_values.clear());
    }

    /// In a folding level or one with many values, `value` replaces the previous value of its site,
    /// which goes into a summary. Otherwise `value` is returned, for the caller to add.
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
                value.node = REMOVED;
            });
        }
        self.drop_trailing_removed_values();
        own.reverse();
        own
    }

    /// Drops the [`REMOVED`] values at the end of the frame. Nearly all removed values lie at the
    /// end, so this keeps them from piling up.
    pub(super) fn drop_trailing_removed_values(&mut self) {
        let values = &mut self.frame.values;
        let count =
            values.iter().rposition(|value| value.node != REMOVED).map_or(0, |last| last + 1);
        let bytes = (values.len() - count) * (self.value_bytes / values.len().max(1));
        values.truncate(count);
        self.value_bytes -= bytes;
        (self.bytes, self.other_bytes) = (self.bytes - bytes, self.other_bytes - bytes);
    }

    /// When the pending folds and summaries should be written. `None` if there are none.
    pub(super) fn folds_due_ns(&self, keeping: &KeepState) -> Option<u64> {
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

    /// Prepares the frame to be emitted. If `folds_at_ns` is given, the summaries are added to it.
    pub(super) fn finish_kept_frame(&mut self, folds_at_ns: Option<u64>) {
        let Some(keeping) = &mut self.keeping else { return };
        keeping.kept.clear();
        self.frame.values.retain(|value| value.node != REMOVED);
        for level in &mut self.levels {
            level.start = Position::default();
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
