//! The statistics of each value.

pub mod commonest;
pub mod series;
pub mod spread;

use std::collections::BTreeMap;

use profiler_log::NameId;

use crate::Result;
use crate::input::{Input, RunFacts};
use series::ValueStats;

pub fn read_values(input: &Input) -> Result<(BTreeMap<NameId, ValueStats>, RunFacts)> {
    let mut by_name: BTreeMap<NameId, ValueStats> = BTreeMap::new();
    let run = input.read(|piece| {
        for value in &piece.frame.values {
            let name = piece.catalog.name_of(value.site);
            by_name.entry(name).or_insert_with(|| ValueStats::new(value.site)).add(value);
        }
        for summary in &piece.frame.summaries {
            let name = piece.catalog.name_of(summary.site);
            by_name
                .entry(name)
                .or_insert_with(|| ValueStats::new(summary.site))
                .add_summary(summary);
        }
        Ok(())
    })?;
    Ok((by_name, run))
}
