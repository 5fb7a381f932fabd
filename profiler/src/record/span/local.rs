//! What a span asks of the thread that it is on. Each answer has a quick way without the session.

use std::cell::Cell;

use crate::record::paths;
use crate::record::thread::{Open, SHALLOW_LEVELS, ThreadState};
use crate::sys;
use crate::transport::registry::PathKey;

thread_local! {
    /// By depth, a scope's token and its call path. An entry is out of date once its scope has ended.
    static KNOWN_PATHS: [Cell<(u64, PathKey)>; SHALLOW_LEVELS] =
        const { [const { Cell::new((0, 0)) }; SHALLOW_LEVELS] };
}

/// The call path of the innermost open scope. Any span may become the parent of one on another
/// thread, which cannot look at this stack, so every span asks.
#[inline]
pub(super) fn path(thread: &ThreadState) -> PathKey {
    known_path(thread).unwrap_or_else(|| find_path(thread))
}

/// The same, if it has been asked for before.
#[inline]
pub(super) fn known_path(thread: &ThreadState) -> Option<PathKey> {
    match thread.depth.get() as usize {
        0 => Some(0),
        depth => known_path_at(thread, depth - 1),
    }
}

#[inline]
fn known_path_at(thread: &ThreadState, level: usize) -> Option<PathKey> {
    let (token, path) = sys::local(&KNOWN_PATHS).get(level)?.get();
    (token == thread.shallow[level].get().plain_token()).then_some(path)
}

#[inline(never)]
fn find_path(thread: &ThreadState) -> PathKey {
    let found = thread.in_session(|session| {
        let level = thread.depth.get() as usize - 1;
        let Some(top) = thread.shallow_top() else { return paths::of_stack(session.stack(thread)) };
        let above = match top.under {
            0 => level.checked_sub(1).and_then(|above| known_path_at(thread, above)),
            given => Some(given),
        };
        let path = match above {
            Some(above) => paths::below(above, top.site),
            None => paths::of_stack(session.stack(thread)),
        };
        sys::local(&KNOWN_PATHS)[level].set((top.plain_token(), path));
        path
    });
    found.unwrap_or(0)
}

/// An id that no scope or future has. `None` if this thread cannot record.
#[inline]
pub(super) fn new_id(thread: &ThreadState) -> Option<u64> {
    // Ids include the thread's key, which its first session gives it.
    if thread.key.get() == 0 {
        thread.in_session(|_| ())?;
    }
    Some(thread.id_of(thread.next_token()))
}

/// The innermost open scope, if it has this token.
pub(super) fn top_if(thread: &ThreadState, token: u64) -> Option<Open> {
    let deep_top = || thread.in_session(|session| session.stack(thread).next_back())?;
    thread.shallow_top().or_else(deep_top).filter(|top| top.plain_token() == token)
}
