//! Decides, period by period, which sites are counted and how many of their calls are samples.

use std::sync::atomic::Ordering::Relaxed;

use profiler_log::Note;
use profiler_log::events::SiteKey;
use profiler_log::replay::{Costs, Replay};

use super::context::Context;
use super::overhead::{Account, Period};
use super::plan::Plan;
use crate::runtime::Settings;
use crate::sys::{self, Clock};
use crate::transport::registry::SITES;
use crate::transport::{CallCounter, Counts, Pressure, Transport};

/// The length of a period, while any site is counted.
pub(super) const PERIOD_NS: u64 = 20_000_000;
/// A period ends early once threads have used up their allowance, but it lasts at least this long.
const SHORTEST_PERIOD_NS: u64 = 1_000_000;
/// No site is timed again until the writer has kept up for this long.
const CALM_NS: u64 = 20_000_000;
/// Until then, no more than this share of a counted site's calls are samples.
const SHARE_WHEN_BEHIND: f64 = 1.0 / 128.0;
/// How often the costs are measured. They change with the processor's speed.
const MEASURING_INTERVAL_NS: u64 = 200_000_000;
/// With a limit on depth, counting takes the slow path and costs about this many times as much.
const COUNTING_ON_THE_STACK: f64 = 10.0;
/// Without credit, threads may still time this many times the planned calls, and this many more.
const PLANS_IN_ALLOWANCE: f64 = 2.0;
const LEAST_ALLOWANCE: f64 = 256.0;
/// The log is told this often what the profiler has cost.
const OVERHEAD_INTERVAL_NS: u64 = 5_000_000_000;

pub(super) struct Governor {
    settings: &'static Settings,
    transport: &'static Transport,
    clock: Clock,
    plan: Plan,
    /// `Some` while there is a budget.
    account: Option<Account>,
    /// When the current period began.
    since_ns: u64,
    /// When the writer was last seen to be behind.
    pressed_ns: u64,
    measure_at_ns: u64,
    reported_ns: u64,
}

impl Governor {
    pub(super) fn new(
        settings: &'static Settings,
        transport: &'static Transport,
        clock: Clock,
        now_ns: u64,
    ) -> Self {
        let account = settings.live().budget().map(|_| Account::new(transport));
        let (plan, pressed_ns, measure_at_ns) = Default::default();
        Self {
            settings,
            transport,
            clock,
            plan,
            account,
            since_ns: now_ns,
            pressed_ns,
            measure_at_ns,
            reported_ns: now_ns,
        }
    }

