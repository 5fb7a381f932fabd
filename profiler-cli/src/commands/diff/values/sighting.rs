//! Finds out where and when a value without a match was recorded.

use profiler_analysis::Result;
use profiler_analysis::index::call_paths::CallPaths;
use profiler_analysis::input::{Input, Piece};
use profiler_log::{Datum, Value};

use super::Series;
use super::matching::Moment;

#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) datum: Datum,
    /// Its place in time among the values of its name, from 1.
    pub(super) occurrence: u64,
    /// How many values came before it, of all names that both runs have.
    pub(super) position: u64,
    pub(super) path: Vec<String>,
    pub(super) file: String,
    pub(super) line: u32,
}

impl Sighting {
    fn new(value: &Value, piece: Piece, call_paths: &mut CallPaths) -> Self {
        let (catalog, mut paths) = (piece.catalog, Vec::new());
        call_paths.assign(piece.frame, catalog, &mut paths);
        let path = value.node.and_then(|node| paths.get(node as usize));
        let names = path.map(|path| call_paths.names(*path)).unwrap_or_default();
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

/// Fills in one side of [`Series::first`].
pub(super) fn describe(input: &Input, side: usize, all: &mut [Series]) -> Result<()> {
    let indices = super::indices(all, side);
    let firsts =
        all.iter().enumerate().map(|(at, series)| Some((series.mismatch.first[side]?, at)));
    let mut marks: Vec<(Moment, usize)> = firsts.flatten().collect();
    marks.sort_unstable();
    // For each mark, how many values lie between it and the mark before.
    let mut between = vec![0; marks.len() + 1];
    let mut earlier = vec![0; all.len()];
    let (mut number, mut call_paths) = (0, CallPaths::default());
    input.read(|piece| {
        for value in &piece.frame.values {
            number += 1;
            let Some(&name) = indices.get(&piece.catalog.name_of(value.site)) else { continue };
            let (series, moment) = (&mut all[name], (value.at_ns, number));
            between[marks.partition_point(|mark| mark.0 <= moment)] +=
                u64::from(series.is_shared());
            earlier[name] += u64::from(Some(moment) < series.mismatch.first[side]);
            if Some(moment) == series.mismatch.first[side] {
                series.first[side] = Some(Sighting::new(value, piece, &mut call_paths));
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
