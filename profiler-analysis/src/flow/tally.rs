//! Sums over all items of a flow, and the few items that are shown.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profiler_log::Distribution;

use super::bounds::Latencies;
use super::item::{Item, ItemStatus};
use super::walk::{Flow, Visit};
use crate::Result;

/// The totals for the stages of one name.
#[derive(Clone, Debug, Default)]
pub(super) struct NameSums {
    pub(super) calls: u64,
    /// The times of the calls whose times are known.
    pub(super) times: Distribution,
    /// These two are summed over the finished items that have no folded stage.
    pub(super) work_ns: u128,
    pub(super) wait_ns: u128,
    /// How many unfinished items got no further than this stage.
    pub(super) stopped: u64,
    /// How many items have a stage of this name.
    items: u64,
    /// The sum, over those items, of this name's position among the item's stage names.
    position_sum: u64,
}

impl NameSums {
    pub(super) fn mean_position(&self) -> f64 {
        self.position_sum as f64 / self.items.max(1) as f64
    }
}

#[derive(Debug, Default)]
pub(super) struct ItemSums {
    pub(super) latencies: Latencies,
    /// An entry for each stage name.
    pub(super) names: Vec<NameSums>,
    pub(super) unfinished: u64,
    pub(super) start_missing: u64,
    pub(super) reused: u64,
    /// Finished items with a folded stage.
    pub(super) folded: u64,
    /// Finished items with stages of several names.
    pub(super) travelled: u64,
    /// The slowest items. The key is the latency, and a serial number that breaks ties.
    pub(super) slowest: BTreeMap<(Reverse<u64>, u64), Item>,
    /// The earliest unfinished items. The key is the start, and a serial number that breaks ties.
    pub(super) first_unfinished: BTreeMap<(u64, u64), Item>,
}

impl ItemSums {
    pub(super) fn of(flow: &mut Flow<'_>, top: usize) -> Result<Self> {
        let names = vec![NameSums::default(); flow.names.len()];
        let mut this = Self { names, ..Self::default() };
        flow.walk(|step| {
            match step {
                Visit::Stage(stage) => {
                    let name = &mut this.names[stage.name];
                    name.calls += 1;
                    if let Some(ns) = stage.duration_ns() {
                        name.times.add(ns);
                    }
                }
                Visit::Item(item) => this.add(item, top),
            }
            Ok(())
        })?;
        Ok(this)
    }

    fn add(&mut self, item: &Item, top: usize) {
        self.reused += u64::from(item.is_reuse);
        for (position, part) in (0..).zip(&item.parts) {
            let name = &mut self.names[part.name];
            name.items += 1;
            name.position_sum += position;
            if item.status == ItemStatus::Finished && !item.has_folded_stage {
                name.work_ns += u128::from(part.work_ns);
                name.wait_ns += u128::from(part.wait_ns);
            }
        }
        match item.status {
            ItemStatus::StartMissing => self.start_missing += 1,
            ItemStatus::Unfinished => {
                self.unfinished += 1;
                self.names[item.last_name].stopped += 1;
                keep_least(&mut self.first_unfinished, (item.start_ns, self.unfinished), item, top);
            }
            ItemStatus::Finished => {
                self.latencies.add(item.total());
                self.folded += u64::from(item.has_folded_stage);
                self.travelled += u64::from(item.parts.len() > 1);
                let key = (Reverse(item.total().least_ns), self.latencies.count());
                keep_least(&mut self.slowest, key, item, top);
            }
        }
    }
}

/// Adds `item` to `kept`, which holds the `most` items with the least keys.
fn keep_least<Key: Ord>(kept: &mut BTreeMap<Key, Item>, key: Key, item: &Item, most: usize) {
    if kept.len() < most || kept.last_key_value().is_some_and(|(last, _)| key < *last) {
        kept.insert(key, item.clone());
        if kept.len() > most {
            kept.pop_last();
        }
    }
}
