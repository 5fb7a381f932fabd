//! What is known once an input has been read.

use std::collections::BTreeSet;
use std::sync::Arc;

use profiler_log::read::Gaps;
use profiler_log::{Catalog, NameId, OTHER_PATHS, printable, readable_ns};
use serde::Serialize;

use super::long_polls::LongPolls;
use super::wall_time::{Futures, KnownLatencies};
use crate::words::{counted, name_and_id};
use crate::{Error, Result, names};

/// Why [`RunFacts::has_wall_times`] can be false.
pub const NO_WALL_TIMES: &str =
    "an older release folded calls, and kept only the sum of their wall times";

/// The caveat for [`Gaps::end_missing`].
pub const NO_END: &str = "the log has no proper end: still running, killed, or cut off";

/// What an answer is about. Only the caveats that bear on it are printed below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Counts and times by name.
    Totals,
    /// The same by path.
    Paths,
    SingleCalls,
    Values,
    OpenScopes,
    Everything,
}

/// One of the processes whose logs make up an input. A pipe counts as one.
#[derive(Clone, Debug)]
pub struct Process {
    /// The number of the [`super::WholeRun`], from 0. The processes of one test run share it.
    pub run: usize,
    /// Empty if the log does not say.
    pub program: String,
    /// The test that the process ran. Empty outside a test run.
    pub test: String,
    /// Whether the log's header says that the process is still running or was killed. For a pipe,
    /// see [`RunFacts::gaps`].
    pub lacks_end: bool,
}

/// What a pass has learnt about the run that it read, or about several that are read as one. Every
/// pass over one input gives the same ids to names, sites and paths.
#[derive(Clone, Debug)]
pub struct RunFacts {
    /// The input's name in messages and titles.
    pub label: String,
    /// Each filter that was applied, as a flag with its value. Empty if there was none.
    pub filters: Vec<String>,
    pub catalog: Arc<Catalog>,
    /// What the input lacks, whatever the filters.
    pub gaps: Gaps,
    /// The earliest time in the input, whatever the filters. `--from` and `--to` count from it.
    pub origin_ns: u64,
    /// The latest time in the input, whatever the filters.
    pub end_ns: u64,
    /// When the latest scope or fold began, whatever the filters.
    pub(super) last_start_ns: u64,
    /// The times that `--from`, `--to` and `--last` keep.
    pub window: std::ops::RangeInclusive<u64>,
    /// The furthest that any fold or summary extends beyond `window`. They cannot be split, so they
    /// are counted whole.
    pub(super) beyond_window_ns: u64,
    pub has_start_times: bool,
    pub(super) has_glimpses: bool,
    /// The names of the scopes that have passed the filters.
    pub scope_names: BTreeSet<NameId>,
    /// Apollo's frame names that passed the filters.
    pub frame_names: BTreeSet<NameId>,
    pub(super) futures: Futures,
    pub(super) long_polls: LongPolls,
    /// The names that several threads have.
    pub(super) shared_thread_names: BTreeSet<Arc<str>>,
    /// Whether each future's wall time has replaced its busy time.
    pub by_wall: bool,
}

impl RunFacts {
    /// The scope or Apollo frame that the user means by `typed`; see [`super::Piece::is_named`].
    pub fn find(&self, typed: &str) -> Result<NameId> {
        let all = self.scope_names.union(&self.frame_names);
        names::find(typed, all.map(|name| (*name, self.catalog.name(*name))))
    }

    /// As in `thread mapper`, with the id if the name does not tell it from the others.
    pub fn thread_label(&self, name: &str, id: u64) -> String {
        let is_unique = !name.is_empty() && !self.shared_thread_names.contains(name);
        format!("thread {}", if is_unique { printable(name) } else { name_and_id(name, id) })
    }

    /// Whether calls of `name` are futures that spent time between polls.
    pub fn is_future(&self, name: NameId) -> bool {
        self.futures.contains_key(&name)
    }

    /// Whether the log has the wall time of each call of `name`, and not only their sum.
    pub fn has_wall_times(&self, name: NameId) -> bool {
        self.futures.get(&name).is_none_or(|times| *times == KnownLatencies::Each)
    }

    /// Whether percentiles and extremes can be computed from the times that this pass gave for
    /// `name`.
    pub fn has_spread(&self, name: NameId) -> bool {
        !self.by_wall || self.has_wall_times(name)
    }

