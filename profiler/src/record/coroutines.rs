//! Notices the scopes of C and C++ that a coroutine has suspended, and ends them as cut short.
//!
//! Nobody tells us of a switch. But each such scope knows its stack frame, and one whose frame is on
//! the thread's own stack cannot be suspended. Any other is taken to be suspended once the thread
//! records in a frame far from it, or once another thread has recorded in its frame.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::open_scope::{Caller, OpenScope};
use super::thread::{PerThread, unrecorded};
use crate::sys;
use crate::transport::Ending;
use crate::transport::registry::mix;

/// Stands for the frame of a C++20 coroutine. That is on the heap, and nothing tells whether the
/// coroutine is running. So it is far from every stack.
pub(super) const ON_THE_HEAP: usize = Caller::FOREIGN;
/// Frames further apart than this are taken to be on two stacks. A stack can hardly be smaller,
/// because the process's first scope alone needs 18 KiB.
const NEAR_BYTES: usize = 24 << 10;

const VISIT_BITS: u32 = 12;
/// The thread that last recorded in each page of a coroutine's stack. Half of an entry is a hash of the
/// page, and half one of the thread.
static VISITS: [AtomicU64; 1 << VISIT_BITS] = [const { AtomicU64::new(0) }; 1 << VISIT_BITS];

/// The addresses of the stack that a thread was started with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct OwnStack {
    start: usize,
    bytes: usize,
}

impl OwnStack {
    pub(super) const UNKNOWN: Self = Self { start: 0, bytes: 0 };

    #[inline(always)]
    pub(super) fn holds(self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.bytes
    }
}

impl PerThread {
    /// Where the system does not tell, the stack is all addresses. `None` if the profiler is at work.
    pub(super) fn find_own_stack(&self) -> Option<OwnStack> {
        if self.own_stack.get() == OwnStack::UNKNOWN {
            let stack = unrecorded(sys::own_stack)?.unwrap_or(0..usize::MAX);
            self.own_stack.set(OwnStack { start: stack.start, bytes: stack.len() });
        }
        Some(self.own_stack.get())
    }

    /// Call it before anything is recorded in `frame`.
    #[inline(always)]
    pub(super) fn cut_suspended(&self, frame: usize) {
        let own = self.own_stack.get();
        let top = self.shallow_top().map_or(frame, |top| top.caller.stack_pointer);
        if !(own.holds(frame) && own.holds(top)) {
            self.cut_suspended_slowly(frame);
        }
    }

    #[cold]
    #[inline(never)]
    fn cut_suspended_slowly(&self, frame: usize) {
        let Some(own) = self.find_own_stack() else { return };
        let is_suspended = |open: &OpenScope| {
            let began_in = open.caller.stack_pointer;
            open.caller.is_foreign()
                && !own.holds(began_in)
                && (began_in.abs_diff(frame) > NEAR_BYTES || self.has_moved_away(began_in))
        };
        while let Some(open) = self.top().filter(is_suspended) {
            if !self.end_with(open.plain_token(), Ending::CUT_SHORT) {
                break;
            }
        }
        let (slot, visit) = self.visit(frame);
        if !own.holds(frame) && frame != ON_THE_HEAP && slot.load(Relaxed) != visit {
            slot.store(visit, Relaxed);
        }
    }

    fn top(&self) -> Option<OpenScope> {
        let deep = || self.in_session(|session| session.stack(self).next_back())?;
        (self.depth.get() > 0).then(|| self.shallow_top().or_else(deep))?
    }

    /// Whatever hands a coroutine to another thread also orders the accesses to its entry.
    fn has_moved_away(&self, frame: usize) -> bool {
        let (slot, ours) = self.visit(frame);
        let last = slot.load(Relaxed);
        last != ours && last >> 32 == ours >> 32
    }

    /// The place of `frame` in [`VISITS`], and this thread's entry for it.
    fn visit(&self, frame: usize) -> (&'static AtomicU64, u64) {
        let page = mix(1, frame as u64 >> 12);
        let thread = mix(0, std::ptr::from_ref(self).addr() as u64);
        (&VISITS[(page >> (64 - VISIT_BITS)) as usize], page >> 32 << 32 | thread >> 32)
    }
}
