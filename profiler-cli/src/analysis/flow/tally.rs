//! Sums over all items of a flow, and the few items that are shown.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profiler_log::Distribution;

use super::answer::Bounds;
use super::item::{Fate, Item};
use super::{Flow, Step};
use crate::error::Result;

/// The latencies of the finished items.
#[derive(Debug, Default)]
pub(crate) struct Latencies {
    least: Distribution,
    most: Distribution,
}

impl Latencies {
    pub(crate) fn add(&mut self, total: Bounds) {
        self.least.add(total.least_ns);
        self.most.add(total.most_ns);
    }

    pub(crate) fn count(&self) -> u64 {
        self.least.count()
    }

    /// Whether percentiles are exact rather than within 1%, folding aside.
    pub(crate) fn is_exact(&self) -> bool {
        self.least.is_exact()
    }

    /// What a statistic that grows with every latency lies between.
    pub(crate) fn bounds(&self, statistic: impl Fn(&Distribution) -> u64) -> Bounds {
        let least_ns = statistic(&self.least);
        Bounds { least_ns, most_ns: statistic(&self.most).max(least_ns) }
    }
}

/// The stages of one name.
#[derive(Clone, Debug, Default)]
pub(super) struct NameTally {
    pub(super) calls: u64,
    /// Of the calls whose times are known.
    pub(super) times: Distribution,
    /// Over the finished items without a folded stage.
    pub(super) work_ns: u128,
    pub(super) wait_ns: u128,
    /// Unfinished items that got no further.
    pub(super) stopped: u64,
    /// The sum of its places among the names of items, and how many items those are.
    places: (u64, u64),
}

impl NameTally {
    pub(super) fn usual_place(&self) -> f64 {
        self.places.0 as f64 / self.places.1.max(1) as f64
    }
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) latencies: Latencies,
    /// By the index of a name.
    pub(super) names: Vec<NameTally>,
    pub(super) unfinished: u64,
    pub(super) start_missing: u64,
    pub(super) reused: u64,
    /// Finished items with a folded stage.
    pub(super) folded: u64,
    /// Finished items with stages of several names.
    pub(super) travelled: u64,
    /// By their latency and then their number.
    pub(super) slowest: BTreeMap<(Reverse<u64>, u64), Item>,
    /// By their start and then their number.
    pub(super) first_unfinished: BTreeMap<(u64, u64), Item>,
}

impl Tally {
    pub(super) fn of(flow: &mut Flow<'_>, top: usize) -> Result<Self> {
        let names = vec![NameTally::default(); flow.names.len()];
        let mut this = Self { names, ..Self::default() };
        flow.walk(|step| {
            match step {
                Step::Stage(stage) => {
                    let name = &mut this.names[stage.name];
                    name.calls += 1;
                    stage.duration_ns().inspect(|ns| name.times.add(*ns));
                }
                Step::Item(item) => this.add(item, top),
            }
            Ok(())
        })?;
        Ok(this)
    }

    fn add(&mut self, item: &Item, top: usize) {
        self.reused += u64::from(item.is_reuse);
        for (place, part) in (0..).zip(&item.parts) {
            let name = &mut self.names[part.name];
            name.places = (name.places.0 + place, name.places.1 + 1);
            if item.fate == Fate::Finished && !item.has_folded_stage {
                name.work_ns += u128::from(part.work_ns);
                name.wait_ns += u128::from(part.wait_ns);
            }
        }
        match item.fate {
            Fate::StartMissing => self.start_missing += 1,
            Fate::Unfinished => {
                self.unfinished += 1;
                self.names[item.last_name].stopped += 1;
                keep_least(&mut self.first_unfinished, (item.start_ns, self.unfinished), item, top);
            }
            Fate::Finished => {
                self.latencies.add(item.total());
                self.folded += u64::from(item.has_folded_stage);
                self.travelled += u64::from(item.parts.len() > 1);
                let key = (Reverse(item.total().least_ns), self.latencies.count());
                keep_least(&mut self.slowest, key, item, top);
            }
        }
    }
}

fn keep_least<Key: Ord>(kept: &mut BTreeMap<Key, Item>, key: Key, item: &Item, most: usize) {
    if kept.len() < most || kept.last_key_value().is_some_and(|(last, _)| key < *last) {
        kept.insert(key, item.clone());
        if kept.len() > most {
            kept.pop_last();
        }
    }
}
