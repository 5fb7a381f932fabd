//! The begin and the end of a scope, as guards call them.
//!
//! Only the test of the switch and the counting of an untimed call stand in the host's function. With
//! the fast path there too, the compiler would stop inlining the host's small functions, which costs
//! far more than calling it.

use super::open_scope::{Caller, NO_SCOPE};
use super::thread::{PerThread, THREAD};
use super::{EnabledSite, Site};
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Ending, Parent};
use crate::{runtime, sys};

/// Says that no stamp has been read. Unlike an `Option`, this leaves room for all arguments in registers.
const NO_STAMP: u64 = 0;

/// Opens a scope. Returns its token, or [`NO_SCOPE`] if it is too deep, only counted, or lost.
#[inline(always)]
pub(super) fn begin(site: EnabledSite, caller: Caller) -> u64 {
    #[inline(never)]
    fn quickly(thread: &PerThread, site: SiteKey, caller: Caller) -> u64 {
        match thread.try_count(|| Some(&SITES.get(site)?.switch)) {
            true => NO_SCOPE,
            false => thread.begin_quickly(site, caller, None),
        }
    }
    let thread = sys::local(&THREAD);
    match site.allows_fast_path() {
        true => quickly(&thread, site.key(), caller),
        false => thread.begin_slowly(site.key(), caller, site.parent),
    }
}

/// Whether the switch is on for a scope without options, and its call has not simply been counted.
#[inline(always)]
pub(super) fn needs_begin(site: &'static Site) -> bool {
    runtime::may_be_enabled() && !sys::local(&THREAD).try_count(|| site.switch.get())
}

/// As [`begin`], for such a scope. A call that gets no scope goes to `skip`, which gives its token.
///
/// Whatever is unusual is left to a last call, so that the usual case has no registers to save.
#[inline(always)]
pub(super) fn begin_plain(
    thread: &PerThread,
    site: &'static Site,
    caller: Caller,
    skip: impl Fn(&PerThread, Caller) -> u64,
) -> u64 {
    #[inline(never)]
    fn otherwise(
        thread: &PerThread,
        site: &'static Site,
        caller: Caller,
        ticks: u64,
        skip: impl Fn(&PerThread, Caller) -> u64,
    ) -> u64 {
        let begin = |site: EnabledSite| match site.allows_fast_path() {
            true => {
                thread.begin_quickly(site.key(), caller, Some(ticks).filter(|it| *it != NO_STAMP))
            }
            false => begin(site, caller),
        };
        site.if_enabled()
            .map(begin)
            .filter(|token| *token != NO_SCOPE)
            .unwrap_or_else(|| skip(thread, caller))
    }
    let (key, ticks) = match SiteKey::try_from(site.state()) {
        Ok(0) => return skip(thread, caller),
        Ok(key) if thread.may_begin_quickly() => (key, thread.plain_stamp()),
        Ok(_) if thread.is_at_depth_limit() => return skip(thread, caller),
        _ => (0, None),
    };
    let usual = ticks.filter(|ticks| !thread.meter.is_due(*ticks));
    let token = usual.and_then(|ticks| thread.push_begin(key, caller, ticks));
    token.unwrap_or_else(|| otherwise(thread, site, caller, ticks.unwrap_or(NO_STAMP), skip))
}

/// As [`begin`], and also returns the stamp of the begin.
#[inline(always)]
pub(super) fn begin_stamped(site: EnabledSite, caller: Caller) -> (u64, u64) {
    let thread = sys::local(&THREAD);
    let quickly = site.allows_fast_path().then(|| thread.try_begin(site.key(), caller));
    quickly.flatten().unwrap_or_else(|| (begin(site, caller), thread.stamp()))
}

/// Like [`begin_plain`], this leaves whatever is unusual to a last call.
#[inline(never)]
pub(super) fn end(thread: &PerThread, token: u64) {
    #[inline(never)]
    fn otherwise(thread: &PerThread, token: u64, ticks: Option<u64>) {
        let has_ended = match ticks {
            Some(ticks) => thread.try_end_at(token, ticks),
            None => thread.try_end_as(token, Ending::PLAIN),
        };
        if !has_ended {
            thread.drop_guard_slowly(token);
        }
    }
    let ticks = thread.may_end_quickly(token).then(|| thread.plain_stamp()).flatten();
    if !ticks.is_some_and(|it| !thread.meter.is_due(it) && thread.push_end(Ending::PLAIN, it)) {
        otherwise(thread, token, ticks);
    }
}

/// Whether `sync` closures are to run, and the scope with this token is still open.
#[inline]
pub(super) fn needs_sync(token: u64) -> bool {
    let is_open = || {
        sys::local(&THREAD).with(|thread| {
            thread.depth.get() > 0 && thread.in_session(|s| s.is_open(thread, token)) == Some(true)
        })
    };
    token != NO_SCOPE && runtime::syncs() && is_open()
}

/// The state of a [`Guard`](crate::Guard): its scope's token.
pub(crate) struct Scope(u64);

impl Scope {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn begin(site: Option<EnabledSite>) -> Self {
        Self(match site {
            Some(site) => begin(site, Caller::here()),
            None => NO_SCOPE,
        })
    }

    #[inline(always)]
    pub(crate) fn plain(site: &'static Site) -> Self {
        #[inline(never)]
        fn begin(thread: &PerThread, site: &'static Site) -> u64 {
            begin_plain(thread, site, Caller::here(), |_, _| NO_SCOPE)
        }
        Self(if needs_begin(site) { begin(&sys::local(&THREAD), site) } else { NO_SCOPE })
    }

    #[inline]
    pub(crate) fn needs_sync(&self) -> bool {
        needs_sync(self.0)
    }

    #[inline(always)]
    pub(crate) fn end(&self) {
        if self.0 != NO_SCOPE {
            end(&sys::local(&THREAD), self.0);
        }
    }
}

/// The id and the path of the thread's innermost open scope, for `parent =`.
#[inline]
pub(crate) fn current() -> Parent {
    sys::local(&THREAD).with(|thread| match thread.depth.get() {
        0 => super::session::measuring::outside_scopes(),
        _ => thread.in_session(|session| session.current(thread)).unwrap_or_default(),
    })
}

/// Has the thread's innermost open call written.
pub(crate) fn keep() {
    sys::local(&THREAD).with(|thread| {
        if thread.depth.get() > 0 {
            thread.in_session(|session| session.keep(thread));
        }
    });
}
