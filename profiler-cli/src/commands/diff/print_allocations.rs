//! The table and the notes about changed allocations, in the text of `diff`.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::words::{counted, decimals_to_tell_apart, grouped};
use profiler_log::names::shorten_all;

use super::SIDES;
use super::allocations::AllocationChange;
use super::print::counts_cell;
use super::times::{Comparison, Row};
use crate::output::{Cell, Column, Table};

/// The text lists an unsure change in allocations only if the mean moved by this fraction. In runs
/// of different lengths, nearly every mean moves a little.
const NOTABLE_FRACTION: f64 = 0.05;

/// The change in a row's allocations, with the old and the new mean, if the text should list it.
fn notable_allocation_change(row: &Row) -> Option<(AllocationChange, [f64; 2])> {
    let (change, [old, new]) = (row.allocation_change()?, row.allocations_per_call());
    let (old, new) = (old?, new?);
    let is_notable = match change {
        AllocationChange::More | AllocationChange::Fewer => true,
        AllocationChange::Unsure => (new - old).abs() >= NOTABLE_FRACTION * old,
        AllocationChange::Same => false,
    };
    is_notable.then_some((change, [old, new]))
}

/// A second table, of the scopes whose allocations changed.
pub(super) fn write_allocations(out: &mut dyn Write, rows: &[Row]) -> Result<()> {
    let short = shorten_all(&rows.iter().map(|row| row.name).collect::<Vec<_>>());
    let mut changed = Vec::from_iter(
        (rows.iter().zip(short))
            .filter_map(|(row, short)| Some((notable_allocation_change(row)?, row, short))),
    );
    if changed.is_empty() {
        return Ok(());
    }
    changed.sort_by_key(|((change, _), ..)| *change);
    let has_tests = rows.iter().any(|row| !row.test.is_empty());
    let test = if has_tests { "test" } else { "" };
    let titles = [test, "scope", "allocations", "old per call", "new per call", "calls"];
    let mut table = Table::new(titles.map(|title| Column::new(title, "")));
    for ((change, means), row, short) in changed {
        let [old, new] = distinct_means(means);
        table.push([
            Cell::name(row.test, row.test),
            Cell::name(&short, row.name),
            Cell::Text(change.word().to_owned()),
            Cell::text_only(old),
            Cell::text_only(new),
            counts_cell(row),
        ]);
    }
    writeln!(out)?;
    table.write_text(out)
}

/// Two means, with two decimals or as many more as it takes to tell them apart. Whole ones have none.
fn distinct_means(means: [f64; 2]) -> [String; 2] {
    let decimals = decimals_to_tell_apart(means[0], means[1]);
    means.map(|mean| match mean.fract() == 0.0 {
        true => grouped(mean as u64),
        false => format!("{mean:.decimals$}"),
    })
}

pub(super) fn allocation_notes(found: &Comparison) -> Vec<String> {
    let compared = found.count(|row| row.allocation_change().is_some());
    let mut notes = Vec::new();
    for (side, word) in SIDES.into_iter().enumerate() {
        let only_here = found.count(|row| {
            let is_in_both = row.sides.iter().all(Option::is_some);
            is_in_both
                && row.allocation_change().is_none()
                && row.allocations_per_call()[side].is_some()
        });
        if only_here > 0 {
            let scopes = if compared > 0 {
                format!(" of {}", counted(only_here, "scope"))
            } else {
                String::new()
            };
            notes.push(format!(
                "allocations{scopes} are not compared: only the {word} run counted them"
            ));
        }
    }
    let is_listed_as_unsure =
        |row: &Row| matches!(notable_allocation_change(row), Some((AllocationChange::Unsure, _)));
    let unchanged = found.count(|row| row.allocation_change() == Some(AllocationChange::Same));
    if found.count(is_listed_as_unsure) > 0 {
        let note =
            "unsure allocations: calls differ, so the mean may move with the length of the run";
        notes.push(note.to_owned());
    } else if compared > 0 && unchanged == compared && notes.is_empty() {
        notes.push("allocations per call are unchanged".to_owned());
    }
    notes
}
