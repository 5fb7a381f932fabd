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

use cause::Cause;
use comparison::Comparison;
use holder::Wait;
use sentence::Namer;
use subtree::Subtree;

/// A call that has been compared with the typical call of its name.
pub(crate) struct SlowCall {
    pub(crate) tree: Subtree,
    /// `None` if it was no slower than the typical call.
    pub(crate) cause: Option<Cause>,
}

impl SlowCall {
    /// Both subtrees must have been [gathered](gather::gather).
    pub(crate) fn new(tree: Subtree, typical: &Subtree) -> Self {
        Self { cause: Cause::of(&Comparison::new(&tree, typical)), tree }
    }

    /// The waits whose holders the cause names, for [`check_holders`](holder::check_holders).
    pub(crate) fn waits(&mut self) -> impl Iterator<Item = &mut Wait> {
        let findings = self.cause.iter_mut().flat_map(|cause| &mut cause.findings);
        findings.filter_map(|finding| finding.contention.as_mut()?.longest.as_mut())
    }

    /// The cause in words, the main finding first. Empty if there is no cause.
    pub(crate) fn sentences(&self, name: Namer<'_>) -> Vec<String> {
        let findings = self.cause.iter().flat_map(|cause| &cause.findings);
        findings.map(|finding| finding.sentence(name)).collect()
    }
}
