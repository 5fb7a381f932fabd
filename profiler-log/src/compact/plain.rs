//! Encodes plain calls, the short form that nearly all nodes take in a compact log.
//!
//! In real code neither the shape of the tree nor the next site can be predicted well, so the loops
//! choose by masks, and branch only on what is rare. There are two, because the state of each fits
//! in the registers and that of both does not.

use super::bits::{BitWriter, NUMBER_WIDTH_BITS, Reserved};
use super::{
    CODE_BITS, Children, MAX_PLAIN_BITS, PARENT, Position, RECORD, SITE_AT, WIDTH_BITS, guess_slot,
    record,
};
use crate::Node;

/// How many calls go through the first loop before the second.
const BATCH: usize = 128;
/// The most bits that a time in a plain call can have.
const MAX_TIME_BITS: u32 = 2 * ((1 << WIDTH_BITS) - 1);

/// What a plain call says, but for its site.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    code: u32,
    times: [u32; 2],
}

/// Writes plain calls.
#[derive(Debug)]
pub(super) struct PlainCalls {
    /// By a site's number, whether a plain call of this block may name it: the site is declared, and
    /// its number fits the field.
    pub(super) is_ready: Vec<bool>,
    steps: [Step; BATCH],
}

impl PlainCalls {
    pub(super) fn new() -> Self {
        Self { is_ready: Vec::new(), steps: [Step::default(); BATCH] }
    }

    /// Writes some of the first `nodes`, and returns how many. That is 0 only if the first cannot be
    /// a plain call.
    #[inline]
    pub(super) fn write(
        &mut self,
        nodes: &[Node],
        position: &mut Position,
        out: &mut BitWriter,
    ) -> usize {
        let count = find_steps(nodes, &mut self.steps, position, &self.is_ready);
        put_steps(&nodes[..count], &self.steps, position, out);
        count
    }
}

/// Moves the `position` past as many nodes as there are `steps` for, unless one is no plain call.
#[inline(never)]
fn find_steps(
    nodes: &[Node],
    steps: &mut [Step],
    position: &mut Position,
    is_ready: &[bool],
) -> usize {
    let (mut depth, mut end_ns, levels) =
        (position.depth, position.end_ns, &mut position.levels[..]);
    // Two widths that are rounded up add up to at most 4 more than that of the times' product.
    let max_product = 1 << (MAX_PLAIN_BITS - SITE_AT - 4).saturating_sub(position.site_bits);
    let mut count = 0;
    for (node, step) in nodes.iter().zip(steps) {
        let (code, ns) = ((node.depth + 1).wrapping_sub(depth), node.end_ns - node.start_ns);
        let Some([siblings, children, ..]) = levels.get_mut(node.depth as usize..) else { break };
        // The times are stored as small differences: a parent's from those of its children, and a
        // leaf's from the end of the previous node.
        let is_parent = mask(u64::from(code) == PARENT);
        let gap_ns = node.start_ns.wrapping_sub(end_ns);
        let lead_ns = children.first_start_ns.wrapping_sub(node.start_ns);
        let (first, second) =
            (gap_ns ^ (gap_ns ^ lead_ns) & is_parent, ns.wrapping_add(gap_ns & is_parent));
        let is_step = u64::from(code) < RECORD
            && node.is_plain()
            && node.self_ns == ns.wrapping_sub(children.local_ns)
            && is_ready.get(node.site.index()) == Some(&true)
            && (first | second) >> MAX_TIME_BITS == 0
            && (first | 1) * (second | 1) < max_product;
        if !is_step {
            break;
        }
        (*step, *children) = (Step { code, times: [first as u32, second as u32] }, Children::NONE);
        siblings.add(node.start_ns, ns);
        (depth, end_ns, count) = (node.depth, node.end_ns, count + 1);
    }
    (position.depth, position.end_ns) = (depth, end_ns);
    count
}

#[inline(never)]
fn put_steps(nodes: &[Node], steps: &[Step], position: &mut Position, out: &mut BitWriter) {
    // A call that allocates takes three fields.
    let mut reserved = out.reserve(3 * nodes.len());
    let (mut site, site_bits, guesses) = (position.site, position.site_bits, &mut position.guesses);
    for (node, &Step { code, times: [first, second] }) in nodes.iter().zip(steps) {
        if node.allocations != 0 || node.allocated_bytes != 0 {
            put_allocations(node, &mut reserved);
        }
        let guess = &mut guesses[guess_slot(site, code.into())];
        site = node.site.index() as u32;
        let names_site = mask(std::mem::replace(guess, site + 1) != site + 1) as u32;
        let (first_half, second_half) =
            ((width(first.into()) + 1) >> 1, (width(second.into()) + 1) >> 1);
        let widths = (first_half | second_half << WIDTH_BITS) << (CODE_BITS + 1);
        let head = code | widths | (1 << CODE_BITS | site << SITE_AT) & names_site;
        let (times, times_at) = (
            u64::from(first) | u64::from(second) << (2 * first_half),
            SITE_AT + (site_bits & names_site),
        );
        reserved
            .put(u64::from(head) | times << times_at, times_at + 2 * (first_half + second_half));
    }
    (position.site, out.place) = (site, reserved.place);
}

/// All ones if `condition` holds, and otherwise 0.
#[inline(always)]
fn mask(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

/// How many bits `number` has, which is below `1 << 63`.
#[inline(always)]
fn width(number: u64) -> u32 {
    (2 * number + 1).ilog2()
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
