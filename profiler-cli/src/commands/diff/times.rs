//! Compares the times of two runs, scope by scope.

use std::collections::BTreeMap;
use std::io::Write;

use profiler_log::NameId;
use serde::Serialize;

use super::verdict::{Calls, Doubt, Judge, Judgement, Verdict as Change};
use crate::error::{Error, Result, Verdict};
use crate::input::{Input, Run};
use crate::names::shorten_all;
use crate::output::{self, Cell, Column, Format, Table, counted, grouped};

#[derive(Serialize)]
struct Answer<'a> {
    fail_over: f64,
    regressed: bool,
    scopes: &'a Table<'a>,
}

struct Row<'a> {
    name: &'a str,
    calls: [Option<&'a Calls>; 2],
    judgement: Option<Judgement>,
}

impl Row<'_> {
    fn change(&self) -> Option<Change> {
        self.judgement.map(|judgement| judgement.verdict)
    }

    /// Its place in the table, and its word.
    fn status(&self) -> (u8, &'static str) {
        match self.change() {
            Some(Change::Slower) => (0, "slower"),
            Some(Change::Unsure(_)) => (1, "unsure"),
            Some(Change::Faster) => (2, "faster"),
            None if self.calls[0].is_none() => (3, "appeared"),
            None => (4, "vanished"),
            Some(Change::Same) => (5, "same"),
        }
    }

    fn counts(&self) -> [u64; 2] {
        self.calls.map(|calls| calls.map_or(0, |calls| calls.times.count()))
    }

    /// Roughly the time at stake.
    fn weight(&self) -> u64 {
        let times = self.calls.iter().flatten().map(|calls| &calls.times);
        times.map(|times| times.mean().saturating_mul(times.count())).max().unwrap_or(0)
    }
}

pub(super) fn run(inputs: &[Input; 2], threshold: f64, format: Format) -> Result<Verdict> {
    let ((old, old_run), (new, new_run)) = (read(&inputs[0])?, read(&inputs[1])?);
    let runs = [old_run, new_run];
    let mut by_name: BTreeMap<&str, [Option<&Calls>; 2]> = BTreeMap::new();
    for (side, scopes) in [&old, &new].into_iter().enumerate() {
        for (name, calls) in scopes {
            by_name.entry(runs[side].catalog.name(*name)).or_default()[side] = Some(calls);
        }
    }
    let shared = by_name.values().filter(|calls| calls.iter().all(Option::is_some)).count();
    let judge = Judge::new(threshold, shared);
    let judged = |[old, new]: [Option<&Calls>; 2]| Some(judge.judge(old?, new?));
    let mut rows: Vec<Row> = by_name
        .into_iter()
        .map(|(name, calls)| Row { name, calls, judgement: judged(calls) })
        .collect();
    rows.sort_by_cached_key(|row| (row.status(), std::cmp::Reverse(row.weight())));

    let regressed = rows.iter().any(|row| row.change() == Some(Change::Slower));
    let table = table(&rows);
    let printed = output::to_stdout(|out| match format {
        Format::Text => write_text(out, &rows, &table, &runs, threshold),
        Format::Csv => {
            runs.iter().for_each(Run::warn_of_gaps);
            table.write_csv(out)
        }
        Format::Json => {
            let answer = Answer { fail_over: threshold, regressed, scopes: &table };
            output::write_json(out, &super::document(&runs, answer))
        }
    });
    if shared == 0 {
        return Err(Error::new("nothing to compare: no scope ended in both runs"));
    }
    if regressed { Verdict::Fail } else { Verdict::Pass }.after(printed)
}

fn read(input: &Input) -> Result<(BTreeMap<NameId, Calls>, Run)> {
    let mut scopes: BTreeMap<NameId, Calls> = BTreeMap::new();
    let run = input.read(|piece| {
        for node in piece.frame.nodes.iter().filter(|node| node.calls() > 0) {
            scopes.entry(piece.catalog.name_of(node.site)).or_default().add(node);
        }
        Ok(())
    })?;
    Ok((scopes, run))
}

fn percent(factor: f64) -> String {
    match (factor - 1.0) * 100.0 {
        _ if factor >= 10.0 => format!("{factor:.0}x"),
        percent if percent.abs() < 0.5 => "0%".to_owned(),
        percent => format!("{percent:+.0}%"),
    }
}

