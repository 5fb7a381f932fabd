//! The indices by which the page's data refers to things.

use std::hash::Hash;

use foldhash::HashMap;
use profiler_log::NameId;

/// Gives each key an index, in the order of first use. The page's data refers to names, threads and
/// the like by these indices, and lists only the keys that were used.
pub(super) struct Numbering<Key> {
    pub(super) keys: Vec<Key>,
    indices: HashMap<Key, usize>,
}

pub(super) type Names = Numbering<NameId>;

impl<Key> Default for Numbering<Key> {
    fn default() -> Self {
        Self { keys: Vec::new(), indices: HashMap::default() }
    }
}

impl<Key: Copy + Eq + Hash> Numbering<Key> {
    pub(super) fn index(&mut self, key: Key) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}
