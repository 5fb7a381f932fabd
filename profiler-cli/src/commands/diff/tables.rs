//! The tables of changed times and of changed allocations.

use profiler_analysis::compare::{AllocationChange, Doubt, Gate, Ruling, ScopeChange, Stat};
use profiler_analysis::words::{decimals_to_tell_apart, grouped};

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
    // Text has the figure that is compared, and one that tells of the other calls.
    let beside = if gate.stat == Stat::P99 { Stat::Median } else { Stat::P99 };
    let figures = [Stat::Median, Stat::P99].map(|stat| [(stat, 0), (stat, 1)]).concat();
    let later_figures = [Stat::Mean, Stat::P90].map(|stat| [(stat, 0), (stat, 1)]).concat();
    let shown_figures = [gate.stat, beside].map(|stat| [(stat, 0), (stat, 1)]).concat();
    let data = |&(stat, side): &(Stat, usize)| {
        Column::new("", &format!("{}_{}_ns", ["old", "new"][side], stat.name()))
    };
    let shown = |&(stat, side): &(Stat, usize)| {
        Column::new(&format!("{} {}", ["old", "new"][side], stat.name()), "")
            .optional(if stat == beside { 3 } else { 0 })
    };
    let mut columns = vec![
        Column::new(test_title(rows), ""),
        Column::new("scope", "name"),
        Column::new("", "verdict"),
        Column::new("", "doubt"),
        Column::new("verdict", ""),
        Column::new("change", "change"),
        Column::new("range", "").optional(2),
        Column::new("", "change_low"),
        Column::new("", "change_high"),
    ];
    columns.extend(shown_figures.iter().map(shown).chain(figures.iter().map(data)));
    columns.push(Column::new("calls", "").optional(1));
    let keys = [
        "old_count",
        "new_count",
        test_title(rows),
        "allocations",
        "old_allocations_per_call",
        "new_allocations_per_call",
        "cpu_verdict",
    ];
    columns.extend(
        keys.map(|key| Column::new("", key)).into_iter().chain(later_figures.iter().map(data)),
    );
    Table::computed(columns, rows.len(), move |index| {
        let (scope, short) = rows[index];
        let time = |&(stat, side): &(Stat, usize)| match scope.figures[side] {
            Some(ns) => Cell::Time(ns[stat as usize]),
            None if scope.counts[side] == 0 => Cell::Empty,
            None => Cell::unknown(),
        };
        let word = |word: Option<&str>| {
            word.map_or(Cell::Empty, |word| Cell::Text(word.replace(' ', "_")))
        };
        let (ruling, doubt) =
            (ruling_word(scope.ruling), scope.doubt().map(|it| doubt_words(it)[0]));
        let range = scope.judgement.and_then(|judgement| judgement.range);
        let mut cells = vec![
            Cell::name(scope.test, scope.test),
            Cell::name(short, scope.name),
            word(Some(ruling)),
            word(doubt),
            Cell::Text(match doubt {
                Some(doubt) => format!("{ruling}: {doubt}"),
                None if scope.ruling == Ruling::Slower => ruling.to_uppercase(),
                None => ruling.to_owned(),
            }),
            change(scope.judgement.map(|judgement| judgement.factor)),
            range.map_or(Cell::Empty, |range| Cell::text_only(range.map(percent).join(".."))),
            change(range.map(|range| range[0])),
            change(range.map(|range| range[1])),
        ];
        cells.extend(shown_figures.iter().chain(&figures).map(time));
        cells.extend([
            counts_cell(scope),
            Cell::Count(scope.counts[0]),
            Cell::Count(scope.counts[1]),
            Cell::Text(scope.test.to_owned()),
            word(scope.allocations.map(AllocationChange::word)),
            Cell::data_only(scope.allocations_per_call[0]),
            Cell::data_only(scope.allocations_per_call[1]),
            word(scope.by_cpu.map(|judgement| ruling_word(judgement.ruling))),
        ]);
        cells.extend(later_figures.iter().map(time));
        cells
    })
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
