//! Decides when a compact log declares a site or a path.
//!
//! A reader loses all of a damaged block, and cannot use a frame whose sites were declared only
//! there. So each site and path is declared in two blocks, and again from time to time.

use crate::{PathId, SiteId};

/// Everything is declared again once the blocks have taken this many times the bytes of the
/// declarations. That limits both the room that declarations take and the harm of losing them.
const REDECLARE_FACTOR: usize = 64;

/// In which blocks a site or a path has been declared.
#[derive(Clone, Copy, Debug, Default)]
struct Declared {
    /// The latest block that declares it. Blocks count from 1.
    block: u64,
    /// How many blocks of the file declare it.
    times: u8,
}

/// What one file has declared.
#[derive(Debug, Default)]
pub(super) struct Declarations {
    /// Both lists are indexed by id.
    sites: Vec<Declared>,
    paths: Vec<Declared>,
    /// A declaration before this block is too old, and has to be repeated.
    since_block: u64,
    /// The size of all closed blocks from `since_block` on.
    pub(super) block_bytes: usize,
    /// The size of the declarations from `since_block` on.
    pub(super) own_bytes: usize,
}

impl Declarations {
    pub(super) fn begin_block(&mut self, block: u64) {
        if self.block_bytes > REDECLARE_FACTOR * self.own_bytes {
            (self.since_block, self.block_bytes, self.own_bytes) = (block, 0, 0);
        }
    }

    /// Whether `block` has to declare `site`. If so, the site counts as declared from now on.
    #[inline]
    pub(super) fn is_site_due(&mut self, site: SiteId, block: u64) -> bool {
        is_due(&mut self.sites, site.index(), self.since_block, block)
    }

    /// Like [`Self::is_site_due`], for a path.
    pub(super) fn is_path_due(&mut self, path: PathId, block: u64) -> bool {
        is_due(&mut self.paths, path.index(), self.since_block, block)
    }
}

#[inline]
fn is_due(items: &mut Vec<Declared>, index: usize, since_block: u64, block: u64) -> bool {
    if items.len() <= index {
        items.resize(index + 1, Declared::default());
    }
    let item = &mut items[index];
    let is_due = item.block != block && (item.times < 2 || item.block < since_block);
    if is_due {
        *item = Declared { block, times: item.times.saturating_add(1) };
    }
    is_due
}
