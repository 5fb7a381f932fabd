//! Everything between a recorded event and a counted call: the events, their replay into
//! statistics and [`Frame`]s, and the two log formats that hold frames.
//!
//! The `profiler` crate and `perfinfo` share this crate, so that they cannot drift apart. It has no
//! threads and no globals.
//!
//! A folder imports only from those to its left:
//!
//! ```text
//! model <- events <- replay <----------- flight
//! model <- text, compact <- format, read <-'
//!          text <- control
//! ```
//!
//! The log format is the stable interface. This Rust API serves those two crates, which pin its
//! exact version.
#![forbid(unsafe_code)]

mod compact;
pub mod control;
pub mod events;
pub mod flight;
pub mod folder;
mod format;
mod model;
#[cfg(feature = "read")]
pub mod read;
pub mod replay;
mod text;

pub use events::chunk;
pub use format::Format;
pub use model::*;
pub use text::{Encoder, Header, Text};
