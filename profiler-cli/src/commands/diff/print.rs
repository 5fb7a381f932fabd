//! A comparison of times and allocations as text, CSV and JSON.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::input::RunFacts;
use profiler_analysis::words::{counted, grouped};
use profiler_log::names::shorten_all;
use serde::Serialize;

use super::Args;
use super::print_allocations::{allocation_notes, write_allocations};
use super::times::{Comparison, Row, Status};
use super::verdict::{Doubt, Verdict};
use crate::output::{self, Cell, Column, Format, Table};

#[derive(Serialize)]
struct Answer<'a> {
    fail_over: f64,
    wall: bool,
    regressed: bool,
    allocates_more: bool,
    died: &'a [String],
    scopes: &'a Table<'a>,
}

pub(super) fn write(out: &mut dyn Write, found: &Comparison, args: &Args) -> Result<()> {
    let table = table(&found.rows);
    match args.format.get() {
        Format::Text => {
            super::write_labels(out, found.runs)?;
            table.write_text(out)?;
            write_allocations(out, &found.rows)?;
            let notes = notes(found);
            if !notes.is_empty() {
                writeln!(out, "\n{}", notes.join("\n"))?;
            }
            write_verdict(out, found, args)
        }
        Format::Csv => {
            found.runs.iter().for_each(RunFacts::warn_of_gaps);
            found.deaths.iter().for_each(|death| warn!("{death}"));
            table.write_csv(out)
        }
        Format::Json => {
            let answer = Answer {
                fail_over: args.fail_over,
                wall: args.wall,
                regressed: found.slower() > 0,
                allocates_more: found.allocating_more() > 0,
                died: &found.deaths,
                scopes: &table,
            };
            output::write_json(out, &super::document(found.runs, answer))
        }
    }
}

fn status_word(status: Status) -> &'static str {
    match status {
        Status::Slower => "slower",
        Status::Unknown => "unknown",
        Status::Unsure => "unsure",
        Status::Faster => "faster",
        Status::Appeared => "appeared",
        Status::Vanished => "vanished",
        Status::Same => "same",
    }
}

fn percent(factor: f64) -> String {
    match (factor - 1.0) * 100.0 {
        _ if factor >= 10.0 => format!("{factor:.0}x"),
        percent if percent.abs() < 0.5 => "0%".to_owned(),
        percent => format!("{percent:+.0}%"),
    }
}

/// A factor as a fraction of change. It is rounded, because the bisection that finds a factor leaves
/// noise in its last digits. Adding 0.0 turns -0.0 into 0.0.
fn change(factor: Option<f64>) -> Cell {
    factor.map_or(Cell::Empty, |factor| {
        Cell::Figure(percent(factor), (((factor - 1.0) * 1e6).round() / 1e6 + 0.0).into())
    })
}

/// What follows `unsure:` in the table.
fn doubt_word(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::FewCalls => "few calls",
        Doubt::Noisy => "noisy",
        Doubt::RunsDiffer => "runs differ",
        Doubt::Machine => "machine",
        Doubt::SomeCalls => "some calls",
        Doubt::Settings => "settings",
    }
}

fn doubt_meaning(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::FewCalls => "under 5 calls cannot show their noise; repeat the work",
        Doubt::Noisy => "chance could explain the change; more calls or runs would settle it",
        Doubt::RunsDiffer => "the runs of one side differ as much; more runs would settle it",
        Doubt::Machine => {
            "its speed drifted, and other scopes moved too; compare several runs a side"
        }
        Doubt::SomeCalls => "only some calls changed, as on a busy machine",
        Doubt::Settings => "a run was not recorded in one way throughout",
    }
}

pub(super) fn counts_cell(row: &Row) -> Cell {
    Cell::text_only(match row.counts() {
        [old, new] if old == new => grouped(old),
        [old, new] => format!("{} → {}", grouped(old), grouped(new)),
    })
}

