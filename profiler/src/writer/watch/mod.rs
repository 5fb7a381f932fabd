//! Watches for threads that are stalled, and writes a [`Glimpse`] of each.
//!
//! It goes by what the replay has read, so a scope does nothing for it. A thread is stalled if one of
//! its open scopes is far older than is usual for the name, or if it has recorded nothing for unusually
//! long. The second finds what has no timed scope of its own.
//!
//! A glimpse waits until the replay has reached its time, and so gets exactly the scopes that were open.

mod allowance;
mod usual;

use profiler_log::flight::GlimpseRing;
use profiler_log::replay::{self, Replay};
use profiler_log::{Frame, Glimpse, LockTaking, Thread};

use super::context::Context;
use crate::sys::{self, Camera, Exposure, Sampler, Seen};
use crate::transport::registry::SITES;
use crate::transport::{LockHash, Transport, taker_threads};
use allowance::{LookingTime, Urgency};
use usual::{Haunts, LimitsByName};

/// While stacks are taken, the writer looks this often. With the least excess, that is within 20 ms.
const INTERVAL_NS: u64 = 10_000_000;
/// A thread is stalled once it is this far beyond what is usual.
const LEAST_EXCESS_NS: u64 = 6_000_000;
/// Later looks at one stall come after a part of its age, but no more seldom than this. A hang is
/// thus in the log even after rotation has deleted its start.
const LONGEST_INTERVAL_NS: u64 = 30_000_000_000;
/// A scope such as `main` is never known to be usual. After this long it is taken to be.
const FIRST_CALL_NS: u64 = 2_000_000_000;
/// A wait for a lock that has lasted this long gets a glimpse in any build.
const LOCK_WAIT_NS: u64 = 100_000_000;
/// Each takes 68 KiB of locked memory, of which a user has 516 KiB for each CPU.
const MOST_EXPOSURES: usize = 6;
/// The innermost scopes of a thread are watched, and as many of the outermost.
const WATCHED_LEVELS: usize = 32;

/// Why a thread counts as stalled. The clearer sign comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// It is in a scope of which too few calls have ended to know what is usual.
    FirstCall,
    Silence,
    OldScope,
    LockWait,
}

/// What the watch keeps for one thread.
#[derive(Default)]
pub(super) struct Watched {
    /// Nothing is to be done before this time, unless the thread records something.
    due_ns: u64,
    /// When the thread was last seen to record or count anything.
    last_ns: u64,
    /// If it counts untimed calls, a number that changes with them, and when that was last seen to.
    counted: Option<(u64, u64)>,
    /// The time of the latest look, and that of the next if the stall is still the same.
    looked_ns: u64,
    again_ns: u64,
    rest: Option<Box<Looks>>,
}

/// The part of [`Watched`] that only a thread which has been looked at needs.
#[derive(Default)]
struct Looks {
    haunts: Haunts,
    /// It waits for the replay to reach its time, which tells the scopes that it lies in.
    pending: Option<Glimpse>,
    /// The stack for `pending`, if that is still to come.
    exposure: Option<Exposure>,
}

impl Watched {
    /// A thread that only counts its calls stores no events, but is not silent.
    pub(super) fn note_counts(&mut self, progress: Option<u64>, now_ns: u64) {
        if let Some(progress) =
            progress.filter(|it| self.counted.is_none_or(|known| known.0 != *it))
        {
            self.counted = Some((progress, now_ns));
        }
    }

    fn silent_since_ns(&self, events: &replay::Stream) -> u64 {
        events.last_ns().max(self.counted.map_or(0, |(_, at_ns)| at_ns))
    }

    /// The time beyond which the thread's events must not be read yet, if there is one.
    pub(super) fn hold_at_ns(&self) -> Option<u64> {
        let looks = self.rest.as_ref().filter(|it| it.exposure.is_none())?;
        Some(looks.pending.as_ref()?.at_ns)
    }

    /// Completes the pending glimpse. All events up to [`Self::hold_at_ns`] must have been read.
    pub(super) fn release(
        &mut self,
        thread: &Thread,
        events: &replay::Stream,
        context: &mut Context,
    ) {
        let pending = self.hold_at_ns().and_then(|_| self.rest.as_mut()?.pending.take());
        // If a stack has come just as a round began, that round may have read past it.
        let Some(mut glimpse) = pending.filter(|it| events.last_ns() <= it.at_ns) else { return };
        glimpse.silent_ns = glimpse.at_ns.saturating_sub(self.silent_since_ns(events));
        events.add_scopes_to(&mut glimpse, &context.replay);
        if events
            .open_scopes()
            .next_back()
            .is_none_or(|(.., start_ns)| start_ns != glimpse.since_ns)
        {
            glimpse.takings.clear();
        }
        let mut frame = Frame::default();
        (frame.thread, frame.glimpses) = (thread.clone(), vec![glimpse]);
        context.glimpses.push(frame);
    }
}