/// A factor as a fraction of change, without the bisection's last digits.
fn change(factor: Option<f64>) -> Cell {
    factor.map_or(Cell::Empty, |factor| {
        Cell::Figure(percent(factor), (((factor - 1.0) * 1e6).round() / 1e6 + 0.0).into())
    })
}

fn doubt_words(doubt: Doubt) -> (&'static str, &'static str) {
    match doubt {
        Doubt::FewCalls => ("few calls", "under 5 calls cannot show their noise; repeat the work"),
        Doubt::Noisy => ("noisy", "chance could explain the change; more calls would settle it"),
        Doubt::SomeCalls => ("some calls", "only some calls changed, as on a busy machine"),
    }
}

fn table(rows: &[Row]) -> Table<'static> {
    let mut table = Table::new([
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
    ]);
    let short = shorten_all(&rows.iter().map(|row| row.name).collect::<Vec<_>>());
    for (row, short) in rows.iter().zip(short) {
        let text = |text: String| Cell::Figure(text, serde_json::Value::Null);
        let time = |side: usize, percent| {
            row.calls[side].map_or(Cell::Empty, |calls| Cell::Time(calls.times.percentile(percent)))
        };
        let status = row.status().1;
        let doubt = match row.change() {
            Some(Change::Unsure(doubt)) => Some(doubt_words(doubt).0),
            _ => None,
        };
        let range = row.judgement.and_then(|judgement| judgement.range);
        let [old_count, new_count] = row.counts();
        table.push([
            Cell::name(&short, row.name),
            Cell::Text(status.to_owned()),
            doubt.map_or(Cell::Empty, |doubt| Cell::Text(doubt.replace(' ', "_"))),
            Cell::Text(match (row.change(), doubt) {
                (Some(Change::Slower), _) => status.to_uppercase(),
                (_, Some(doubt)) => format!("{status}: {doubt}"),
                _ => status.to_owned(),
            }),
            change(row.judgement.map(|judgement| judgement.factor)),
            range.map_or(Cell::Empty, |(a, b)| text(format!("{}..{}", percent(a), percent(b)))),
            change(range.map(|range| range.0)),
            change(range.map(|range| range.1)),
            time(0, 50.0),
            time(1, 50.0),
            time(0, 99.0),
            time(1, 99.0),
            text(match old_count == new_count {
                true => grouped(old_count),
                false => format!("{} → {}", grouped(old_count), grouped(new_count)),
            }),
            Cell::Count(old_count),
            Cell::Count(new_count),
        ]);
    }
    table
}

fn write_text(
    out: &mut dyn Write,
    rows: &[Row],
    table: &Table,
    runs: &[Run; 2],
    threshold: f64,
) -> Result<()> {
    super::write_labels(out, runs)?;
    table.write_text(out)?;
    let count = |fits: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| fits(row)).count() as u64;
    let mut notes = Vec::new();
    for doubt in [Doubt::FewCalls, Doubt::Noisy, Doubt::SomeCalls] {
        if count(&|row| row.change() == Some(Change::Unsure(doubt))) > 0 {
            let (word, meaning) = doubt_words(doubt);
            notes.push(format!("{word}: {meaning}"));
        }
    }
    let recounted = count(&|row| row.judgement.is_some() && row.counts()[0] != row.counts()[1]);
    if recounted > 0 {
        let scopes = counted(recounted, "scope");
        notes.push(format!("the number of calls changed for {scopes}; verdicts are per call"));
    }
    notes.extend(super::caveats(runs));
    if !notes.is_empty() {
        writeln!(out, "\n{}", notes.join("\n"))?;
    }
    let limit = format!("more than {}% slower", (threshold * 1e6).round() / 1e4);
    match count(&|row| row.change() == Some(Change::Slower)) {
        0 if count(&|row| row.judgement.is_some()) == 0 => return Ok(()),
        0 => write!(out, "\nPASS: no scope is clearly {limit}")?,
        slower => write!(out, "\nFAIL: {} {limit}", counted(slower, "scope"))?,
    }
    for status in ["unsure", "faster", "appeared", "vanished"] {
        match count(&|row| row.status().1 == status) {
            0 => {}
            scopes => write!(out, "; {scopes} {status}")?,
        }
    }
    Ok(writeln!(out)?)
}
