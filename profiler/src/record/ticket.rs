//! Tickets, and the values and trip counts that are recorded without a guard.

use std::fmt::Display;

use profiler_log::Number;
use profiler_log::events::TextEvent;

use super::formatted::Formatted;
use super::site;
use super::thread::THREAD;
use crate::number::Bits;
use crate::sys;
use crate::transport::Parent;
use crate::transport::registry::SiteKey;
use crate::{ScopeHandle, runtime};

/// Set above the key for a site whose scopes must take the slow path.
const SLOW_PATH: u32 = 1 << 16;

/// Proof that a site passed the switch and the filters, with the options evaluated so far.
///
/// Every macro first asks its site for one, and evaluates its options only if it gets it. `None` in
/// its place means that nothing is to be recorded.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// The key of the site, and perhaps [`SLOW_PATH`].
    state: u32,
    pub(super) parent: Parent,
}

impl Ticket {
    /// What a site keeps in order to make tickets; never 0.
    pub(super) fn state(site: SiteKey, allows_fast_path: bool) -> u32 {
        u32::from(site) | if allows_fast_path { 0 } else { SLOW_PATH }
    }

    #[inline(always)]
    pub(super) fn new(state: u32) -> Self {
        Self { state, parent: Parent { id: 0, path: 0 } }
    }

    #[inline(always)]
    pub(super) fn site(self) -> SiteKey {
        self.state as SiteKey
    }

    #[inline(always)]
    pub(super) fn allows_fast_path(self) -> bool {
        self.state < SLOW_PATH && self.parent.id == 0
    }

    #[inline]
    pub fn named(self, name: &str) -> Option<Self> {
        let site = site::with_name(self.site(), name)?;
        Some(Self { state: Self::state(site, self.state < SLOW_PATH), ..self })
    }

    #[inline(always)]
    pub fn under(self, ScopeHandle(parent): ScopeHandle) -> Option<Self> {
        Some(Self { parent, ..self })
    }

    #[inline]
    pub fn syncs(ticket: Option<Self>) -> bool {
        ticket.is_some() && runtime::syncs()
    }

    pub fn value(self, bits: Bits<'_>) {
        match (bits, number_or_text(&bits)) {
            (Bits::Text(text), _) => self.text(text),
            (_, Ok(number)) => self.number(number),
            // The user's formatter runs outside the session, so that it can record scopes itself.
            (_, Err(text)) => self.text(Formatted::new(text).as_str()),
        }
    }

    #[inline]
    pub(super) fn number(self, number: Number) {
        sys::local(&THREAD)
            .with(|thread| thread.in_session(|s| s.value(thread, self.site(), number)));
    }

    pub(super) fn text(self, text: &str) {
        let event = TextEvent::new(self.site(), text);
        sys::local(&THREAD).with(|thread| thread.in_session(|s| s.text(thread, event)));
    }
}

#[inline]
pub(super) fn number_or_text<'a>(bits: &'a Bits<'_>) -> Result<Number, &'a dyn Display> {
    Ok(match *bits {
        Bits::Signed(value) => Number::Int(value),
        Bits::Unsigned(value) => value.try_into().map_or(Number::Huge(value), Number::Int),
        Bits::F32(value) => Number::F32(value.to_bits()),
        Bits::F64(value) => Number::F64(value.to_bits()),
        Bits::Bool(value) => Number::Bool(value),
        Bits::Text(ref text) => return Err(text),
        Bits::Shown(text) => return Err(text),
    })
}

/// A loop's trip count, recorded when dropped.
pub struct Trips {
    ticket: Option<Ticket>,
    count: u64,
}

impl Trips {
    #[inline(always)]
    pub fn new(ticket: Option<Ticket>) -> Self {
        Self { ticket, count: 0 }
    }

    #[inline(always)]
    pub fn count(&mut self) {
        self.count = self.count.wrapping_add(1);
    }
}

impl Drop for Trips {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            ticket.value(Bits::Unsigned(self.count.into()));
        }
    }
}
