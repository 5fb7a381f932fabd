//! What a log is known to lack.

use std::collections::BTreeSet;

use crate::{
    Catalog, Frame, Kind, Loss, Node, Note, OTHER_PATHS, Overhead, Stolen, TOO_MANY_PATHS,
    ValueSummary,
};

/// What the frames that were read do not cover.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gaps {
    /// What the profiler counted as lost while recording.
    pub dropped: Loss,
    /// Scopes that were still open when the log ended, or whose line is missing.
    pub unfinished: u64,
    /// Lines that are neither blank nor understood.
    pub skipped_lines: u64,
    /// Of those, the ones that are cut or garbled records rather than foreign text.
    pub damaged_lines: u64,
    /// Stretches of a compact file that are damaged.
    pub damaged_blocks: u64,
    /// Calls that were [cut short](Node::cut_short).
    pub cut_short: u64,
    /// Calls whose parent's path did not fit in the profiler's table.
    pub without_path: u64,
    /// How long threads waited for the writer inside scopes. This does not make the log incomplete.
    pub waited_ns: u64,
    /// Calls that `PROFILER_KEEP` folded because of its rate limit. They are counted all the same.
    pub passed_over: u64,
    /// Calls that were counted but not timed. This does not make the log incomplete.
    pub untimed: u64,
    /// What the profiler has cost, if `PROFILER_OVERHEAD` made a difference.
    pub overhead: Overhead,
    /// When settings were changed while the program ran, and the text of [`Note::Settings`].
    pub changes: Vec<(u64, String)>,
    /// Each [`Note::Stolen`], after its time.
    pub stolen: Vec<(u64, Stolen)>,
    /// Some folded calls were on too many paths, and are summed by name below [`OTHER_PATHS`].
    pub has_other_paths: bool,
    /// Values that are only in a [summary](crate::ValueSummary).
    pub summarised_values: u64,
    /// A run's first part is gone, or the log begins in the middle of a frame.
    pub start_missing: bool,
    /// Parts that are missing from the middle or the end of a run.
    pub missing_parts: u64,
    /// A program is still running, was killed, or its file is cut short.
    pub end_missing: bool,
    /// The keys of the threads whose last frame has [`Open`](crate::Kind::Open) nodes.
    pub open_threads: BTreeSet<u64>,
}

impl Gaps {
    /// Whether every scope that ran is known to have ended and to be counted.
    pub fn is_complete(&self) -> bool {
        self.dropped.is_empty()
            && self.unfinished == 0
            && self.damaged_lines == 0
            && self.damaged_blocks == 0
            && self.cut_short == 0
            && self.without_path == 0
            && self.missing_parts == 0
            && !self.start_missing
            && !self.end_missing
    }

    pub(crate) fn add(&mut self, note: &Note, at_ns: u64) {
        match note {
            Note::Loss(loss) => self.dropped += *loss,
            Note::Settings(text) => self.changes.push((at_ns, text.clone())),
            Note::Overhead(overhead) => self.overhead += *overhead,
            Note::Stolen(stolen) => self.stolen.push((at_ns, *stolen)),
            Note::Signpost(_) => {}
        }
    }

    pub(crate) fn note_frame(&mut self, frame: &Frame, catalog: &Catalog) {
        let unusual = frame.nodes.iter().filter(|node| !node.is_plain());
        unusual.for_each(|node| self.note(node, catalog));
        frame.summaries.iter().for_each(|summary| self.note_summary(summary));
    }

    pub(crate) fn note_summary(&mut self, summary: &ValueSummary) {
        self.summarised_values = self.summarised_values.saturating_add(summary.count);
    }

    /// Counts the gaps that a node records, such as being cut short.
    pub(crate) fn note(&mut self, node: &Node, catalog: &Catalog) {
        let cut_short = node.fold().map_or(u64::from(node.cut_short), |fold| fold.cut_short);
        self.cut_short = self.cut_short.saturating_add(cut_short);
        self.waited_ns = self.waited_ns.saturating_add(node.waited_ns());
        let passed_over = node.detail.as_ref().map_or(0, |detail| detail.passed_over);
        self.passed_over = self.passed_over.saturating_add(passed_over);
        self.untimed = self.untimed.saturating_add(node.untimed_calls());
        if node.kind == Kind::Fold && node.calls() == 0 {
            self.has_other_paths |= catalog.name(catalog.name_of(node.site)) == OTHER_PATHS;
        }
        let last_step = node.link().and_then(|link| catalog.last_step(link.path));
        if last_step.is_some_and(|(_, name)| catalog.name(name) == TOO_MANY_PATHS) {
            let calls = if node.kind == Kind::Unfinished { 1 } else { node.calls() };
            self.without_path = self.without_path.saturating_add(calls);
        }
    }
}
