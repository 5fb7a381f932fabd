//! Turns the statistics into Prometheus counters, and writes those in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::{Histogram, Loss, Totals};

use crate::transport::registry::HELD_OPEN;

/// This many names get their own series. All further names are summed under [`OTHER_NAMES`].
const MAX_NAMES: usize = 200;
const OTHER_NAMES: &str = "(other)";
/// Longer names are cut.
const MAX_NAME_CHARS: usize = 256;

/// The histogram's upper bounds, from 1 µs to 10 s.
const BOUNDS_NS: [u64; 18] = [
    1_000,
    10_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    25_000_000,
    50_000_000,
    100_000_000,
    250_000_000,
    500_000_000,
    1_000_000_000,
    2_500_000_000,
    10_000_000_000,
];

/// A counter that each name has.
struct PerName {
    metric: &'static str,
    help: &'static str,
    value: fn(&Totals) -> u64,
}

/// A metric with `seconds` in its name is counted in nanoseconds, and converted when it is written.
const PER_NAME: [PerName; 6] = [
    PerName {
        metric: "profiler_scope_seconds_total",
        help: "Time inside the scope. Recursion counts once.",
        value: |totals| totals.total_ns,
    },
    PerName {
        metric: "profiler_scope_self_seconds_total",
        help: "Time inside the scope, less that of its children on the same thread.",
        value: |totals| totals.self_ns,
    },
    PerName {
        metric: "profiler_scope_wall_seconds_total",
        help: "Time from start to end, which for a future includes the waits between its polls.",
        value: |totals| totals.wall_ns,
    },
    PerName {
        metric: "profiler_scope_panics_total",
        help: "Calls that a panic unwound.",
        value: |totals| totals.panics,
    },
    PerName {
        metric: "profiler_scope_cancelled_total",
        help: "Futures that were dropped before they completed.",
        value: |totals| totals.cancelled,
    },
    PerName {
        metric: "profiler_scope_untimed_total",
        help: "Calls that were counted but not timed. Their times in the other series are estimates.",
        value: |totals| totals.times.untimed(),
    },
];

/// The counters of one scope name.
#[derive(Clone, Default)]
struct Series {
    /// How many calls fall in each bucket: above the previous bound, and up to its own. The last
    /// bucket is for calls above all bounds.
    calls: [u64; BOUNDS_NS.len() + 1],
    sum_ns: u64,
    counters: [u64; PER_NAME.len()],
}

impl Series {
    fn add(&mut self, totals: &Totals) {
        // The statistics keep exact times at first, and later only their own histogram's buckets.
        // That change could move a call across one of our bounds, and so make a counter fall.
        // Rounding to those buckets from the start prevents this.
        let mut times = Histogram::default();
        for (ns, count) in totals.times.sorted() {
            times.add(ns, count);
        }
        for (ns, count) in totals.times.estimates().buckets() {
            times.add(ns, count);
            self.sum_ns = self.sum_ns.saturating_add(ns.saturating_mul(count));
        }
        for (ns, count) in times.buckets() {
            self.calls[BOUNDS_NS.partition_point(|bound| *bound < ns)] += count;
        }
        self.sum_ns = self.sum_ns.saturating_add(totals.times.sum());
        for (counter, kind) in self.counters.iter_mut().zip(&PER_NAME) {
            *counter = counter.saturating_add((kind.value)(totals));
        }
    }
}

/// The series of each scope, by its escaped name. A name never loses its series, so no call moves
/// from one series to another.
#[derive(Clone, Default)]
pub(super) struct Counters(BTreeMap<String, Series>);

