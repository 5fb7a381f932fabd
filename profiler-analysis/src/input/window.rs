//! Converts `--from`, `--to` and `--last` from what the user typed to times of the log.

use std::ops::RangeInclusive;

use log::warn;
use profiler_log::Extent;

use super::moment::{DAY_NS, Moment, WallTime};
use super::options::Options;
use crate::{Error, Result};

/// The times that an input covers, whatever the filters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Coverage {
    pub(super) monotonic: Extent,
    pub(super) wall: Option<(WallTime, WallTime)>,
}

impl Coverage {
    #[inline]
    pub(super) fn add(&mut self, extent: Extent, wall_offset_ns: Option<i64>) {
        self.monotonic.join(extent);
        let wall = |ns| WallTime::of(ns, wall_offset_ns).filter(|_| !extent.is_empty());
        if let Some((first, last)) = wall(extent.first_ns).zip(wall(extent.last_ns)) {
            let known = self.wall.unwrap_or((first, last));
            self.wall = Some((known.0.min(first), known.1.max(last)));
        }
    }
}

/// One end of a window.
#[derive(Clone, Copy, Debug)]
enum Bound {
    Monotonic(u64),
    /// A wall time is converted for each frame, because the wall clock can be set during a run, and
    /// the monotonic clock can restart between two runs.
    Wall(WallTime),
}

/// The stretch of time that the filters keep. By default, all of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    from: Option<Bound>,
    to: Option<Bound>,
    /// The wall offset to assume for frames that have none.
    usual_offset_ns: i64,
}

impl Window {
    /// Works out the window that `args` mean, for an input with this `extent` and this many
    /// `processes`.
    pub(super) fn new(args: &Options, extent: Coverage, processes: usize) -> Result<Self> {
        let last_ns = extent.monotonic.last_ns;
        let first_ns = extent.monotonic.first_ns.min(last_ns);
        let wall = || {
            extent.wall.ok_or_else(|| {
                Error::new("this log has no times of day; give a time into it, such as --from 2s")
            })
        };
        let resolve = |moment: Moment, after: Option<Bound>| -> Result<Bound> {
            Ok(match moment {
                Moment::IntoLog(ns) => Bound::Monotonic(first_ns.saturating_add(ns)),
                Moment::Dated(time) => wall().map(|_| Bound::Wall(time))?,
                Moment::OfDay(ns) => Bound::Wall(match after {
                    Some(Bound::Wall(from)) => day_after(from, ns, wall()?.1),
                    _ => day_within(ns, wall()?),
                }),
            })
        };
        let mut from = args.from.map(|from| resolve(from, None)).transpose()?;
        let to = args.to.map(|to| resolve(to, from)).transpose()?;
        if let Some(length_ns) = args.last {
            // The runs may be from different boots, and only wall time can order those.
            let wall_end = extent.wall.filter(|_| processes > 1).map(|(_, end)| Bound::Wall(end));
            from = Some(match to.or(wall_end).unwrap_or(Bound::Monotonic(last_ns)) {
                Bound::Monotonic(end_ns) => Bound::Monotonic(end_ns.saturating_sub(length_ns)),
                Bound::Wall(end) => Bound::Wall(WallTime(end.0.saturating_sub_unsigned(length_ns))),
            });
        }
        let offset = |(first, _): (WallTime, _)| first.0.wrapping_sub_unsigned(first_ns);
        let window = Self { from, to, usual_offset_ns: extent.wall.map_or(0, offset) };
        let [from, to] = window.ends(None);
        if from > to { Err(Error::new("--from is later than --to")) } else { Ok(window) }
    }

    /// The window on the monotonic clock of a frame with this wall offset.
    pub(super) fn range(&self, wall_offset_ns: Option<i64>) -> RangeInclusive<u64> {
        let [from, to] = self.ends(wall_offset_ns).map(|ns| ns.clamp(0, u64::MAX.into()) as u64);
        from..=to
    }

    fn ends(&self, wall_offset_ns: Option<i64>) -> [i128; 2] {
        let offset_ns = i128::from(wall_offset_ns.unwrap_or(self.usual_offset_ns));
        let ns = |bound: Bound| match bound {
            Bound::Monotonic(ns) => ns.into(),
            Bound::Wall(time) => i128::from(time.0) - offset_ns,
        };
        [self.from.map_or(i128::MIN, ns), self.to.map_or(i128::MAX, ns)]
    }
}

/// Chooses the date for a time of day: the last date on which the log covers that time or, if there
/// is none, the date that brings it nearest to the log.
fn day_within(of_day_ns: i64, (first, last): (WallTime, WallTime)) -> WallTime {
    let after = last.plus(1).next(of_day_ns);
    let before = after.plus(-DAY_NS);
    if before.plus(-DAY_NS) >= first {
        let time = before.time_of_day();
        warn!("the log has {time} on several days; taking {before}, unless you give a date");
    }
    if before >= first || first.0.abs_diff(before.0) <= after.0.abs_diff(last.0) {
        before
    } else {
        after
    }
}

/// Chooses the date for the time of day of `--to`: the first that puts it after `from`, which may
/// be past midnight. If that is long after the log's `last` moment, the user has more likely
/// swapped the two ends. The result then stays before `from`, which is reported as an error.
fn day_after(from: WallTime, of_day_ns: i64, last: WallTime) -> WallTime {
    let next = from.next(of_day_ns);
    let is_past_midnight = of_day_ns < from.0.rem_euclid(DAY_NS);
    let is_swapped = is_past_midnight && next > last && next > from.plus(DAY_NS / 2);
    if is_swapped { next.plus(-DAY_NS) } else { next }
}
