//! Compares the times of two runs, scope by scope.

use std::collections::BTreeMap;
use std::io::Write;

use foldhash::{HashMap, HashSet};
use profiler_log::NameId;
use profiler_log::names::shorten_all;
use serde::Serialize;

use super::calls::Calls;
use super::ending::{Endings, Worst};
use super::verdict::{Doubt, Judgement, Verdict as Change, judge_all};
use crate::error::{Error, Result, Verdict};
use crate::input::{Input, NO_WALL_TIMES, Process, Run};
use crate::output::{self, Cell, Column, Format, Table, counted, grouped};

#[derive(Serialize)]
struct Answer<'a> {
    fail_over: f64,
    wall: bool,
    regressed: bool,
    died: &'a [String],
    scopes: &'a Table<'a>,
}

struct Row<'a> {
    /// Empty outside a test run.
    test: &'a str,
    name: &'a str,
    calls: [Option<&'a Calls>; 2],
    /// See [`Run::has_spread`].
    has_spread: [bool; 2],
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
            None if self.calls[1].is_some() => (1, "unknown"),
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
    let processes = super::processes(inputs);
    let by_run = processes.iter().flatten().any(|process| process.run > 0);
    let (old, old_run) = Side::read(&inputs[0], &processes[0], by_run)?;
    let (new, new_run) = Side::read(&inputs[1], &processes[1], by_run)?;
    let runs = [old_run, new_run];
    let mut paired: BTreeMap<(&str, &str), [Option<&Calls>; 2]> = BTreeMap::new();
    let mut without_spread = HashSet::default();
    for (side, scopes) in [&old.scopes, &new.scopes].into_iter().enumerate() {
        for (&(process, name), calls) in scopes {
            let key = (&*processes[side][process].test, runs[side].catalog.name(name));
            without_spread.extend((!runs[side].has_spread(name)).then_some((side, key.1)));
            paired.entry(key).or_default()[side] = Some(calls);
        }
    }
    let has_spread = |name| [0, 1].map(|side| !without_spread.contains(&(side, name)));
    let both = |name, calls: &[Option<_>; 2]| {
        Some([calls[0]?, calls[1]?]).filter(|_| has_spread(name) == [true; 2])
    };
    let shared = Vec::from_iter(paired.iter().filter_map(|((_, name), calls)| both(*name, calls)));
    let mut judgements = judge_all(&shared, threshold).into_iter();
    let row = |((test, name), calls)| Row {
        test,
        name,
        calls,
        has_spread: has_spread(name),
        judgement: both(name, &calls).and_then(|_| judgements.next()),
    };
    let mut rows: Vec<Row> = paired.into_iter().map(row).collect();
    rows.sort_by_cached_key(|row| (row.status(), std::cmp::Reverse(row.weight())));

    let regressed = rows.iter().any(|row| row.change() == Some(Change::Slower));
    let died = &new.endings.deaths_since(&old.endings);
    let table = table(&rows);
    let printed = output::to_stdout(|out| match format {
        Format::Text => write_text(out, &rows, &table, &runs, threshold, died),
        Format::Csv => {
            runs.iter().for_each(Run::warn_of_gaps);
            died.iter().for_each(|death| output::warn(death));
            table.write_csv(out)
        }
        Format::Json => {
            let answer = Answer {
                fail_over: threshold,
                wall: runs[0].by_wall,
                regressed,
                died,
                scopes: &table,
            };
            output::write_json(out, &super::document(&runs, answer))
        }
    });
    if shared.is_empty() && died.is_empty() {
        let is_unknown = rows.iter().any(|row| row.status().1 == "unknown");
        let cause = if is_unknown { NO_WALL_TIMES } else { "no scope ended in both runs" };
        return Err(Error::new(format!("nothing to compare: {cause}")));
    }
    if regressed || !died.is_empty() { Verdict::Fail } else { Verdict::Pass }.after(printed)
}

struct Side {
    /// By the first process of a test, and the name of a scope.
    scopes: HashMap<(usize, NameId), Box<Calls>>,
    endings: Worst,
}

