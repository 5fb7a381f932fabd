//! Finding the slowest calls of a scope, and the cause of each.

pub(crate) mod comparison;
pub(crate) mod ranking;
pub(crate) mod subtree;