    /// A note that says whether the futures among `names` count their busy or their wall time, for
    /// a command that has `--wall`. `None` if none of them is a future.
    pub fn futures_note(&self, names: impl IntoIterator<Item = NameId>) -> Option<String> {
        let futures = Vec::from_iter(names.into_iter().filter(|name| self.is_future(*name)));
        let note = if !self.by_wall {
            "futures count their busy time, without what they await; --wall gives their latency"
                .to_owned()
        } else if futures.iter().all(|name| self.has_wall_times(*name)) {
            "futures count their wall time, from first poll to completion".to_owned()
        } else {
            format!("futures count their wall time; ? is unknown: {NO_WALL_TIMES}")
        };
        let held = self.held_threads_note().filter(|_| self.by_wall);
        (!futures.is_empty()).then(|| held.map_or(note.clone(), |held| format!("{note}; {held}")))
    }

    /// For an answer on latency: a note on the polls that held their threads, if any did.
    pub fn held_threads_note(&self) -> Option<String> {
        self.long_polls.note(&self.catalog, self.origin_ns)
    }

    /// Whether the chosen time reaches the end of the input.
    pub fn reaches_end(&self) -> bool {
        *self.window.end() >= self.end_ns
    }

    /// Fails if the log has only durations. `what` names the command or flag that needs start
    /// times.
    pub fn need_start_times(&self, what: &str) -> Result<()> {
        if self.has_start_times { Ok(()) } else { Err(no_start_times(&self.label, what)) }
    }

