//! Notes in the log when a hypervisor has taken time from the machine's CPUs.
//!
//! Without `CONFIG_PARAVIRT_TIME_ACCOUNTING` that time is in the CPU clock of whichever thread was
//! running, and so passes for its work. The kernel tells it only by CPU, in hundredths of a second,
//! and does not tell whether it has that option. So no state is corrected, and `perfinfo` only warns.

use profiler_log::{Note, Stolen};

use super::output::Output;
use crate::sys::{self, Sampler};

/// The kernel adds stolen time to its totals at the CPU's next tick, which can be this much later.
const LAG_NS: u64 = 10_000_000;

#[derive(Default)]
pub(super) struct StolenTime {
    /// The kernel's total for each CPU, as read at `read_ns`.
    totals_ns: Vec<u64>,
    read_ns: u64,
    /// Whether any thread has recorded since then.
    pub(super) has_events: bool,
}

impl StolenTime {
    /// Notes what was stolen since the previous call, unless no scope ran meanwhile.
    pub(super) fn check(&mut self, is_in_scope: bool, sampler: &Sampler, output: &mut Output) {
        let (totals_ns, now_ns) = (sampler.stolen_by_cpu(), sys::monotonic_ns());
        // A thread is on one CPU at a time, so the sum over many would overstate what it lost.
        let grown =
            totals_ns.iter().zip(&self.totals_ns).map(|(now, old)| now.saturating_sub(*old));
        // When a CPU goes on or off line, the others change their places.
        let ns = grown.max().filter(|_| totals_ns.len() == self.totals_ns.len()).unwrap_or(0);
        if ns > 0 && (self.has_events || is_in_scope) {
            let since_ns = self.read_ns.saturating_sub(LAG_NS);
            output.note(&Note::Stolen(Stolen { ns, since_ns }), now_ns);
        }
        *self = Self { totals_ns, read_ns: now_ns, has_events: is_in_scope };
    }
}
