//! Divides the calls that may be timed among the sites.
//!
//! Each site gets a *cap*: a number of timed calls for each nanosecond. A site that stays below its cap
//! is timed. Any other is counted, with as many samples as its cap allows. A cap grows with the root of the
//! time that its site takes, so the shortest and most frequent sites are the first to be counted.

use profiler_log::NameId;
use profiler_log::events::SiteKey;
use profiler_log::replay::TimedSite;
use std::collections::HashMap;

use super::overhead::Period;

/// No cap is below 100 calls a second, because fewer samples give no estimate.
const LEAST_CAP: f64 = 100e-9;
/// So few calls in a period are within any cap. They say nothing of a rate, and cost next to nothing.
const FEW_CALLS: f64 = 6.0;
/// A site whose calls take this long on average is never counted.
const LONG_NS: f64 = 100e3;
/// A site is switched over only if its rate is this far above its cap, and back once it has been below
/// that for [`SETTLING_NS`]. So it does not swing.
const MARGIN: f64 = 4.0 / 3.0;
const SETTLING_NS: f64 = 50e6;
/// A rate's peak falls to half in this time.
const HALF_LIFE_NS: f64 = 20e6;

/// What a site has been doing.
#[derive(Default)]
pub(super) struct Load {
    pub(super) site: SiteKey,
    /// [`TimedSite::sums`] at the end of the latest period.
    marks: [u64; 3],
    /// Whether another site has its name, so that its timed calls are not known exactly.
    shares_name: bool,
    /// Its calls in a nanosecond: in the latest period, and their fading peak.
    rate: f64,
    peak: f64,
    mean_ns: f64,
    cap: f64,
    /// The highest `rate` that counted as within the cap in the latest period.
    limit: f64,
    /// For how long `rate` has been within `cap`.
    within_cap_ns: f64,
}

impl Load {
    fn cap_at(&self, level: f64) -> f64 {
        if self.mean_ns >= LONG_NS {
            f64::INFINITY
        } else {
            (level * ((self.mean_ns + 1.0) * self.peak).sqrt()).max(LEAST_CAP)
        }
    }

    /// The share of its calls that are to be samples. `None` if it had no calls to go by.
    pub(super) fn share(&self) -> Option<f64> {
        (self.rate > 0.0).then(|| (self.cap / self.peak).min(1.0))
    }

    /// Whether the writer may switch it over. Where sites share a name, only threads see which is hot.
    pub(super) fn is_too_hot(&self) -> bool {
        !self.shares_name && self.rate > MARGIN * self.limit
    }

    pub(super) fn has_cooled(&self) -> bool {
        self.within_cap_ns >= SETTLING_NS
    }
}

/// The loads of all sites, in the order in which the replay has met them.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) loads: Vec<Load>,
    sites_of_name: HashMap<NameId, u32>,
}

impl Plan {
    /// Enters a period of `ns`, with so many `threads`, at whose end `sites` have these totals.
    pub(super) fn observe(
        &mut self,
        ns: f64,
        threads: usize,
        sites: &[TimedSite],
        untimed: &[(SiteKey, u64)],
    ) -> Period {
        for site in &sites[self.loads.len()..] {
            *self.sites_of_name.entry(site.name).or_default() += 1;
            self.loads.push(Load { site: site.key, ..Load::default() });
        }
        let untimed: HashMap<SiteKey, u64> = untimed.iter().copied().collect();
        let fading = 0.5f64.powf(ns / HALF_LIFE_NS);
        let mut period = Period { ns, fading, timed_calls: 0.0, untimed_calls: 0.0 };
        for (load, site) in self.loads.iter_mut().zip(sites) {
            let before = std::mem::replace(&mut load.marks, site.sums);
            let [mut timed, busy_ns, waiting_ns] =
                std::array::from_fn(|at| site.sums[at].saturating_sub(before[at]) as f64);
            let untimed = untimed.get(&site.key).map_or(0.0, |calls| *calls as f64);
            if timed > 0.0 {
                // One outer call of a recursion must not make all the inner ones look long.
                let most_ns = if timed + untimed > FEW_CALLS {
                    ns * threads as f64 / (timed + untimed)
                } else {
                    busy_ns
                };
                load.mean_ns = (busy_ns / timed).min(most_ns) + waiting_ns / timed;
                let namesakes = self.sites_of_name[&site.name];
                (load.shares_name, timed) = (namesakes > 1, timed / f64::from(namesakes));
            }
            load.rate = (timed + untimed) / ns;
            load.peak = load.rate.max(load.peak * fading);
            period.timed_calls += timed;
            period.untimed_calls += untimed;
        }
        period
    }