    /// The changes of settings before and after which scopes began, in the chosen time.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let from_ns = self.origin_ns.max(*self.window.start());
        let to_ns = self.last_start_ns.min(*self.window.end());
        let inside =
            self.gaps.changes.iter().filter(|(at_ns, _)| from_ns < *at_ns && *at_ns < to_ns);
        inside.map(|(at_ns, settings)| Change { at_ns: at_ns - self.origin_ns, settings }).collect()
    }

    /// A sentence that lists those changes, if there are any.
    pub fn changes_caveat(&self) -> Option<String> {
        const MOST_LISTED: usize = 4;
        let changes = self.changes();
        let describe =
            |it: &Change| format!("{} at {:.3} s", printable(it.settings), it.at_ns as f64 / 1e9);
        let mut listed = Vec::from_iter(changes.iter().take(MOST_LISTED).map(describe));
        listed.extend(
            (changes.len() > MOST_LISTED).then(|| format!("{} more", changes.len() - MOST_LISTED)),
        );
        (!changes.is_empty()).then(|| {
            format!(
                "the settings were changed meanwhile ({}); --from and --to choose one part",
                listed.join("; ")
            )
        })
    }

    /// A sentence for each thing that the input lacks, if it bears on `topic`.
    pub fn caveats(&self, topic: Topic) -> Vec<String> {
        use Topic::{OpenScopes, Paths, SingleCalls, Totals, Values};
        const CALLS: &[Topic] = &[Totals, Paths, SingleCalls];
        const ALL: &[Topic] = &[Totals, Paths, SingleCalls, Values, OpenScopes];
        let gaps = &self.gaps;
        let count = |count: u64, noun: &str, rest: &str| {
            (count > 0).then(|| format!("{} {rest}", counted(count, noun)))
        };
        let untimed = "counted but not timed: the times of their names and the self times of their \
                       callers are estimates, and paths lack them";
        let passed_over = "counted but not shown, because PROFILER_KEEP limits how many it writes";
        let other_paths =
            format!("folded calls on too many paths are summed by name, below {OTHER_PATHS}");
        let waited = readable_ns(gaps.waited_ns);
        let waited = format!(
            "threads waited {waited} for the writer; that is in total times, not in self times"
        );
        let start = "the start of the run is gone: deleted by rotation, or cut off".to_owned();
        // What the log lacks at its ends does not bear on a time that lies between them.
        let topics_if = |bears: bool, topics| if bears { topics } else { &[][..] };
        let caveats: [(&[Topic], _); _] = [
            (ALL, count(gaps.dropped.scopes, "scope", "dropped while recording")),
            (&[Values], count(gaps.dropped.values, "value", "dropped while recording")),
            (&[Totals, Paths], count(gaps.unfinished, "scope", "unfinished, and not counted")),
            (ALL, count(gaps.damaged_lines, "line", "skipped as cut or damaged")),
            (
                ALL,
                count(
                    gaps.skipped_lines - gaps.damaged_lines,
                    "line",
                    "skipped as no part of the log",
                ),
            ),
            (ALL, count(gaps.damaged_blocks, "part", "of the log skipped as damaged, or missing")),
            (
                CALLS,
                count(
                    gaps.cut_short,
                    "scope",
                    "cut short by an await or a coroutine, and lacking the time after it",
                ),
            ),
            (
                &[Paths, SingleCalls],
                count(
                    gaps.without_path,
                    "scope",
                    "under a parent whose path there was no room for",
                ),
            ),
            (ALL, count(gaps.missing_parts, "rotated file", "of the run missing")),
            (&[], count(gaps.passed_over, "slow or panicked call", passed_over)),
            (&[Totals, Paths], count(gaps.untimed, "call", untimed)),
            (ALL, self.changes_caveat()),
            (&[Paths], gaps.has_other_paths.then_some(other_paths)),
            (&[Totals, Paths], (gaps.waited_ns > 0).then_some(waited)),
            (
                topics_if(*self.window.start() <= self.origin_ns, &ALL[..4]),
                gaps.start_missing.then_some(start),
            ),
            (topics_if(self.reaches_end(), &ALL[..4]), gaps.end_missing.then(|| NO_END.to_owned())),
        ];
        let bears = |topics: &[Topic]| topic == Topic::Everything || topics.contains(&topic);
        caveats
            .into_iter()
            .filter_map(|(topics, caveat)| caveat.filter(|_| bears(topics)))
            .collect()
    }

    /// The caveats, followed by the notes that can apply even to a complete log.
    pub fn remarks(&self, topic: Topic) -> Vec<String> {
        let mut remarks = self.caveats(topic);
        if self.gaps.summarised_values > 0 && matches!(topic, Topic::Values | Topic::Everything) {
            let values = counted(self.gaps.summarised_values, "value");
            remarks.push(format!("PROFILER_KEEP left only the extremes and sums of {values}"));
        }
        if self.beyond_window_ns > 0 && !matches!(topic, Topic::SingleCalls | Topic::OpenScopes) {
            let time = readable_ns(self.beyond_window_ns);
            remarks.push(format!(
                "what was folded counts whole, and reaches up to {time} beyond the chosen time"
            ));
        }
        remarks
    }

    /// The fields that every JSON output starts with.
    pub fn completeness(&self) -> Completeness<'_> {
        let gaps = &self.gaps;
        Completeness {
            version: 1,
            dropped: gaps.dropped.scopes,
            unfinished: gaps.unfinished,
            skipped_lines: gaps.skipped_lines,
            dropped_values: gaps.dropped.values,
            start_missing: gaps.start_missing,
            end_missing: gaps.end_missing,
            missing_parts: gaps.missing_parts,
            damaged_blocks: gaps.damaged_blocks,
            cut_short: gaps.cut_short,
            without_path: gaps.without_path,
            waited_ns: gaps.waited_ns,
            passed_over: gaps.passed_over,
            untimed: gaps.untimed,
            summarised_values: gaps.summarised_values,
            beyond_window_ns: self.beyond_window_ns,
            stolen_ns: self.stolen().ns,
            settings_changes: self.changes(),
            complete: gaps.is_complete(),
        }
    }

    /// A JSON object with the fields of [`Completeness`], then those of `answer`.
    pub fn document(&self, answer: impl Serialize) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a, T> {
            #[serde(flatten)]
            completeness: Completeness<'a>,
            #[serde(flatten)]
            answer: T,
        }
        Document { completeness: self.completeness(), answer }
    }
}

/// What an input lacks, as JSON gives it. `docs/reference/json.md` explains the fields.
#[derive(Debug, Serialize)]
pub struct Completeness<'a> {
    version: u32,
    dropped: u64,
    unfinished: u64,
    skipped_lines: u64,
    dropped_values: u64,
    start_missing: bool,
    end_missing: bool,
    missing_parts: u64,
    damaged_blocks: u64,
    cut_short: u64,
    without_path: u64,
    waited_ns: u64,
    passed_over: u64,
    untimed: u64,
    summarised_values: u64,
    beyond_window_ns: u64,
    stolen_ns: u64,
    settings_changes: Vec<Change<'a>>,
    complete: bool,
}

/// A change that `perfinfo set` has made, or that was undone.
#[derive(Debug, Serialize)]
pub struct Change<'a> {
    /// From the start of the log.
    pub at_ns: u64,
    pub settings: &'a str,
}

/// The error for a command that needs start times and meets a [`super::Piece`] without them.
pub fn no_start_times(label: &str, what: &str) -> Error {
    Error::new(format!("{label}: {what} needs start times, and this log has only durations"))
}
