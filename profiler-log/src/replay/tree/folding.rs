//! Decides whether a child may be written, and folds those that may not.

use super::{Position, Tree};
use crate::replay::sites::KnownSite;
use crate::{Frame, SiteId};

impl Tree {
    /// Whether the innermost scope is certain to be written.
    pub(in crate::replay) fn is_certain(&self) -> bool {
        self.depth() <= self.certain
    }

    /// Whether the innermost scope is a root, or the child of a folding level.
    pub(in crate::replay) fn is_outermost(&self) -> bool {
        self.depth() <= self.folding_levels
    }

    /// While the writer is behind, the scopes that are certain to be written fold all their short
    /// children. This does nothing with `PROFILER_KEEP`, which folds those anyway.
    pub(in crate::replay) fn set_behind(&mut self, is_behind: bool) {
        self.is_behind = is_behind && self.keeping.is_none();
        self.set_certain(self.certain);
    }

    pub(super) fn set_certain(&mut self, certain: usize) {
        self.certain = certain;
        self.folding_levels = match self.keeping {
            Some(_) => self.folding_levels.min(self.levels.len()),
            None => usize::from(self.is_behind) * (certain + 1),
        };
    }

    /// Marks every open scope to be written, not folded. If the writer is behind, the short
    /// children that have waited for this decision are folded.
    #[cold]
    pub(super) fn make_certain(&mut self) {
        if self.is_behind {
            for depth in (self.certain + 1..self.levels.len()).rev() {
                self.fold_from(self.levels[depth].start, depth);
            }
        }
        self.set_certain(self.depth());
    }

    /// Whether the innermost level folds its children as they end.
    #[inline(always)]
    pub(super) fn is_folding(&self) -> bool {
        self.levels.len() <= self.folding_levels
    }

    /// Uses up one child of the innermost level's quota. False if the child should be folded. Roots
    /// have no quota.
    #[inline(always)]
    pub(super) fn take_quota(&mut self, site: &KnownSite, now_ns: u64) -> bool {
        if self.is_folding() {
            return false;
        }
        let admitted = match site.quota {
            0 => self.quota.take(self.max_children, now_ns),
            own => self.take_category_quota(own, now_ns),
        };
        admitted || self.depth() == 0
    }

    #[cold]
    #[inline(never)]
    fn take_category_quota(&mut self, quota: u16, now_ns: u64) -> bool {
        let (depth, limit) = (self.depth(), self.limits.children[usize::from(quota)]);
        self.levels[depth]
            .extra
            .get_or_insert_default()
            .category_quotas
            .of(quota)
            .take(limit, now_ns)
    }

    /// Folds calls without children, which were never put in the frame.
    #[inline(never)]
    pub(super) fn fold_leaves(&mut self, site: SiteId, calls: &[[u64; 2]]) {
        let depth = self.depth();
        let folds = self.levels[depth].folds(depth);
        let bytes_before = folds.bytes();
        folds.add_leaves(site, calls);
        let bytes = folds.bytes() - bytes_before;
        self.add_other_bytes(bytes);
    }

    /// Removes the nodes from `start` on from the frame, and adds them to the folds of the level at
    /// `depth`.
    #[inline(never)]
    pub(super) fn fold_from(&mut self, start: Position, depth: usize) {
        debug_assert!(start.nodes <= self.frame.nodes.len());
        let Frame { nodes, values, .. } = &mut self.frame;
        if start.nodes == nodes.len() {
            return;
        }
        let folds = self.levels[depth].folds(depth);
        let (bytes_before, mut summary_bytes, mut has_summarised) = (folds.bytes(), 0, false);
        let mut end = nodes.len();
        while let Some((index, own)) = self.node_values.last_mut().filter(|it| it.0 >= start.nodes)
        {
            folds.add_all(&nodes[*index + 1..end]);
            let entry = folds.add(&nodes[*index]);
            match &mut self.keeping {
                Some(keeping) => {
                    own.drain(values, |value| summary_bytes += keeping.summarise(value))
                }
                None => own.move_to(&mut entry.values, values),
            }
            (end, has_summarised) = (*index, self.keeping.is_some());
            self.node_values.pop();
        }
        folds.add_all(&nodes[start.nodes..end]);
        nodes.truncate(start.nodes);
        self.other_bytes += folds.bytes() - bytes_before + summary_bytes;
        self.bytes = start.node_bytes + self.other_bytes;
        if has_summarised {
            self.drop_trailing_removed_values();
        }
    }

    /// Turns the folds of the level at `depth` into nodes of the frame.
    #[inline]
    pub(super) fn push_folds(&mut self, depth: usize) {
        let Some(folds) = self.levels[depth].extra.as_mut().and_then(|it| it.folds.take()) else {
            return;
        };
        self.has_folds = true;
        self.other_bytes -= folds.bytes();
        folds.into_nodes(|node, values| {
            if !values.is_empty() {
                self.node_values.push((self.frame.nodes.len(), values));
            }
            self.frame.nodes.push(node);
        });
    }
}
