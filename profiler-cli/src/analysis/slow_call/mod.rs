//! Finding the slowest calls of a scope, and the cause of each. `perfinfo slowest` and the report
//! both get their answers here.
//!
//! ```text
//! nesting, ranking                 which calls are slow, and which one is typical
//! gather, subtree, caller_values   what each of those calls holds
//! comparison                       a slow call beside the typical one, line by line
//! cause, reason, holder            where the extra time went, and why
//! sentence                         the same in words
//! ```

mod caller_values;
pub(crate) mod cause;
pub(crate) mod comparison;
pub(crate) mod gather;
pub(crate) mod holder;
pub(crate) mod nesting;
pub(crate) mod ranking;
pub(crate) mod reason;
pub(crate) mod sentence;
pub(crate) mod subtree;
