//! Finds out where and when a value without a match was recorded.

use profiler_log::Value;

use super::matching::Occasion;
use super::series::{ValueSeries, ValueSighting, indices};
use crate::Result;
use crate::input::{Input, Piece};

impl ValueSighting {
    fn new(value: &Value, piece: Piece) -> Self {
        let catalog = piece.catalog;
        let names =
            value.node.map(|node| catalog.path(piece.paths[node as usize])).unwrap_or_default();
        let site = catalog.site(value.site);
        Self {
            datum: value.datum.clone(),
            occurrence: 0,
            position: 0,
            path: names.into_iter().map(|name| catalog.name(name).to_owned()).collect(),
            file: site.file.clone(),
            line: site.line,
        }
    }
}

/// Fills in one side of [`ValueSeries::first`].
pub(super) fn describe(input: &Input, side: usize, all: &mut [ValueSeries]) -> Result<()> {
    let indices = indices(all, side);
    let firsts =
        all.iter().enumerate().map(|(at, series)| Some((series.mismatch.first[side]?, at)));
    let mut marks: Vec<(Occasion, usize)> = firsts.flatten().collect();
    marks.sort_unstable();
    // For each mark, how many values lie between it and the mark before.
    let mut between = vec![0; marks.len() + 1];
    let mut earlier = vec![0; all.len()];
    let mut number = 0;
    input.read_with_paths(|piece| {
        for value in &piece.frame.values {
            number += 1;
            let Some(&name) = indices.get(&piece.catalog.name_of(value.site)) else { continue };
            let (series, occasion) = (&mut all[name], (value.at_ns, number));
            between[marks.partition_point(|mark| mark.0 <= occasion)] +=
                u64::from(series.is_shared());
            earlier[name] += u64::from(Some(occasion) < series.mismatch.first[side]);
            if Some(occasion) == series.mismatch.first[side] {
                series.first[side] = Some(ValueSighting::new(value, piece));
            }
        }
        Ok(())
    })?;
    let mut position = 0;
    for ((_, name), values) in marks.into_iter().zip(between) {
        position += values;
        if let Some(sighting) = &mut all[name].first[side] {
            (sighting.occurrence, sighting.position) = (earlier[name] + 1, position);
        }
    }
    Ok(())
}
