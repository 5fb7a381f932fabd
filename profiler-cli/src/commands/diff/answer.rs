//! Prints a comparison of times and allocations, and says whether it passes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Write;

use log::warn;
use profiler_analysis::compare::{AllocationChange, Difference, Doubt, Ruling, ScopeChange};
use profiler_analysis::index::call::Clock;
use profiler_analysis::input::Topic;
use profiler_analysis::words::counted;
use profiler_analysis::{Error, Result};
use profiler_log::names::shorten_all;
use serde_json::json;

use super::flags::GateArgs;
use super::runs::{SIDES, caveats, heading, write_document};
use super::tables::{self, ShortlyNamed, doubt_words, percent, ruling_word};
use crate::output::{self, Format, markdown_code};
use crate::status::ExitStatus;

/// Without `--all`, the text lists at most this many of the scopes that may have changed.
const MOST_UNSURE_ROWS: usize = 5;

/// `labels` name the old side and the new one.
pub(crate) fn give(found: &Difference, labels: [&str; 2], args: &GateArgs) -> Result<ExitStatus> {
    let failures = failures(found, args);
    let has_allocations = found.count(|scope| scope.allocations.is_some()) > 0;
    if args.fail_on_allocations && !has_allocations && found.deaths.is_empty() {
        return Err(Error::new(
            "--fail-on-allocations: no scope has its allocations counted in both runs; make \
             profiler::Allocator the program's #[global_allocator]",
        ));
    }
    // A death or a scope that is gone is an answer even if no time can be judged.
    let is_gone = args.fail_on_vanished && found.ruled(Ruling::Vanished) > 0;
    let obstacle = found.obstacle().filter(|_| found.deaths.is_empty() && !is_gone);
    let short = shorten_all(&Vec::from_iter(found.scopes.iter().map(|scope| scope.name)));
    let rows = Vec::from_iter(found.scopes.iter().zip(short.iter().map(String::as_str)));
    let printed = output::to_stdout(|out| match args.format() {
        Format::Csv => {
            notes_on_runs(found).for_each(|it| warn!("{it}"));
            tables::times(&rows, found.gate).write_csv(out)
        }
        Format::Json => {
            let answer = json!({
                "fail_over": found.gate.threshold,
                "stat": found.gate.stat.name(),
                "cpu": found.gate.clock == Clock::Running,
                "wall": args.wall,
                "runs": found.sides.runs(),
                "regressed": found.ruled(Ruling::Slower) > 0,
                "allocates_more": found.allocating_more() > 0,
                "died": found.deaths,
            });
            let scopes = ("scopes", tables::times(&rows, found.gate));
            write_document(out, found.sides.facts(), labels, answer, scopes)
        }
        Format::Text | Format::Markdown => {
            let outcome = obstacle.is_none().then(|| outcome(found, &failures, args));
            write_text(out, found, &rows, labels, outcome, args)
        }
    });
    match obstacle {
        Some(obstacle) => Err(Error::new(obstacle)),
        None if failures.is_empty() => ExitStatus::Pass.after(printed),
        None => ExitStatus::Fail.after(printed),
    }
}

fn write_text(
    out: &mut dyn Write,
    found: &Difference,
    rows: &[ShortlyNamed],
    labels: [&str; 2],
    outcome: Option<String>,
    args: &GateArgs,
) -> Result<()> {
    let listed = if args.all { rows.to_vec() } else { changed(rows, found.gate.threshold) };
    let mut heading = heading(labels).to_vec();
    for (line, runs) in heading.iter_mut().zip(found.sides.runs()).filter(|(_, runs)| *runs > 1) {
        *line += &format!(" ({runs} runs)");
    }
    let times = (!listed.is_empty()).then(|| tables::times(&listed, found.gate));
    let tables = [times, tables::allocations(rows)].into_iter().flatten();
    let notes = notes(found, &listed);
    if args.format() == Format::Markdown {
        outcome.iter().try_for_each(|outcome| writeln!(out, "**{outcome}**"))?;
        for table in tables {
            writeln!(out)?;
            table.write_markdown(out)?;
        }
        let mut lines = notes.iter().chain(&heading);
        return Ok(lines.try_for_each(|line| writeln!(out, "\n{}", markdown_code(line)))?);
    }
    writeln!(out, "{}", heading.join("\n"))?;
    for table in tables {
        writeln!(out)?;
        table.write_text(out)?;
    }
    let mut paragraphs = [notes, Vec::from_iter(outcome)].into_iter().filter(|it| !it.is_empty());
    Ok(paragraphs.try_for_each(|lines| writeln!(out, "\n{}", lines.join("\n")))?)
}

