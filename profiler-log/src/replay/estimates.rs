//! Estimates the times of untimed calls from *samples*: the few calls of their site that were timed.
//!
//! Time is divided into short *periods*, within which every call of a site is equally likely to be a
//! sample. A period's untimed calls are given the mean of its samples.
//!
//! A sample's untimed descendants are not timed with it, which would make it many times longer. Its
//! self time is instead found by subtracting their estimates, which threads add up as they count.

use foldhash::HashMap;

use super::Replay;
use super::statistics::NameTotals;
use crate::Node;
use crate::events::{SiteKey, UntimedCalls};

/// A sample seems longer than its call would have been, because it takes code that is seldom run. That
/// is put at no more than this.
const MAX_BIAS_NS: f64 = 100.0;
/// A longer call is not corrected. The bias is small beside it, and is not known well.
const MAX_CORRECTED_NS: f64 = 4.0 * MAX_BIAS_NS;
/// One period's estimate may be this many times the time that there was. A rare long sample has to make
/// up for the periods without one, but a stall in a sample must not count a thousand times.
const MAX_EXCESS: f64 = 20.0;

/// What recording costs a thread. It is no part of an estimate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// Of one begin or end.
    pub event_ns: f64,
    /// Of counting one call.
    pub count_ns: f64,
}

/// The times of one call, or their sums over several.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub(super) busy_ns: f64,
    pub(super) wall_ns: f64,
    /// The busy time in which recursion counts once.
    pub(super) total_ns: f64,
    pub(super) self_ns: f64,
}

impl Times {
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self::default().plus(self, factor)
    }

    /// With `ns` less of each.
    pub(super) fn less(self, ns: f64) -> Self {
        let [busy_ns, wall_ns, total_ns, self_ns] =
            [self.busy_ns, self.wall_ns, self.total_ns, self.self_ns].map(|it| (it - ns).max(0.0));
        Self { busy_ns, wall_ns, total_ns, self_ns }
    }

    fn without_bias(self, bias_ns: f64) -> Self {
        if self.busy_ns <= MAX_CORRECTED_NS { self.less(bias_ns) } else { self }
    }

    fn plus(self, other: Self, factor: f64) -> Self {
        Self {
            busy_ns: self.busy_ns + other.busy_ns * factor,
            wall_ns: self.wall_ns + other.wall_ns * factor,
            total_ns: self.total_ns + other.total_ns * factor,
            self_ns: self.self_ns + other.self_ns * factor,
        }
    }
}

/// The untimed calls in a sample, but for those in its timed children.
#[derive(Clone, Copy, Default)]
pub(super) struct Inside {
    calls: u64,
    estimated_ns: u64,
    /// As much of that as there was room for in its self time.
    subtracted_ns: u64,
}

impl Inside {
    pub(super) fn add(&mut self, untimed: UntimedCalls, subtracted_ns: u64) {
        self.calls += untimed.calls;
        self.estimated_ns += untimed.ns;
        self.subtracted_ns += subtracted_ns;
    }
}

/// The sums of a period's samples.
#[derive(Default)]
struct Samples {
    count: f64,
    /// Its `self_ns` still includes the untimed calls, and its `total_ns` is not used.
    times: Times,
    inside_calls: f64,
    inside_ns: f64,
}

/// What is known of one site.
struct Estimate {
    samples: Samples,
    /// The untimed calls that these samples will stand for.
    calls: u64,
    /// The latest estimate for one call, with the bias still in it.
    mean: Times,
    /// If its name is recursive, the ratio of total to self time while all calls were timed. A sample
    /// does not show whether it is inside an untimed call of its own name.
    total_per_self: Option<f64>,
    /// [`NameTotals::timed_sums`] when untimed calls were last added to the log.
    timed_sums: [u64; 4],
    /// The calls of past periods that are not in the log yet, and their times.
    settled: (u64, Times),
}

