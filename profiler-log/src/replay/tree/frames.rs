//! Decides when a frame is due, completes it and emits it.

use super::{Decision, Tree};
use crate::replay::{Replay, Sink};
use crate::{Frame, Kind, Node};

/// An open root is written this often. With the writer's own delay, that is about once a second.
pub const SLICE_AGE_NS: u64 = 800_000_000;
/// Folded roots are written after this long, so that one fold can hold many of them.
const FOLDED_ROOTS_AGE_NS: u64 = 20_000_000;

impl Tree {
    pub(in crate::replay) fn slice_due_ns(&self) -> Option<u64> {
        if let Some(keeping) = &self.keeping {
            let is_busy = self.depth() > 0 || !self.frame.values.is_empty();
            let due_ns = is_busy.then_some(self.since_ns + SLICE_AGE_NS);
            return keeping.waiting_until_ns.or(due_ns).or(self.folds_due_ns(keeping));
        }
        let has_folded_roots = self.levels[0].extra.as_ref().is_some_and(|it| it.folds.is_some());
        match (self.depth(), self.pending_bytes()) {
            (0, 0) => None,
            (0, _) => Some(0),
            _ if has_folded_roots => Some(self.since_ns + FOLDED_ROOTS_AGE_NS),
            _ => Some(self.since_ns + SLICE_AGE_NS),
        }
    }

    /// Whether a slice at `now_ns` would say more than the last one did.
    pub(in crate::replay) fn has_changed(&self, now_ns: u64) -> bool {
        let has_news = !self.frame.nodes.is_empty() || !self.frame.values.is_empty();
        has_news || self.depth() > self.resumed || (self.bytes > 0 && self.are_folds_due(now_ns))
    }

    pub(in crate::replay) fn are_folds_due(&self, now_ns: u64) -> bool {
        let keeping = self.keeping.as_ref();
        keeping.is_none_or(|it| self.folds_due_ns(it).is_some_and(|due_ns| now_ns >= due_ns))
    }

    /// Whether the latest end may have made a frame due.
    #[inline(always)]
    pub(in crate::replay) fn may_be_due(&self) -> bool {
        self.depth() <= self.due_depth && (self.has_ended_root() || self.has_awaited_end())
            || self.is_too_large()
    }

    /// Whether a root has ended and is to be written, which completes a frame.
    #[inline(always)]
    pub(in crate::replay) fn has_ended_root(&self) -> bool {
        self.depth() == 0 && !self.frame.nodes.is_empty()
    }

    /// Whether a slice was put off for scopes that have now ended.
    #[inline]
    pub(in crate::replay) fn has_awaited_end(&self) -> bool {
        let is_put_off = self.keeping.as_ref().is_some_and(|it| it.waiting_until_ns.is_some());
        is_put_off && self.depth() <= self.due_depth
    }

    #[inline(always)]
    pub(in crate::replay) fn is_too_large(&self) -> bool {
        self.bytes > self.max_bytes
    }

    /// Whether [`Self::before_root`] must be called if a scope begins now. It is skipped while
    /// roots are being folded, so that they can share a frame.
    #[inline(always)]
    pub(in crate::replay) fn awaits_root(&self) -> bool {
        self.depth() == 0 && !(self.is_folding() && self.bytes > 0)
    }

    /// Call it when a root begins. It emits the folded roots and the values outside any scope,
    /// which must not wait for this root to end.
    #[inline(always)]
    pub(in crate::replay) fn before_root(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        if self.bytes > 0 {
            self.emit(Some(now_ns), replay, sink);
        }
        self.since_ns = now_ns;
    }

    /// Completes a frame with the nodes of the open scopes, innermost first.
    pub(in crate::replay) fn slice(
        &mut self,
        open: impl Iterator<Item = (Decision, Node)>,
        now_ns: u64,
        with_folds: bool,
    ) {
        self.make_certain();
        open.for_each(|(decision, node)| self.push(node, 0, Some(decision), with_folds));
        (self.resumed, self.since_ns, self.due_depth) = (self.depth(), now_ns, 0);
        self.keeping.iter_mut().for_each(|keeping| keeping.waiting_until_ns = None);
    }

    /// Gives `sink` the frame that a root's end or a slice has completed, unless it is empty. With
    /// `PROFILER_KEEP`, folded roots and summaries are included only if `folds_at_ns` is given.
    #[inline(never)]
    pub(in crate::replay) fn emit(
        &mut self,
        folds_at_ns: Option<u64>,
        replay: &mut Replay,
        sink: Sink,
    ) {
        debug_assert_eq!(self.certain, self.depth());
        // Folded roots go first, because a frame ends with the root that names it.
        let others = self.frame.nodes.len();
        if folds_at_ns.is_some() || self.keeping.is_none() {
            self.push_folds(0);
        }
        let Frame { nodes, values, .. } = &mut self.frame;
        let folded_roots = nodes.len() - others;
        if folded_roots > 0 {
            nodes.rotate_left(others);
        }
        for (index, mut list) in self.node_values.drain(..) {
            list.assign((index + folded_roots) % nodes.len(), values);
        }
        let catalog = &replay.sites.catalog;
        if std::mem::take(&mut self.has_folds) {
            let folds = nodes.iter().filter(|node| node.kind == Kind::Fold && node.calls() > 0);
            folds.for_each(|node| replay.statistics.note_folded(catalog.name_of(node.site)));
        }
        self.finish_kept_frame(folds_at_ns);
        debug_assert!(self.frame.is_well_formed());
        if !self.frame.is_empty() {
            sink(&self.frame, catalog);
        }
        self.frame.clear();
        self.other_bytes -= std::mem::take(&mut self.value_bytes);
        self.bytes = self.other_bytes;
    }
}
