//! Finding the slowest calls of a scope, and the cause of each. `perfinfo slowest` and the report
//! both get their answers here.
//!
//! | step | modules | result |
//! | --- | --- | --- |
//! | 1. Rank the calls of a name. | `nesting`, `ranking`, `workers` | The slowest calls, and the typical one. |
//! | 2. Read what each of them holds. | `gather`, `subtree`, `tie`, `call_values`, `caller_values` | A *subtree*: sums for each path below the call. |
//! | 3. Set a slow call beside the typical one. | `comparison` | *Lines*: the rows of the table that `slowest` prints. |
//! | 4. Find where the extra time went, and why. | `cause`, `reason`, `holder` | *Findings*: each has a place, and its time divided among reasons. |
//! | 5. Put it in words. | `sentence` | One sentence for each finding. |

pub mod call_values;
mod caller_values;
pub mod cause;
pub mod comparison;
pub mod condition;
pub mod gather;
pub mod holder;
pub mod nesting;
pub mod ranking;
pub mod reason;
mod scope_key;
pub mod sentence;
pub mod subtree;
pub mod workers;

use cause::Cause;
use comparison::Comparison;
use holder::Wait;
use sentence::Namer;
use subtree::Subtree;

/// A call that has been compared with the typical call of its name.
pub struct SlowCall {
    pub tree: Subtree,
    /// `None` if it was no slower than the typical call.
    pub cause: Option<Cause>,
}

impl SlowCall {
    /// Both subtrees must have been [gathered](gather::gather).
    pub fn new(tree: Subtree, typical: &Subtree) -> Self {
        Self { cause: Cause::of(&Comparison::new(&tree, typical)), tree }
    }

    /// The waits whose holders the cause names, for [`check_holders`](holder::check_holders).
    pub fn waits(&mut self) -> impl Iterator<Item = &mut Wait> {
        let findings = self.cause.iter_mut().flat_map(|cause| &mut cause.findings);
        findings.filter_map(|finding| finding.contention.as_mut()?.longest.as_mut())
    }

    /// The cause in words, the main finding first. Empty if there is no cause.
    pub fn sentences(&self, name: Namer<'_>) -> Vec<String> {
        let findings = self.cause.iter().flat_map(|cause| &cause.findings);
        findings.map(|finding| finding.sentence(name)).collect()
    }
}