impl Side {
    fn read(input: &Input, processes: &[Process], by_run: bool) -> Result<(Self, Run)> {
        let mut first_of_test = HashMap::default();
        let firsts = processes
            .iter()
            .zip(0..)
            .map(|(process, at)| *first_of_test.entry(&process.test).or_insert(at));
        let firsts: Vec<usize> = firsts.collect();
        let (mut scopes, mut endings) = (HashMap::<_, Box<Calls>>::default(), Endings::default());
        let run = input.read(|piece| {
            endings.add(&piece);
            let run = by_run.then_some(processes[piece.process].run);
            for node in piece.frame.nodes.iter().filter(|node| node.calls() > 0) {
                let key = (firsts[piece.process], piece.catalog.name_of(node.site));
                scopes.entry(key).or_default().add(node, run);
            }
            Ok(())
        })?;
        Ok((Self { scopes, endings: endings.by_test(processes, &run) }, run))
    }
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
        Doubt::Noisy => {
            ("noisy", "chance could explain the change; more calls or runs would settle it")
        }
        Doubt::RunsDiffer => {
            ("runs differ", "the runs of one side differ as much; more runs would settle it")
        }
        Doubt::Machine => (
            "machine",
            "its speed drifted, and other scopes moved too; compare several runs a side",
        ),
        Doubt::SomeCalls => ("some calls", "only some calls changed, as on a busy machine"),
    }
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
    ];
    let short = shorten_all(&rows.iter().map(|row| row.name).collect::<Vec<_>>());
    Table::computed(columns, rows.len(), move |index| {
        let (row, short) = (&rows[index], &short[index]);
        let text = |text: String| Cell::Figure(text, serde_json::Value::Null);
        let time = |side: usize, percent| {
            row.calls[side].map_or(Cell::Empty, |calls| match row.has_spread[side] {
                true => Cell::Time(calls.times.percentile(percent)),
                false => Cell::unknown(),
            })
        };
        let status = row.status().1;
        let doubt = match row.change() {
            Some(Change::Unsure(doubt)) => Some(doubt_words(doubt).0),
            _ => None,
        };
        let range = row.judgement.and_then(|judgement| judgement.range);
        let [old_count, new_count] = row.counts();
        vec![
            Cell::name(row.test, row.test),
            Cell::name(short, row.name),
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
            Cell::Text(row.test.to_owned()),
        ]
    })
}

fn write_text(
    out: &mut dyn Write,
    rows: &[Row],
    table: &Table,
    runs: &[Run; 2],
    threshold: f64,
    died: &[String],
) -> Result<()> {
    super::write_labels(out, runs)?;
    table.write_text(out)?;
    let count = |fits: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| fits(row)).count() as u64;
    let mut notes = Vec::new();
    for doubt in
        [Doubt::FewCalls, Doubt::Noisy, Doubt::RunsDiffer, Doubt::Machine, Doubt::SomeCalls]
    {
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
    // The longer note is the one that also says what is unknown.
    let futures = runs.iter().filter_map(|run| run.futures_note(run.scope_names.iter().copied()));
    notes.extend(futures.max_by_key(String::len));
    notes.extend(super::caveats(runs));
    notes.extend_from_slice(died);
    if !notes.is_empty() {
        writeln!(out, "\n{}", notes.join("\n"))?;
    }
    let limit = format!("more than {}% slower", (threshold * 1e6).round() / 1e4);
    match count(&|row| row.change() == Some(Change::Slower)) {
        0 if !died.is_empty() => write!(out, "\nFAIL: the new run died")?,
        0 if count(&|row| row.judgement.is_some()) == 0 => return Ok(()),
        0 => write!(out, "\nPASS: no scope is clearly {limit}")?,
        slower => write!(out, "\nFAIL: {} {limit}", counted(slower, "scope"))?,
    }
    for status in ["unsure", "unknown", "faster", "appeared", "vanished"] {
        match count(&|row| row.status().1 == status) {
            0 => {}
            scopes => write!(out, "; {scopes} {status}")?,
        }
    }
    Ok(writeln!(out)?)
}
