//! The compact log: frames as a stream of bits, in blocks with checksums.
//!
//! Raw events would grow with every call, whereas folding bounds the size of frames.
//!
//! `docs/internals/compact-format.md` specifies it. This file holds what its writer and its reader must agree
//! on: the codes, and the state from which both predict the next node.

mod bits;
pub(crate) mod block;
#[cfg(feature = "read")]
pub(crate) mod blocks;
mod declarations;
#[cfg(feature = "read")]
pub(crate) mod decode;
#[cfg(feature = "read")]
mod decode_plain;
mod encode;
mod plain;

pub(crate) use encode::Encoder;

use crate::Kind;

/// Every item starts with a code of this many bits, which says what it is.
const CODE_BITS: u32 = 3;
/// A plain call that is the parent of the node before it. The next code is for a plain call without
/// children, at the depth of that node. Each higher one below [`RECORD`] means one level deeper.
const PARENT: u64 = 0;
/// A record, which can say anything that a plain call cannot.
const RECORD: u64 = 7;
/// Each of a plain call's two times is preceded by half its width, in this many bits.
const WIDTH_BITS: u32 = 4;
/// The bit at which a plain call has its site, if it names one. Otherwise its first time starts
/// there.
const SITE_AT: u32 = CODE_BITS + 1 + 2 * WIDTH_BITS;
/// The most bits that a plain call may take, so that one 64-bit access covers it.
const MAX_PLAIN_BITS: u32 = 56;

/// The kinds of record.
mod record {
    pub(super) const BITS: u32 = 6;

    pub(super) const END_OF_BLOCK: u64 = 0;
    pub(super) const HEADER: u64 = 1;
    pub(super) const WALL_OFFSET: u64 = 2;
    pub(super) const THREAD: u64 = 3;
    pub(super) const SITE: u64 = 4;
    pub(super) const PATH: u64 = 5;
    pub(super) const LOSS: u64 = 6;
    pub(super) const VALUE: u64 = 7;
    pub(super) const END_OF_FRAME: u64 = 8;
    pub(super) const NODE: u64 = 9;
    pub(super) const SUMMARY: u64 = 18;
    pub(super) const SETTINGS: u64 = 23;
    pub(super) const OVERHEAD: u64 = 24;
    /// The decoder passes over it, because it is found by its text.
    pub(super) const SIGNPOST: u64 = 25;
    pub(super) const GLIMPSE: u64 = 27;
    pub(super) const STOLEN: u64 = 28;
    // These belong to the next `NODE`. A `USAGE` may also belong to the next plain call.
    pub(super) const SELF_TIME: u64 = 10;
    pub(super) const ID: u64 = 11;
    pub(super) const LINK: u64 = 12;
    pub(super) const FUTURE: u64 = 13;
    pub(super) const FOLD: u64 = 14;
    pub(super) const WAITED: u64 = 15;
    /// Comes after the `FOLD` that it belongs to.
    pub(super) const WALL_TIMES: u64 = 16;
    pub(super) const PASSED_OVER: u64 = 17;
    pub(super) const USAGE: u64 = 19;
    pub(super) const EARLIER_USAGE: u64 = 20;
    pub(super) const HOLDER: u64 = 21;
    /// Comes after the `FOLD` that it belongs to.
    pub(super) const UNTIMED: u64 = 22;
}

/// A node's kind is written as its index in this list.
const KINDS: [Kind; 5] = [Kind::Call, Kind::Poll, Kind::Fold, Kind::Open, Kind::Unfinished];

/// The size of the table that predicts the site of the next node.
const GUESS_SLOTS: usize = 1024;

/// The children of a scope whose own node is yet to come.
#[derive(Clone, Copy, Debug)]
struct Children {
    first_start_ns: u64,
    local_ns: u64,
}

impl Children {
    const NONE: Self = Self { first_start_ns: u64::MAX, local_ns: 0 };

    #[inline(always)]
    fn add(&mut self, start_ns: u64, local_ns: u64) {
        self.first_start_ns = self.first_start_ns.min(start_ns);
        self.local_ns = self.local_ns.wrapping_add(local_ns);
    }
}

/// Where [`Position::guesses`] has the site that follows `previous_site` with this `code`.
#[inline(always)]
fn guess_slot(previous_site: u32, code: u64) -> usize {
    (previous_site as usize * 8 + code as usize) % GUESS_SLOTS
}

/// What the nodes so far in a block predict about the next one. The encoder and the decoder update
/// it alike, and each block starts with a new one.
#[derive(Debug)]
struct Position {
    /// The depth of the previous node; 1 between frames.
    depth: u32,
    /// The end of the previous node.
    end_ns: u64,
    /// The number of the previous node's site.
    site: u32,
    /// Enough bits for the number of every site that a node has had.
    site_bits: u32,
    /// Indexed by the previous node's site and the next node's code: 1 + the site that came next
    /// the last time, or 0 if there was no such time.
    guesses: [u32; GUESS_SLOTS],
    /// Indexed by depth: the nodes so far whose parent is yet to come. Every entry beyond `depth` is
    /// [`Children::NONE`].
    levels: Vec<Children>,
}

impl Position {
    fn new() -> Self {
        let (guesses, levels) = ([0; GUESS_SLOTS], vec![Children::NONE; 64]);
        Self { depth: 1, end_ns: 0, site: 0, site_bits: 0, guesses, levels }
    }

    /// The children that the next node has, if it is at `depth`.
    #[inline(always)]
    fn children(&self, depth: u32) -> Children {
        self.levels.get(depth as usize + 1).copied().unwrap_or(Children::NONE)
    }

    /// Moves past a node. Its depth is at least 1, and at least the previous node's less 1.
    #[inline(always)]
    fn pass(&mut self, site: u32, depth: u32, [start_ns, end_ns, local_ns]: [u64; 3]) {
        let own = depth as usize;
        if self.levels.len() <= own + 1 {
            self.levels.resize(2 * own + 2, Children::NONE);
        }
        self.levels[own + 1] = Children::NONE;
        self.levels[own].add(start_ns, local_ns);
        (self.site, self.depth, self.end_ns) = (site, depth, end_ns);
    }

    /// Widens the site field of later plain calls, so that `site` fits in it.
    fn widen_for_site(&mut self, site: u32) {
        self.site_bits = self.site_bits.max(u32::BITS - site.leading_zeros());
    }
}

/// Maps small differences of either sign to small numbers.
fn zigzag(difference: u64) -> u64 {
    difference << 1 ^ (difference as i64 >> 63) as u64
}

#[cfg(feature = "read")]
fn unzigzag(number: u64) -> u64 {
    number >> 1 ^ (number & 1).wrapping_neg()
}
