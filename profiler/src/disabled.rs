//! The back end with the feature off: the signatures of `enabled`, doing nothing.
//!
//! Types keep their `Drop` and their auto traits, or code would compile here that fails there.
#![allow(missing_docs, reason = "public only for the macros")]

#[path = "disabled/span.rs"]
mod span;

use core::marker::PhantomData;

use crate::ScopeHandle;
use crate::value::ValueRef;

pub use profiler_macros::perf;
pub use span::{Span, SpanEntry, SpanParent};

type Text = &'static str;

pub(crate) mod for_attribute {
    use super::{EnabledSite, Site, Text};

    pub struct SitesByLabel;

    impl SitesByLabel {
        pub const fn new(_make: fn(Option<Text>, Option<Text>) -> Site) -> Self {
            Self
        }

        #[inline(always)]
        pub fn if_enabled(
            &'static self,
            _name: Option<Text>,
            _category: Option<Text>,
        ) -> Option<EnabledSite> {
            None
        }
    }
}

pub struct Site;

impl Site {
    pub const fn new(
        _name: Option<Text>,
        _category: Option<Text>,
        _module: Text,
        _file: Text,
        _line: u32,
        _function: fn() -> Text,
    ) -> Self {
        Self
    }

    pub const fn with_run_time_name(self, _expression: Text) -> Self {
        self
    }

    pub const fn with_suffix(self, _suffix: Text) -> Self {
        self
    }

    pub const fn of_field(self) -> Self {
        self
    }

    pub const fn of_lock(self) -> Self {
        self
    }

    #[inline(always)]
    pub fn if_enabled(&'static self) -> Option<EnabledSite> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct EnabledSite(());

impl EnabledSite {
    #[inline(always)]
    pub fn named(self, _name: &str) -> Option<Self> {
        None
    }

    #[inline(always)]
    pub fn under(self, ScopeHandle(Parent): ScopeHandle) -> Option<Self> {
        None
    }

    #[inline(always)]
    pub fn syncs(_site: Option<Self>) -> bool {
        false
    }

    #[inline(always)]
    pub fn value(self, _value: ValueRef<'_>) {}
}

pub struct Position;

impl Position {
    pub const fn new(_line: u32, _column: u32, _function: fn() -> Text, _has_sync: bool) -> Self {
        Self
    }

    #[inline(always)]
    pub fn end_block(&'static self, _braces_hold_a_block: bool) {}
}

pub(crate) struct Scope;

impl Scope {
    #[inline(always)]
    pub(crate) fn begin(_site: Option<EnabledSite>) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn plain(_site: &'static Site) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn needs_sync(&self) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn end(&self) {}
}

pub struct Block(PhantomData<*const ()>);

impl Block {
    #[inline(always)]
    pub fn begin(_site: Option<EnabledSite>, _position: &'static Position) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn plain(_site: &'static Site, _position: &'static Position) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub(crate) fn needs_sync(&self) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn lending_token(&self, _position: &Position) -> Option<u64> {
        None
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {}
}

pub struct LockWait(PhantomData<*const ()>);

impl LockWait {
    #[inline(always)]
    pub fn begin(_site: Option<(EnabledSite, u64)>) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn end<T>(self, result: T, _is_taken: impl FnOnce(&T) -> bool) -> T {
        result
    }
}

impl Drop for LockWait {
    #[inline(always)]
    fn drop(&mut self) {}
}

#[inline(always)]
pub(crate) fn count_allocation(_bytes: usize) {}

#[inline(always)]
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub struct SyncClosureLoan<'a>(PhantomData<&'a dyn Fn()>);

impl<'a> SyncClosureLoan<'a> {
    #[inline(always)]
    pub fn new(_token: Option<u64>, _sync_closure: &'a dyn Fn()) -> Self {
        Self(PhantomData)
    }
}

impl Drop for SyncClosureLoan<'_> {
    #[inline(always)]
    fn drop(&mut self) {}
}

#[inline(always)]
pub(crate) fn panicking() -> bool {
    false
}

pub struct TripCount(());

impl TripCount {
    #[inline(always)]
    pub fn new(_site: Option<EnabledSite>) -> Self {
        Self(())
    }

    #[inline(always)]
    pub fn count(&mut self) {}
}

impl Drop for TripCount {
    #[inline(always)]
    fn drop(&mut self) {}
}

#[inline(always)]
pub fn future<F: Future>(_site: Option<EnabledSite>, future: F) -> impl Future<Output = F::Output> {
    future
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parent;

#[inline(always)]
pub(crate) fn set_enabled(_enabled: bool) {}

#[inline(always)]
pub(crate) fn is_enabled() -> bool {
    false
}

#[inline(always)]
pub(crate) fn current() -> Parent {
    Parent
}

#[inline(always)]
pub(crate) fn keep() {}

#[inline(always)]
pub(crate) fn reset() {}

#[inline(always)]
pub(crate) fn set_collecting(_collecting: bool) {}

#[cfg(not(target_os = "none"))]
pub(crate) use with_std::*;

/// What bare-metal targets do without.
#[cfg(not(target_os = "none"))]
mod with_std {
    use std::fmt;
    use std::path::PathBuf;

    use crate::{Config, Error, ScopeStats, Snapshot};

    #[derive(Clone, Debug)]
    pub(crate) enum Distribution {}

    impl Distribution {
        pub(crate) fn calls(&self) -> u64 {
            match *self {}
        }

        pub(crate) fn untimed(&self) -> u64 {
            match *self {}
        }

        pub(crate) fn mean(&self) -> u64 {
            match *self {}
        }

        pub(crate) fn percentile(&self, _percent: f64) -> u64 {
            match *self {}
        }
    }

    pub(crate) fn write_table(f: &mut impl fmt::Write, _: &Snapshot, _rows: usize) -> fmt::Result {
        writeln!(f, "nothing recorded: built without the feature `profiler`")
    }

    #[inline(always)]
    pub(crate) fn flush() -> Result<(), Error> {
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn init(_config: Config) -> Result<(), Error> {
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn snapshot() -> Snapshot {
        Snapshot::default()
    }

    #[inline(always)]
    pub(crate) fn measure<R>(work: impl FnOnce() -> R) -> (R, Snapshot) {
        (work(), Snapshot::default())
    }

    pub(crate) fn best_fits<'a>(_typed: &str, _: &'a [ScopeStats]) -> Vec<&'a ScopeStats> {
        Vec::new()
    }

    #[inline(always)]
    pub(crate) fn log_path() -> Option<PathBuf> {
        None
    }
}
