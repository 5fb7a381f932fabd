//! The loop that nearly all words pass through: the begins, ends and allocations of plain calls.
//!
//! It is the writer's main cost, so it calls almost nothing. At any other word it stops, and leaves
//! that word to [`Stream`](super::Stream).

use super::draft::Draft;
use super::sites::Sites;
use super::stack::Stack;
use super::statistics::Statistics;
use super::timebase::Timebase;
use super::{LONG_NS, Replay};
use crate::events::Word;
use crate::{Kind, NameId, Node, push_in_place};

/// Why the loop has stopped.
pub(super) enum Stop {
    NoMoreWords,
    /// The latest end has reached one of the [`Bounds`].
    Bound,
    /// This word was taken from the iterator, and the caller must handle it.
    Unusual(u64),
}

/// How far the loop may go by itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    /// It stops once the draft's nodes take more memory than this.
    pub(super) node_bytes: usize,
    /// It stops after an end that leaves fewer scopes open than this.
    pub(super) depth: usize,
    /// It does not end a scope with more children than this.
    pub(super) children: u32,
}

/// Reads words until it has to stop. It counts each call, and appends it to the `draft` if there is
/// one. `last_ns` is the time of the latest event, before and after.
#[inline]
pub(super) fn read<W>(
    words: &mut W,
    last_ns: &mut u64,
    stack: &mut Stack,
    draft: Option<(&mut Draft, Bounds)>,
    replay: &mut Replay,
) -> Stop
where
    W: Iterator<Item = u64> + Clone,
{
    let Replay { timebase, sites, statistics, retention, .. } = replay;
    let shared = (&*sites, &*timebase, statistics);
    let Some((Draft { frame, node_bytes, watcher, .. }, bounds)) = draft else {
        let nowhere = (&mut Vec::new(), &mut 0, Bounds::default());
        return run::<_, false>(words, last_ns, stack, shared, nowhere, |_, _, _| true);
    };
    let output = (&mut frame.nodes, node_bytes, bounds);
    let Some(retention) = retention else {
        return run::<_, true>(words, last_ns, stack, shared, output, |_, ns, _| ns <= LONG_NS);
    };
    let (by_name, above_ns, from_ns) =
        (&mut retention.thresholds[..], watcher.above_ns, watcher.from_ns);
    let is_ordinary = move |name: NameId, ns: u64, end_ns: u64| {
        ns <= above_ns && end_ns < from_ns && by_name[name.index()].pass(ns)
    };
    run::<_, true>(words, last_ns, stack, shared, output, is_ordinary)
}

/// The loop itself. Without `FRAMES` it makes no nodes. `is_ordinary` is given a call's name, time
/// and end, and says whether the call needs no decision on whether it is written.
#[inline(never)]
fn run<W: Iterator<Item = u64> + Clone, const FRAMES: bool>(
    rest: &mut W,
    last_ns: &mut u64,
    stack: &mut Stack,
    (sites, timebase, statistics): (&Sites, &Timebase, &mut Statistics),
    (nodes, node_bytes, bounds): (&mut Vec<Node>, &mut usize, Bounds),
    mut is_ordinary: impl FnMut(NameId, u64, u64) -> bool,
) -> Stop {
    // Local copies stay in registers.
    let (mut words, mut clock, mut bytes) = (rest.clone(), timebase.reader(*last_ns), *node_bytes);
    let stop = loop {
        let Some(word) = words.next() else { break Stop::NoMoreWords };
        if let Word::Begin { site, ticks } = Word::parse(word) {
            let Some(site) = sites.known(site) else { break Stop::Unusual(word) };
            let start_ns = clock.read(ticks, timebase);
            // Look ahead, with copies: if the next word ends this scope, it needs no place on the
            // stack.
            let (mut after_next, mut later) = (words.clone(), clock);
            let end_ns =
                after_next.next().and_then(Word::plain_end).map(|it| later.read(it, timebase));
            let Some(end_ns) = end_ns.filter(|&it| is_ordinary(site.name, it - start_ns, it))
            else {
                stack.begin(*site, start_ns, nodes.len(), statistics);
                continue;
            };
            (words, clock) = (after_next, later);
            let (ns, depth) = (end_ns - start_ns, stack.levels.len() as u32);
            stack.innermost().add_child(ns);
            statistics.of(site.name).times.add(ns);
            if FRAMES {
                let begun = || Node::new(Kind::Call, site.id, depth, start_ns, start_ns);
                push_in_place(nodes, || Node { end_ns, self_ns: ns, ..begun() });
                bytes += site.line_bytes as usize;
            }
        } else if let Some(ticks) = Word::plain_end(word) {
            let (end_ns, depth) = (clock.read(ticks, timebase), stack.depth());
            let [.., parent, top] = &mut stack.levels[..] else { break Stop::Unusual(word) };
            let ns = end_ns - top.start_ns;
            let is_crowded = FRAMES && top.child_count > bounds.children;
            if !top.is_plain() || is_crowded || !is_ordinary(top.site.name, ns, end_ns) {
                break Stop::Unusual(word);
            }
            parent.add_child(ns);
            parent.allocate(top.allocated.count, top.allocated.bytes);
            statistics.of(top.site.name).add(top.counted, ns, ns, ns - top.children_ns);
            if FRAMES {
                push_in_place(nodes, || top.plain_node(Kind::Call, depth, end_ns));
                bytes += top.site.line_bytes as usize;
            }
            // A plain scope owns no memory.
            std::mem::forget(stack.levels.pop());
        } else if let Some((count, bytes)) = Word::allocations(word) {
            stack.innermost().allocate(count, bytes);
            continue;
        } else {
            break Stop::Unusual(word);
        }
        if FRAMES && (bytes > bounds.node_bytes || stack.depth() < bounds.depth) {
            break Stop::Bound;
        }
    };
    (*rest, *last_ns, *node_bytes) = (words, clock.last_ns(), bytes);
    stop
}
