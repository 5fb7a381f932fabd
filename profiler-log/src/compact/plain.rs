//! Encodes plain calls, the short form that nearly all nodes take in a compact log.
//!
//! In real code neither the shape of the tree nor the next site can be predicted well. So the loop
//! chooses by masks, and branches only on what is rare.

use super::bits::{BitWriter, NUMBER_WIDTH_BITS, Reserved};
use super::{
    CODE_BITS, Children, MAX_PLAIN_BITS, PARENT, Position, RECORD, SITE_AT, WIDTH_BITS, guess_slot,
    record,
};
use crate::Node;

/// Room is reserved for at most this many calls at a time, each of at most this many fields.
const MAX_RESERVED_CALLS: usize = 4 << 10;
const FIELDS_PER_CALL: usize = 3;
/// The most bits that a time in a plain call can have.
const MAX_TIME_BITS: u32 = 2 * ((1 << WIDTH_BITS) - 1);

/// Writes `nodes` for as long as they can be plain calls, and returns how many it has written.
/// `is_ready` says whether the block may name the site with this number.
#[inline(never)]
pub(super) fn plain_calls(
    nodes: &[Node],
    position: &mut Position,
    out: &mut BitWriter,
    is_ready: impl Fn(u32) -> bool,
) -> usize {
    let nodes = &nodes[..nodes.len().min(MAX_RESERVED_CALLS)];
    let mut reserved = out.reserve(FIELDS_PER_CALL * nodes.len());
    // Local copies stay in registers.
    let (mut depth, mut end_ns, mut site) = (position.depth, position.end_ns, position.site);
    let (site_bits, guesses, levels) =
        (position.site_bits, &mut position.guesses, &mut position.levels[..]);
    let mut rest = nodes;
    while let [node, after @ ..] = rest {
        let (own_site, ns) = (node.site.index() as u32, node.end_ns - node.start_ns);
        let code = u64::from((node.depth + 1).wrapping_sub(depth));
        let Some([siblings, children, ..]) = levels.get_mut(node.depth as usize..) else { break };
        let has_implied_self = node.self_ns == ns.saturating_sub(children.local_ns);
        if code >= RECORD || !node.is_plain() || !has_implied_self || !is_ready(own_site) {
            break;
        }
        // The times are stored as small differences: a parent's from those of its children, and a
        // leaf's from the end of the previous node.
        let is_parent = mask(code == PARENT);
        let gap_ns = node.start_ns.wrapping_sub(end_ns);
        let lead_ns = children.first_start_ns.wrapping_sub(node.start_ns);
        let first = gap_ns ^ (gap_ns ^ lead_ns) & is_parent;
        let second = ns.wrapping_add(gap_ns & is_parent);
        let guess = &mut guesses[guess_slot(site, code)];
        let names_site = mask(*guess != own_site + 1);
        let site_field = (1 << CODE_BITS | u64::from(own_site) << SITE_AT) & names_site;
        let times_at = SITE_AT + (site_bits & names_site as u32);
        let Some((word, bits)) = with_times(code | site_field, times_at, first, second) else {
            break;
        };
        if node.allocations != 0 || node.allocated_bytes != 0 {
            put_allocations(node, &mut reserved);
        }
        reserved.put(word, bits);
        (*guess, *children) = (own_site + 1, Children::NONE);
        siblings.add(node.start_ns, ns);
        (rest, depth, end_ns, site) = (after, node.depth, node.end_ns, own_site);
    }
    (position.depth, position.end_ns, position.site) = (depth, end_ns, site);
    out.place = reserved.place;
    nodes.len() - rest.len()
}

/// All ones if `condition` holds, and otherwise 0.
#[inline(always)]
fn mask(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

/// How many bits `number` has, which is below `1 << 52`. It is read from a float's exponent, because
/// `ilog2` is slow on AMD's processors when `lzcnt` is not enabled.
#[inline(always)]
fn width(number: u64) -> u32 {
    (((2 * number + 1) as i64 as f64).to_bits() >> 52) as u32 - 1023
}

/// Completes a plain call with its two times. `start` is its bits before `times_at`. `None` if the
/// result is too long.
#[inline(always)]
fn with_times(start: u64, times_at: u32, first: u64, second: u64) -> Option<(u64, u32)> {
    if (first | second) >> MAX_TIME_BITS != 0 {
        return None;
    }
    let (first_half, second_half) = ((width(first) + 1) >> 1, (width(second) + 1) >> 1);
    let second_at = times_at + 2 * first_half;
    let bits = second_at + 2 * second_half;
    let widths = u64::from(first_half | second_half << WIDTH_BITS) << (CODE_BITS + 1);
    (bits <= MAX_PLAIN_BITS)
        .then(|| (start | widths | first << times_at | second << second_at, bits))
}

/// Writes the `USAGE` record of a node that only allocates. It does in two steps what the encoder's
/// general way does in a dozen.
#[inline(always)]
fn put_allocations(node: &Node, reserved: &mut Reserved) {
    let number =
        |it: u64| (u64::from(width(it)) | it << NUMBER_WIDTH_BITS, NUMBER_WIDTH_BITS + width(it));
    let (kind_bits, (two, two_bits)) = (CODE_BITS + record::BITS, number(2));
    let head = RECORD | record::USAGE << CODE_BITS | two << kind_bits;
    let (count, count_bits) = number(node.allocations.into());
    reserved.put(head | count << (kind_bits + two_bits), kind_bits + two_bits + count_bits);
    // The zeros after the bytes say that there are no texts.
    let (bytes, bytes_bits) = number(node.allocated_bytes.into());
    reserved.put(bytes, bytes_bits + NUMBER_WIDTH_BITS);
}
