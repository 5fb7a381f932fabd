//! Turns the addresses of a [`Backtrace`](profiler_log::Backtrace) into functions and lines.

mod files;
mod resolver;
mod sightings;
mod whereabouts;

pub use resolver::Symbols;
pub(crate) use sightings::Sightings;
pub use sightings::StallSite;
pub use whereabouts::{StackFields, Whereabouts};
