//! Calls that are summed instead of being written one by one.

use crate::{Histogram, Node};

/// The sum of calls on one path. A fold with a `count` of 0 exists only so that its children have
/// the right path.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Fold {
    /// Ended calls.
    pub count: u64,
    /// Of those, how many a panic unwound.
    pub panics: u64,
    /// Of those, how many were cancelled futures.
    pub cancelled: u64,
    /// Of those, how many were [cut short](Node::cut_short).
    pub cut_short: u64,
    /// The sum of their busy times.
    pub total_ns: u64,
    /// The sum of their wall times.
    pub wall_ns: u64,
    /// The shortest busy time.
    pub min_ns: u64,
    /// The longest busy time.
    pub max_ns: u64,
    /// The shortest self time.
    pub self_min_ns: u64,
    /// The longest self time.
    pub self_max_ns: u64,
    /// Their busy times.
    pub histogram: Histogram,
    /// Their wall times. `None` if each equals its busy time, as for all calls but futures.
    ///
    /// It is also `None` in logs of older releases. `wall_ns` then differs from `total_ns`.
    pub wall_times: Option<Box<WallTimes>>,
    /// The calls were counted but not timed, so every time is an estimate.
    pub is_untimed: bool,
}

/// The spread of the wall times of a [`Fold`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WallTimes {
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// All of them.
    pub histogram: Histogram,
}

impl WallTimes {
    /// Its fields in the order in which the compact log and checkpoints store them.
    pub(crate) fn to_numbers(&self) -> Vec<u64> {
        self.histogram.append_to(vec![self.min_ns, self.max_ns])
    }

    pub(crate) fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let (&[min_ns, max_ns], buckets) = numbers.split_first_chunk()?;
        Some(Self { min_ns, max_ns, histogram: Histogram::from_numbers(buckets)? })
    }
}

impl Fold {
    /// Its fields but the last two, in the order in which the compact log and checkpoints store them.
    pub(crate) fn to_numbers(&self) -> Vec<u64> {
        let mut numbers = vec![self.count, self.panics, self.cancelled, self.cut_short];
        numbers.extend([self.total_ns, self.wall_ns, self.min_ns, self.max_ns]);
        numbers.extend([self.self_min_ns, self.self_max_ns]);
        self.histogram.append_to(numbers)
    }

    pub(crate) fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let (&[count, panics, cancelled, cut_short], rest) = numbers.split_first_chunk()?;
        let (&[total_ns, wall_ns, min_ns, max_ns], rest) = rest.split_first_chunk()?;
        let (&[self_min_ns, self_max_ns], buckets) = rest.split_first_chunk()?;
        let histogram = Histogram::from_numbers(buckets)?;
        let counts = Self { count, panics, cancelled, cut_short, histogram, ..Self::default() };
        Some(Self { total_ns, wall_ns, min_ns, max_ns, self_min_ns, self_max_ns, ..counts })
    }

    /// Calls that were not timed, with estimates of the sum of their times, of their total and wall
    /// time with recursion counted once, and of their self time.
    pub(crate) fn untimed(count: u64, [busy_ns, total_ns, wall_ns, self_ns]: [u64; 4]) -> Self {
        let [mean_ns, mean_self_ns] = [busy_ns, self_ns].map(|ns| ns / count.max(1));
        let mut fold = Self { count, total_ns, wall_ns, is_untimed: true, ..Self::default() };
        (fold.min_ns, fold.max_ns) = (mean_ns, mean_ns);
        (fold.self_min_ns, fold.self_max_ns) = (mean_self_ns, mean_self_ns);
        fold.histogram.add(mean_ns, count);
        fold
    }

    /// The heap memory that it holds.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let of_wall = |wall: &WallTimes| size_of::<WallTimes>() + wall.histogram.heap_bytes();
        self.histogram.heap_bytes() + self.wall_times.as_deref().map_or(0, of_wall)
    }

    /// Adds wall times. Call it before their calls are added to `count`. If there were no wall
    /// times yet, those of the earlier calls are their busy times.
    #[inline(never)]
    fn add_wall_times(
        &mut self,
        [min_ns, max_ns]: [u64; 2],
        times: impl Iterator<Item = (u64, u64)>,
    ) {
        let wall = self.wall_times.get_or_insert_with(|| {
            let min_ns = if self.count == 0 { min_ns } else { self.min_ns };
            Box::new(WallTimes { min_ns, max_ns: self.max_ns, histogram: self.histogram.clone() })
        });
        (wall.min_ns, wall.max_ns) = (wall.min_ns.min(min_ns), wall.max_ns.max(max_ns));
        times.for_each(|(ns, count)| wall.histogram.add(ns, count));
    }

    /// Adds a [`Kind::Call`](crate::Kind::Call).
    pub(crate) fn add(&mut self, call: &Node) {
        let (busy_ns, wall_ns) = (call.busy_ns(), call.wall_ns());
        if wall_ns != busy_ns || self.wall_times.is_some() {
            self.add_wall_times([wall_ns, wall_ns], std::iter::once((wall_ns, 1)));
        }
        self.widen([busy_ns, busy_ns], [call.self_ns, call.self_ns]);
        self.count += 1;
        self.panics += u64::from(call.panicked);
        self.cancelled += u64::from(call.cancelled);
        self.cut_short += u64::from(call.cut_short);
        self.total_ns += busy_ns;
        self.wall_ns += wall_ns;
        self.histogram.add(busy_ns, 1);
    }

    /// Adds the calls of another fold.
    pub(crate) fn merge(&mut self, other: &Self) {
        if let Some(wall) = &other.wall_times {
            self.add_wall_times([wall.min_ns, wall.max_ns], wall.histogram.buckets());
        } else if self.wall_times.is_some() && other.count > 0 {
            self.add_wall_times([other.min_ns, other.max_ns], other.histogram.buckets());
        }
        if other.count > 0 {
            self.widen([other.min_ns, other.max_ns], [other.self_min_ns, other.self_max_ns]);
        }
        self.count += other.count;
        self.is_untimed |= other.is_untimed;
        self.panics += other.panics;
        self.cancelled += other.cancelled;
        self.cut_short += other.cut_short;
        self.total_ns += other.total_ns;
        self.wall_ns += other.wall_ns;
        other.histogram.buckets().for_each(|(ns, count)| self.histogram.add(ns, count));
    }

    /// Widens the extremes of busy time and of self time. Call it before the calls are added to
    /// `count`.
    #[inline(always)]
    fn widen(&mut self, [min_ns, max_ns]: [u64; 2], [self_min_ns, self_max_ns]: [u64; 2]) {
        if self.count == 0 {
            (self.min_ns, self.self_min_ns) = (min_ns, self_min_ns);
        }
        (self.min_ns, self.max_ns) = (self.min_ns.min(min_ns), self.max_ns.max(max_ns));
        self.self_min_ns = self.self_min_ns.min(self_min_ns);
        self.self_max_ns = self.self_max_ns.max(self_max_ns);
    }
}
