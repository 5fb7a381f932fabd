//! The tables of changed times and of changed allocations.

use profiler_analysis::compare::{AllocationChange, Doubt, Gate, Ruling, ScopeChange, Stat};
use profiler_analysis::words::{decimals_to_tell_apart, grouped};

use super::runs::SIDES;
use crate::output::{Cell, Column, Table};

/// The text lists an unsure change in allocations only if the mean moved by this fraction. In runs
/// of different lengths, nearly every mean moves a little.
const NOTABLE_FRACTION: f64 = 0.05;

/// A scope with its short name.
pub(super) type ShortlyNamed<'a> = (&'a ScopeChange<'a>, &'a str);

pub(super) fn ruling_word(ruling: Ruling) -> &'static str {
    match ruling {
        Ruling::Slower => "slower",
        Ruling::Faster => "faster",
        Ruling::Vanished => "vanished",
        Ruling::Appeared => "appeared",
        Ruling::Unknown => "unknown",
        Ruling::Unsure => "unsure",
        Ruling::Same => "same",
    }
}

/// What follows `unsure:` in the table, and what that means.
pub(super) fn doubt_words(doubt: Doubt) -> [&'static str; 2] {
    match doubt {
        Doubt::SomeCalls => {
            ["some calls", "the tail or the mean changed; --stat makes that the test"]
        }
        Doubt::Machine => {
            ["machine", "it was busier or slower in one run; perfinfo compare evens that out"]
        }
        Doubt::Noisy => {
            ["noisy", "the range is too wide to tell; perfinfo compare makes more runs"]
        }
        Doubt::RunsDiffer => {
            ["runs differ", "the range is too wide to tell; more runs would narrow it"]
        }
        Doubt::FewCalls => ["few calls", "under 5 calls cannot show their noise; repeat the work"],
        Doubt::Rough => {
            ["rough", "very short calls blocked, so their running time is not known well"]
        }
        Doubt::Tiny => ["tiny", "so few nanoseconds can come from the clock or the caches"],
        Doubt::Settings => ["settings", "a run was not recorded in one way throughout"],
    }
}

pub(super) fn percent(factor: f64) -> String {
    match (factor - 1.0) * 100.0 {
        _ if factor >= 10.0 => format!("{factor:.0}x"),
        percent if percent.abs() < 0.05 => "0%".to_owned(),
        percent if percent.abs() < 9.95 => format!("{percent:+.1}%"),
        percent => format!("{percent:+.0}%"),
    }
}

/// A factor as a fraction of change. It is rounded, because logarithms leave noise in its last
/// digits. Adding 0.0 turns -0.0 into 0.0.
fn change(factor: Option<f64>) -> Cell {
    factor.map_or(Cell::Empty, |factor| {
        Cell::Figure(percent(factor), (((factor - 1.0) * 1e6).round() / 1e6 + 0.0).into())
    })
}

fn counts_cell(scope: &ScopeChange) -> Cell {
    Cell::text_only(match scope.counts {
        [old, new] if old == new => grouped(old),
        [old, new] => format!("{} → {}", grouped(old), grouped(new)),
    })
}

fn test_title(rows: &[ShortlyNamed]) -> &'static str {
    if rows.iter().any(|(scope, _)| !scope.test.is_empty()) { "test" } else { "" }
}