fn table<'a>(rows: &'a [Row]) -> Table<'a> {
    let has_tests = rows.iter().any(|row| !row.test.is_empty());
    let columns = [
        Column::new(if has_tests { "test" } else { "" }, ""),
        Column::new("scope", "name"),
        Column::new("", "verdict"),
        Column::new("", "doubt"),
        Column::new("verdict", ""),
        Column::new("change", "change"),
        Column::new("range", "").optional(2),
        Column::new("", "change_low"),
        Column::new("", "change_high"),
        Column::new("old median", "old_median_ns"),
        Column::new("new median", "new_median_ns"),
        Column::new("old p99", "old_p99_ns").optional(3),
        Column::new("new p99", "new_p99_ns").optional(3),
        Column::new("calls", "").optional(1),
        Column::new("", "old_count"),
        Column::new("", "new_count"),
        Column::new("", if has_tests { "test" } else { "" }),
        Column::new("", "allocations"),
        Column::new("", "old_allocations_per_call"),
        Column::new("", "new_allocations_per_call"),
    ];
    let short = shorten_all(&rows.iter().map(|row| row.name).collect::<Vec<_>>());
    Table::computed(columns, rows.len(), move |index| {
        let (row, short) = (&rows[index], &short[index]);
        let time = |side: usize, percent| {
            row.sides[side].map_or(Cell::Empty, |scope| match row.has_spread[side] {
                true => Cell::Time(scope.calls.times.percentile(percent)),
                false => Cell::unknown(),
            })
        };
        let status = status_word(row.status());
        let doubt = match row.change() {
            Some(Verdict::Unsure(doubt)) => Some(doubt_word(doubt)),
            _ => None,
        };
        let range = row.judgement.and_then(|judgement| judgement.range);
        let [old_count, new_count] = row.counts();
        let [old_allocations, new_allocations] = row.allocations_per_call();
        vec![
            Cell::name(row.test, row.test),
            Cell::name(short, row.name),
            Cell::Text(status.to_owned()),
            doubt.map_or(Cell::Empty, |doubt| Cell::Text(doubt.replace(' ', "_"))),
            Cell::Text(match (row.change(), doubt) {
                (Some(Verdict::Slower), _) => status.to_uppercase(),
                (_, Some(doubt)) => format!("{status}: {doubt}"),
                _ => status.to_owned(),
            }),
            change(row.judgement.map(|judgement| judgement.factor)),
            range.map_or(Cell::Empty, |(a, b)| {
                Cell::text_only(format!("{}..{}", percent(a), percent(b)))
            }),
            change(range.map(|range| range.0)),
            change(range.map(|range| range.1)),
            time(0, 50.0),
            time(1, 50.0),
            time(0, 99.0),
            time(1, 99.0),
            counts_cell(row),
            Cell::Count(old_count),
            Cell::Count(new_count),
            Cell::Text(row.test.to_owned()),
            row.allocation_change().map_or(Cell::Empty, |it| Cell::Text(it.word().to_owned())),
            Cell::data_only(old_allocations),
            Cell::data_only(new_allocations),
        ]
    })
}

fn notes(found: &Comparison) -> Vec<String> {
    let mut notes = Vec::new();
    for doubt in [
        Doubt::FewCalls,
        Doubt::Noisy,
        Doubt::RunsDiffer,
        Doubt::Machine,
        Doubt::SomeCalls,
        Doubt::Settings,
    ] {
        if found.count(|row| row.change() == Some(Verdict::Unsure(doubt))) > 0 {
            notes.push(format!("{}: {}", doubt_word(doubt), doubt_meaning(doubt)));
        }
    }
    let recounted =
        found.count(|row| row.judgement.is_some() && row.counts()[0] != row.counts()[1]);
    if recounted > 0 {
        let scopes = counted(recounted, "scope");
        notes.push(format!("the number of calls changed for {scopes}; verdicts are per call"));
    }
    notes.extend(allocation_notes(found));
    // The runs' notes on futures differ only if one also says what is unknown, which makes it longer.
    let futures =
        found.runs.iter().filter_map(|run| run.futures_note(run.scope_names.iter().copied()));
    notes.extend(futures.max_by_key(String::len));
    notes.extend(super::caveats(found.runs));
    notes.extend_from_slice(&found.deaths);
    notes
}

/// The last line: PASS or FAIL, and how many scopes had which change.
fn write_verdict(out: &mut dyn Write, found: &Comparison, args: &Args) -> Result<()> {
    let limit = format!("more than {}% slower", (args.fail_over * 1e6).round() / 1e4);
    let allocating = found.allocating_more();
    let mut allocations =
        (allocating > 0).then(|| format!("more allocations in {}", counted(allocating, "scope")));
    if found.slower() > 0 {
        write!(out, "\nFAIL: {} {limit}", counted(found.slower(), "scope"))?;
    } else if !found.deaths.is_empty() {
        write!(out, "\nFAIL: the new run died")?;
    } else if found.count(|row| row.judgement.is_some()) == 0
        || found.change_of_settings().is_some()
    {
        return Ok(());
    } else if let Some(allocations) = allocations.take_if(|_| args.fail_on_allocations) {
        write!(out, "\nFAIL: {allocations}")?;
    } else {
        write!(out, "\nPASS: no scope is clearly {limit}")?;
    }
    for status in
        [Status::Unsure, Status::Unknown, Status::Faster, Status::Appeared, Status::Vanished]
    {
        match found.count(|row| row.status() == status) {
            0 => {}
            scopes => write!(out, "; {scopes} {}", status_word(status))?,
        }
    }
    if let Some(allocations) = allocations {
        write!(out, "; {allocations}")?;
    }
    Ok(writeln!(out)?)
}
