//! The loop that nearly all words pass through: the begins, ends and allocations of plain calls.
//!
//! It is the writer's main cost. It calls no function, so that its state can stay in registers. At a
//! word that needs more, even if only a longer vector, it stops and leaves that word to
//! [`Stream`](super::Stream).

use super::draft::Draft;
use super::sites::Sites;
use super::stack::{Open, Stack};
use super::statistics::Statistics;
use super::timebase::Timebase;
use super::{LONG_NS, Replay};
use crate::events::Word;
use crate::{Kind, NameId, Node};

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
    (all_nodes, node_bytes, bounds): (&mut Vec<Node>, &mut usize, Bounds),
    mut is_ordinary: impl FnMut(NameId, u64, u64) -> bool,
) -> Stop {
    // Local copies stay in registers.
    let (mut words, mut now_ns, mut bytes) = (rest.clone(), *last_ns, *node_bytes);
    let (mut levels, mut nodes) = (std::mem::take(&mut stack.levels), std::mem::take(all_nodes));
    let (interval, sites, by_name) = (timebase.latest, sites.by_key(), statistics.by_name());
    let stop = loop {
        let Some(word) = words.next() else { break Stop::NoMoreWords };
        let (unusual, depth) = (Stop::Unusual(word), levels.len());
        let is_full = FRAMES && nodes.len() == nodes.capacity();
        if let Word::Begin { site, ticks } = Word::parse(word) {
            let Some((&site, start_ns)) = sites(site).zip(interval.interpolate(ticks)) else {
                break unusual;
            };
            let start_ns = start_ns.max(now_ns);
            let Some(totals) = by_name.get_mut(site.name.index()) else { break unusual };
            // Look ahead: if the next word ends this scope, it needs no place on the stack.
            let mut after_next = words.clone();
            let Some(ticks) = after_next.next().and_then(Word::plain_end) else {
                if depth == levels.capacity() {
                    break unusual;
                }
                levels.push(Open::new(site, start_ns, totals.counted(), nodes.len()));
                now_ns = start_ns;
                continue;
            };
            let Some((parent, end_ns)) = levels.last_mut().zip(interval.interpolate(ticks)) else {
                break unusual;
            };
            let (end_ns, ns) = (end_ns.max(start_ns), end_ns.saturating_sub(start_ns));
            if is_full || !(is_ordinary(site.name, ns, end_ns) && totals.times.try_add(ns)) {
                break unusual;
            }
            (words, now_ns) = (after_next, end_ns);
            parent.add_child(ns);
            if FRAMES {
                let begun = Node::new(Kind::Call, site.id, depth as u32, start_ns, start_ns);
                nodes.push(Node { end_ns, self_ns: ns, ..begun });
                bytes += site.line_bytes as usize;
            }
        } else if let Some(ticks) = Word::plain_end(word) {
            let ([.., parent, top], Some(end_ns)) = (&mut levels[..], interval.interpolate(ticks))
            else {
                break unusual;
            };
            let Some(totals) = by_name.get_mut(top.site.name.index()) else { break unusual };
            let end_ns = end_ns.max(now_ns);
            let ns = end_ns - top.start_ns;
            let is_plain = top.is_plain() && !(FRAMES && top.child_count > bounds.children);
            if is_full || !(is_plain && is_ordinary(top.site.name, ns, end_ns)) {
                break unusual;
            }
            if !totals.try_add(top.counted.with_allocations(top.allocated), ns, top.children_ns) {
                break unusual;
            }
            now_ns = end_ns;
            parent.add_child(ns);
            parent.allocate(top.allocated.count, top.allocated.bytes);
            if FRAMES {
                nodes.push(top.plain_node(Kind::Call, depth - 1, end_ns));
                bytes += top.site.line_bytes as usize;
            }
            // A plain scope owns no memory.
            std::mem::forget(levels.pop());
        } else if let Some(((count, bytes), top)) = Word::allocations(word).zip(levels.last_mut()) {
            top.allocate(count, bytes);
            continue;
        } else {
            break unusual;
        }
        if FRAMES && (bytes > bounds.node_bytes || levels.len() <= bounds.depth) {
            break Stop::Bound;
        }
    };
    (*rest, *last_ns, *node_bytes) = (words, now_ns, bytes);
    // What is replaced is empty. Dropping it would be a call, for which the vectors leave the registers.
    std::mem::forget(std::mem::replace(&mut stack.levels, levels));
    std::mem::forget(std::mem::replace(all_nodes, nodes));
    stop
}
