//! The waits for locks, and the deadlocks that they form.

use profiler_log::names::shorten_all;
use profiler_log::printable;
use serde::Serialize;

use crate::input::RunFacts;
use crate::names::path_names;
use crate::stacks::{OpenScope, Stack};
use crate::standstill::{Standstill, Standstills};
use crate::words::name_and_id;

#[derive(Serialize)]
pub struct LockWait<'a> {
    lock: &'a str,
    holder: Option<HolderState<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_certainty: Option<&'static str>,
    /// Those that may hold the lock instead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_holders: Vec<HolderState<'a>>,
}

#[derive(Serialize)]
struct HolderState<'a> {
    thread_id: u64,
    thread_name: &'a str,
    path: Vec<&'a str>,
}

impl<'a> LockWait<'a> {
    pub fn of(scope: &'a OpenScope, standstill: &'a Standstill, run: &'a RunFacts) -> Option<Self> {
        let site = Some(run.catalog.site(scope.node.site)).filter(|site| site.is_lock)?;
        let mut seen = standstill.holders.iter().map(|it| HolderState {
            thread_id: it.thread_id,
            thread_name: &it.thread_name,
            path: it.path.iter().map(String::as_str).collect(),
        });
        // A wait that had ended by the end of the log, though not by `--to`, names its own.
        let recorded = scope.node.holder().map(|holder| HolderState {
            thread_id: holder.thread_id,
            thread_name: &holder.thread_name,
            path: path_names(holder.path, &run.catalog),
        });
        let certainty = match standstill.holders.len() {
            _ if standstill.is_sure => "held",
            0 => "last_taker",
            _ => "probable",
        };
        let holder = seen.next().or(recorded);
        let (lock, holder_certainty) =
            (run.catalog.name(site.name), holder.as_ref().and(Some(certainty)));
        Some(Self { lock, holder, holder_certainty, other_holders: seen.collect() })
    }

    pub fn describe(&self, waiter: &str) -> String {
        let mut sentence = format!("{waiter} waits for the lock {}", self.lock);
        let mut lead = match self.holder_certainty {
            Some("held") => ", held by",
            Some("probable") => ", probably held by",
            _ => ", last taken by",
        };
        for HolderState { thread_id, thread_name, path } in
            self.holder.iter().chain(&self.other_holders)
        {
            let lead = std::mem::replace(&mut lead, " or by");
            sentence += &format!("{lead} thread {}", name_and_id(thread_name, *thread_id));
            if !path.is_empty() {
                sentence += &format!(" in {}", shorten_all(path).join(" > "));
            }
        }
        printable(&sentence)
    }
}

/// A sentence for each deadlock among `stacks`.
pub fn describe_deadlocks(stacks: &[Stack], standstills: &Standstills) -> Vec<String> {
    let member = |&at: &usize| {
        let thread = &stacks[at].thread;
        (name_and_id(&thread.name, thread.id), standstills.threads[at].is_sure)
    };
    standstills
        .deadlocks
        .iter()
        .map(|it| describe_deadlock(it.iter().map(member).collect()))
        .collect()
}

/// `cycle` has each thread's label, and whether it is sure whom that thread waits for.
fn describe_deadlock(cycle: Vec<(String, bool)>) -> String {
    let kind = if cycle.iter().all(|it| it.1) { "deadlock" } else { "probably a deadlock" };
    let awaited = Vec::from_iter(cycle.iter().cycle().skip(1).take(cycle.len()).map(|it| &*it.0));
    printable(&format!("{kind}: {} waits for {}", cycle[0].0, awaited.join(", which waits for ")))
}