/// The scopes that have changed, and the first few that look as if they might have. If there are
/// none, those with most time show how much could have been missed.
fn changed<'a>(rows: &[ShortlyNamed<'a>], threshold: f64) -> Vec<ShortlyNamed<'a>> {
    let is_sure = |row: &&ShortlyNamed| row.0.ruling < Ruling::Unknown;
    // The more that speaks for a change, the lower the rank.
    let rank = |scope: &ScopeChange| {
        let Some(judgement) = scope.judgement else { return Some(3) };
        let is_beyond = judgement.factor.ln().abs() > threshold.ln_1p();
        match (scope.by_cpu.map(|it| it.ruling), judgement.doubt) {
            (Some(Ruling::Slower | Ruling::Faster), _) => Some(0),
            (_, Some(Doubt::SomeCalls)) => Some(1),
            (_, Some(doubt)) if is_beyond && doubt != Doubt::Tiny => Some(2),
            _ => (scope.counts[0] != scope.counts[1]).then_some(4),
        }
    };
    let mut doubtful =
        Vec::from_iter(rows.iter().filter(|row| !is_sure(row) && rank(row.0).is_some()));
    doubtful.sort_by_key(|row| rank(row.0));
    if doubtful.is_empty() && !rows.iter().any(|row| is_sure(&row)) {
        doubtful.extend(rows);
        doubtful.sort_by_key(|row| Reverse(row.0.weight_ns()));
    }
    rows.iter()
        .filter(is_sure)
        .chain(doubtful.into_iter().take(MOST_UNSURE_ROWS))
        .copied()
        .collect()
}

fn notes(found: &Difference, listed: &[ShortlyNamed]) -> Vec<String> {
    let doubts = BTreeSet::from_iter(listed.iter().filter_map(|(scope, _)| scope.doubt()));
    let mut notes = Vec::from_iter(doubts.into_iter().map(|doubt| doubt_words(doubt).join(": ")));
    for (scope, short) in listed.iter().filter(|row| row.0.doubt().is_some()).take(MOST_UNSURE_ROWS)
    {
        if let Some((stat, factor)) = scope.judgement.and_then(|judgement| judgement.tail) {
            let (stat, change) = (stat.name(), percent(factor));
            notes.push(format!(
                "{short}: its {stat} clearly changed, by {change}; try --stat {stat}"
            ));
        }
    }
    let by_cpu = [Ruling::Slower, Ruling::Faster, Ruling::Same].into_iter().filter_map(|ruling| {
        let scopes = found.count(|scope| scope.by_cpu.is_some_and(|it| it.ruling == ruling));
        (scopes > 0).then(|| format!("{scopes} {}", ruling_word(ruling)))
    });
    notes.extend(by_cpu.reduce(|all, next| all + ", " + &next).map(|counts| {
        format!("running times are sure where elapsed times are not ({counts}); try --cpu")
    }));
    let unknown = BTreeSet::from_iter(found.scopes.iter().filter_map(|scope| scope.why_unknown));
    notes.extend(unknown.into_iter().map(|why| format!("unknown: {why}")));
    let recounted = found.count(|it| it.judgement.is_some() && it.counts[0] != it.counts[1]);
    if recounted > 0 {
        let scopes = counted(recounted, "scope");
        notes.push(format!("the number of calls changed for {scopes}; verdicts are per call"));
    }
    notes.extend(allocation_notes(found));
    // The runs' notes on futures differ only if one also says what is unknown, which makes it longer.
    let facts = found.sides.facts();
    let futures = facts.iter().filter_map(|run| run.futures_note(run.scope_names.iter().copied()));
    notes.extend(futures.max_by_key(String::len));
    notes.extend(notes_on_runs(found));
    notes
}

