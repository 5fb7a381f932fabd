//! Records the spans of [`tracing`](https://docs.rs/tracing) as scopes of [`profiler`], so that
//! code that you did not instrument shows in the same log as your own.
//!
//! A span is one call with a busy and a wall time, however often and wherever it is entered. Its
//! fields become values, and its target is its category and module. Events are not recorded.
//!
//! Add [`layer`] to the program's subscriber, or call [`init`] if it has none. Both do nothing
//! unless the feature `profiler` of the crate `profiler` is on.
//! `docs/reference/tracing.md` has the details.
#![forbid(unsafe_code)]

mod callsite;
mod entered;
mod fields;
mod host_level;
mod layer;
mod names;
mod spans;
mod subscriber;
mod table;
mod to_log;

use profiler::__private::{Span, uncounted};
use tracing_core::dispatcher::{self, Dispatch, SetGlobalDefaultError};

/// A layer that records every span that reaches it, and leaves the log of the other layers as it
/// is. Add it last.
///
/// ```
/// use tracing_subscriber::filter::LevelFilter;
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry()
///     .with(tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO))
///     .with(profiler_tracing::layer())
///     .init();
/// ```
pub fn layer<S: tracing_core::Subscriber>() -> impl tracing_subscriber::Layer<S> + Send + Sync {
    // With the feature off this is `None`, the only layer that neither enables nor disables any
    // callsite.
    Span::CAN_RECORD.then(layer::Layer::new)
}

/// Installs a subscriber that records every span. It is faster than [`layer`]. What `tracing`
/// passed to the crate `log` without a subscriber still goes there.
///
/// ```
/// profiler_tracing::init()?;
/// let _span = tracing::info_span!("load", file = "map.bin").entered();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the program already has a global subscriber. With the feature off it installs nothing, and
/// succeeds.
pub fn init() -> Result<(), SetGlobalDefaultError> {
    match Span::CAN_RECORD {
        true => uncounted(|| {
            dispatcher::set_global_default(Dispatch::new(subscriber::Subscriber::new()))
        }),
        false => Ok(()),
    }
}