    fn counts(&self) -> &'static Counts {
        &self.transport.counts
    }

    /// Call it after each chunk, and in each round.
    pub(super) fn watch_load(&mut self, now_ns: u64) {
        if self.transport.pressure() > Pressure::None {
            self.pressed_ns = now_ns;
        }
    }

    /// How long the period has lasted. A round can be long, so this does not go by its start.
    pub(super) fn period_ns(&self) -> u64 {
        sys::monotonic_ns().saturating_sub(self.since_ns)
    }

    /// Whether the period is over. It ends early if that is `urgent`.
    pub(super) fn is_due(&self, urgent: bool) -> bool {
        let is_overdrawn = self.account.is_some() && self.counts().is_overdrawn();
        self.period_ns() >= if urgent || is_overdrawn { SHORTEST_PERIOD_NS } else { PERIOD_NS }
    }

    /// Measures what recording costs, if that is due. The estimates need it even without a budget.
    pub(super) fn measure_costs(&mut self, replay: &mut Replay, now_ns: u64) {
        if now_ns >= self.measure_at_ns && (self.account.is_some() || self.counts().is_in_force()) {
            self.measure_at_ns = now_ns + MEASURING_INTERVAL_NS;
            let stamp = || {
                if self.settings.config.fence {
                    sys::fence();
                }
                self.clock.ticks()
            };
            let count_ns = CallCounter::measure();
            replay.costs = Costs { event_ns: sys::ns_per_call(stamp) + count_ns, count_ns };
        }
    }

    /// Ends a period, in which sites had these `untimed` calls, and sets the switches for the next.
    pub(super) fn steer(
        &mut self,
        untimed: &[(SiteKey, u64)],
        threads: usize,
        replay: &mut Replay,
    ) {
        let period_ns = self.period_ns();
        self.since_ns += period_ns;
        let (ns, counts, live) = (period_ns.max(1) as f64, self.counts(), self.settings.live());
        counts.takes_samples.store(self.transport.pressure() < Pressure::Severe, Relaxed);
        match self.account.as_mut().zip(live.budget()) {
            Some((account, budget)) => {
                let period =
                    self.plan.observe(ns, threads, &Vec::from_iter(replay.timed_sites()), untimed);
                let factor = if live.limits_depth() { COUNTING_ON_THE_STACK } else { 1.0 };
                let counted = Period { untimed_calls: period.untimed_calls * factor, ..period };
                let allowed = account.settle(counted, budget, replay.costs);
                let is_exempt = |site| SITES.get(site).is_none_or(|it| it.switch.is_exempt());
                let planned = self.plan.divide(allowed.rate, ns, is_exempt) * PERIOD_NS as f64;
                for load in &self.plan.loads {
                    if allowed.credit_calls == 0.0 && load.is_too_hot() {
                        counts.switch_over_unless_needed(load.site, live);
                    }
                    self.set_switch(load.site, load.share(), load.has_cooled(), replay);
                }
                let calls =
                    allowed.credit_calls.max(PLANS_IN_ALLOWANCE * planned + LEAST_ALLOWANCE);
                counts.allowance.store(calls as i64, Relaxed);
            }
            None => counts
                .sites()
                .for_each(|site| self.set_switch(site, Some(SHARE_WHEN_BEHIND), true, replay)),
        }
        counts.review();
    }

    /// If `site` is counted, switches it back if it `has_cooled`, or else sets its `share` of samples.
    /// While the writer is behind, that comes first.
    fn set_switch(&self, site: SiteKey, share: Option<f64>, has_cooled: bool, replay: &mut Replay) {
        let switch = SITES.get(site).map(|info| &info.switch);
        let Some(switch) = switch.filter(|it| it.is_counted()) else { return };
        // A thread may have switched it over just while the settings were changed.
        self.counts().switch_over_unless_needed(site, self.settings.live());
        let is_calm = self.since_ns.saturating_sub(self.pressed_ns) >= CALM_NS;
        if has_cooled && is_calm {
            switch.switch_back();
        } else if let Some(share) = share {
            let share = if is_calm { share } else { share.min(SHARE_WHEN_BEHIND) };
            switch.tune(share, replay.untimed_call_ns(site));
        }
    }

    /// Starts afresh, because the settings have changed.
    pub(super) fn restart(&mut self, replay: &Replay) {
        let sites = replay.timed_sites().map(|site| site.key).chain(self.counts().sites());
        sites.filter_map(|site| SITES.get(site)).for_each(|info| info.switch.forget());
        self.counts().allowance.store(Counts::FIRST_ALLOWANCE, Relaxed);
        *self = Self::new(self.settings, self.transport, self.clock, sys::monotonic_ns());
        self.plan.observe(f64::INFINITY, 1, &Vec::from_iter(replay.timed_sites()), &[]);
    }

    /// Notes in the log what the profiler has cost, if that is due or `urgent`.
    pub(super) fn report_overhead(&mut self, urgent: bool, context: &mut Context) {
        let now_ns = context.now_ns();
        if urgent || now_ns.saturating_sub(self.reported_ns) >= OVERHEAD_INTERVAL_NS {
            if let Some(overhead) = self.account.as_mut().and_then(Account::take_note) {
                context.output.note(&Note::Overhead(overhead), now_ns);
            }
            self.reported_ns = now_ns;
        }
    }
}
