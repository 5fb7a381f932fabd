//! What a thread does with a call while its site may be switched over: it counts the call, or times it.
//! Scopes, futures and spans all decide here.

use super::open_scope::{Caller, NO_SCOPE};
use super::session::Session;
use super::thread::PerThread;
use crate::sys;
use crate::transport::registry::SiteKey;
use crate::transport::{Choice, Event, Extras, Parent, SiteSwitch};

impl PerThread {
    /// Whether sites may be switched over, and a call can be counted without the session.
    #[inline(always)]
    pub(super) fn may_count_quickly(&self) -> bool {
        (self.depth.get() as usize) < sys::zero_if_cloned(self.counting_depth.get() as usize)
    }

    /// Counts a call of the site with this `switch`, if that takes nothing special.
    #[inline(always)]
    pub(super) fn try_count(&self, switch: impl FnOnce() -> Option<&'static SiteSwitch>) -> bool {
        let is_counted = self.counter.try_count(switch);
        if is_counted {
            self.meter.make_due();
        }
        is_counted
    }

    /// What a scope that is allowed the fast path does when that has declined.
    #[inline(never)]
    pub(super) fn count_or_begin(&self, site: SiteKey, caller: Caller) -> u64 {
        if !self.may_count_quickly() {
            return self.begin_slowly(site, caller, Parent::default());
        }
        if self.follow(self.counter.choose(site), site) {
            return NO_SCOPE;
        }
        // Whatever follows the begin's stamp makes a short call seem longer. So all else comes first.
        if self.counter.unreported().is_some() && !self.try_report(self.stamp(), 2) {
            self.in_session(|session| session.prepare_begin(self, Event::MAX_WORDS));
        }
        self.cursor.warm_up();
        if let Some(token) = self.try_begin_at(site, caller, self.stamp()) {
            return token;
        }
        let begin = |it: &mut Session| it.begin(self, site, caller, Extras::default(), false);
        self.in_session(begin).unwrap_or(NO_SCOPE)
    }

    /// Counts a call of any site. Returns false if it cannot even be counted.
    pub(super) fn count(&self, site: SiteKey) -> bool {
        if self.counter.wants_sheet() {
            self.in_session(|session| session.ensure_sheet(self));
        }
        self.meter.make_due();
        self.counter.count(site)
    }

    /// Call it before the begin of a call that might have been counted.
    #[inline]
    pub(super) fn prepare_to_time(&self, site: SiteKey, is_sample: bool) {
        self.counter.charge(site);
        if is_sample {
            self.counter.announce_sample();
            self.meter.make_due();
        }
    }

    /// Does for a call what `choice` says. Returns true if it has been counted, and needs no begin.
    #[inline]
    pub(super) fn follow(&self, choice: Choice, site: SiteKey) -> bool {
        let is_counted = matches!(choice, Choice::Count) && self.count(site);
        if !is_counted {
            self.prepare_to_time(site, matches!(choice, Choice::Sample));
        }
        is_counted
    }

    /// The choice for a future or a span. One that is counted is not on the stack, so this is for the
    /// times when no limit on depth and no collector need it there.
    #[inline]
    pub(super) fn choose_for_polled(&self, site: SiteKey) -> Choice {
        if self.may_count_quickly() { self.counter.choose(site) } else { Choice::Time }
    }
}
