//! The commonest of any number of texts, in bounded memory.
//!
//! When there is no room for another text, the rarest are forgotten (the method of Misra and
//! Gries). A text that makes up more than one in [`COUNTED_TEXTS`] of all is always kept.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

const COUNTED_TEXTS: usize = 1024;

/// How often a text was recorded, at least and at most. The two differ if it may have been
/// forgotten in between.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Count {
    pub(super) count: u64,
    pub(super) count_at_most: u64,
}

#[derive(Debug, Default)]
pub(super) struct Commonest {
    counts: HashMap<Arc<str>, Count>,
    /// No text outside `counts` was recorded more often than this.
    pub(super) forgotten: u64,
}

impl Commonest {
    pub(super) fn add(&mut self, text: &Arc<str>) {
        let unknown = Count { count: 0, count_at_most: self.forgotten };
        let Count { count, count_at_most } = self.counts.entry(text.clone()).or_insert(unknown);
        (*count, *count_at_most) = (*count + 1, *count_at_most + 1);
        if self.counts.len() > COUNTED_TEXTS {
            self.forgotten += 1;
            self.counts.retain(|_, it| it.count_at_most > self.forgotten);
        }
    }

    /// Up to `most` texts, commonest first. Each is commoner than any that was forgotten.
    pub(super) fn top(&self, most: usize) -> Vec<(&str, Count)> {
        let common = self.counts.iter().filter(|(_, it)| it.count > self.forgotten);
        let mut common = Vec::from_iter(common.map(|(text, count)| (&**text, *count)));
        common.sort_unstable_by_key(|(text, it)| (Reverse(it.count), *text));
        common.truncate(most);
        common
    }
}
