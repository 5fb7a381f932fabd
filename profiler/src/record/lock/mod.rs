//! `perf_lock!`: the wait for a lock is a scope, which says who held the lock if it was long.

use std::marker::PhantomData;

use profiler_log::events::Taking;

use super::cut::Cut;
use super::open_scope::{Caller, NO_SCOPE};
use super::thread::{PerThread, THREAD};
use super::{EnabledSite, paths, scope};
use crate::sys::{self, Clock};
use crate::transport::registry::SITES;
use crate::transport::{LockHash, Taker, taker_threads};

/// A wait of this length or more names the lock's holder. For shorter ones that costs too much.
const LONG_WAIT_NS: u64 = 200_000;

/// [`LONG_WAIT_NS`] in ticks of `clock`. A counter's exact rate is not known here, so at most 1 GHz
/// is assumed. At 3 GHz, a wait of 67 µs thus already counts as long.
pub(super) fn long_wait_ticks(clock: Clock) -> u64 {
    match clock {
        Clock::Counter => LONG_WAIT_NS / clock.resolution_ns().max(1),
        Clock::Monotonic => LONG_WAIT_NS,
    }
}

/// A wait for a lock that has not ended.
pub struct LockWait {
    /// [`NO_SCOPE`] if the wait itself is not recorded. The lock's taker is noted all the same.
    token: u64,
    began_ticks: u64,
    /// `None` if the site is switched off or filtered out, or the thread cannot record.
    lock_and_taker: Option<(LockHash, Taker)>,
    _one_thread: PhantomData<*const ()>,
}

impl LockWait {
    /// Begins to wait for the lock with the site's name and this id.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin(site: Option<(EnabledSite, u64)>) -> Self {
        let Some((site, id)) = site else {
            return Self {
                token: NO_SCOPE,
                began_ticks: 0,
                lock_and_taker: None,
                _one_thread: PhantomData,
            };
        };
        let thread = &*sys::local(&THREAD);
        let path = paths::of_innermost(thread);
        let caller = Caller::here();
        let (token, began_ticks) = scope::begin_stamped(site, caller);
        let lock = LockHash::new(SITES.get(site.key()).map_or(0, |site| site.name_hash), id);
        let lock_and_taker = published_number(thread).map(|number| {
            taker_threads::note_awaited(number, site.key(), id);
            (lock, lock.taker(number, path))
        });
        Self { token, began_ticks, lock_and_taker, _one_thread: PhantomData }
    }

    /// Ends the wait, and passes on the `result` of the expression that takes the lock.
    #[inline(always)]
    pub fn end<T>(mut self, result: T, is_taken: impl FnOnce(&T) -> bool) -> T {
        if let Some((lock, taker)) = self.lock_and_taker {
            let token = std::mem::replace(&mut self.token, NO_SCOPE);
            end(token, self.began_ticks, lock, is_taken(&result).then_some(taker));
        }
        result
    }
}

impl Drop for LockWait {
    /// The scope is still open only if the expression panicked or returned early.
    #[inline(always)]
    fn drop(&mut self) {
        if self.token != NO_SCOPE {
            sys::local(&THREAD).drop_guard_slowly(self.token);
        }
    }
}

/// The number under which waiters find the calling thread. `None` if the thread cannot record.
#[inline(always)]
fn published_number(thread: &PerThread) -> Option<u64> {
    let number = thread.taker_number.get();
    if taker_threads::is_published(number) { Some(number) } else { publish(thread) }
}

#[cold]
#[inline(never)]
fn publish(thread: &PerThread) -> Option<u64> {
    thread.in_session(|_| {
        let name = Cut::new(&thread.name.get(), Taking::NAME_BYTES).to_string();
        thread.taker_number.set(taker_threads::publish(&name));
        thread.taker_number.get()
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn end(token: u64, began_ticks: u64, lock: LockHash, taker: Option<Taker>) {
    let thread = &*sys::local(&THREAD);
    let (ticks, long_ticks) = (thread.stamp(), thread.long_wait_ticks.get());
    let is_long = ticks.wrapping_sub(began_ticks) >= long_ticks;
    if token != NO_SCOPE && (is_long || !thread.try_end_at(token, ticks)) {
        end_slowly(thread, token, lock, is_long.then_some(began_ticks));
    }
    if let Some(taker) = taker {
        lock.note_taken(taker, ticks, long_ticks);
    }
}

/// Ends the scope of a wait. For a long wait, `long_since_ticks` is its start, and the lock's holder
/// is looked up and recorded.
#[cold]
#[inline(never)]
fn end_slowly(thread: &PerThread, token: u64, lock: LockHash, long_since_ticks: Option<u64>) {
    let now_ticks = thread.stamp();
    let holder = long_since_ticks.and_then(|since| lock.longest_holder(since..now_ticks));
    let taking = holder.filter(|(taker, _)| taker.thread() != thread.taker_number.get()).and_then(
        |(taker, taken_ticks)| {
            let (thread_id, thread_name) = taker_threads::find(taker.thread())?;
            Some(Taking {
                thread_id,
                thread_name,
                path: taker.path(),
                ticks_ago: now_ticks.saturating_sub(taken_ticks),
            })
        },
    );
    if let Some(taking) = taking {
        thread.in_session(|session| session.name_holder(thread, token, taking));
    }
    thread.drop_guard_slowly(token);
}
