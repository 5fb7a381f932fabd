//! Keeps a huge frame of Apollo's in a temporary file. Its ancestors are its last lines, so no part
//! of it can be emitted before its end has been read.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use crate::{Kind, Node, SiteId};

/// A frame goes to the file in slices of this many nodes.
pub(super) const SLICE_NODES: usize = 1 << 17;
const NODE_BYTES: usize = 32;

/// Makes an empty file that nobody else uses.
pub(crate) type MakeFile = fn() -> io::Result<File>;

#[derive(Debug)]
struct Slice {
    len: usize,
    last_depth: u32,
    /// The nodes of this slice that may be ancestors of nodes in earlier slices.
    outer: Vec<Node>,
}

#[derive(Debug)]
pub(super) struct Spill {
    file: File,
    slices: Vec<Slice>,
    /// Each site that occurs, at its own index. The file holds only the indices.
    sites: Vec<Option<SiteId>>,
}

/// A filter for the depths of successive nodes. It accepts those that are less than `depth` and
/// than all before them. In post-order, these are the ancestors of a node at `depth`.
fn is_outer(mut depth: u32) -> impl FnMut(u32) -> bool {
    move |next| {
        let is_outer = next < depth;
        depth = depth.min(next);
        is_outer
    }
}

fn outer<'a>(nodes: impl IntoIterator<Item = &'a Node>, depth: u32) -> Vec<Node> {
    let mut is_outer = is_outer(depth);
    nodes.into_iter().filter(|node| is_outer(node.depth)).cloned().collect()
}

fn mark_resumed(nodes: &mut [Node], previous_depth: u32) {
    let mut is_outer = is_outer(previous_depth);
    nodes.iter_mut().for_each(|node| node.resumed = is_outer(node.depth));
}

impl Spill {
    pub(super) fn new(file: File) -> Self {
        Self { file, slices: Vec::new(), sites: Vec::new() }
    }

    /// Moves `nodes`, which are plain calls, to the file.
    pub(super) fn take(&mut self, nodes: &mut Vec<Node>) -> io::Result<()> {
        let last_depth = nodes.last().map_or(0, |last| last.depth);
        self.slices.push(Slice { len: nodes.len(), last_depth, outer: outer(&*nodes, u32::MAX) });
        let mut bytes = Vec::with_capacity(nodes.len() * NODE_BYTES);
        for Node { site, depth, start_ns, end_ns, self_ns, .. } in nodes.drain(..) {
            self.sites.resize(self.sites.len().max(site.index() + 1), None);
            self.sites[site.index()] = Some(site);
            let place = (site.index() as u64) << 32 | u64::from(depth);
            bytes.extend([place, start_ns, end_ns, self_ns].map(u64::to_le_bytes).as_flattened());
        }
        self.file.write_all(&bytes)
    }

    /// Gives each slice to `visit`, with its ancestors as open nodes. `rest` is the end of the
    /// frame, which was never moved to the file.
    pub(super) fn replay(
        mut self,
        rest: &mut [Node],
        mut visit: impl FnMut(Vec<Node>),
    ) -> io::Result<()> {
        let mut ancestors = Vec::new();
        let mut later = outer(&*rest, u32::MAX);
        for slice in self.slices.iter().rev() {
            let above = outer(&later, slice.last_depth);
            later = [&slice.outer[..], &above].concat();
            ancestors.push(above);
        }
        self.file.rewind()?;
        let mut previous_depth = 0;
        for (slice, ancestors) in self.slices.iter().zip(ancestors.into_iter().rev()) {
            let mut bytes = vec![0; slice.len * NODE_BYTES];
            self.file.read_exact(&mut bytes)?;
            let stored = bytes.chunks_exact(NODE_BYTES);
            let nodes = stored.map(|bytes| {
                let word =
                    |at: usize| u64::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
                let [place, start_ns, end_ns, self_ns] = [0, 8, 16, 24].map(word);
                let site = (*self.sites.get((place >> 32) as usize)?)?;
                Some(Node {
                    self_ns,
                    ..Node::new(Kind::Call, site, place as u32, start_ns, end_ns)
                })
            });
            let mut nodes = nodes.collect::<Option<Vec<_>>>().ok_or(io::ErrorKind::InvalidData)?;
            let now_ns = nodes.last().map_or(0, |last| last.end_ns);
            nodes.extend(ancestors.into_iter().map(|Node { site, depth, start_ns, .. }| Node {
                self_ns: 0,
                ..Node::new(Kind::Open, site, depth, start_ns, now_ns)
            }));
            mark_resumed(&mut nodes, std::mem::replace(&mut previous_depth, slice.last_depth));
            visit(nodes);
        }
        mark_resumed(rest, previous_depth);
        Ok(())
    }
}
