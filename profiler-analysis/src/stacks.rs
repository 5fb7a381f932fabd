//! What each thread was in at the end of the input, or at the moment of `--to`.

use std::collections::BTreeMap;

use profiler_log::read::MISSING_SCOPE;
use profiler_log::{Holder, Kind, Node, SiteId, Thread};

use crate::index::point::Spot;
use crate::input::{Piece, WallTime};

/// A scope that a thread was in.
pub struct OpenScope {
    pub site: SiteId,
    pub start_ns: u64,
    /// Set if the pass had paths.
    pub(crate) spot: Option<Spot>,
    /// If the scope is a wait for a lock, the thread that had taken the lock, where the log says.
    pub holder: Option<Holder>,
}

/// The scopes that one thread was in, at the last moment for which the input has its events.
pub struct Stack {
    pub thread: Thread,
    /// The index of the thread's process in the input.
    pub process: usize,
    /// Outermost first. None starts after `at_ns`.
    pub open: Vec<OpenScope>,
    pub at_ns: u64,
    /// When the thread last recorded something, as far as its latest frame tells.
    pub(crate) last_event_ns: u64,
    /// `at_ns` as a time of day, if the log has such times.
    pub at: Option<WallTime>,
    /// `at_ns` is the moment of `--to`, so later frames change nothing.
    is_at_to: bool,
    /// The thread or the process ended in these scopes.
    pub is_unfinished: bool,
}

impl Stack {
    fn of(piece: Piece<'_>) -> Self {
        let frame = piece.frame;
        // Nothing is open below a root that has ended, so most frames need no search.
        let has_ended =
            frame.nodes.last().is_some_and(|it| it.kind == Kind::Call && it.end_ns <= piece.to_ns);
        let first = if has_ended { frame.nodes.len() - 1 } else { 0 };
        let ends = frame.nodes[first..].iter().map(|node| node.end_ns);
        let end_ns = ends.chain(frame.values.iter().map(|value| value.at_ns)).max().unwrap_or(0);
        let at_ns = end_ns.min(piece.to_ns);
        let open = frame.nodes.iter().enumerate().skip(first).rev().filter_map(|(index, node)| {
            let start_ns = start_if_open(node, at_ns)?;
            let spot = (!piece.paths.is_empty()).then(|| Spot::of(piece, index));
            Some(OpenScope { site: node.site, start_ns, spot, holder: node.holder().cloned() })
        });
        let events = frame.nodes[first..]
            .iter()
            .map(|node| start_if_open(node, at_ns).unwrap_or(node.end_ns));
        Self {
            last_event_ns: events.filter(|ns| *ns <= at_ns).max().unwrap_or(0),
            thread: frame.thread.clone(),
            process: piece.process,
            open: open.collect(),
            at_ns,
            at: WallTime::of(at_ns, piece.context.wall_offset_ns),
            is_at_to: end_ns > piece.to_ns,
            is_unfinished: frame.nodes.last().is_some_and(|root| root.kind == Kind::Unfinished),
        }
    }
}

/// When the thread entered `node`, if it was inside at `at_ns`.
fn start_if_open(node: &Node, at_ns: u64) -> Option<u64> {
    let start_ns = match node.kind {
        Kind::Open | Kind::Unfinished => node.start_ns,
        // A future is on its thread's stack only while it is polled.
        Kind::Call | Kind::Poll if node.end_ns > at_ns => node.local_start_ns(),
        _ => return None,
    };
    (start_ns <= at_ns).then_some(start_ns)
}

#[derive(Default)]
pub struct StackFinder {
    /// By the thread's key.
    stacks: BTreeMap<u64, Vec<Stack>>,
}

impl StackFinder {
    pub fn add(&mut self, piece: Piece<'_>) {
        let stacks = self.stacks.entry(piece.frame.thread.key).or_default();
        // The last frame of a live log may be only half written. It then lacks its open scopes, so
        // the frame before it is the better answer.
        let is_stand_in =
            |root: &Node| piece.catalog.name(piece.catalog.name_of(root.site)) == MISSING_SCOPE;
        if !stacks.is_empty() && piece.frame.nodes.last().is_some_and(is_stand_in) {
            return;
        }
        // A thread's new stack replaces its old one, unless that is unfinished: futures that were
        // suspended at exit all come as unfinished stacks of one made-up thread.
        if stacks.last().is_none_or(|last| last.is_unfinished || !last.is_at_to) {
            stacks.pop_if(|last| !last.is_unfinished);
            stacks.push(Stack::of(piece));
        }
    }

    pub fn finish(self) -> Vec<Stack> {
        self.stacks.into_values().flatten().collect()
    }
}
