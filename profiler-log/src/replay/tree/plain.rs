//! Shortcuts for the calls that the loop in [`replay::plain`](crate::replay::plain) reads: short ones
//! without flags or detail.

use super::{Decision, Tree};
use crate::replay::calls::PlainCall;
use crate::replay::sites::KnownSite;
use crate::{Kind, Node, push_in_place};

impl Tree {
    /// Adds a plain call without children, as [`Self::begin`] and [`Self::end_plain`] would.
    #[inline(always)]
    pub(in crate::replay) fn leaf(&mut self, site: &KnownSite, start_ns: u64, end_ns: u64) {
        if self.take_quota(site, start_ns) {
            self.push_plain(PlainCall {
                site: *site,
                start_ns,
                end_ns,
                self_ns: end_ns - start_ns,
            });
        } else {
            self.fold_leaves(site.id, &[[start_ns, end_ns]]);
        }
    }

    /// How many more calls of `site` without children can be treated alike, all written or all
    /// folded, and the time before which they must end for that.
    #[inline]
    pub(in crate::replay) fn room_for_leaves(&self, site: &KnownSite) -> (usize, u64) {
        if self.may_be_due() {
            (0, 0)
        } else if self.is_folding() {
            (usize::MAX, u64::MAX)
        } else if site.quota != 0 || self.depth() == 0 {
            (0, 0)
        } else if self.quota.left == 0 {
            (usize::MAX, self.quota.until_ns)
        } else {
            let fitting = (self.max_bytes - self.bytes) / site.line_bytes as usize;
            (fitting.min(self.quota.left as usize), self.quota.until_ns)
        }
    }

    /// Adds calls without children, each given by its start and end. They must be within
    /// [`Self::room_for_leaves`].
    #[inline]
    pub(in crate::replay) fn leaves(&mut self, site: &KnownSite, calls: &[[u64; 2]]) {
        if calls.is_empty() {
            return;
        }
        if self.is_folding() || self.quota.left == 0 {
            return self.fold_leaves(site.id, calls);
        }
        let depth = self.levels.len();
        self.frame.nodes.extend(calls.iter().map(|&[start_ns, end_ns]| {
            node_of(PlainCall { site: *site, start_ns, end_ns, self_ns: end_ns - start_ns }, depth)
        }));
        self.quota.left -= calls.len() as u32;
        self.bytes += calls.len() * site.line_bytes as usize;
    }

    /// A quicker [`Self::end`], for a call without flags or detail that may be folded.
    #[inline(always)]
    pub(in crate::replay) fn end_plain(&mut self, call: PlainCall) {
        let depth = self.depth();
        let level = &self.levels[depth];
        if level.extra.is_some() || depth <= self.certain || self.is_folding() {
            return self.end(call.site, node_of(call, depth), Decision::MayFold);
        }
        let start = level.start;
        self.pop();
        self.push_plain(call);
        if !self.take_quota(&call.site, call.start_ns) {
            self.fold_from(start, depth - 1);
        }
    }

    /// Appends a child of the innermost level.
    #[inline(always)]
    fn push_plain(&mut self, call: PlainCall) {
        let depth = self.levels.len();
        push_in_place(&mut self.frame.nodes, || node_of(call, depth));
        self.bytes += call.site.line_bytes as usize;
    }
}

#[inline(always)]
fn node_of(PlainCall { site, start_ns, end_ns, self_ns }: PlainCall, depth: usize) -> Node {
    Node { end_ns, self_ns, ..Node::new(Kind::Call, site.id, depth as u32, start_ns, start_ns) }
}
