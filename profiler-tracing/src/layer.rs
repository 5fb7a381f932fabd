//! The layer. The subscriber below it gives spans their ids, and counts their handles.
//!
//! The host's log must be as it is without the layer. So beyond the [host's level](host_level) the
//! layer lets only spans through, and keeps those out of the way of the host's own.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use profiler::__private::Span;
use tracing_core::dispatcher::WeakDispatch;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Interest, Level, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layered};

use crate::callsite::is_real_span;
use crate::host_level;
use crate::spans::Spans;
use crate::table::{self, Slot};

/// The levels, from the least verbose.
const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
/// The host's level is not known.
const UNKNOWN: usize = usize::MAX;

// The values of `Slot::standing`.
/// The host would have made the span without us.
const HOSTS: u8 = 0;
/// It is made only for us, and has been inside one of the host's.
const OURS_INSIDE: u8 = 1;
/// It is made only for us, and the host's log can reach no span through it.
const OURS_ALONE: u8 = 2;

pub(crate) struct Layer {
    spans: Spans,
    dispatch: OnceLock<WeakDispatch>,
    /// How many of the [`LEVELS`] the host wants, or [`UNKNOWN`].
    host_levels: AtomicUsize,
}

impl Layer {
    pub(crate) fn new() -> Self {
        Self { spans: Spans::new(0), dispatch: OnceLock::new(), host_levels: UNKNOWN.into() }
    }

    fn dispatch(&self) -> Option<Dispatch> {
        self.dispatch.get()?.upgrade()
    }

    fn is_inside_hosts(&self) -> bool {
        self.spans.current().is_some_and(|current| leads_to_hosts(current.slot))
    }

    /// Whether a span that is being entered is only ours, and would cover one of the host's.
    fn would_cover(&self, slot: &Slot) -> bool {
        if !leads_to_hosts(slot) && self.is_inside_hosts() {
            slot.standing.store(OURS_INSIDE, Relaxed);
        }
        slot.standing.load(Relaxed) == OURS_INSIDE
    }

    fn is_beyond_host(&self, metadata: &Metadata<'_>) -> bool {
        LEVELS.get(self.host_levels.load(Relaxed)).is_some_and(|first| metadata.level() >= first)
    }
}

fn leads_to_hosts(slot: &Slot) -> bool {
    slot.standing.load(Relaxed) != OURS_ALONE
}

impl<S: Subscriber> tracing_subscriber::Layer<S> for Layer {
    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        // Inside another layer, this one could have neighbours that it cannot detect, or be called
        // under a lock.
        if dispatch.is::<Layered<Option<Self>, S>>() {
            let _ = self.dispatch.set(dispatch.downgrade());
        }
    }

    /// `tracing` calls this whenever a filter may have changed, before it registers callsites anew.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        let level = self.dispatch().and_then(|dispatch| host_level::find::<S>(&dispatch));
        let count = level.map(|level| LEVELS.iter().filter(|&&it| it <= level).count());
        self.host_levels.store(count.unwrap_or(UNKNOWN), Relaxed);
        None
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match host_level::answer::<S>(metadata, || self.dispatch()) {
            Some(interest) => interest,
            // A layer's filter remembers that it refused a check, and then hides the next event for
            // which it is not asked. Checks cannot be held back here, so it is asked for all.
            None if self.host_levels.load(Relaxed) == UNKNOWN => Interest::sometimes(),
            None if !self.is_beyond_host(metadata) => Interest::always(),
            None if is_real_span(metadata) => Interest::sometimes(),
            None => Interest::never(),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        !self.is_beyond_host(metadata) || is_real_span(metadata) && Span::is_wanted()
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        let take_slot = |_| table::take(self.spans.key(id.into_u64()));
        let Some(slot) = self.spans.open(attributes, take_slot) else { return };
        let is_inside = || match attributes.parent() {
            Some(parent) => self.spans.slot(parent).is_none_or(leads_to_hosts),
            None => attributes.is_contextual() && self.is_inside_hosts(),
        };
        let standing = match self.is_beyond_host(attributes.metadata()) {
            false => HOSTS,
            true if is_inside() => OURS_INSIDE,
            true => OURS_ALONE,
        };
        slot.standing.store(standing, Relaxed);
        slot.handles.store(0, Relaxed);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        self.spans.record(id, values);
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        // The host's own span must stay `Span::current()`, for its fields and the tasks it spawns.
        if self.spans.slot(id).is_some_and(|slot| self.would_cover(slot)) {
            let dispatch = self.dispatch();
            if let Some(registry) = dispatch.as_ref().and_then(Dispatch::downcast_ref::<Registry>) {
                registry.exit(id);
            }
        }
        self.spans.enter(id);
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        self.spans.exit(id);
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if let Some(slot) = self.spans.slot(&id) {
            Spans::close(slot);
        }
    }
}
