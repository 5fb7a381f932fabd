//! Chooses what the pictures show.
//!
//! The [index](crate::index) has each name's figures, its longest and shortest calls, and what is
//! usual on each path. `ending` adds the scopes that never ended, and `series` chooses the names that
//! get a line or a lane. That is all that the cost chart needs.
//!
//! A timeline takes a second pass (`thinning`), which turns scopes into *segments*, the boxes that
//! are drawn. A long log has too many, so only those on a `shortlist` are drawn one by one. The
//! rest are *thinned out*: merged into `cells`, which show only where something ran. The
//! `plan` names the calls that must not be thinned out. `verdicts` explains those of the report.

pub mod cells;
pub mod ending;
pub mod plan;
mod run_long;
pub mod series;
pub mod shortlist;
pub mod thinning;
pub mod verdicts;
