//! What every answer of `diff` says about the two runs themselves.

use std::collections::BTreeMap;
use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::input::{RunFacts, Topic};
use profiler_log::printable;
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{Table, write_json};

/// An array of two holds the old run's item and then the new run's.
pub(crate) const SIDES: [&str; 2] = ["old", "new"];

pub(super) fn heading(labels: [&str; 2]) -> [String; 2] {
    [0, 1].map(|side| format!("{}: {}", SIDES[side], printable(labels[side])))
}

/// What either run lacks, a line each.
pub(super) fn caveats(facts: [&RunFacts; 2], topic: Topic) -> impl Iterator<Item = String> {
    let of = move |side: usize| {
        facts[side].remarks(topic).into_iter().map(move |it| format!("{} run: {it}", SIDES[side]))
    };
    of(0).chain(of(1))
}

/// Writes a JSON object that says what each run lacks, and goes on with the fields of `answer` and with
/// a named `table`.
pub(super) fn write_document(
    out: &mut dyn Write,
    facts: [&RunFacts; 2],
    labels: [&str; 2],
    answer: Value,
    table: (&str, Table),
) -> Result<()> {
    #[derive(Serialize)]
    struct Joined<'a> {
        #[serde(flatten)]
        runs: Value,
        #[serde(flatten)]
        answer: Value,
        #[serde(flatten)]
        table: BTreeMap<&'a str, Table<'a>>,
    }
    let [mut old, mut new] = facts.map(|facts| json!(facts.completeness()));
    (old["file"], new["file"]) = (labels[0].into(), labels[1].into());
    let runs = json!({ "version": 1, "old": old, "new": new });
    write_json(out, &Joined { runs, answer, table: [table].into() })
}