pub(super) fn times<'a>(rows: &'a [ShortlyNamed<'a>], gate: Gate) -> Table<'a> {
    let test = test_title(rows);
    let columns = fields((&ScopeChange::default(), ""), gate, test).into_iter().map(|it| it.0);
    let cells = move |index| fields(rows[index], gate, test).into_iter().map(|it| it.1).collect();
    Table::computed(columns, rows.len(), cells)
}

/// Each column of the table of times, with this scope's cell.
fn fields((scope, short): ShortlyNamed, gate: Gate, test: &str) -> Vec<(Column, Cell)> {
    let (shown, data) = (|title| Column::new(title, ""), |key| Column::new("", key));
    let word = |word: Option<&str>| word.map_or(Cell::Empty, |it| Cell::Text(it.replace(' ', "_")));
    let (ruling, doubt) = (ruling_word(scope.ruling), scope.doubt().map(|it| doubt_words(it)[0]));
    let verdict = match doubt {
        Some(doubt) => format!("{ruling}: {doubt}"),
        None if scope.ruling == Ruling::Slower => ruling.to_uppercase(),
        None => ruling.to_owned(),
    };
    // Text has the figure that is compared, and one that tells of the other calls.
    let beside = if gate.stat == Stat::P99 { Stat::Median } else { Stat::P99 };
    let figures = |stat: Stat, column: &dyn Fn(String) -> Column| {
        [0, 1].map(|side| {
            let missing = if scope.counts[side] == 0 { Cell::Empty } else { Cell::unknown() };
            let cell = scope.figures[side].map_or(missing, |ns| Cell::Time(ns[stat as usize]));
            (column(format!("{} {}", SIDES[side], stat.name())), cell)
        })
    };
    let keyed = |stat| figures(stat, &|title| Column::new("", &(title.replace(' ', "_") + "_ns")));
    let range = scope.judgement.and_then(|judgement| judgement.range);
    let range_text = range.map_or(String::new(), |range| range.map(percent).join(".."));
    let mut fields = vec![
        (shown(test), Cell::name(scope.test, scope.test)),
        (Column::new("scope", "name"), Cell::name(short, scope.name)),
        (data("verdict"), word(Some(ruling))),
        (data("doubt"), word(doubt)),
        (shown("verdict"), Cell::Text(verdict)),
        (Column::new("change", "change"), change(scope.judgement.map(|it| it.factor))),
        (shown("range").optional(2), Cell::text_only(range_text)),
        (data("change_low"), change(range.map(|range| range[0]))),
        (data("change_high"), change(range.map(|range| range[1]))),
    ];
    fields.extend(figures(gate.stat, &|title| Column::new(&title, "")));
    fields.extend(figures(beside, &|title| Column::new(&title, "").optional(3)));
    fields.extend([Stat::Median, Stat::P99].into_iter().flat_map(keyed));
    fields.extend([
        (shown("calls").optional(1), counts_cell(scope)),
        (data("old_count"), Cell::Count(scope.counts[0])),
        (data("new_count"), Cell::Count(scope.counts[1])),
        (data(test), Cell::Text(scope.test.to_owned())),
        (data("allocations"), word(scope.allocations.map(AllocationChange::word))),
        (data("old_allocations_per_call"), Cell::data_only(scope.allocations_per_call[0])),
        (data("new_allocations_per_call"), Cell::data_only(scope.allocations_per_call[1])),
        (data("cpu_verdict"), word(scope.by_cpu.map(|it| ruling_word(it.ruling)))),
    ]);
    fields.extend([Stat::Mean, Stat::P90].into_iter().flat_map(keyed));
    fields
}

/// The change in a scope's allocations, with the old and the new mean, if the text should list it.
pub(super) fn notable_allocations(scope: &ScopeChange) -> Option<(AllocationChange, [f64; 2])> {
    let (change, [old, new]) = (scope.allocations?, scope.allocations_per_call);
    let (old, new) = (old?, new?);
    let is_notable = match change {
        AllocationChange::More | AllocationChange::Fewer => true,
        AllocationChange::Unsure => (new - old).abs() >= NOTABLE_FRACTION * old,
        AllocationChange::Same => false,
    };
    is_notable.then_some((change, [old, new]))
}

/// The scopes whose allocations changed, if there are any.
pub(super) fn allocations(rows: &[ShortlyNamed]) -> Option<Table<'static>> {
    let mut changed =
        Vec::from_iter(rows.iter().filter_map(|row| Some((notable_allocations(row.0)?, row))));
    changed.sort_by_key(|((change, _), _)| *change);
    let titles =
        [test_title(rows), "scope", "allocations", "old per call", "new per call", "calls"];
    let mut table = Table::new(titles.map(|title| Column::new(title, "")));
    for &((change, means), &(scope, short)) in &changed {
        let decimals = decimals_to_tell_apart(means[0], means[1]);
        let [old, new] = means.map(|mean| match mean.fract() == 0.0 {
            true => Cell::text_only(grouped(mean as u64)),
            false => Cell::text_only(format!("{mean:.decimals$}")),
        });
        let (test, name) = (Cell::name(scope.test, scope.test), Cell::name(short, scope.name));
        table.push([
            test,
            name,
            Cell::Text(change.word().to_owned()),
            old,
            new,
            counts_cell(scope),
        ]);
    }
    (!changed.is_empty()).then_some(table)
}
