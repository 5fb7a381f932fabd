//! Decodes plain calls. Nearly all of a reader's time is in this loop, so it branches only on what
//! is rare.

use crate::pick;

use super::bits::BitReader;
use super::{
    CODE_BITS, Children, MAX_PLAIN_BITS, PARENT, Position, RECORD, SITE_AT, WIDTH_BITS, guess_slot,
};
use crate::model::problem::MAX_DEPTH;
use crate::{Kind, Node, SiteId};

/// The caller checks the size of the frame after at most this many calls.
const MOST_AT_ONCE: usize = 1024;

/// Appends at least one call to `nodes`, and stops before a record or after a root. Returns whether
/// all their `sites` are declared, or `None` if the block is malformed.
#[inline(never)]
pub(super) fn read_plain_calls(
    reader: &mut BitReader<'_>,
    position: &mut Position,
    sites: &[Option<SiteId>],
    nodes: &mut Vec<Node>,
) -> Option<bool> {
    let Position { mut depth, mut end_ns, mut site, site_bits, .. } = *position;
    // Each code can lead 5 levels deeper, but a frame seldom does.
    let room = depth as usize + RECORD as usize;
    if position.levels.len() <= room {
        position.levels.resize(2 * room, Children::NONE);
    }
    let (guesses, levels) = (&mut position.guesses, &mut position.levels[..]);
    let deepest = (levels.len() as u32 - RECORD as u32 - 1).min(MAX_DEPTH);
    let (mut bits, mut is_declared) = (*reader, true);
    for _ in 0..MOST_AT_ONCE {
        let word = bits.peek();
        let field = |at: u32, width: u32| (word >> at) & ((1 << width) - 1);
        let code = field(0, CODE_BITS);
        if code == RECORD {
            break;
        }
        let names_site = field(CODE_BITS, 1) == 1;
        let first_bits = 2 * field(CODE_BITS + 1, WIDTH_BITS) as u32;
        let second_bits = 2 * field(CODE_BITS + 1 + WIDTH_BITS, WIDTH_BITS) as u32;
        let times_at = SITE_AT + pick(names_site, site_bits, 0);
        let length = times_at + first_bits + second_bits;
        (length <= MAX_PLAIN_BITS).then_some(())?;
        bits.skip(length);
        let guess = &mut guesses[guess_slot(site, code)];
        *guess = pick(names_site, field(SITE_AT, site_bits) as u32 + 1, *guess);
        site = guess.wrapping_sub(1);
        let id = sites.get(site as usize).copied().flatten().unwrap_or_else(|| {
            is_declared = false;
            SiteId::FIRST
        });

        depth = depth + code as u32 - 1;
        let [siblings, children, ..] = levels.get_mut(depth as usize..)? else { return None };
        let (first, is_parent) = (field(times_at, first_bits), code == PARENT);
        let after_gap_ns = end_ns.wrapping_add(first);
        let before_children_ns = children.first_start_ns.wrapping_sub(first);
        let start_ns = pick(is_parent, before_children_ns, after_gap_ns);
        end_ns = pick(is_parent, end_ns, after_gap_ns)
            .wrapping_add(field(times_at + first_bits, second_bits));
        let ns = end_ns.checked_sub(start_ns)?;
        let self_ns = ns.saturating_sub(std::mem::replace(children, Children::NONE).local_ns);
        siblings.add(start_ns, ns);
        let node = || Node { self_ns, ..Node::new(Kind::Call, id, depth, start_ns, end_ns) };
        crate::push_in_place(nodes, node);
        if !(2..=deepest).contains(&depth) {
            break;
        }
    }
    (*reader, position.depth, position.end_ns, position.site) = (bits, depth, end_ns, site);
    (1..=MAX_DEPTH).contains(&depth).then_some(is_declared)
}