impl Counters {
    pub(super) fn add<'a>(&mut self, statistics: impl Iterator<Item = (&'a str, Totals)>) {
        for (name, totals) in statistics {
            let label = label(name);
            let has_room = self.0.len() < MAX_NAMES || self.0.contains_key(&label);
            let label = if has_room { label } else { OTHER_NAMES.to_owned() };
            self.0.entry(label).or_default().add(&totals);
        }
    }

    /// Adds an empty series for each name in `published`, so that those names keep their series.
    pub(super) fn keep_names_of(&mut self, published: &Self) {
        for label in published.0.keys() {
            self.0.entry(label.clone()).or_default();
        }
    }

    /// The contents of the metrics file. node_exporter refuses a series that appears in two files,
    /// so every series gets `source` as a label.
    pub(super) fn to_text(&self, source: &str, dropped: Loss, unwritten: Loss) -> String {
        let mut text = Text { lines: String::new(), source: label(source) };
        let scopes = || self.0.iter().map(|(name, series)| (format!(",scope=\"{name}\""), series));

        let metric = "profiler_scope_duration_seconds";
        text.declare(metric, "histogram", "Ended calls by the time inside the scope.");
        for (scope, series) in scopes() {
            let bounds = BOUNDS_NS.iter().map(|ns| seconds(*ns).to_string());
            let mut calls = 0;
            for (bound, count) in bounds.chain(["+Inf".to_owned()]).zip(series.calls) {
                calls += count;
                text.sample(&format!("{metric}_bucket"), &format!("{scope},le=\"{bound}\""), calls);
            }
            text.sample(&format!("{metric}_sum"), &scope, seconds(series.sum_ns));
            text.sample(&format!("{metric}_count"), &scope, calls);
        }
        for (index, PerName { metric, help, .. }) in PER_NAME.iter().enumerate() {
            text.declare(metric, "counter", help);
            for (scope, series) in scopes() {
                match series.counters[index] {
                    ns if metric.contains("seconds") => text.sample(metric, &scope, seconds(ns)),
                    count => text.sample(metric, &scope, count),
                }
            }
        }
        for (how, loss, help) in [
            ("dropped", dropped, "were lost while recording, and are counted nowhere else."),
            ("unwritten", unwritten, "the log lacks because it could not be written."),
        ] {
            for (what, count) in [("scopes", loss.scopes), ("values", loss.values)] {
                let metric = format!("profiler_{how}_{what}_total");
                text.declare(&metric, "counter", &format!("How many {what} {help}"));
                text.sample(&metric, "", count);
            }
        }
        let metric = "profiler_spans_held_open";
        text.declare(metric, "gauge", "Spans that may have ended, but that a child keeps open.");
        text.sample(metric, "", HELD_OPEN.load(Relaxed));
        text.lines
    }
}

struct Text {
    lines: String,
    source: String,
}

impl Text {
    fn declare(&mut self, metric: &str, kind: &str, help: &str) {
        let _ = writeln!(self.lines, "# HELP {metric} {help}\n# TYPE {metric} {kind}");
    }

    fn sample(&mut self, metric: &str, labels: &str, value: impl std::fmt::Display) {
        let _ = writeln!(self.lines, "{metric}{{source=\"{}\"{labels}}} {value}", self.source);
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// Escapes and shortens `name` for use as the value of a label.
fn label(name: &str) -> String {
    let mut chars = name.chars();
    let mut label = String::new();
    for character in chars.by_ref().take(MAX_NAME_CHARS) {
        match character {
            '\\' | '"' => label.extend(['\\', character]),
            '\n' => label.push_str("\\n"),
            // The format has no escape for control characters, so they appear as `\u{..}` text.
            _ if character.is_control() => {
                label.extend(format!("\\{}", character.escape_unicode()).chars())
            }
            _ => label.push(character),
        }
    }
    label.extend(chars.next().map(|_| '…'));
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_bucket_falls_when_the_statistics_stop_being_exact() {
        let (mut totals, mut before) = (Totals::default(), Series::default());
        for ns in (0..1100).map(|call| if call < 1000 { 995_000 + call * 10 } else { 1 << 40 }) {
            totals.times.add(ns);
            let mut now = Series::default();
            now.add(&totals);
            assert!(now.calls.iter().zip(before.calls).all(|(now, before)| *now >= before));
            assert_eq!(now.calls.iter().sum::<u64>(), totals.times.count());
            before = now;
        }
        assert!(!totals.times.is_exact());
    }
}
