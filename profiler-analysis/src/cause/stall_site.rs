//! Gives each finding the place in the code at which its thread was seen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profiler_log::{Backtrace, Glimpse, NameId, readable_ns};

use super::comparison::Part;
use super::finding::{Finding, Place};
use super::question::{Overview, Question};
use super::ranking::Call;
use super::reason::Reason;
use crate::Result;
use crate::index::Index;
use crate::index::point::Spot;
use crate::input::{Input, Piece, RunFacts};
use crate::symbols::{Sightings, StallSite, Symbols, Whereabouts};

/// A thread that has no call to show for it is named if it was silent for this long.
const LEAST_SILENCE_NS: u64 = 12_000_000;
const NAMED_SILENCES: usize = 3;

impl Finding {
    /// Adds the place in the code to the `phrase` for a `reason`, if that is the main one.
    pub(super) fn with_site(&self, reason: Reason, phrase: String) -> String {
        let site = self.stall_site.as_deref().filter(|_| self.reason() == Some(reason));
        let Some(&StallSite { whereabouts: ref seen, counts: [count, all] }) = site else {
            return phrase;
        };
        let text = match reason {
            Reason::Lock => return phrase,
            Reason::Blocked => seen.blockage().unwrap_or(phrase) + &seen.place(),
            Reason::Running | Reason::PageFaults => phrase + &seen.place(),
            Reason::BetweenPolls => {
                format!("{phrase}; in unmarked code, its thread was {}", seen.describe())
            }
            _ => format!("{phrase}; it was {}", seen.describe()),
        };
        match count < all || !seen.is_blocked && all > 0 {
            true => format!("{text} in {count} of {}", crate::words::counted(all, "sample")),
            false => text,
        }
    }
}

/// Whether a glimpse shows a thread that was at work, and not one that waited for some.
fn is_busy(backtrace: &Backtrace) -> bool {
    !Backtrace::may_await_work(&backtrace.system_call)
}

impl Finding {
    /// Whether `glimpse` shows some of the time that this finding about `call` is about.
    fn is_shown_by(
        &self,
        call: &Call,
        piece: Piece<'_>,
        glimpse: &Glimpse,
        backtrace: &Backtrace,
    ) -> bool {
        let (thread, node) = (&piece.frame.thread, &call.node);
        // What every call does is known from the first few, which alone are looked at.
        let is_during = self.is_usual || (node.start_ns..=node.end_ns).contains(&glimpse.at_ns);
        if !is_during || thread.run_key != call.thread.run_key {
            return false;
        }
        let is_own_thread = thread.key == call.thread.key;
        let fits_state = match self.reason() {
            Some(Reason::BetweenPolls) => {
                return !self.is_usual
                    && is_own_thread
                    && glimpse.scopes.is_empty()
                    && is_busy(backtrace);
            }
            Some(Reason::Preempted | Reason::Writer) => false,
            Some(Reason::Running) => !backtrace.is_blocked,
            Some(Reason::PageFaults) => backtrace.system_call.is_empty(),
            Some(Reason::Blocked | Reason::Lock) => {
                backtrace.is_blocked || backtrace.addresses.is_empty()
            }
            _ => true,
        };
        let is_in_call = self.is_usual
            || self.is_in_worker()
            || node.future().map_or(is_own_thread, |it| glimpse.futures.contains(&it.id));
        let is_named = |name: NameId| move |scope: &String| scope == piece.catalog.name(name);
        let is_in_place = match &self.place {
            Place::Line { call, steps, part } => {
                let is_blamed = is_named(steps.last().unwrap_or(call).name);
                match part {
                    Part::SelfTime => glimpse.scopes.last().is_some_and(is_blamed),
                    _ => glimpse.scopes.iter().any(is_blamed),
                }
            }
            _ => !self.is_usual,
        };
        fits_state && is_in_call && is_in_place
    }
}

