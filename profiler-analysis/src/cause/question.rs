//! What the user asks of `slowest`, and the calls that are chosen for it.

use profiler_log::Distribution;

use super::condition::Condition;
use crate::index::call::Clock;

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// A name as the user typed it. Without one, the stalls of all names are meant.
    pub name: Option<String>,
    /// How many calls to show; at least 1.
    pub top: usize,
    pub clock: Clock,
    pub conditions: Vec<Condition>,
    /// The moment of `--near`, from the start of the log.
    pub near_ns: Option<u64>,
}

/// What is to be said of the calls as a whole.
#[derive(Debug, Default)]
pub struct Overview {
    /// The times of the calls that the first line sums up. Empty without a name.
    pub times: Distribution,
    /// Whether each call's place among all calls is known. Folded calls have no order.
    pub is_numbered: bool,
    /// They say that the worst is not, or may not be, among the calls shown, and so come first.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Notes that do not bear on the calls that are shown. Only JSON has them.
    pub asides: Vec<String>,
}
