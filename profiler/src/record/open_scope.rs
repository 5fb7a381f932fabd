//! An entry in a thread's stack of open scopes, and the tokens by which guards find their entries.
//!
//! Safe code can drop guards out of order, or never. So each scope gets a *token*, a number that
//! rises with every scope that its thread begins, and the guard holds that token. An end closes the
//! scope with its token and whatever is open inside it. If that scope is gone, it does nothing.

use super::Position;
use crate::sys;
use crate::transport::registry::{PathKey, SiteKey};

/// The token of a scope that is not being recorded.
pub(super) const NO_SCOPE: u64 = 0;

/// Flags in the low bits of [`OpenScope::token`]. A guard's token has none of them. A scope with a
/// flag therefore fails the fast path's comparison of the two tokens, and ends on the slow path.
/// The exit of a span is the exception: it adds [`flag::POLL`] to its token.
pub(super) mod flag {
    /// All scopes of this thread end on the slow path, as when a collector is attached.
    pub(crate) const SLOW_END: u64 = 1;
    /// The thread was already unwinding, so the scope is not to be marked as panicked.
    pub(crate) const BEGAN_PANICKING: u64 = 2;
    /// The scope has an id in the log, by which other scopes can name it as their parent.
    pub(crate) const MARKED: u64 = 4;
    /// The collector has begun a task for it.
    pub(crate) const ITT_TASK: u64 = 8;
    /// The collector has begun a frame for it.
    pub(crate) const ITT_FRAME: u64 = 16;
    /// `current()` has handed out the id of its ITT task.
    pub(crate) const ITT_SHARED: u64 = 32;
    /// It is a poll of a future.
    pub(crate) const POLL: u64 = 64;
    /// It is only counted, and has no events. It is on the stack for the sake of the scopes inside
    /// it, which must know their depth.
    pub(crate) const UNTIMED: u64 = 128;
    /// How many of a token's low bits are kept for flags.
    pub(crate) const BITS: u32 = 8;
}

/// Where a scope began. `perf_block_end!` needs this to tell its own blocks from its callers'.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    /// For a block, the stack pointer of the function that it is in. For any other scope it may be
    /// that of one of the profiler's functions, which is lower.
    pub(super) stack_pointer: usize,
    /// The position in the source, if the scope is a `perf_block!`.
    pub(super) block: Option<&'static Position>,
}

impl Caller {
    /// Set in the stack pointer of a scope of C or C++. A real stack pointer is even.
    pub(super) const FOREIGN: usize = 1;

    pub(super) fn is_foreign(self) -> bool {
        self.stack_pointer & Self::FOREIGN != 0
    }

    /// For a scope that is not a block, and that begins in the calling function.
    #[inline(always)]
    pub(super) fn here() -> Self {
        Self { stack_pointer: sys::stack_pointer(), block: None }
    }
}

/// A recorded scope that has not ended.
#[derive(Clone, Copy)]
pub(super) struct OpenScope {
    /// The token, with [`flag`]s in its low bits.
    pub(super) token: u64,
    pub(super) caller: Caller,
    pub(super) site: SiteKey,
    /// The path of the scope given as `parent =`, or 0.
    pub(super) parent_path: PathKey,
}

impl OpenScope {
    /// Fills the levels of the stack that no scope has reached yet.
    pub(super) const UNUSED: Self = Self {
        token: 0,
        caller: Caller { stack_pointer: 0, block: None },
        site: 0,
        parent_path: 0,
    };

    /// The token without flags, as its guard has it.
    pub(super) fn plain_token(self) -> u64 {
        self.token >> flag::BITS << flag::BITS
    }

    pub(super) fn has(self, flag: u64) -> bool {
        self.token & flag != 0
    }

    /// Whether a panic that began inside this scope is unwinding it.
    pub(super) fn is_panicking(self) -> bool {
        std::thread::panicking() && !self.has(flag::BEGAN_PANICKING)
    }
}