/// Sets the [`StallSite`] of each finding that has glimpses.
pub(super) fn find_sites(
    input: &Input,
    run: &RunFacts,
    mut findings: Vec<(&Call, &mut Finding)>,
) -> Result<()> {
    let times = findings.iter().map(|(call, finding)| match finding.is_usual {
        true => 0..=u64::MAX,
        false => call.node.start_ns..=call.node.end_ns,
    });
    let mut sightings = Vec::from_iter(findings.iter().map(|_| Sightings::default()));
    let mut symbols = Symbols::new(input.binaries());
    input.read_glimpses(run, times.collect(), |piece, glimpse| {
        let Some(backtrace) = &glimpse.backtrace else { return Ok(()) };
        for ((call, finding), sightings) in findings.iter().zip(&mut sightings) {
            if finding.is_shown_by(call, piece, glimpse, backtrace) {
                sightings.add(Whereabouts::of(backtrace, &mut symbols), glimpse.covers_ns);
            }
        }
        Ok(())
    })?;
    for ((_, finding), sightings) in findings.iter_mut().zip(sightings) {
        finding.stall_site = sightings.conclude().map(Box::new);
    }
    Ok(())
}

/// Says what stacks show besides the `calls` and their findings, and what their symbols lack.
pub(super) fn add_notes(
    input: &Input,
    index: &Index,
    calls: Vec<(&Call, &[Finding])>,
    question: &Question,
    overview: &mut Overview,
) -> Result<()> {
    let shown = Vec::from_iter(calls.iter().map(|it| it.0));
    let stalls = match question.name.is_none() && question.conditions.is_empty() {
        true => stalls_without_call(input, index, &shown)?,
        false => Vec::new(),
    };
    let sites =
        calls.iter().flat_map(|it| it.1).flat_map(|it| &it.stall_site).map(|it| &it.whereabouts);
    overview.notes.extend(Whereabouts::notes_of(sites.chain(stalls.iter().map(|it| &it.1))));
    overview.warnings.extend(stalls.into_iter().map(|it| it.0));
    Ok(())
}

/// A line for each of the longest stalls that no ranking of calls can show: those in a scope that was
/// not timed, in one that has no usual time, and in none.
fn stalls_without_call(
    input: &Input,
    index: &Index,
    shown: &[&Call],
) -> Result<Vec<(String, Whereabouts)>> {
    let (run, catalog) = (&index.run, &index.run.catalog);
    let usual = catalog
        .paths()
        .filter(|it| index.baselines.of(Spot { path: *it, frame_name: None }).count >= 2);
    let usual = foldhash::HashSet::from_iter(
        usual.filter_map(|it| Some(catalog.name(catalog.last_step(it)?.1))),
    );
    // By the thread's key and the silence's start.
    let mut silences = BTreeMap::<(u64, u64), (String, Glimpse)>::new();
    input.read_glimpses(run, vec![run.window.clone()], |piece, glimpse| {
        let thread = &piece.frame.thread;
        let is_in = |call: &&Call| {
            call.thread.key == thread.key
                && (call.node.local_start_ns()..=call.node.end_ns).contains(&glimpse.at_ns)
        };
        if glimpse.silent_ns >= LEAST_SILENCE_NS
            && run.window.contains(&glimpse.at_ns)
            && glimpse.backtrace.as_ref().is_some_and(|it| is_busy(it) && !it.addresses.is_empty())
            && !glimpse.scopes.last().is_some_and(|name| usual.contains(&**name))
            && !shown.iter().any(is_in)
        {
            let label = run.thread_label(&thread.name, thread.id);
            silences
                .insert((thread.key, glimpse.at_ns - glimpse.silent_ns), (label, glimpse.clone()));
            let shortest = silences.iter().min_by_key(|(_, (_, it))| it.silent_ns).map(|it| *it.0);
            shortest.filter(|_| silences.len() > NAMED_SILENCES).map(|key| silences.remove(&key));
        }
        Ok(())
    })?;
    let mut silences = Vec::from_iter(silences.into_values());
    silences.sort_by_key(|(_, glimpse)| Reverse(glimpse.silent_ns));
    let mut symbols = Symbols::new(input.binaries());
    Ok(Vec::from_iter(silences.iter().filter_map(|(thread, glimpse)| {
        let seen = Whereabouts::of(glimpse.backtrace.as_ref()?, &mut symbols);
        let scope = glimpse.scopes.last().map(|name| profiler_log::printable(name));
        let place = scope.map_or("outside any timed scope".to_owned(), |name| format!("in {name}"));
        let (length, start_ns) =
            (readable_ns(glimpse.silent_ns), glimpse.at_ns - glimpse.silent_ns);
        let start = readable_ns(start_ns.saturating_sub(run.origin_ns));
        Some((
            format!("{thread} spent at least {length} {place}, from {start}: {}", seen.describe()),
            seen,
        ))
    })))
}
