//! Pairs one thread's begin and end events into frames.

use profiler_log::{Frame, Kind, Link, Node, PathId, SiteId, Thread};

use crate::input::piece::InlineTime;

/// A region that has begun.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub(super) task: u64,
    pub(super) site: SiteId,
    pub(super) path: PathId,
    pub(super) start_ns: u64,
    /// Set once a region on another thread has named this one as its parent.
    pub(super) id: Option<u64>,
    /// The parent on another thread, if there is one.
    pub(super) link: Option<Link>,
    pub(super) children_ns: u64,
    /// Whether an earlier slice has shown this region as open.
    pub(super) resumed: bool,
}

#[derive(Debug)]
pub(super) struct OpenRegions {
    pub(super) open: Vec<Region>,
    pub(super) frame: Frame,
    pub(super) inline: Vec<InlineTime>,
    pub(super) latest_ns: u64,
}

impl OpenRegions {
    pub(super) fn new(thread: Thread) -> Self {
        let mut frame = Frame::default();
        frame.thread = thread;
        Self { open: Vec::new(), frame, inline: Vec::new(), latest_ns: 0 }
    }

    /// Ends the innermost region. Without a `duration`, it ends at the thread's latest event.
    pub(super) fn close(&mut self, kind: Kind, duration: Option<u64>) {
        let Some(region) = self.open.pop() else { return };
        let end_ns = duration.map_or(self.latest_ns, |ns| region.start_ns.saturating_add(ns));
        let node = node_of(&region, kind, self.open.len() + 1, end_ns);
        if let Some(parent) = self.open.last_mut() {
            parent.children_ns = parent.children_ns.saturating_add(node.wall_ns());
        }
        self.frame.nodes.push(node);
    }

    /// Makes the frame a slice, by adding a node for each region that is still open.
    pub(super) fn slice(&mut self) {
        for (index, region) in self.open.iter_mut().enumerate().rev() {
            self.frame.nodes.push(node_of(region, Kind::Open, index + 1, self.latest_ns));
            region.resumed = true;
        }
    }
}

fn node_of(region: &Region, kind: Kind, depth: usize, end_ns: u64) -> Node {
    let mut node = Node::new(kind, region.site, depth as u32, region.start_ns, end_ns);
    node.self_ns = node.self_ns.saturating_sub(region.children_ns);
    node.resumed = region.resumed;
    if region.id.is_some() || region.link.is_some() {
        (node.detail_mut().id, node.detail_mut().link) = (region.id, region.link);
    }
    node
}
