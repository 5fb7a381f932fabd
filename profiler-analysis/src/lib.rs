//! Reads logs, and computes the answers that `perfinfo` prints.
//!
//! A folder imports only from those to its left:
//!
//! ```text
//! input <- index <- stacks <- cause <- chart
//! symbols, stacks <- standstill <- locks, chart
//!         symbols <- cause
//!          index <- flow <- budget
//!          index <- compare, overhead, values
//! ```
//!
//! Nothing here prints. What the user should know besides an answer goes to the `log` crate.
//!
//! This crate serves `perfinfo` alone, which pins its exact version.
#![allow(
    missing_docs,
    reason = "only perfinfo uses this interface, and most names need no comment"
)]

pub mod budget;
pub mod cause;
pub mod chart;
pub mod compare;
pub mod dense;
mod error;
pub mod flow;
pub mod index;
pub mod input;
pub mod locks;
pub mod names;
pub mod overhead;
pub mod sorter;
pub mod stacks;
pub mod standstill;
pub mod symbols;
pub mod values;
pub mod words;

pub use error::{Error, Result};
