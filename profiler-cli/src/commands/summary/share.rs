//! `--share`: how much of each call is spent in scopes of one category.

use std::collections::{BTreeSet, HashMap};

use profiler_log::{Kind, Nesting, Node};

use crate::dense::slot;
use crate::error::{Error, Result};
use crate::input::Piece;

#[derive(Debug, Default)]
pub(super) struct Share {
    pub(super) category: String,
    /// All time in the category; nested scopes count once.
    pub(super) total_ns: u64,
    /// For each node of the latest frame, its time in the category.
    pub(super) of_nodes: Vec<u64>,
    sites: Vec<Option<bool>>,
    seen: BTreeSet<String>,
    nesting: Nesting,
    /// What scopes that go on in a later frame have so far, by thread and depth.
    open: HashMap<(u64, u32), u64>,
    /// The same for futures, by process and id.
    polled: HashMap<(u32, u64), u64>,
}

impl Share {
    pub(super) fn new(category: &str) -> Self {
        Self { category: category.to_owned(), ..Self::default() }
    }

    pub(super) fn add(&mut self, piece: Piece<'_>) {
        let frame = piece.frame;
        frame.nodes.iter().for_each(|node| self.learn_site(node, piece));
        let is_inside = |node: &Node| self.sites[node.site.index()] == Some(true);
        self.nesting.visit(
            frame,
            |node| is_inside(node).into(),
            |inside, _, counted| {
                self.total_ns = self.total_ns.saturating_add(counted.total_ns * inside as u64);
            },
        );
        self.of_nodes.clear();
        self.of_nodes.resize(frame.nodes.len(), 0);
        for inline in piece.inline {
            let node = &frame.nodes[inline.node];
            self.seen.insert(inline.category.to_owned());
            if inline.category.eq_ignore_ascii_case(&self.category) && !is_inside(node) {
                self.of_nodes[inline.node] = inline.ns.min(node.self_ns);
                self.total_ns = self.total_ns.saturating_add(self.of_nodes[inline.node]);
            }
        }
        let mut pending: Vec<(u32, u64)> = Vec::new();
        for (node, share) in frame.nodes.iter().zip(&mut self.of_nodes) {
            let mut here = *share;
            while let Some((_, ns)) = pending.pop_if(|(depth, _)| *depth > node.depth) {
                here = here.saturating_add(ns);
            }
            let place = (frame.thread.key, node.depth);
            if node.resumed {
                here = here.saturating_add(self.open.remove(&place).unwrap_or(0));
            }
            if node.kind == Kind::Open {
                self.open.insert(place, here);
                continue;
            }
            *share = here;
            if let Some(future) = node.future() {
                let future = (frame.thread.process, future.id);
                *share = here.saturating_add(self.polled.remove(&future).unwrap_or(0));
                if node.kind == Kind::Poll && *share > 0 {
                    self.polled.insert(future, *share);
                }
            }
            if is_inside(node) {
                (*share, here) = (node.busy_ns(), node.local_ns());
            }
            pending.push((node.depth, here));
        }
    }

    fn learn_site(&mut self, node: &Node, piece: Piece<'_>) {
        slot(&mut self.sites, node.site.index()).get_or_insert_with(|| {
            let category = &piece.catalog.site(node.site).category;
            self.seen.insert(category.clone());
            category.eq_ignore_ascii_case(&self.category)
        });
    }

    /// Refuses a category that no scope has, which is likely a slip.
    pub(super) fn check(&self) -> Result<()> {
        let seen = self.seen.iter().map(String::as_str).filter(|seen| !seen.is_empty());
        // That a trace spends no time in one of OpenCV's two is an answer.
        let mut known = seen.clone().chain(["IPP", "OpenCL"]);
        if known.any(|known| known.eq_ignore_ascii_case(&self.category)) {
            return Ok(());
        }
        let seen = seen.collect::<Vec<_>>().join(", ");
        let seen = if seen.is_empty() { "none" } else { &seen };
        Err(Error::new(format!("no scope has the category `{}`; found: {seen}", self.category)))
    }
}
