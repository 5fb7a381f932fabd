//! The part of the page's data on how the run ends. It has what `perfinfo stacks` says.

use foldhash::HashMap;
use profiler_analysis::Result;
use profiler_analysis::chart::ending::{hang_of, is_suspended};
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::input::{Input, Life};
use profiler_analysis::locks::{LockWait, describe_deadlocks};
use profiler_analysis::stacks::{Hang, Stack};
use profiler_analysis::standstill::Standstills;
use profiler_analysis::symbols::Whereabouts;
use profiler_analysis::words::{counted, name_and_id};
use profiler_log::printable;
use serde_json::{Value as Json, json};

use crate::picture::labels::{cut, lane_label};
use crate::picture::scene::Scene;

pub(super) const MOST_THREADS: usize = 50;
const MOST_PROCESSES: usize = 8;
const LONGEST_SENTENCE: usize = 1000;

/// All but the segments, which are known only once the page's size is.
pub(super) struct LastWords {
    whole: Json,
    /// One for each of [`shown`].
    threads: Vec<Json>,
}

/// The stacks that the page shows, with their indices. Of the threads that are in no scope, only the
/// first is worth showing, if its process has not ended: it may have died between two scopes.
pub(super) fn shown(scene: &Scene) -> impl Iterator<Item = (usize, &Stack)> {
    let run = &scene.index.run;
    let stacks = scene.ending.stacks.iter().enumerate().filter(move |(at, stack)| {
        let is_last = *at == 0 && run.gaps.end_missing;
        is_last || !stack.open.is_empty()
    });
    stacks.take(if run.has_start_times && run.reaches_end() { MOST_THREADS } else { 0 })
}

impl LastWords {
    /// `None` if every thread has left its scopes, and the log has its end.
    pub(super) fn find(input: &Input, scene: &Scene) -> Result<Option<Self>> {
        let (run, stacks) = (&scene.index.run, &scene.ending.stacks);
        if shown(scene).next().is_none() {
            return Ok(None);
        }
        let standstills = Standstills::find(input, run, stacks)?;
        let threads = Vec::from_iter(shown(scene).map(|(at, stack)| {
            let (standstill, thread) = (&standstills.threads[at], &stack.thread);
            let wait = stack.open.last().and_then(|it| LockWait::of(it, standstill, run));
            let wait = wait.map(|it| it.describe(&name_and_id(&thread.name, thread.id)));
            let seen = standstill.whereabouts.as_ref();
            json!({
                "label": if is_suspended(thread) { "a future".to_owned() } else { lane_label(thread) },
                "isFuture": is_suspended(thread),
                "lastEvent": scene.since_origin(stack.last_event_ns),
                "wait": wait.map(|it| cut(&it, LONGEST_SENTENCE)),
                "seen": seen.map(|it| cut(&it.describe(), LONGEST_SENTENCE)),
                "stack": seen.map(Whereabouts::lines).unwrap_or_default(),
            })
        }));

        let seen = standstills.threads.iter().flat_map(|it| &it.whereabouts);
        let mut notes = Vec::from_iter(Whereabouts::notes_of(seen));
        let left_out = stacks.iter().filter(|it| !it.open.is_empty()).count()
            - shown(scene).filter(|(_, it)| !it.open.is_empty()).count();
        for (count, noun, rest) in [
            (left_out, "more thread", "in a scope"),
            (scene.ending.suspended, "future", "suspended"),
        ] {
            let count = (count > 0).then(|| counted(count as u64, noun));
            notes.extend(count.map(|count| format!("{count} {rest}; perfinfo stacks lists all")));
        }
        let (life, title) = fate(input, scene);
        let last = stacks.iter().max_by_key(|it| it.at_ns);
        let whole = json!({
            "life": life,
            "title": cut(&title, LONGEST_SENTENCE),
            "about": explain(life, input.lags()),
            "timeOfDay": last.and_then(|it| Some(it.at?.time_of_day())),
            "deadlocks": describe_deadlocks(stacks, &standstills),
            "notes": notes,
        });
        Ok(Some(Self { whole, threads }))
    }

    pub(super) fn to_json(&self, scene: &Scene, shortlist: &Shortlist) -> Json {
        let segments = shortlist.segments.iter().enumerate();
        let open = segments.filter(|(_, it)| it.node.calls() == 0 && !it.is_value);
        let by_position = HashMap::from_iter(open.map(|(at, it)| (it.position, at)));
        let threads = shown(scene).zip(&self.threads).map(|((_, stack), thread)| {
            let mut thread = thread.clone();
            let open = stack.open.iter().filter_map(|it| by_position.get(&it.position()));
            thread["open"] = open.copied().collect();
            thread["hang"] = json!(hang_of(stack, &scene.index).and_then(|Hang { scope, usual, .. }| {
                let segment = by_position.get(&scope.position())?;
                Some(json!({ "segment": segment, "median": usual.median_ns, "exact": usual.is_exact }))
            }));
            thread
        });
        let mut whole = self.whole.clone();
        whole["threads"] = threads.collect();
        whole
    }
}

/// What has become of the processes, as one state and in words. The worst state stands for all.
fn fate(input: &Input, scene: &Scene) -> (Life, String) {
    // A pipe has no state of its own, but the log in it may have its end.
    let is_whole = !scene.index.run.gaps.end_missing;
    let lives = scene.ending.lives.iter().map(|life| if is_whole { Life::Finished } else { *life });
    let order = [Life::Died, Life::Running, Life::Unknown, Life::Finished];
    let worst = order.into_iter().find(|it| lives.clone().any(|life| life == *it));
    let worst = worst.unwrap_or(Life::Unknown);
    let processes = input.processes().into_iter().zip(lives).enumerate();
    let names = processes.filter(|(_, (_, life))| *life == worst).map(|(at, (process, _))| {
        let stack = scene.ending.stacks.iter().find(|it| it.process == at && it.thread.process > 0);
        let id = stack.map(|it| format!(" (process {})", it.thread.process)).unwrap_or_default();
        let program = if process.program.is_empty() { "The program" } else { &process.program };
        format!("{}{id} {}", printable(program), worst.phrase())
    });
    (worst, Vec::from_iter(names.take(MOST_PROCESSES)).join("; "))
}

fn explain(life: Life, lags: bool) -> &'static str {
    match (life, lags) {
        (Life::Died, false) => {
            "It crashed or was killed; the log cannot tell which. Its flight recorder has the last \
             moments."
        }
        (Life::Died, true) => {
            "Its log has no proper end, and no process is writing it. So it crashed or was killed, \
             unless this is a copy of a log that is still being written. The last second may be \
             missing, if it was not recovered from a flight recorder."
        }
        (Life::Running, false) => "This is where its threads were when the report was made.",
        (Life::Running, true) => {
            "This is where its threads were when the report was made. Without a flight recorder, a \
             scope can take a second to appear or to go."
        }
        (Life::Unknown, _) => {
            "Its log has no proper end. This input does not show whether a process is still writing it."
        }
        (Life::Finished, _) => "The log does not see these scopes end.",
    }
}
