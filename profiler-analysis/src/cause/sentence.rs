//! A finding in words.

use profiler_log::{NameId, readable_ns};

use super::comparison::{Pair, Part};
use super::finding::{Contention, Finding, Place};
use super::hold::{Hog, Hold, Occupant};
use super::holder::{Certainty, Taker};
use super::reason::{Reason, ReasonTime};
use super::subtree::Step;
use crate::index::measure::ROUGH_BELOW_NS;
use crate::input::RunFacts;
use crate::words::{counted, grouped, readable_bytes};

/// A longer path loses its middle.
const LONGEST_PATH: usize = 8;
/// Fewer extra allocations, or fewer extra bytes, explain no delay.
const NOTABLE_ALLOCATIONS: u64 = 100;
const NOTABLE_BYTES: u64 = 1 << 20;

/// Gives the short, printable forms of names and threads.
#[derive(Clone, Copy)]
pub struct Namer<'a> {
    pub name: &'a dyn Fn(NameId) -> String,
    pub run: &'a RunFacts,
}

impl Finding {
    /// As in `+60.0 ms in step > map: waited for the lock map, held by thread mapper in rebuild`.
    pub fn sentence(&self, name: Namer<'_>) -> String {
        let total_ns = self.shares.total_ns();
        let mut shares = self.shares.list().to_vec();
        // Besides the main reason, only those with an eighth of the time are worth naming.
        shares.retain(|share| share.ns >= total_ns / 8 || Some(share.reason) == self.reason());
        let first_work = shares.iter().find(|share| share.reason.may_be_work());
        // The time of page faults is an estimate, and it is taken out of two other shares.
        let has_faults = shares.iter().any(|share| share.reason == Reason::PageFaults);
        let describe = |&ReasonTime { reason, ns }: &ReasonTime| {
            let mut text = self.with_site(reason, self.phrase(reason, name));
            if shares.len() > 1 {
                let is_estimate = has_faults
                    && matches!(reason, Reason::PageFaults | Reason::Running | Reason::Blocked);
                let about = if is_estimate { "about " } else { "" };
                text += &format!(" ({about}{})", readable_ns(ns));
            }
            if first_work.is_some_and(|share| share.reason == reason) {
                text += &self.more_work();
            }
            text
        };
        let reasons = shares.iter().map(describe).reduce(|a, b| format!("{a}; {b}"));
        let reasons = reasons.unwrap_or_else(|| "reason unknown".to_owned());
        let (extra, place) = (readable_ns(self.extra_ns), place(&self.place, name));
        let (sign, as_usual) =
            if self.is_usual { ("", ", as in the typical call") } else { ("+", "") };
        let cleared = self.not_awaited.filter(|_| self.reason() == Some(Reason::Asleep)).map_or(
            String::new(),
            |worker| {
                format!(
                    ", but not by its task {}, which did not end when the wait did",
                    (name.name)(worker)
                )
            },
        );
        let awaited =
            if self.may_be_awaited { ", which the call could have been waiting for" } else { "" };
        format!(
            "{sign}{extra}{place}{}{awaited}{as_usual}: {reasons}{cleared}{}",
            self.caveat_on_workers(),
            self.caveat_on_states()
        )
    }

    /// Says where the kernel's account may have given the time a wrong state.
    fn caveat_on_states(&self) -> String {
        // A wait after a thread's last reading in a call is not seen there, and so counts as running.
        let is_brief = self.reason() == Some(Reason::Running)
            && self.shares.get(Reason::Running) < ROUGH_BELOW_NS;
        match self.stolen_ns.map(readable_ns) {
            Some(ns) => {
                format!("; this may be stolen time, as a hypervisor took up to {ns} from a CPU")
            }
            None if is_brief => "; so short a time may also be a wait".to_owned(),
            None => String::new(),
        }
    }