    /// Sets the caps so that `allowed` calls are timed in a nanosecond, after a period of `ns`. Returns
    /// how many it will really be. That is more if sites that are exempt leave too little.
    pub(super) fn divide(
        &mut self,
        allowed: f64,
        ns: f64,
        is_exempt: impl Fn(SiteKey) -> bool,
    ) -> f64 {
        let active = self.loads.iter().filter(|load| load.peak > LEAST_CAP / 100.0);
        let (exempt, others): (Vec<_>, Vec<_>) = active.partition(|load| is_exempt(load.site));
        let timed_at =
            |level| others.iter().map(|load| load.peak.min(load.cap_at(level))).sum::<f64>();
        let exempt: f64 = exempt.iter().map(|load| load.peak).sum();
        // Counting the others would gain little where exempt sites take the budget by themselves.
        let left = (allowed - exempt).max(allowed / 4.0);
        let (mut low, mut high) = (1e-9_f64, 1.0);
        for _ in 0..12 {
            let middle = (low * high).sqrt();
            *(if timed_at(middle) > left { &mut high } else { &mut low }) = middle;
        }
        let planned = exempt + timed_at(low);
        for load in &mut self.loads {
            load.cap = load.cap_at(low);
            load.limit = load.cap.max(FEW_CALLS / ns);
            load.within_cap_ns =
                if load.rate <= load.limit { load.within_cap_ns + ns } else { 0.0 };
        }
        planned
    }
}

#[cfg(test)]
mod tests {
    use profiler_log::Catalog;

    use super::*;

    const PERIOD_NS: f64 = 20e6;
    /// 40,000 calls a second.
    const ALLOWED: f64 = 40e-6;

    /// Sites with a name each, whose calls are all timed.
    struct Program {
        plan: Plan,
        sites: Vec<TimedSite>,
    }

    impl Program {
        fn new(sites: SiteKey) -> Self {
            let mut catalog = Catalog::default();
            let site =
                |key| TimedSite { key, name: catalog.add_name(&format!("{key}")), sums: [0; 3] };
            Self { plan: Plan::default(), sites: (1..=sites).map(site).collect() }
        }

        /// A period in which each site has so many calls of so many nanoseconds. Returns the plan's rate.
        fn period(&mut self, calls: &[(u64, u64)]) -> f64 {
            for (site, (calls, ns)) in self.sites.iter_mut().zip(calls) {
                site.sums = [site.sums[0] + calls, site.sums[1] + calls * ns, 0];
            }
            self.plan.observe(PERIOD_NS, 64, &self.sites, &[]);
            self.plan.divide(ALLOWED, PERIOD_NS, |_| false)
        }
    }

    #[test]
    fn only_short_and_frequent_sites_are_too_hot_and_the_rest_is_shared_out() {
        let mut program = Program::new(5);
        let planned = program.period(&[
            (2_000_000, 5),
            (10_000, 1000),
            (100, 50_000),
            (3, 5),
            (190, 100_000),
        ]);
        let loads = &program.plan.loads;
        assert_eq!(
            Vec::from_iter(loads.iter().map(Load::is_too_hot)),
            [true, true, false, false, false]
        );
        assert!((0.95 * ALLOWED..=ALLOWED).contains(&planned), "{planned}");
        assert!(loads[0].share().unwrap() < loads[1].share().unwrap() / 100.0);
    }

    #[test]
    fn a_site_cools_within_four_periods_of_turning_slow_rare_or_silent() {
        for after in [(20, 1_000_000), (5, 1000), (0, 0)] {
            let mut program = Program::new(1);
            let mut has_cooled = |calls| {
                program.period(&[calls]);
                program.plan.loads[0].has_cooled()
            };
            assert!((0..50).all(|_| !has_cooled((20_000, 1000))));
            assert!((0..4).any(|_| has_cooled(after)), "{after:?}");
        }
    }

    #[test]
    fn a_rate_that_wavers_round_the_cap_swings_neither_way() {
        let mut program = Program::new(1);
        for calls in [700, 900].repeat(50) {
            program.period(&[(calls, 1000)]);
            let load = &program.plan.loads[0];
            assert!(!load.is_too_hot() && !load.has_cooled());
        }
    }
}
