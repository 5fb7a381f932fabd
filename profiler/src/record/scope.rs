//! The begin and the end of a scope, as guards call them.

use super::EnabledSite;
use super::open_scope::{Caller, NO_SCOPE};
use super::thread::THREAD;
use crate::transport::Parent;
use crate::{runtime, sys};

/// Opens a scope. Returns its token, or [`NO_SCOPE`] if it is too deep, only counted, or lost.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn begin(site: EnabledSite, caller: Caller) -> u64 {
    begin_with(site, caller, |token, _| token)
}

/// As [`begin`], and also returns the stamp of the begin.
#[inline(always)]
pub(super) fn begin_stamped(site: EnabledSite, caller: Caller) -> (u64, u64) {
    begin_with(site, caller, |token, ticks| {
        (token, ticks.unwrap_or_else(|| sys::local(&THREAD).stamp()))
    })
}

/// Tries the fast path, and then the slow one. `result` gets the token, and the stamp if the fast
/// path was taken. With a closure, a caller that ignores the stamp compiles to no code for it.
// It is inlined only in optimised builds. In others, its locals would make the host's stack frames
// much larger.
#[cfg_attr(not(debug_assertions), inline(always))]
fn begin_with<R>(
    site: EnabledSite,
    caller: Caller,
    result: impl FnOnce(u64, Option<u64>) -> R,
) -> R {
    let thread = sys::local(&THREAD);
    if site.allows_fast_path() {
        if let Some((token, ticks)) = thread.try_begin(site.key(), caller) {
            return result(token, Some(ticks));
        }
        rare_path();
        if thread.depth.get() >= thread.max_depth.get() {
            return result(NO_SCOPE, None);
        }
        return result(thread.count_or_begin(site.key(), caller), None);
    }
    result(thread.begin_slowly(site.key(), caller, site.parent), None)
}

/// Keeps the code that follows out of the way of the fast path.
#[cold]
#[inline]
fn rare_path() {}

#[cfg_attr(not(debug_assertions), inline(always))]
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
