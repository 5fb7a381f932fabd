//! Checks that usage stays exact, or is marked as missing, whatever else the replay does.
//!
//! The program reports its usage at every begin and end, so the true usage of each call is known.
//! `a` and `b` are plain scopes, which may recurse. `c` is a future or a span, and never inside
//! another `c`.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{MS, NAMES, Program, collect_into, paths_of};
use crate::events::{Ending, Event, Extras, Parent, SiteKey, Word};
use crate::{Measures, Statistics, Usage};

const FUTURE_NAME: usize = 2;

#[derive(Clone, Debug)]
enum Step {
    Begin {
        name: usize,
        has_parent: bool,
    },
    /// Polls a future that is suspended, or else a new one.
    Poll {
        is_new: bool,
    },
    /// Ends the innermost scope. Without room, its usage is reported late, in its caller.
    End {
        of_poll: PollEnd,
        has_room: bool,
    },
    /// Time passes and memory is allocated, in the innermost scope or in lost scopes inside it.
    Use(Usage, u64),
    /// The writer reads all but the last few words, which may split an event.
    Read {
        unread: usize,
        is_behind: bool,
    },
    Slice,
    /// The replay goes on from a checkpoint.
    Recover,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum PollEnd {
    Suspends,
    Completes,
    /// It is the last poll, but an earlier one was lost.
    IsLost,
    /// A first poll is a span's, and is closed at once. A later poll suspends.
    ClosesSpan,
}

fn step() -> impl Strategy<Value = Step> {
    use prop::bool::weighted;
    use prop::sample::select;
    let ns = || select(vec![0, 0, 700, 40_000, 3 * MS, 900 * MS]);
    let used = (select(vec![0, 1, 3, 20_000]), ns(), ns(), ns()).prop_map(
        |(allocations, running_ns, runnable_ns, blocked_ns)| {
            let (allocated_bytes, page_faults) = (24 * allocations, running_ns / 20_000);
            let counts = Usage { allocations, allocated_bytes, page_faults, ..Usage::default() };
            let usage = Usage { runnable_ns, blocked_ns, ..counts };
            Step::Use(usage, running_ns + runnable_ns + blocked_ns)
        },
    );
    let poll_ends =
        select(vec![PollEnd::Suspends, PollEnd::Completes, PollEnd::IsLost, PollEnd::ClosesSpan]);
    prop_oneof![
        8 => (0..FUTURE_NAME, weighted(0.2))
            .prop_map(|(name, has_parent)| Step::Begin { name, has_parent }),
        4 => weighted(0.4).prop_map(|is_new| Step::Poll { is_new }),
        13 => (poll_ends, weighted(0.98))
            .prop_map(|(of_poll, has_room)| Step::End { of_poll, has_room }),
        8 => used,
        3 => (0..4usize, any::<bool>())
            .prop_map(|(unread, is_behind)| Step::Read { unread, is_behind }),
        1 => Just(Step::Slice),
        1 => Just(Step::Recover),
    ]
}

/// A future, with the sum of its polls so far.
#[derive(Default)]
struct Future {
    id: u64,
    polls: u64,
    usage: Usage,
}

struct Scope {
    name: usize,
    usage: Usage,
    future: Option<Future>,
}

/// Records a program as a thread would, and keeps the truth beside it.
struct Model {
    program: Program,
    stack: Vec<Scope>,
    suspended: Vec<Future>,
    last_future: u64,
    /// What the thread has yet to report, and in how much time it was used.
    unreported: (Usage, u64),
    /// The true usage of the ended calls by path. It lacks what could not be reported in time.
    by_path: BTreeMap<String, Usage>,
    /// The same by name, where recursion counts once.
    by_name: [Usage; NAMES.len()],
}

/// A future's call can stand under the path of any of its polls, so all count as one path.
fn path_key(path: &str) -> String {
    if path.ends_with(NAMES[FUTURE_NAME]) { NAMES[FUTURE_NAME] } else { path }.to_owned()
}

impl Model {
    fn report(&mut self) {
        let (usage, interval_ns) = std::mem::take(&mut self.unreported);
        let short_form = Word::allocated(usage.allocations, usage.allocated_bytes);
        match short_form.filter(|_| interval_ns == 0) {
            _ if usage == Usage::default() || self.stack.is_empty() => {}
            Some(word) => self.program.words.push(word),
            None => _ = self.program.event(Event::Used { usage, interval_ns }),
        }
    }

    fn begin(&mut self, name: usize, extras: Extras, future: Option<Future>) {
        self.report();
        self.program.event(Event::Begin(name as SiteKey + 1, extras));
        self.stack.push(Scope { name, usage: Usage::default(), future });
    }

    fn poll(&mut self, is_new: bool) {
        if self.stack.iter().any(|scope| scope.future.is_some()) {
            return;
        }
        let is_new = is_new && self.suspended.len() < 4;
        self.last_future += 1;
        let new = Future { id: self.last_future, ..Future::default() };
        let future = if is_new { new } else { self.suspended.pop().unwrap_or(new) };
        let extras = Extras { future: future.id, earlier_polls: future.polls, ..Extras::default() };
        self.begin(FUTURE_NAME, extras, Some(future));
    }