pub(super) struct Watch {
    /// `None` if no stacks are taken.
    camera: Option<Camera>,
    limits: LimitsByName,
    time: LookingTime,
    /// How many threads have an exposure, at most.
    exposures: usize,
    /// `None` without a flight recorder.
    ring: Option<GlimpseRing>,
}

impl Watch {
    pub(super) fn new(takes_stacks: bool, transport: &Transport) -> Self {
        let camera = takes_stacks.then(Camera::new).flatten();
        let (limits, time) = (LimitsByName::default(), LookingTime::new());
        Self {
            camera,
            limits,
            time,
            exposures: 0,
            ring: transport.flight.map(|it| it.glimpse_ring()),
        }
    }

    /// How long the writer may sleep, if that is limited.
    pub(super) fn interval_ns(&self) -> Option<u64> {
        self.camera.as_ref().map(|_| INTERVAL_NS)
    }

    /// Collects the stacks of running threads. Call it just before a round.
    pub(super) fn collect<'a>(
        &mut self,
        all: impl Iterator<Item = &'a mut Watched>,
        sampler: &Sampler,
    ) {
        let Some(camera) = self.camera.as_mut().filter(|_| self.exposures > 0) else { return };
        self.exposures = 0;
        for Looks { pending, exposure, .. } in all.filter_map(|it| it.rest.as_deref_mut()) {
            let Some(glimpse) = pending.as_mut().filter(|_| exposure.is_some()) else { continue };
            let now_ns = sys::monotonic_ns();
            let is_late = now_ns >= glimpse.at_ns + 4 * INTERVAL_NS;
            match exposure.take_if(|it| is_late || it.is_ready()) {
                Some(exposure) if sampler.may_open_files() => {
                    let (at_ns, backtrace) = self.time.charge(|| camera.develop(exposure));
                    (glimpse.at_ns, glimpse.backtrace) = (at_ns.unwrap_or(now_ns), Some(backtrace));
                }
                Some(_) => *pending = None,
                None => self.exposures += 1,
            }
        }
    }

    /// Writes the glimpses that are complete.
    pub(super) fn write(&mut self, context: &mut Context) {
        self.time.refill(context.now_ns());
        for frame in std::mem::take(&mut context.glimpses) {
            if let Some(ring) = &mut self.ring {
                ring.add(&frame, context.output.end());
            }
            context.output.frame(&frame, context.replay.catalog());
            self.time.charge_for_writing();
        }
    }

    /// Looks at a thread if it is stalled. All that it had published must have been read. Returns when to
    /// call again if the thread records nothing.
    pub(super) fn check(
        &mut self,
        watched: &mut Watched,
        (thread_id, events): (u64, &replay::Stream),
        sampler: &Sampler,
        replay: &mut Replay,
    ) -> u64 {
        let now_ns = replay.timebase.now_ns();
        if let Some(looks) = &mut watched.rest {
            looks.haunts.extend(watched.last_ns, now_ns);
        }
        watched.last_ns = watched.silent_since_ns(events);
        // Outside any scope, only a runtime's worker or a thread with untimed calls can be at work.
        let may_work = events.depth() > 0 || events.has_polled() || watched.counted.is_some();
        let silent_since_ns = may_work.then_some(watched.last_ns);
        watched.due_ns = u64::MAX;
        // A sign that is newer than the latest look is a new stall, and comes before any old one.
        let mut stall = None;
        self.each_sign(events, silent_since_ns, replay, |sign, since_ns, overdue_ns| {
            let is_new = since_ns >= watched.looked_ns || overdue_ns > watched.looked_ns;
            let due_ns = if is_new { overdue_ns } else { overdue_ns.max(watched.again_ns) };
            watched.due_ns = watched.due_ns.min(due_ns);
            stall = stall.max((due_ns <= now_ns).then_some((is_new, sign, since_ns)));
        });
        if let Some(stall) = stall {
            self.look(stall, watched, (thread_id, events), sampler, replay);
        }
        if watched.rest.as_ref().is_some_and(|it| it.pending.is_some()) {
            0
        } else {
            watched.due_ns
        }
    }

    /// Passes on each sign, with when it began and when it will mean a stall.
    fn each_sign(
        &mut self,
        events: &replay::Stream,
        silent_since_ns: Option<u64>,
        replay: &Replay,
        mut take: impl FnMut(Sign, u64, u64),
    ) {
        let (innermost, now_ns) = (events.open_scopes().next_back(), replay.timebase.now_ns());
        if let Some((site, _, start_ns)) = innermost {
            if SITES.get(site).is_some_and(|it| it.description.is_lock) {
                take(Sign::LockWait, start_ns, start_ns + LOCK_WAIT_NS);
            }
        }
        if self.camera.is_none() {
            return;
        }
        let mut take = |sign, since_ns: u64, limit_ns| {
            take(sign, since_ns, since_ns.saturating_add(limit_ns).saturating_add(LEAST_EXCESS_NS));
        };
        let inner = events
            .open_scopes()
            .rev()
            .take(events.depth().saturating_sub(WATCHED_LEVELS).min(WATCHED_LEVELS));
        for (_, name, start_ns) in events.open_scopes().take(WATCHED_LEVELS).chain(inner) {
            match self.limits.get(name, replay) {
                Some(limits) => take(Sign::OldScope, start_ns, limits.age_ns),
                None if now_ns < start_ns + FIRST_CALL_NS => take(Sign::FirstCall, start_ns, 0),
                None => {}
            }
        }
        if let Some(since_ns) = silent_since_ns {
            let limits = innermost.and_then(|(_, name, _)| self.limits.get(name, replay));
            take(Sign::Silence, since_ns, limits.map_or(0, |it| it.silence_ns));
        }
    }

    #[cold]
    fn look(
        &mut self,
        (is_new, sign, since_ns): (bool, Sign, u64),
        watched: &mut Watched,
        (thread_id, events): (u64, &replay::Stream),
        sampler: &Sampler,
        replay: &mut Replay,
    ) {
        let now_ns = replay.timebase.now_ns();
        let age_ns = now_ns - since_ns;
        let urgency = match (sign, is_new) {
            (Sign::LockWait | Sign::OldScope, true) => Urgency::Overdue(now_ns - watched.due_ns),
            (Sign::OldScope | Sign::Silence, _)
                if age_ns < FIRST_CALL_NS && (is_new || sign == Sign::OldScope) =>
            {
                Urgency::Likely
            }
            _ => Urgency::Optional,
        };
        if !self.time.allows(urgency) {
            // A thousand threads may be waiting for time, so each asks ever more seldom.
            watched.due_ns = now_ns + (age_ns / 4).min(LONGEST_INTERVAL_NS);
            return;
        }
        let looks = watched.rest.get_or_insert_default();
        if looks.pending.is_some() || self.exposures >= MOST_EXPOSURES {
            return;
        }
        if age_ns >= FIRST_CALL_NS && matches!(urgency, Urgency::Optional) {
            self.time.charge_for_age();
        }
        let mut glimpse = Glimpse::default();
        (glimpse.at_ns, glimpse.since_ns) = (sys::monotonic_ns(), since_ns);
        glimpse.covers_ns = now_ns - since_ns.max(watched.looked_ns);
        if sign == Sign::LockWait {
            glimpse.takings = takings(thread_id, events, replay);
        }
        let (mut is_wanted, mut divisor) = (true, 2);
        match &mut self.camera {
            Some(camera) if sampler.may_open_files() => {
                let is_unusual = |place, may_await_work| {
                    let awaits_work = may_await_work && events.depth() == 0;
                    let is_usual =
                        looks.haunts.visit(place, awaits_work, [watched.last_ns, now_ns]);
                    sign >= Sign::OldScope || !is_usual && (is_new || !awaits_work)
                };
                match self.time.charge(|| camera.look(thread_id, is_unusual)) {
                    Seen::Stack(backtrace) => glimpse.backtrace = Some(backtrace),
                    Seen::Exposing(exposure) => {
                        (looks.exposure, divisor) = (Some(exposure), 8);
                        self.exposures += 1;
                    }
                    Seen::Blurred => return,
                    Seen::Nothing => is_wanted = false,
                }
            }
            Some(_) => {
                let obstacle = "a seccomp filter came into force while the program ran";
                glimpse.backtrace.insert(Default::default()).obstacle = obstacle.to_owned();
            }
            None => is_wanted = !glimpse.takings.is_empty(),
        }
        looks.pending = is_wanted.then_some(glimpse);
        watched.looked_ns = now_ns;
        watched.again_ns =
            now_ns + (age_ns / divisor).clamp(INTERVAL_NS - INTERVAL_NS / 8, LONGEST_INTERVAL_NS);
    }
}

/// Who has taken the lock that a thread is waiting for.
fn takings(thread_id: u64, events: &replay::Stream, replay: &mut Replay) -> Vec<LockTaking> {
    let lock = events.open_scopes().next_back().and_then(|(site, ..)| {
        Some(LockHash::new(SITES.get(site)?.name_hash, taker_threads::awaited_id(thread_id, site)?))
    });
    let describe = |(taker, ticks): (crate::transport::Taker, u64)| {
        let (id, name) = taker_threads::find(taker.thread())?;
        let name = String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned();
        Some(replay.lock_taking((id, name), taker.path(), ticks))
    };
    lock.map(LockHash::latest_takers).unwrap_or_default().into_iter().filter_map(describe).collect()
}
