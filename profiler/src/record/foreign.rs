//! Scopes of C and C++. They are ordinary scopes and blocks, but their sites are made at run time,
//! and a coroutine can take their guards to another thread.

use profiler_log::names::without_signature;

use super::coroutines::ON_THE_HEAP;
use super::open_scope::{Caller, NO_SCOPE};
use super::thread::THREAD;
use super::{EnabledSite, Position, Site, block, scope};
use crate::value::ValueRef;
use crate::{runtime, sys};

/// What a site is made from.
pub(crate) struct Source<'a> {
    /// `None` if each call brings a name.
    pub(crate) name: Option<&'a str>,
    /// Without one, it is the function's outermost namespace or class.
    pub(crate) category: Option<&'a str>,
    pub(crate) signature: &'a str,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
    pub(crate) is_block: bool,
    /// If it may be in a C++20 coroutine: the addresses of its first guard, and of that call's frame.
    pub(crate) guard_and_frame: Option<(usize, usize)>,
}

/// One macro call in C or C++, or one domain of ITT.
pub(crate) struct ForeignSite {
    site: Site,
    position: Position,
    is_block: bool,
    pub(crate) has_run_time_name: bool,
    is_on_the_heap: bool,
}

/// The guard of a scope of C or C++. `profiler.h` calls it `profiler_scope`.
#[repr(C)]
#[derive(Default)]
pub struct ForeignScope {
    token: u64,
    /// The number of the thread, on which alone the token has a meaning.
    thread: u64,
    frame: usize,
}

impl ForeignSite {
    /// The site has copies of the texts, because their library may be unloaded. It is never freed.
    /// The caller must be `unrecorded`, and have called [`Self::prepare_thread`].
    pub(crate) fn new(source: &Source<'_>) -> &'static Self {
        let copy = |text: &str| &*String::from(text).leak();
        // Filters go by a path, as they do for a module. C has a bare name in place of a signature.
        let path = copy(&without_signature(source.signature));
        let outermost = path.split_once("::").map_or("global", |(outermost, _)| outermost);
        let (name, category) = (source.name.map(copy), source.category.map_or(outermost, copy));
        let site = Site::new(name, Some(category), path, copy(source.file), source.line, || "");
        let own = sys::local(&THREAD).own_stack.get();
        Box::leak(Box::new(Self {
            site: if name.is_some() { site } else { site.with_run_time_name("") },
            position: Position::foreign(source.line, source.signature),
            is_block: source.is_block,
            has_run_time_name: name.is_none(),
            is_on_the_heap: source
                .guard_and_frame
                .is_some_and(|(guard, frame)| own.holds(frame) && !own.holds(guard)),
        }))
    }

    pub(crate) fn prepare_thread() {
        sys::local(&THREAD).find_own_stack();
    }

    /// Whether this thread has nothing to record and nothing to end.
    #[inline(always)]
    pub(crate) fn is_idle() -> bool {
        !runtime::may_be_enabled() && sys::local(&THREAD).depth.get() == 0
    }

    /// Begins a scope in the stack frame at `frame`. `name` applies a run-time name, if it has one.
    #[inline(always)]
    pub(crate) fn begin(
        &'static self,
        guard: &mut ForeignScope,
        frame: usize,
        name: impl FnOnce(EnabledSite) -> Option<EnabledSite>,
    ) {
        let thread = sys::local(&THREAD);
        thread.cut_suspended(frame);
        guard.frame = if self.is_on_the_heap { ON_THE_HEAP } else { frame | Caller::FOREIGN };
        let block = self.is_block.then_some(&self.position);
        let caller = Caller { stack_pointer: guard.frame, block };
        guard.token = if self.has_run_time_name {
            let token = self.site.if_enabled().and_then(name).map(|it| scope::begin(it, caller));
            token.filter(|it| *it != NO_SCOPE).unwrap_or_else(|| block::skip(&thread, caller))
        } else if scope::needs_begin(&self.site) {
            scope::begin_plain(&thread, &self.site, caller, block::skip)
        } else {
            block::skip(&thread, caller)
        };
        guard.thread = thread.number.get();
    }

    /// What a `PERF_BLOCK_END` at this site does.
    #[inline(always)]
    pub(crate) fn end_block(&self, frame: usize) {
        sys::local(&THREAD).cut_suspended(frame);
        block::end_innermost_block(&self.position, frame | Caller::FOREIGN);
    }

    /// Records a value in the innermost scope that is not suspended.
    pub(crate) fn value(
        &'static self,
        name: impl FnOnce(EnabledSite) -> Option<EnabledSite>,
        value: ValueRef<'_>,
    ) {
        sys::local(&THREAD).cut_suspended(sys::stack_pointer());
        let site = self.site.if_enabled();
        if let Some(site) = if self.has_run_time_name { site.and_then(name) } else { site } {
            site.value(value);
        }
    }
}

impl ForeignScope {
    /// Ends the scope, if it is still open on this thread.
    #[inline(always)]
    pub(crate) fn end(&mut self) {
        let token = std::mem::replace(&mut self.token, NO_SCOPE);
        if token == NO_SCOPE {
            return;
        }
        let thread = sys::local(&THREAD);
        if !thread.own_stack.get().holds(self.frame) {
            thread.cut_suspended(self.frame);
        }
        // After a `PERF_BLOCK_END` there is usually nothing left to do.
        let is_gone = thread.has_ended(token) && thread.scopeless_blocks.is_empty();
        if self.thread == thread.number.get() && !is_gone {
            block::drop_block(token);
        }
    }
}

/// Has the writer print a warning, unless the profiler is switched off.
pub(crate) fn warn(warning: &str) {
    if runtime::may_be_enabled() {
        sys::local(&THREAD).in_session(|session| session.warn(warning.to_owned()));
    }
}