impl Estimate {
    /// Starts from the calls that were timed before the site was switched over.
    fn new(timed: &NameTotals, costs: Costs) -> Self {
        let [count, busy_ns, total_ns, self_ns] = timed.timed_sums().map(|it| it as f64);
        let [mean_ns, self_mean_ns] =
            [busy_ns, self_ns].map(|ns| (ns / count.max(1.0) - costs.event_ns).max(0.0));
        let is_recursive = total_ns < 0.99 * busy_ns;
        let total_per_self = is_recursive.then(|| total_ns / self_ns.max(1.0));
        let total_ns = total_per_self.map_or(mean_ns, |ratio| ratio * self_mean_ns);
        let mean = Times { busy_ns: mean_ns, wall_ns: total_ns, total_ns, self_ns: self_mean_ns };
        Self {
            samples: Samples::default(),
            calls: 0,
            mean,
            total_per_self,
            timed_sums: timed.timed_sums(),
            settled: (0, mean.scaled(0.0)),
        }
    }

    /// Takes the period's samples as the new mean. Returns false if there are none.
    fn learn(&mut self) -> bool {
        let Samples { count, times, inside_calls, inside_ns } = std::mem::take(&mut self.samples);
        if count == 0.0 {
            return false;
        }
        // The estimates inside may be of this very site. Correcting the self time by the whole error
        // would then overshoot, so the step is no larger than is safe in that case.
        let (self_ns, inside_ns) = (self.mean.self_ns, inside_ns / count);
        let step = (self_ns / (self_ns + inside_ns).max(1.0)).max(count / (count + inside_calls));
        let mean = times.scaled(1.0 / count);
        let (busy_ns, wall_ns) = (mean.busy_ns.max(0.0), mean.wall_ns.max(0.0));
        let self_ns = (self_ns + step * (mean.self_ns - inside_ns - self_ns)).clamp(0.0, busy_ns);
        let total_ns = self.total_per_self.map_or(busy_ns, |ratio| (ratio * self_ns).min(busy_ns));
        self.mean = Times { busy_ns, wall_ns: total_ns + (wall_ns - busy_ns), total_ns, self_ns };
        true
    }
}

/// The estimates of all sites that have had untimed calls or samples.
#[derive(Default)]
pub(super) struct Estimates {
    by_site: HashMap<SiteKey, Estimate>,
    /// By how much a sample is taken to be too long.
    bias_ns: f64,
}

impl Estimates {
    pub(super) fn has(&self, site: SiteKey) -> bool {
        self.by_site.contains_key(&site)
    }
}

impl Replay {
    fn estimate(&mut self, key: SiteKey) -> &mut Estimate {
        let (name, costs) = (self.site(key).name, self.costs);
        let entry = self.estimates.by_site.entry(key);
        entry.or_insert_with(|| Estimate::new(self.statistics.of(name), costs))
    }

    /// Learns from a sample, which had so many timed `children`.
    pub(super) fn add_sample(&mut self, key: SiteKey, call: &Node, children: u32, inside: Inside) {
        let Costs { event_ns, count_ns } = self.costs;
        let (children, calls) = (f64::from(children), inside.calls as f64);
        // Half of a call's two events lies inside it, and the other half in its caller.
        let own_ns = event_ns * (1.0 + 2.0 * children) + count_ns * calls;
        // Few samples lose their CPU, and each that does would stand for many such waits.
        let waited_ns = call.detail.as_ref().map_or(0, |detail| detail.usage.runnable_ns);
        let own_ns = own_ns + waited_ns as f64;
        let times = Times {
            busy_ns: call.busy_ns() as f64 - own_ns,
            wall_ns: call.wall_ns() as f64 - own_ns,
            total_ns: 0.0,
            self_ns: (call.self_ns + inside.subtracted_ns).saturating_sub(waited_ns) as f64
                - event_ns * (1.0 + children),
        };
        let samples = &mut self.estimate(key).samples;
        (samples.count, samples.times) = (samples.count + 1.0, samples.times.plus(times, 1.0));
        samples.inside_calls += calls;
        samples.inside_ns += inside.estimated_ns as f64;
    }

