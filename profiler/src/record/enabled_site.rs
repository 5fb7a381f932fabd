//! What a macro holds once its site may record, and how it records values, which need no guard.

use std::fmt::Display;

use profiler_log::Number;
use profiler_log::events::TextEvent;

use super::formatted::Formatted;
use super::site;
use super::thread::THREAD;
use crate::sys;
use crate::transport::Parent;
use crate::transport::registry::SiteKey;
use crate::value::ValueRef;
use crate::{ScopeHandle, runtime};

/// A bit above the 16 of the key. It is set if the site's scopes must take the slow path.
const SLOW_PATH: u32 = 1 << 16;

/// Proof that a site passed the switch and the filters, with the options evaluated so far.
///
/// Every macro first asks its [`Site`](super::Site) for one, and evaluates its options only if it
/// gets one. Wherever an `Option` of it is `None`, nothing is recorded.
#[derive(Clone, Copy)]
pub struct EnabledSite {
    /// The key of the site, and perhaps [`SLOW_PATH`].
    state: u32,
    pub(super) parent: Parent,
}

impl EnabledSite {
    /// The number that a registered site keeps, and passes to [`Self::new`]. It is never 0.
    pub(super) fn state(site: SiteKey, allows_fast_path: bool) -> u32 {
        u32::from(site) | if allows_fast_path { 0 } else { SLOW_PATH }
    }

    #[inline(always)]
    pub(super) fn new(state: u32) -> Self {
        Self { state, parent: Parent { id: 0, path: 0, measurement: 0 } }
    }

    #[inline(always)]
    pub(super) fn key(self) -> SiteKey {
        self.state as SiteKey
    }

    #[inline(always)]
    pub(super) fn allows_fast_path(self) -> bool {
        self.state < SLOW_PATH && self.parent.id == 0 && self.parent.measurement == 0
    }

    /// Applies `dynamic = name`. `None` if the filters leave that name out.
    #[inline]
    pub fn named(self, name: &str) -> Option<Self> {
        let site = site::with_name(self.key(), name)?;
        Some(Self { state: Self::state(site, self.state < SLOW_PATH), ..self })
    }

    /// Applies `parent =`. It never fails, but has the shape of [`Self::named`] for the macros.
    #[inline(always)]
    pub fn under(self, ScopeHandle(parent): ScopeHandle) -> Option<Self> {
        Some(Self { parent, ..self })
    }

    /// Whether the scope's `sync` closure is to run, and so has to be made.
    #[inline]
    pub fn syncs(site: Option<Self>) -> bool {
        site.is_some() && runtime::syncs()
    }

    /// Records a value in the thread's innermost open scope.
    pub fn value(self, value: ValueRef<'_>) {
        match (value, number_or_text(&value)) {
            (ValueRef::Text(text), _) => self.text(text),
            (_, Ok(number)) => self.number(number),
            // The user's formatter runs outside the session, so that it can record scopes itself.
            (_, Err(text)) => self.text(Formatted::new(text).as_str()),
        }
    }

    #[inline]
    pub(super) fn number(self, number: Number) {
        sys::local(&THREAD)
            .with(|thread| thread.in_session(|s| s.value(thread, self.key(), number)));
    }

    pub(super) fn text(self, text: &str) {
        let event = TextEvent::new(self.key(), text);
        sys::local(&THREAD).with(|thread| thread.in_session(|s| s.text(thread, event)));
    }
}

#[inline]
pub(super) fn number_or_text<'a>(value: &'a ValueRef<'_>) -> Result<Number, &'a dyn Display> {
    Ok(match *value {
        ValueRef::Signed(value) => Number::Int(value),
        ValueRef::Unsigned(value) => value.try_into().map_or(Number::Huge(value), Number::Int),
        ValueRef::F32(value) => Number::F32(value.to_bits()),
        ValueRef::F64(value) => Number::F64(value.to_bits()),
        ValueRef::Bool(value) => Number::Bool(value),
        ValueRef::Text(ref text) => return Err(text),
        ValueRef::Shown(text) => return Err(text),
    })
}

/// A loop's trip count, recorded when dropped.
pub struct TripCount {
    site: Option<EnabledSite>,
    count: u64,
}

impl TripCount {
    #[inline(always)]
    pub fn new(site: Option<EnabledSite>) -> Self {
        Self { site, count: 0 }
    }

    #[inline(always)]
    pub fn count(&mut self) {
        self.count = self.count.wrapping_add(1);
    }
}

impl Drop for TripCount {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(site) = self.site {
            site.value(ValueRef::Unsigned(self.count.into()));
        }
    }
}