    /// Workers run side by side, so their extra time can exceed that of the call.
    fn caveat_on_workers(&self) -> &'static str {
        if self.lacks_workers {
            " (unsure, as some workers were folded)"
        } else if self.sums_workers {
            " (summed over workers)"
        } else {
            ""
        }
    }

    fn phrase(&self, reason: Reason, name: Namer<'_>) -> String {
        let text = match reason {
            Reason::Running => "running on the CPU",
            Reason::Preempted => "ready to run, but had no CPU",
            Reason::Blocked => "blocked, in a sleep or a wait for I/O or another thread",
            Reason::Lock => match &self.contention {
                Some(contention) => return waited_for(contention, name),
                None => "waited for a lock",
            },
            Reason::PageFaults => {
                let faults = self.sums.map(|sums| sums.usage.page_faults).extra();
                return format!(
                    "took {}",
                    counted(faults, if self.is_usual { "page fault" } else { "more page fault" })
                );
            }
            Reason::Writer => "waited for the profiler's writer",
            Reason::Asleep => "waited to be woken",
            Reason::ThreadHeld => {
                return format!("its thread was {}", busy_with(self.hold.as_ref(), name));
            }
            Reason::BetweenPolls => match self.hold.as_ref().map(|hold| hold.occupant) {
                Some(Occupant::ComputingOrIdle) => {
                    "waited to be woken or for its thread, which both slept and computed outside any \
                     scope; the log cannot tell which came last"
                }
                _ => {
                    "waited to be polled again; the log cannot tell why, as too many polls are folded"
                }
            },
            Reason::NotMeasured => "reason unknown, as no thread states were measured",
            Reason::NotKnown => "reason unknown, as its thread states are not known",
            Reason::TooSmall => "reason unknown, as it is too short for thread states",
        };
        text.to_owned()
    }

    /// The calls and allocations that the place has more of than in the typical call, if notable.
    fn more_work(&self) -> String {
        let has_grown = |figures: Pair<u64>, least: u64| {
            figures.extra() >= least.max(figures.typical.div_ceil(2))
        };
        if self.lacks_workers || self.is_usual {
            return String::new();
        }
        let mut facts = Vec::new();
        let calls = self.sums.map(|sums| sums.calls);
        let are_counted = !self.sums.slow.has_polls && !self.sums.typical.has_polls;
        if are_counted && has_grown(calls, 1) && !self.steps().is_empty() {
            let (slow, typical) = (counted(calls.slow, "call"), grouped(calls.typical));
            facts.push(format!("{slow} instead of {typical}"));
        }
        if let Pair { slow: Some(slow), typical: Some(typical) } =
            self.sums.map(|sums| sums.usage.allocated())
        {
            let allocated = Pair { slow, typical };
            let (count, bytes) = (allocated.map(|it| it.count), allocated.map(|it| it.bytes));
            if has_grown(count, NOTABLE_ALLOCATIONS) {
                facts.push(counted(count.extra(), "more allocation"));
            }
            if has_grown(bytes, NOTABLE_BYTES) {
                facts.push(format!("{} more allocated", readable_bytes(bytes.extra())));
            }
        }
        match &facts[..] {
            [] => String::new(),
            [only] => format!(", with {only}"),
            [first @ .., last] => format!(", with {} and {last}", first.join(", ")),
        }
    }
}

impl Step {
    /// Its name, with a mark if it is a worker.
    pub fn label(self, name: Namer<'_>) -> String {
        (name.name)(self.name) + if self.is_worker { " [workers]" } else { "" }
    }
}

/// The words between a finding's time and its colon.
fn place(place: &Place, name: Namer<'_>) -> String {
    match place {
        Place::Line { part: Part::Unlisted, .. } => " in children of folded polls".to_owned(),
        Place::Line { call, steps, part } => {
            let path = joined(&[&[*call], &steps[..]].concat(), |step| step.label(name));
            format!(" in {path}{}", if *part == Part::SelfTime { " itself" } else { "" })
        }
        Place::Spread => " over the whole call".to_owned(),
        Place::AnyScope => String::new(),
        Place::AnyWorker => " in workers".to_owned(),
    }
}

fn joined<T>(path: &[T], label: impl Fn(&T) -> String) -> String {
    let join = |part: &[T]| Vec::from_iter(part.iter().map(&label)).join(" > ");
    match path.len() {
        0..=LONGEST_PATH => join(path),
        length => {
            format!("{} > … > {}", join(&path[..2]), join(&path[length + 3 - LONGEST_PATH..]))
        }
    }
}

/// As in `busy with hog, which blocked for 200 ms in one poll`.
fn busy_with(hold: Option<&Hold>, name: Namer<'_>) -> String {
    if let Some(Hog { path, ns, is_lock, states, is_poll, .. }) =
        hold.and_then(|it| it.hog.as_deref())
    {
        let verb = match states {
            _ if *is_lock => "waited for that lock",
            Some(states) if states.blocked_ns > ns / 2 => "blocked",
            // On a busy machine, long work also waits for a CPU many times as long as it runs.
            Some(states) if states.running_ns > ns / 20 => "computed",
            Some(_) => "had no CPU",
            None => "went on",
        };
        let (path, ns) = (joined(path, |it| (name.name)(*it)), readable_ns(*ns));
        return format!(
            "busy with {path}, which {verb} for {ns}{}",
            if *is_poll { " in one poll" } else { "" }
        );
    }
    match hold.map(|hold| hold.occupant) {
        Some(Occupant::Scope(scope)) => format!("busy, most of all with {}", (name.name)(scope)),
        Some(Occupant::Computing) => "computing outside any scope".to_owned(),
        _ => "busy with other work, in many short polls or scopes".to_owned(),
    }
}

fn waited_for(Contention { lock, count, longest }: &Contention, name: Namer<'_>) -> String {
    let mut text = format!("waited for the lock {}", (name.name)(*lock));
    if *count > 1 {
        text += &format!(", which it took {} times", grouped(*count));
    }
    let Some((wait, holder)) = longest.as_ref().and_then(|it| Some((it, it.holder.as_ref()?)))
    else {
        return text + ", holder unknown";
    };
    let verb = match wait.certainty {
        Certainty::Held => "held",
        Certainty::Probable => "probably held",
        Certainty::LastTaker => "last taken",
    };
    text += &format!(", {verb} by {}", taker(holder, name));
    text.extend(wait.other_holders.iter().map(|it| format!(" or by {}", taker(it, name))));
    if *count > 1 {
        text += &format!(" during the longest wait of {}", readable_ns(wait.ns));
    }
    text
}

fn taker(Taker { thread_id, thread_name, path }: &Taker, name: Namer<'_>) -> String {
    let thread = name.run.thread_label(thread_name, *thread_id);
    if path.is_empty() {
        thread
    } else {
        format!("{thread} in {}", joined(path, |it| (name.name)(*it)))
    }
}
