//! Finding the slowest calls, and the cause of each. `perfinfo slowest` and the report both get their
//! answers here.
//!
//! | step | modules | result |
//! | --- | --- | --- |
//! | 1. Choose the calls. | `ranking`, `of_name`, `stalls`, `victims`, `latency`, `condition` | The slowest calls, each with a typical one. |
//! | 2. Read what each of them holds. | `gather`, `subtree`, `call_values`, `caller_values`, `awaits`, `hold` | A *subtree*: sums for each path below the call. |
//! | 3. Set a slow call beside the typical one. | `comparison` | *Lines*: the rows of the table that `slowest` prints. |
//! | 4. Find where the extra time went, and why. | `finding`, `reason`, `holder`, `stall_site` | *Findings*: each has a place, and its time divided among reasons. |
//! | 5. Put it in words. | `sentence` | One sentence for each finding. |
//!
//! `explain` takes steps 2 to 4, and `slowest` all of them for the command.

mod awaits;
pub mod call_values;
mod caller_values;
pub mod comparison;
pub mod condition;
pub mod explain;
pub mod finding;
pub(crate) mod gather;
pub mod hold;
pub mod holder;
pub mod latency;
mod of_name;
pub mod question;
pub mod ranking;
pub mod reason;
pub mod sentence;
pub mod slowest;
mod stall_site;
mod stalls;
pub mod subtree;
pub mod victims;
