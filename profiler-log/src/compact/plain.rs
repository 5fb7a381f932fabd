//! Encodes plain calls, the short form that nearly all nodes take in a compact log.

use super::bits::{BitWriter, Reserved};
use super::{CODE_BITS, MAX_PLAIN_BITS, PARENT, Position, RECORD, SIBLING, SITE_AT, WIDTH_BITS};
use crate::Node;

/// Room is reserved for at most this many calls at a time.
const MAX_RESERVED_CALLS: usize = 16 << 10;
/// The most bits that a time in a plain call can have.
const MAX_TIME_BITS: u32 = 2 * ((1 << WIDTH_BITS) - 1);

/// Writes `nodes` for as long as they are plain calls of the predicted site, and returns how many
/// it has written. Nearly all nodes are of that kind.
#[inline(never)]
pub(super) fn guessed_calls(nodes: &[Node], position: &mut Position, out: &mut BitWriter) -> usize {
    let mut reserved = out.reserve(nodes.len().min(MAX_RESERVED_CALLS));
    let mut rest = nodes;
    while let [node, after @ ..] = rest {
        let site = node.site.index() as u32;
        let code = code_of(node, position).filter(|&code| *position.guess(code) == site + 1);
        let call = code.and_then(|code| plain_call(node, code, (0, 0), position));
        if !call.is_some_and(|(word, bits)| reserved.try_put(word, bits)) {
            break;
        }
        position.pass(site, node.depth, [node.start_ns, node.end_ns, node.end_ns - node.start_ns]);
        rest = guessed_siblings(after, position, &mut reserved);
    }
    out.place = reserved.place;
    nodes.len() - rest.len()
}

/// Like [`guessed_calls`], but only for siblings of the previous node that have no children. Those
/// need so little state that it fits in registers. Returns the nodes that are left.
#[inline(always)]
fn guessed_siblings<'a>(
    mut nodes: &'a [Node],
    position: &mut Position,
    reserved: &mut Reserved,
) -> &'a [Node] {
    let (depth, mut previous_ns) = (position.depth, position.end_ns);
    while let [node, after @ ..] = nodes {
        let (site, ns) = (node.site.index() as u32, node.end_ns - node.start_ns);
        if node.depth != depth
            || !node.is_plain()
            || node.self_ns != ns
            || *position.guess(SIBLING) != site + 1
        {
            break;
        }
        let call = with_times((SIBLING, 0), node.start_ns.wrapping_sub(previous_ns), ns);
        if !call.is_some_and(|(word, bits)| reserved.try_put(word, bits)) {
            break;
        }
        position.siblings.local_ns = position.siblings.local_ns.wrapping_add(ns);
        (nodes, position.site, previous_ns) = (after, site, node.end_ns);
    }
    position.end_ns = previous_ns;
    nodes
}

/// The code of `node` as a plain call. `None` if it needs a record.
#[inline(always)]
pub(super) fn code_of(node: &Node, position: &Position) -> Option<u64> {
    let code = u64::from((node.depth + 1).wrapping_sub(position.depth));
    (code < RECORD && node.is_plain()).then_some(code)
}

/// Encodes a plain call, and returns its bits and their number. `None` if it cannot be expressed as
/// one.
///
/// `site` is the bits that name the site, already shifted to their place, and the width of the
/// site's number. Both are 0 for a predicted site.
#[inline(always)]
pub(super) fn plain_call(
    node: &Node,
    code: u64,
    site: (u64, u32),
    position: &Position,
) -> Option<(u64, u32)> {
    let ns = node.end_ns - node.start_ns;
    // The times are stored as small differences: a parent's from those of its children, and a
    // leaf's from the end of the previous node.
    let (first, second, self_ns) = match code {
        PARENT => (
            position.siblings.first_start_ns.wrapping_sub(node.start_ns),
            node.end_ns.wrapping_sub(position.end_ns),
            ns.saturating_sub(position.siblings.local_ns),
        ),
        _ => (node.start_ns.wrapping_sub(position.end_ns), ns, ns),
    };
    with_times((code | site.0, site.1), first, second).filter(|_| node.self_ns == self_ns)
}

/// Completes a plain call with its two times. `start` is its bits so far, and `site_bits` the width
/// of its site's number. `None` if the result is too long.
#[inline(always)]
fn with_times((start, site_bits): (u64, u32), first: u64, second: u64) -> Option<(u64, u32)> {
    if (first | second) >> MAX_TIME_BITS != 0 {
        return None;
    }
    // Half the number of bits in `ns`, rounded up. It is read from a float's exponent, because
    // `ilog2` is slow on AMD's processors when `lzcnt` is not enabled.
    let half_width = |ns: u64| (((2 * ns + 1) as i64 as f64).to_bits() >> 53) as u32 - 511;
    let (first_half, second_half) = (half_width(first), half_width(second));
    let second_at = SITE_AT + site_bits + 2 * first_half;
    let bits = second_at + 2 * second_half;
    let widths = u64::from(first_half | second_half << WIDTH_BITS) << (CODE_BITS + 1);
    let word = start | widths | first << (SITE_AT + site_bits) | second << second_at;
    (bits <= MAX_PLAIN_BITS).then_some((word, bits))
}