    fn end(&mut self, of_poll: PollEnd, has_room: bool) {
        if has_room {
            self.report();
        }
        let path = String::from_iter(self.stack.iter().map(|scope| NAMES[scope.name]));
        let Some(Scope { name, mut usage, future }) = self.stack.pop() else { return };
        usage.lacks = Measures::new(!has_room, !has_room);
        let mut ending = Ending::PLAIN
            .with(Ending::LACKS_STATES, !has_room)
            .with(Ending::LACKS_ALLOCATIONS, !has_room);
        let (mut is_call, mut closes_span) = (true, false);
        if let Some(Future { id, polls, usage: earlier }) = future {
            usage += earlier;
            closes_span = of_poll == PollEnd::ClosesSpan && polls == 0;
            is_call = closes_span || of_poll == PollEnd::Completes;
            let is_last = matches!(of_poll, PollEnd::Completes | PollEnd::IsLost);
            ending = ending
                .with(Ending::FIRST_EXIT, closes_span)
                .with(Ending::LAST_POLL, is_last)
                .with(Ending::DAMAGED, of_poll == PollEnd::IsLost);
            if !is_last && !closes_span {
                self.suspended.push(Future { id, polls: polls + 1, usage });
            }
        }
        self.program.end_after(0, ending).words.extend(closes_span.then_some(Word::CLOSE_SPAN));
        if is_call {
            *self.by_path.entry(path_key(&path)).or_default() += usage;
            let is_outermost = self.stack.iter().all(|caller| caller.name != name);
            if is_outermost {
                self.by_name[name] += usage;
            }
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Begin { name, has_parent } => {
                let parent = if has_parent {
                    Parent { id: 5, path: 1, measurement: 0 }
                } else {
                    Parent::default()
                };
                self.begin(name, Extras { parent, ..Extras::default() }, None);
            }
            Step::Poll { is_new } => self.poll(is_new),
            Step::End { of_poll, has_room } => self.end(of_poll, has_room),
            Step::Use(usage, ns) => {
                self.program.now_ns += ns;
                self.unreported.0 += usage;
                self.unreported.1 += ns;
                self.stack.iter_mut().for_each(|scope| scope.usage += usage);
            }
            Step::Read { unread, is_behind } => {
                let program = &mut self.program;
                let rest = program.words.split_off(program.words.len().saturating_sub(unread));
                program.round();
                (program.words, program.replay.is_behind) = (rest, is_behind);
            }
            Step::Slice => self.program.flush(),
            Step::Recover => self.program.recover(),
        }
    }
}

/// Whether `usage` is the `truth`, or says that it may not be.
fn is_exact_or_missing(usage: Usage, truth: Usage) -> bool {
    usage.lacks == Measures::ALL || (usage == truth && truth.lacks == Measures::default())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]
    #[test]
    fn usage_is_exact_or_marked_as_missing(
        steps in prop::collection::vec(step(), 0..200),
        max_children in prop::sample::select(vec![1, 2, 0]),
        keep in prop::sample::select(vec!["all", "all", "slow", "b>1us", "slow,a>1s"]),
    ) {
        let mut model = Model {
            program: Program::keeping(keep, max_children),
            stack: Vec::new(),
            suspended: Vec::new(),
            last_future: 0,
            unreported: Default::default(),
            by_path: BTreeMap::new(),
            by_name: Default::default(),
        };
        steps.into_iter().for_each(|step| model.take(step));
        while !model.stack.is_empty() {
            model.end(PollEnd::Completes, true);
        }
        model.program.read();
        let Program { mut replay, stream, now_ns, mut frames, .. } = model.program;
        stream.finish(now_ns, &mut replay, &mut collect_into(&mut frames));

        let (catalog, mut statistics) = (&replay.sites.catalog, Statistics::default());
        let mut by_path = BTreeMap::<String, Usage>::new();
        for frame in &frames {
            statistics.add(frame, catalog);
            for (node, path) in frame.nodes.iter().zip(paths_of(frame, catalog)) {
                if node.calls() > 0 {
                    *by_path.entry(path_key(&path)).or_default() += node.usage(Measures::ALL);
                }
            }
        }
        prop_assert!(by_path.keys().eq(model.by_path.keys()));
        for ((path, &usage), &truth) in by_path.iter().zip(model.by_path.values()) {
            prop_assert_eq!(usage.lacks, truth.lacks, "{}", path);
            prop_assert!(is_exact_or_missing(usage, truth), "{path}: {usage:?} is not {truth:?}");
        }
        for (name, truth) in NAMES.into_iter().zip(model.by_name) {
            let totals = catalog.find_name(name).and_then(|name| statistics.get(name));
            let usage = totals.map(|totals| totals.usage).unwrap_or_default();
            prop_assert!(is_exact_or_missing(usage, truth), "{name}: {usage:?} is not {truth:?}");
        }
    }
}
