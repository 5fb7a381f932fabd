//! What is usual: for the calls of a name, and for the silences of a thread.

use profiler_log::NameId;
use profiler_log::replay::Replay;

/// With fewer calls than this, nothing is usual for a name.
const LEAST_CALLS: u64 = 3;
/// A thread that comes back to a place this often is just pacing itself.
const FREQUENT_NS: u64 = 250_000_000;
const PLACES: usize = 4;

/// A call of a name takes far longer than usual once it is clearly beyond these.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub(super) age_ns: u64,
    /// For a time without an event, directly in the call.
    pub(super) silence_ns: u64,
    /// How many calls they were learnt from.
    calls: u64,
}

#[derive(Default)]
pub(super) struct LimitsByName(Vec<Limits>);

impl LimitsByName {
    pub(super) fn get(&mut self, name: NameId, replay: &Replay) -> Option<Limits> {
        self.0.resize(self.0.len().max(name.index() + 1), Limits::default());
        let (limits, (times, self_ns)) = (&mut self.0[name.index()], replay.times_of(name));
        let calls = times.count();
        // A median takes long to find, and changes little. The count falls at a reset.
        if calls >= LEAST_CALLS && calls.abs_diff(limits.calls) > limits.calls / 4 {
            let median_ns = times.percentile(50.0);
            let [age_ns, silence_ns] =
                [median_ns, median_ns.min(self_ns / calls)].map(|ns| ns.saturating_add(ns / 4));
            *limits = Limits { age_ns, silence_ns, calls };
        }
        (limits.calls > 0).then_some(*limits)
    }
}

/// A place in the code at which one thread has been found blocked.
#[derive(Clone, Copy, Default)]
struct Place {
    id: u64,
    visits: u64,
    first_ns: u64,
    /// When the latest visit began, and how long it is known to have lasted.
    latest: (u64, u64),
    /// The sum of the visits before that.
    earlier_ns: u64,
}

/// Tells a thread that is idle as usual from one that is held up, where no scope says which.
#[derive(Default)]
pub(super) struct Haunts([Place; PLACES]);

impl Haunts {
    /// Notes that a silence which began at `since_ns` has lasted until `now_ns`.
    pub(super) fn extend(&mut self, since_ns: u64, now_ns: u64) {
        for place in self.0.iter_mut().filter(|place| place.latest.0 == since_ns) {
            place.latest.1 = now_ns.saturating_sub(since_ns);
        }
    }

    /// Notes that the thread is at the place `id`, and returns whether that is usual. If it
    /// `awaits_work`, it may stay for any time.
    pub(super) fn visit(
        &mut self,
        id: u64,
        awaits_work: bool,
        [since_ns, now_ns]: [u64; 2],
    ) -> bool {
        let all_visits: u64 = self.0.iter().map(|place| place.visits).sum();
        let Some(place) = self.0.iter_mut().min_by_key(|it| (it.id != id, it.visits)) else {
            return false;
        };
        if place.id != id {
            *place = Place { id, first_ns: since_ns, ..Place::default() };
        }
        if place.latest.0 != since_ns {
            (place.visits, place.earlier_ns) =
                (place.visits + 1, place.earlier_ns + place.latest.1);
        }
        place.latest = (since_ns, now_ns.saturating_sub(since_ns));
        let (earlier, known_for_ns) = (place.visits - 1, since_ns.saturating_sub(place.first_ns));
        if earlier < 2 {
            return false;
        }
        let is_habit = place.earlier_ns >= known_for_ns / 2 || known_for_ns / earlier < FREQUENT_NS;
        match awaits_work {
            true => is_habit || place.visits * 2 > all_visits,
            false => is_habit && place.latest.1 <= 2 * place.earlier_ns / earlier,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Whether each of five visits of 30 ms is usual, if they begin `apart_ms` from each other.
    fn verdicts(haunts: &mut Haunts, awaits_work: bool, apart_ms: u64) -> Vec<bool> {
        let visit = |turn| {
            let since_ns = turn * apart_ms * MS;
            let is_usual = haunts.visit(7, awaits_work, [since_ns, since_ns + 10 * MS]);
            haunts.extend(since_ns, since_ns + 30 * MS);
            is_usual
        };
        (1..=5).map(visit).collect()
    }

    #[test]
    fn a_habit_is_learnt_and_a_rare_stall_is_not() {
        let (learnt, mut paced) = ([false, false, true, true, true], Haunts::default());
        assert_eq!(verdicts(&mut paced, false, 40), learnt);
        assert!(!paced.visit(7, false, [240 * MS, 340 * MS]), "it has stayed far longer");
        assert!(!paced.visit(8, false, [400 * MS, 410 * MS]), "it is elsewhere");
        assert_eq!(verdicts(&mut Haunts::default(), false, 2000), [false; 5]);
        assert_eq!(verdicts(&mut Haunts::default(), true, 2000), learnt);
    }
}
