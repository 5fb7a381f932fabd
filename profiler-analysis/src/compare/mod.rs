//! Compares an old build's runs with a new one's: by time and allocations, or by their [`values`].
//!
//! Throughout, an array of two holds the old item and then the new one. An index into such an array
//! is called a *side*.
//!
//! `sides` reads the runs into `calls`. `shift` estimates a change with its range, `verdict` decides
//! what to make of it, and `difference` does that for every scope.

mod allocations;
mod calls;
mod difference;
mod ending;
mod shift;
mod sides;
#[cfg(test)]
mod simulation;
pub mod values;
mod verdict;

pub use allocations::AllocationChange;
pub use calls::Stat;
pub use difference::{Difference, ScopeChange};
pub use sides::Sides;
pub use verdict::{Doubt, Gate, Risk, Ruling};