    /// Ends a period, in which each of these sites had so many untimed calls. Together they cannot
    /// have taken more than `most_ns`. Calls without a sample wait for the next period.
    pub fn end_period(&mut self, counts: &[(SiteKey, u64)], most_ns: u64) {
        let (mut ended, mut waiting) = (Vec::new(), Vec::new());
        for &(key, calls) in counts {
            let estimate = self.estimate(key);
            estimate.calls += calls;
            let list = if estimate.learn() { &mut ended } else { &mut waiting };
            list.push((key, calls as f64, estimate.mean));
        }
        let all = || ended.iter().chain(&waiting);
        let counting_ns = all().map(|(_, calls, _)| calls * self.costs.count_ns).sum::<f64>();
        let room_ns = (most_ns as f64 - counting_ns).max(0.0);
        // The bias is the least with which the calls fit in the time that there was.
        let fits = |bias_ns: &f64| {
            all().map(|(_, calls, mean)| calls * mean.without_bias(*bias_ns).self_ns).sum::<f64>()
                <= room_ns
        };
        let mut biases_ns =
            (0..).map(|step| f64::from(step * step) / 4.0).take_while(|ns| *ns < MAX_BIAS_NS);
        let bias_ns = biases_ns.find(fits).unwrap_or(MAX_BIAS_NS);
        self.estimates.bias_ns = bias_ns;
        for (key, ..) in ended {
            let Estimate { calls, mean, settled, .. } = self.estimate(key);
            let times = mean.without_bias(bias_ns).scaled(*calls as f64);
            let factor = (MAX_EXCESS * most_ns as f64 / times.total_ns.max(1.0)).min(1.0);
            *settled = (settled.0 + std::mem::take(calls), settled.1.plus(times, factor));
        }
    }

    /// What a thread is to subtract from the self time of a caller, for one untimed call of this site.
    pub fn untimed_call_ns(&mut self, key: SiteKey) -> f64 {
        self.estimate(key).mean.without_bias(self.estimates.bias_ns).self_ns + self.costs.count_ns
    }

    /// The mean times of the site's untimed calls since [`Self::forget_periods`].
    pub(super) fn untimed_mean(&mut self, key: SiteKey) -> Times {
        let name = self.site(key).name;
        let (bias_ns, timed_sums) = (self.estimates.bias_ns, self.statistics.of(name).timed_sums());
        let estimate = self.estimate(key);
        let (mean, calls) =
            (estimate.mean.without_bias(bias_ns), estimate.settled.0 + estimate.calls);
        let mut times = estimate.settled.1.plus(mean, estimate.calls as f64);
        if let Some(ratio) = estimate.total_per_self {
            // The timed calls of a recursive name have untimed ones of that name in their time.
            let [_, _, total_ns, self_ns] = std::array::from_fn::<_, 4, _>(|at| {
                timed_sums[at].saturating_sub(estimate.timed_sums[at]) as f64
            });
            let covered_ns = (total_ns - ratio * self_ns).clamp(0.0, times.total_ns);
            (times.total_ns, times.wall_ns) =
                (times.total_ns - covered_ns, times.wall_ns - covered_ns);
        }
        if calls == 0 { mean } else { times.scaled(1.0 / calls as f64) }
    }

    /// Call it once the untimed calls of all periods so far have been added to their streams.
    pub fn forget_periods(&mut self) {
        for (key, estimate) in &mut self.estimates.by_site {
            let totals = self.sites.known(*key).map(|site| self.statistics.by_id(site.name));
            estimate.timed_sums = totals.map(NameTotals::timed_sums).unwrap_or_default();
            (estimate.calls, estimate.settled) = Default::default();
        }
    }
}
