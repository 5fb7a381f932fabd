//! The begin and the end of a scope, as guards call them.
//!
//! Only the test of the switch and the counting of an untimed call stand in the host's function. With
//! the fast path there too, the compiler would stop inlining the host's small functions, which costs
//! far more than calling it.

use super::open_scope::{Caller, NO_SCOPE};
use super::thread::{PerThread, THREAD};
use super::{EnabledSite, Site};
use crate::transport::Parent;
use crate::transport::registry::{SITES, SiteKey};
use crate::{runtime, sys};

/// Opens a scope. Returns its token, or [`NO_SCOPE`] if it is too deep, only counted, or lost.
#[inline(always)]
pub(super) fn begin(site: EnabledSite, caller: Caller) -> u64 {
    #[inline(never)]
    fn quickly(thread: &PerThread, site: SiteKey, caller: Caller) -> u64 {
        match thread.try_count(|| Some(&SITES.get(site)?.counting)) {
            true => NO_SCOPE,
            false => thread.begin_quickly(site, caller),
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
    runtime::may_be_enabled() && !sys::local(&THREAD).try_count(|| site.counting.get())
}

/// As [`begin`], for such a scope. It calls nothing for one that is left out, so that it has no
/// registers to save.
#[inline(always)]
pub(super) fn begin_plain(
    thread: &PerThread,
    site: &'static Site,
    caller: impl FnOnce() -> Caller,
) -> u64 {
    #[inline(never)]
    fn quickly(thread: &PerThread, site: SiteKey, caller: Caller) -> u64 {
        thread.begin_quickly(site, caller)
    }
    #[cold]
    #[inline(never)]
    fn in_general(site: &'static Site, caller: Caller) -> u64 {
        site.if_enabled().map_or(NO_SCOPE, |site| begin(site, caller))
    }
    match SiteKey::try_from(site.state()) {
        Ok(0) => NO_SCOPE,
        Ok(key) => quickly(thread, key, caller()),
        Err(_) => in_general(site, caller()),
    }
}

/// As [`begin`], and also returns the stamp of the begin.
#[inline(always)]
pub(super) fn begin_stamped(site: EnabledSite, caller: Caller) -> (u64, u64) {
    let thread = sys::local(&THREAD);
    let quickly = site.allows_fast_path().then(|| thread.try_begin(site.key(), caller));
    quickly.flatten().unwrap_or_else(|| (begin(site, caller), thread.stamp()))
}

#[inline(never)]
pub(super) fn end(token: u64) {
    let thread = sys::local(&THREAD);
    if !thread.try_end(token) {
        thread.drop_guard_slowly(token);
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
            begin_plain(thread, site, Caller::here)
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
            end(self.0);
        }
    }
}

/// The id and the path of the thread's innermost open scope, for `parent =`.
#[inline]
pub(crate) fn current() -> Parent {
    sys::local(&THREAD).with(|thread| match thread.depth.get() {
        0 => Parent::default(),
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
