//! Times of day and times into a log, as users type and read them.

use std::fmt;
use std::ops::RangeInclusive;

use profiler_log::LocalTime;

use crate::words::parse_time;

const SECOND_NS: i64 = 1_000_000_000;
pub(super) const DAY_NS: i64 = 86_400 * SECOND_NS;

/// Nanoseconds since 1970, in the local time of the machine that wrote the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WallTime(pub(super) i64);

impl WallTime {
    /// The wall time of the monotonic time `ns`, in a frame with this
    /// [`Context`](profiler_log::read::Context).
    pub fn of(ns: u64, wall_offset_ns: Option<i64>) -> Option<Self> {
        Some(Self(wall_offset_ns?.wrapping_add_unsigned(ns)))
    }

    /// The time without its date, as in `16:22:31.753248`.
    pub fn time_of_day(self) -> String {
        let (seconds, micros) =
            (self.0.rem_euclid(DAY_NS) / SECOND_NS, self.0.rem_euclid(SECOND_NS) / 1000);
        format!("{:02}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }

    pub(super) fn plus(self, ns: i64) -> Self {
        Self(self.0.saturating_add(ns))
    }

    /// The first moment, from this one on, whose time of day is `of_day_ns`.
    pub(super) fn next(self, of_day_ns: i64) -> Self {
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
pub enum Moment {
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

pub fn parse_moment(text: &str) -> Result<Moment, String> {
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
