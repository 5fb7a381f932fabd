//! The words in and around a picture, cut to the room that there is.

use console::measure_text_width as width_of;
use profiler_analysis::input::{RunFacts, Topic};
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

impl Caption {
    pub(super) fn new(title: String, run: &RunFacts, extent: &str) -> Self {
        let caveats = run.caveats(Topic::Everything);
        let warning = (!caveats.is_empty()).then(|| format!("Incomplete: {}.", caveats.join("; ")));
        let mut subtitle = format!("{} · {extent}", printable(&run.label));
        if let Some(filters) = filters_of(run) {
            subtitle = format!("{subtitle} · filtered by {filters}");
        }
        Self { title, subtitle, warnings: Vec::from_iter(warning), notes: Vec::new() }
    }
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
