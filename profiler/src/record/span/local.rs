//! What a span needs to know of the thread that it is on. The session is used only in rare cases.

use crate::record::open_scope::OpenScope;
use crate::record::thread::PerThread;

/// An id that no scope or future has. `None` if this thread cannot record.
#[inline]
pub(super) fn new_id(thread: &PerThread) -> Option<u64> {
    // Ids include the thread's key, which its first session gives it.
    if thread.number.get() == 0 {
        thread.in_session(|_| ())?;
    }
    Some(thread.id_of(thread.next_token()))
}

/// Whether `id` came from [`new_id`] on this thread.
#[inline]
pub(super) fn has_made(thread: &PerThread, id: u64) -> bool {
    (thread.id_of(0)..=thread.id_of(u64::MAX)).contains(&id)
}

/// The innermost open scope, if it has this token.
pub(super) fn top_if(thread: &PerThread, token: u64) -> Option<OpenScope> {
    let deep_top = || thread.in_session(|session| session.stack(thread).next_back())?;
    thread.shallow_top().or_else(deep_top).filter(|top| top.plain_token() == token)
}
