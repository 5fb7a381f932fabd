//! What only musl needs.

/// A constructor that registers empty fork handlers.
///
/// A fork normally holds the C library's list of handlers, so the first scope has to wait for it
/// before it can install the hooks. But musl does not lock an empty list. The first scope could then
/// start a run in the middle of another thread's fork, and the child would inherit that run half
/// made and record nothing.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static LOCK_HANDLERS_AT_FORKS: extern "C" fn() = {
    extern "C" fn register() {
        // SAFETY: POSIX allows each handler to be null.
        crate::sys::keeping_errno(|| unsafe { libc::pthread_atfork(None, None, None) });
    }
    register
};
