//! Values that wait for the end of their future.
//!
//! A span's fields wait because a later poll may replace them. With `PROFILER_KEEP` all values do,
//! because only at the end is it known whether the future is kept.

use foldhash::HashMap;

use crate::Value;

/// How many values are held, over all futures. Further ones stay with their polls.
const MAX_HELD_VALUES: usize = 1 << 14;

#[derive(Default)]
pub(super) struct HeldValues {
    /// By the id of a suspended future.
    by_future: HashMap<u64, Vec<Value>>,
    count: usize,
}

impl HeldValues {
    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn has_room(&self) -> bool {
        self.count < MAX_HELD_VALUES
    }

    fn hold(&mut self, future: u64, values: Vec<Value>) {
        if !values.is_empty() {
            self.count += values.len();
            self.by_future.insert(future, values);
        }
    }

    pub(super) fn take(&mut self, future: u64) -> Vec<Value> {
        let values = self.by_future.remove(&future).unwrap_or_default();
        self.count -= values.len();
        values
    }

    /// Adds `values` to those of `future`. Of a site that `is_field`, only the latest stays. Polls
    /// on different threads can be read in any order, so that is not always the new one.
    pub(super) fn add(
        &mut self,
        future: u64,
        values: Vec<Value>,
        is_field: impl Fn(&Value) -> bool,
    ) {
        if values.is_empty() {
            return;
        }
        let mut all = self.take(future);
        for value in values {
            let same = is_field(&value).then(|| all.iter_mut().find(|it| it.site == value.site));
            match same.flatten() {
                Some(held) if held.at_ns <= value.at_ns => *held = value,
                Some(_) => {}
                None => all.push(value),
            }
        }
        self.hold(future, all);
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Value> {
        std::mem::take(self).by_future.into_values().flatten()
    }
}