/// What the logs lack, the time that was stolen from the runs, and their deaths.
fn notes_on_runs(found: &Difference) -> impl Iterator<Item = String> {
    let stolen = SIDES.into_iter().zip(found.sides.stolen_notes());
    let stolen = stolen.filter(|_| found.gate.clock == Clock::Running);
    let stolen = stolen.filter_map(|(side, note)| Some(format!("{side} run: {}", note?)));
    caveats(found.sides.facts(), Topic::Totals).chain(stolen).chain(found.deaths.clone())
}

fn allocation_notes(found: &Difference) -> Vec<String> {
    let compared = found.count(|scope| scope.allocations.is_some());
    let mut notes = Vec::new();
    for (side, word) in SIDES.into_iter().enumerate() {
        let only_here = found.count(|scope| {
            let is_in_both = !scope.counts.contains(&0);
            is_in_both && scope.allocations.is_none() && scope.allocations_per_call[side].is_some()
        });
        if only_here > 0 {
            let scopes = counted(only_here, "scope");
            notes.push(format!(
                "allocations of {scopes} are not compared: only the {word} run counted them"
            ));
        }
    }
    let is_unsure = |scope: &ScopeChange| {
        matches!(tables::notable_allocations(scope), Some((AllocationChange::Unsure, _)))
    };
    let unchanged = found.count(|scope| scope.allocations == Some(AllocationChange::Same));
    if found.count(is_unsure) > 0 {
        notes.push(
            "unsure allocations: calls differ, so the mean may move with the length of the run"
                .to_owned(),
        );
    } else if compared > 0 && unchanged == compared && notes.is_empty() {
        notes.push("allocations per call are unchanged".to_owned());
    }
    notes
}

/// Such as `more than 3% slower by the p99 of running time`.
fn limit(found: &Difference) -> String {
    let limit = format!("more than {}% slower", (found.gate.threshold * 1e6).round() / 1e4);
    match (found.gate.stat.name(), found.gate.clock) {
        (stat, Clock::Running) => format!("{limit} by the {stat} of running time"),
        ("median", _) => limit,
        (stat, _) => format!("{limit} by the {stat}"),
    }
}

fn more_allocations(found: &Difference) -> Option<String> {
    let scopes = found.allocating_more();
    (scopes > 0).then(|| format!("more allocations in {}", counted(scopes, "scope")))
}

/// Each reason for status 1.
fn failures(found: &Difference, args: &GateArgs) -> Vec<String> {
    let scopes =
        |ruling| Some(found.ruled(ruling)).filter(|it| *it > 0).map(|it| counted(it, "scope"));
    let failures = [
        scopes(Ruling::Slower).map(|scopes| format!("{scopes} {}", limit(found))),
        (!found.deaths.is_empty()).then(|| "the new run died".to_owned()),
        scopes(Ruling::Vanished).filter(|_| args.fail_on_vanished).map(|it| it + " vanished"),
        more_allocations(found).filter(|_| args.fail_on_allocations),
    ];
    failures.into_iter().flatten().collect()
}

/// The last line: PASS or FAIL, and how many scopes had which ruling.
fn outcome(found: &Difference, failures: &[String], args: &GateArgs) -> String {
    let mut line = match failures {
        [] => format!("PASS: no scope is clearly {}", limit(found)),
        _ => format!("FAIL: {}", failures.join("; ")),
    };
    let vanished = (!args.fail_on_vanished).then_some(Ruling::Vanished);
    let others = [Ruling::Faster, Ruling::Appeared].into_iter().chain(vanished);
    for ruling in others.chain([Ruling::Unknown, Ruling::Unsure, Ruling::Same]) {
        if found.ruled(ruling) > 0 {
            line += &format!("; {} {}", found.ruled(ruling), ruling_word(ruling));
        }
    }
    line.extend(
        more_allocations(found).filter(|_| !args.fail_on_allocations).map(|it| format!("; {it}")),
    );
    line
}
