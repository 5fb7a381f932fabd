//! `--share`: how much of each call is spent in scopes of one category.

use std::collections::{BTreeSet, HashMap};

use profiler_log::{Kind, Nesting, Node};

use super::call::CallKey;
use crate::dense::slot;
use crate::input::Piece;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub(super) struct Share {
    category: String,
    /// For each node of the latest frame, its time in the category.
    pub(super) of_nodes: Vec<u64>,
    /// By the index of a site, whether the site has the category. `None` until the site is met.
    sites: Vec<Option<bool>>,
    /// Every category in the input, for the error that [`Self::check_category`] gives.
    seen: BTreeSet<String>,
    nesting: Nesting,
    /// The time in the category so far of each scope that is still open, by thread key and depth.
    open: HashMap<(u64, u32), u64>,
    /// The time in the category so far of each future that has not ended.
    polled: HashMap<CallKey, u64>,
}

impl Share {
    pub(super) fn new(category: &str) -> Self {
        Self { category: category.to_owned(), ..Self::default() }
    }

    /// Returns the frame's time in the category. Nested scopes count once.
    pub(super) fn add(&mut self, piece: Piece<'_>) -> u64 {
        let (frame, mut total_ns) = (piece.frame, 0u64);
        frame.nodes.iter().for_each(|node| self.learn_site(node, piece));
        let is_inside = |node: &Node| self.sites[node.site.index()] == Some(true);
        self.nesting.visit(
            frame,
            |node| is_inside(node).into(),
            |inside, _, counted| {
                total_ns = total_ns.saturating_add(counted.total_ns * inside as u64);
            },
        );
        self.of_nodes.clear();
        self.of_nodes.resize(frame.nodes.len(), 0);
        // OpenCV also charges parts of a scope's self time to a category.
        for inline in piece.inline {
            let node = &frame.nodes[inline.node];
            self.seen.insert(inline.category.to_owned());
            if inline.category.eq_ignore_ascii_case(&self.category) && !is_inside(node) {
                self.of_nodes[inline.node] = inline.ns.min(node.self_ns);
                total_ns = total_ns.saturating_add(self.of_nodes[inline.node]);
            }
        }
        // The depth and the time in the category of each node whose parent is yet to come.
        let mut pending: Vec<(u32, u64)> = Vec::new();
        for (node, share) in frame.nodes.iter().zip(&mut self.of_nodes) {
            let mut local_ns = *share;
            while let Some((_, ns)) = pending.pop_if(|(depth, _)| *depth > node.depth) {
                local_ns = local_ns.saturating_add(ns);
            }
            let place = (frame.thread.key, node.depth);
            if node.resumed {
                local_ns = local_ns.saturating_add(self.open.remove(&place).unwrap_or(0));
            }
            if node.kind == Kind::Open {
                self.open.insert(place, local_ns);
                continue;
            }
            *share = local_ns;
            if node.future().is_some() {
                let future = CallKey::of(&frame.thread, node);
                *share = local_ns.saturating_add(self.polled.remove(&future).unwrap_or(0));
                if node.kind == Kind::Poll && *share > 0 {
                    self.polled.insert(future, *share);
                }
            }
            if is_inside(node) {
                (*share, local_ns) = (node.busy_ns(), node.local_ns());
            }
            pending.push((node.depth, local_ns));
        }
        total_ns
    }

    fn learn_site(&mut self, node: &Node, piece: Piece<'_>) {
        slot(&mut self.sites, node.site.index()).get_or_insert_with(|| {
            let category = &piece.catalog.site(node.site).category;
            self.seen.insert(category.clone());
            category.eq_ignore_ascii_case(&self.category)
        });
    }

    /// Refuses a category that no scope has, because it is probably misspelled.
    pub(super) fn check_category(&self) -> Result<()> {
        let seen = self.seen.iter().map(String::as_str).filter(|seen| !seen.is_empty());
        // OpenCV's two categories are always accepted: no time in one of them is a valid answer.
        let mut known = seen.clone().chain(["IPP", "OpenCL"]);
        if known.any(|known| known.eq_ignore_ascii_case(&self.category)) {
            return Ok(());
        }
        let seen = seen.collect::<Vec<_>>().join(", ");
        let seen = if seen.is_empty() { "none" } else { &seen };
        Err(Error::new(format!("no scope has the category `{}`; found: {seen}", self.category)))
    }
}
