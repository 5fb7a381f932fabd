//! What each thread was in at the end of the input, or at the moment of `--to`.

use std::collections::BTreeMap;

use profiler_log::read::MISSING_SCOPE;
use profiler_log::{Kind, Node, SiteId, Thread};

use crate::index::call::Position;
use crate::index::point::Origin;
use crate::index::usual::Baseline;
use crate::input::{Piece, RunFacts, WallTime};

/// A scope that a thread was in.
pub struct OpenScope {
    pub node: Node,
    /// When the thread entered it. For a future, that is the start of a poll.
    pub start_ns: u64,
    pub(crate) origin: Origin,
}

impl OpenScope {
    pub fn position(&self) -> Position {
        self.origin.position
    }
}

/// A scope that has not ended, and has already taken far longer than usual.
pub struct Hang<'a> {
    pub scope: &'a OpenScope,
    pub usual: Baseline,
    pub extra_ns: u64,
}

/// The scopes that one thread was in, at the last moment for which the input has its events.
pub struct Stack {
    pub thread: Thread,
    /// The index of the thread's process in the input.
    pub process: usize,
    /// Outermost first. None starts after `at_ns`.
    pub open: Vec<OpenScope>,
    pub at_ns: u64,
    /// When the thread last recorded something.
    pub last_event_ns: u64,
    /// `at_ns` as a time of day, if the log has such times.
    pub at: Option<WallTime>,
    /// `at_ns` is the moment of `--to`, so later frames change nothing.
    is_at_to: bool,
    /// The thread or the process ended in these scopes.
    pub is_unfinished: bool,
    /// The innermost scope of the latest panic that unwound a root, and when that root ended.
    panic: Option<(SiteId, u64)>,
}

impl Stack {
    /// Whether the log never sees the thread leave these scopes. Otherwise a filter hid their ends.
    pub(crate) fn never_ends(&self, run: &RunFacts) -> bool {
        self.is_unfinished || run.gaps.open_threads.contains(&self.thread.key)
    }

    /// Where the panic began, if the last that the thread recorded was one that unwound all its scopes.
    pub fn panicked_in(&self) -> Option<SiteId> {
        self.panic.filter(|(_, end_ns)| *end_ns >= self.last_event_ns).map(|(site, _)| site)
    }

    /// The innermost scope that has taken far longer than is `usual` for it.
    pub(crate) fn hang(&self, usual: impl Fn(&OpenScope) -> Baseline) -> Option<Hang<'_>> {
        self.open.iter().rev().find_map(|scope| {
            let usual = Some(usual(scope)).filter(|it| it.threshold_ns().is_some())?;
            Some(Hang { scope, usual, extra_ns: usual.overdue_ns(self.at_ns - scope.start_ns)? })
        })
    }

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
            Some(OpenScope { node: node.clone(), start_ns, origin: Origin::of(piece, index) })
        });
        // Untimed calls are collected at any time, so their folds do not tell when the thread ran.
        let events = frame.nodes[first..]
            .iter()
            .filter(|node| node.kind != Kind::Fold || node.calls() > node.untimed_calls())
            .map(|node| start_if_open(node, at_ns).unwrap_or(node.end_ns))
            .chain(frame.values.iter().map(|value| value.at_ns));
        Self {
            last_event_ns: events.filter(|ns| *ns <= at_ns).max().unwrap_or(0),
            thread: frame.thread.clone(),
            process: piece.process,
            open: open.collect(),
            at_ns,
            at: WallTime::of(at_ns, piece.context.wall_offset_ns),
            is_at_to: end_ns > piece.to_ns,
            is_unfinished: frame.nodes.last().is_some_and(|root| root.kind == Kind::Unfinished),
            panic: has_ended.then(|| panic_of(&frame.nodes)).flatten(),
        }
    }
}

/// A panic ends its scopes from the inside out, so they are the last calls of their frame.
fn panic_of(nodes: &[Node]) -> Option<(SiteId, u64)> {
    let calls = nodes.iter().rev().filter(|node| node.kind != Kind::Fold).zip(1..);
    let (innermost, _) =
        calls.take_while(|(it, depth)| it.panicked && it.depth == *depth).last()?;
    Some((innermost.site, nodes.last()?.end_ns))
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
        let stacks =
            self.stacks.entry(piece.frame.thread.key).or_insert_with(|| Vec::with_capacity(1));
        // Most frames only move the time of a thread that was in no scope, and is in none again.
        if let (Some(last), Some(root)) = (stacks.last_mut(), piece.frame.nodes.last())
            && root.kind == Kind::Call
            && !root.panicked
            && root.end_ns <= piece.to_ns
            && piece.frame.values.is_empty()
            && last.open.is_empty()
            && !last.is_unfinished
            && !last.is_at_to
        {
            (last.at_ns, last.last_event_ns) = (root.end_ns, root.end_ns);
            last.at = WallTime::of(root.end_ns, piece.context.wall_offset_ns);
            return;
        }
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
            let (before, mut stack) = (stacks.pop_if(|last| !last.is_unfinished), Stack::of(piece));
            if let Some(before) = before {
                stack.last_event_ns = stack.last_event_ns.max(before.last_event_ns);
                stack.panic = stack.panic.or(before.panic);
            }
            stacks.push(stack);
        }
    }

    pub fn finish(self) -> Vec<Stack> {
        self.stacks.into_values().flatten().collect()
    }
}
