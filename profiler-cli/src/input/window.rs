//! Converts `--from`, `--to` and `--last` from what the user typed to times of the log.

use std::fmt;
use std::ops::RangeInclusive;

use profiler_log::{Frame, LocalTime};

use super::FilterArgs;
use crate::error::{Error, Result};
use crate::output::warn;
use crate::quantity::parse_time;

const SECOND_NS: i64 = 1_000_000_000;
const DAY_NS: i64 = 86_400 * SECOND_NS;

/// Nanoseconds since 1970, in the local time of the machine that wrote the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WallTime(i64);

impl WallTime {
    /// The wall time of the monotonic time `ns`, in a frame with this
    /// [`super::Piece::wall_offset_ns`].
    pub(crate) fn of(ns: u64, wall_offset_ns: Option<i64>) -> Option<Self> {
        Some(Self(wall_offset_ns?.wrapping_add_unsigned(ns)))
    }

    /// The time without its date, as in `16:22:31.753248`.
    pub(crate) fn time_of_day(self) -> String {
        let (seconds, micros) =
            (self.0.rem_euclid(DAY_NS) / SECOND_NS, self.0.rem_euclid(SECOND_NS) / 1000);
        format!("{:02}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }

    fn plus(self, ns: i64) -> Self {
        Self(self.0.saturating_add(ns))
    }

    /// The first moment, from this one on, whose time of day is `of_day_ns`.
    fn next(self, of_day_ns: i64) -> Self {
        self.plus((of_day_ns - self.0.rem_euclid(DAY_NS)).rem_euclid(DAY_NS))
    }
}

/// Shows the date and the time, in a form that `--from` and `--to` accept.
impl fmt::Display for WallTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let second = LocalTime::from_seconds(self.0.div_euclid(SECOND_NS)).to_string();
        write!(f, "{}.{:06}", second.replace('/', "-"), self.0.rem_euclid(SECOND_NS) / 1000)
    }
}

/// The value of `--from` or `--to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// Nanoseconds after the earliest time in the log.
    IntoLog(u64),
    /// Nanoseconds after midnight.
    OfDay(i64),
    Dated(WallTime),
}

/// Writes the moment in a form that [`parse_moment`] reads.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_fraction = match *self {
            Self::IntoLog(ns) => return write!(f, "{}s", ns as f64 / SECOND_NS as f64),
            Self::OfDay(ns) => WallTime(ns).time_of_day(),
            Self::Dated(time) => time.to_string().replace(' ', "T"),
        };
        f.write_str(with_fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

pub(super) fn parse_moment(text: &str) -> Result<Moment, String> {
    if !text.contains(':') {
        return parse_time(text).map(Moment::IntoLog);
    }
    let moment = match text.trim().split_once([' ', 'T']) {
        None => time_of_day(text.trim()).map(Moment::OfDay),
        Some((date, time)) => {
            let both = midnight_of(date).zip(time_of_day(time));
            both.map(|(midnight, ns)| Moment::Dated(midnight.plus(ns)))
        }
    };
    moment.ok_or_else(|| {
        format!("`{text}` is no time of day: write 14:03, 14:03:05.25 or '2026-03-02 14:03:05'")
    })
}

fn number(text: &str, range: RangeInclusive<i64>) -> Option<i64> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|number| is_plain && range.contains(number))
}

fn time_of_day(text: &str) -> Option<i64> {
    let (hour, minute, second) = match text.split(':').collect::<Vec<_>>()[..] {
        [hour, minute] => (hour, minute, "0"),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let (second, fraction) = second.split_once('.').unwrap_or((second, ""));
    let seconds =
        (number(hour, 0..=23)? * 60 + number(minute, 0..=59)?) * 60 + number(second, 0..=59)?;
    Some(seconds * SECOND_NS + number(&format!("{fraction:0<9.9}"), 0..=SECOND_NS)?)
}

fn midnight_of(date: &str) -> Option<WallTime> {
    let [year, month, day] = date.split(['-', '/']).collect::<Vec<_>>()[..] else { return None };
    let (year, month) = (number(year, 1970..=2200)?, number(month, 1..=12)?);
    let first = LocalTime::days_since_1970(year, month, 1);
    let next_first = LocalTime::days_since_1970(year + month / 12, month % 12 + 1, 1);
    Some(WallTime((first + number(day, 1..=next_first - first)? - 1) * DAY_NS))
}

/// The earliest and latest times in the frames of an input, whatever the filters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) monotonic: Option<(u64, u64)>,
    pub(super) wall: Option<(WallTime, WallTime)>,
}

impl Extent {
    #[inline]
    pub(super) fn add(&mut self, frame: &Frame, wall_offset_ns: Option<i64>) {
        fn join<T: Ord>(a: (T, T), b: (T, T)) -> (T, T) {
            (a.0.min(b.0), a.1.max(b.1))
        }
        let nodes = frame.nodes.iter().map(|node| (node.start_ns, node.end_ns));
        let values = frame.values.iter().map(|value| (value.at_ns, value.at_ns));
        let summaries = frame.summaries.iter().map(|summary| (summary.start_ns, summary.end_ns));
        let Some(span) = nodes.chain(values).chain(summaries).reduce(join) else { return };
        self.monotonic = Some(join(self.monotonic.unwrap_or(span), span));
        let wall = |ns| WallTime::of(ns, wall_offset_ns);
        if let Some(span) = wall(span.0).zip(wall(span.1)) {
            self.wall = Some(join(self.wall.unwrap_or(span), span));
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
    pub(super) fn new(args: &FilterArgs, extent: Extent, processes: usize) -> Result<Self> {
        let (first_ns, last_ns) = extent.monotonic.unwrap_or_default();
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
        warn(&format!(
            "the log has {time} on several days; taking {before}, unless you give a date"
        ));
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
