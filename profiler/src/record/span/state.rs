//! Flags for the unusual things about a span. A span without any takes the fast path.

/// It is shown under its parent, and not under whatever is open where it is entered.
pub(super) const HAS_FIXED_PARENT: u16 = 1;
/// Another span names it as its parent, and its id is not in the log yet.
pub(super) const NEEDS_MARK: u16 = 2;
/// Its id is in the log.
pub(super) const MARKED: u16 = 4;
/// It has values that were recorded while it was not the innermost open scope.
pub(super) const HAS_PENDING_VALUES: u16 = 8;
pub(super) const PANICKED: u16 = 16;
/// A scope around it ended an entry before its exit did.
pub(super) const CUT_SHORT: u16 = 32;
/// It was exited on another thread than it was entered on, so its busy time is unknown.
pub(super) const EXITED_ELSEWHERE: u16 = 64;
/// Its category has a limit of its own in `PROFILER_DEPTH`.
pub(super) const HAS_DEPTH_LIMIT: u16 = 128;
/// Its site is switched over, and it is counted at its first entry. It has no id.
pub(super) const COUNTED: u16 = 256;
/// Its site is switched over, but it is timed.
pub(super) const SAMPLE: u16 = 512;
/// Its latest entry came from another place on the stack than the one before.
pub(super) const ENTERED_FROM_ELSEWHERE: u16 = 1024;
/// It was entered through handles at different addresses, so it is no part of a pinned future.
pub(super) const HAS_MOVED: u16 = 2048;
/// It counts in [`HELD_OPEN`](crate::transport::registry::HELD_OPEN).
pub(super) const HELD_OPEN: u16 = 4096;

/// With any of these, closing the span has more to write than the usual single word.
pub(super) const NEEDS_LAST_POLL: u16 =
    NEEDS_MARK | HAS_PENDING_VALUES | EXITED_ELSEWHERE | CUT_SHORT;
