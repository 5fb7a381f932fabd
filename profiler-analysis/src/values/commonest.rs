//! The commonest of any number of texts, in bounded memory.
//!
//! When there is no room for another text, the rarest are forgotten (the method of Misra and
//! Gries). A text that makes up more than one in `COUNTED_TEXTS` of all is always kept.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

const COUNTED_TEXTS: usize = 1024;

/// How often a text was recorded, at least and at most. The two differ if it may have been
/// forgotten in between.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TextCount {
    pub count: u64,
    pub count_at_most: u64,
}

#[derive(Debug, Default)]
pub struct Commonest {
    counts: HashMap<Arc<str>, TextCount>,
    /// No text outside `counts` was recorded more often than this.
    pub forgotten: u64,
}

impl Commonest {
    pub fn add(&mut self, text: &Arc<str>) {
        let unknown = TextCount { count: 0, count_at_most: self.forgotten };
        let TextCount { count, count_at_most } = self.counts.entry(text.clone()).or_insert(unknown);
        (*count, *count_at_most) = (*count + 1, *count_at_most + 1);
        if self.counts.len() > COUNTED_TEXTS {
            self.forgotten += 1;
            self.counts.retain(|_, it| it.count_at_most > self.forgotten);
        }
    }

    /// Up to `most` texts, commonest first. Each is commoner than any that was forgotten.
    pub fn top(&self, most: usize) -> Vec<(&str, TextCount)> {
        let common = self.counts.iter().filter(|(_, it)| it.count > self.forgotten);
        let mut common = Vec::from_iter(common.map(|(text, count)| (&**text, *count)));
        common.sort_unstable_by_key(|(text, it)| (Reverse(it.count), *text));
        common.truncate(most);
        common
    }
}
