//! The words in and around a picture, cut to the room that there is.

use std::collections::{BTreeMap, BTreeSet};

use console::measure_text_width as width_of;
use profiler_analysis::input::RunFacts;
use profiler_analysis::words::name_and_id;
use profiler_log::{Node, Thread, printable};

use crate::output::fitting;

/// The words around a picture.
#[derive(Clone, Debug)]
pub(super) struct Caption {
    pub(super) title: String,
    pub(super) subtitle: String,
    /// What the log lacks.
    pub(super) warnings: Vec<String>,
    /// How to read the picture.
    pub(super) notes: Vec<String>,
}

/// The filters that were applied to `run`, as in `--from 2s --thread main`.
pub(super) fn filters_of(run: &RunFacts) -> Option<String> {
    const LONGEST_FLAG: usize = 300;
    let flags = Vec::from_iter(run.filters.iter().map(|flag| cut(flag, LONGEST_FLAG)));
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// Shortens `text` to `width` columns. The middle goes, because either end may tell names apart.
pub(super) fn cut(text: &str, width: usize) -> String {
    if width_of(text) <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let start: String = fitting(text.chars(), room / 2).collect();
    let end: Vec<char> = fitting(text.chars().rev(), room - room / 2).collect();
    start.chars().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// Shortens each of `texts` to `width` columns, and keeps different ones different.
pub(super) fn cut_apart<'a>(texts: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<String> {
    let texts = Vec::from_iter(texts);
    let sorted = Vec::from_iter(BTreeSet::from_iter(texts.iter().copied()));
    let mut labels = Vec::from_iter(sorted.iter().map(|text| cut(text, width)));
    // Those that look alike are cut around where they differ.
    for members in alike(&labels) {
        for (place, &at) in members.iter().enumerate() {
            let neighbours = [place.wrapping_sub(1), place + 1].map(|it| members.get(it));
            let shared = |other: &usize| {
                sorted[at].chars().zip(sorted[*other].chars()).take_while(|(a, b)| a == b).count()
            };
            let shared = neighbours.into_iter().flatten().map(shared).max().unwrap_or(0);
            labels[at] = cut_around(sorted[at], shared, width);
        }
    }
    // If that is not enough, they get numbers.
    for (at, number) in alike(&labels).into_iter().flatten().zip(1..) {
        let number = format!(" #{number}");
        labels[at] = cut(&labels[at], width.saturating_sub(number.len())) + &number;
    }
    texts.iter().map(|text| labels[sorted.partition_point(|it| it < text)].clone()).collect()
}

/// For each label that is there more than once, its indices.
fn alike(labels: &[String]) -> Vec<Vec<usize>> {
    let mut indices = BTreeMap::<&str, Vec<usize>>::new();
    labels.iter().enumerate().for_each(|(at, label)| indices.entry(label).or_default().push(at));
    indices.into_values().filter(|it| it.len() > 1).collect()
}

/// Shortens `text` to its two ends and the part around its character number `kept`.
fn cut_around(text: &str, kept: usize, width: usize) -> String {
    let start: String = fitting(text.chars(), width / 4).collect();
    let skipped = kept.saturating_sub(width / 8).max(start.chars().count());
    let rest: String = text.chars().skip(skipped).collect();
    format!("{start}…{}", cut(&rest, width.saturating_sub(width / 4 + 1)))
}

/// Breaks `text` into lines of at most `width` columns.
pub(super) fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| width_of(line) + 1 + width_of(word) <= width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(cut(word, width)),
        }
    }
    lines
}

pub(super) const APPROXIMATE: &str = "~ approximate, within 1%: many calls, or folded ones.";

pub(super) const TIME_AXIS: &str = "Time into the log";

/// As in `lidar (813)`.
pub(super) fn thread_label(name: &str, id: u64) -> String {
    const LONGEST_NAME: usize = 40;
    name_and_id(&cut(&printable(name), LONGEST_NAME), id)
}

pub(super) fn lane_label(thread: &Thread) -> String {
    format!(
        "{}{}",
        if thread.name.is_empty() { "thread " } else { "" },
        thread_label(&thread.name, thread.id)
    )
}

/// For a wait for a lock, the thread that held the lock.
pub(super) fn holder_label(node: &Node) -> Option<String> {
    node.holder().map(|holder| thread_label(&holder.thread_name, holder.thread_id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_the_middle_stay_apart_at_any_width() {
        let (a, b) = ("a".repeat(100), "b".repeat(100));
        let names = ["left_x", "right_x", "left_y", "right_y", "点_x"]
            .map(|part| a.clone() + &part.replace('_', &b) + &a);
        for width in 4..200 {
            let mut labels = cut_apart(names.iter().map(String::as_str), width);
            assert!(labels.iter().all(|label| width_of(label) <= width), "{labels:?}");
            labels.sort();
            labels.dedup();
            assert_eq!(labels.len(), names.len(), "{width}: {labels:?}");
        }
        let labels = cut_apart([&*names[0], &names[1], &names[1]], 40);
        assert!(labels[0].contains("left") && labels[1].contains("right"), "{labels:?}");
        assert_eq!(labels[1], labels[2]);
    }
}
