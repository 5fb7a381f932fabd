//! Calendar dates for line prefixes, headers and file names.

use std::fmt;

/// A second of local wall time. `Display` gives the header's `2023/10/30 16:22:29`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalTime {
    year: i64,
    month: i64,
    day: i64,
    hour: i64,
    minute: i64,
    second: i64,
}

impl LocalTime {
    /// From seconds since 1970, with the time zone's offset already added.
    pub fn from_seconds(seconds: i64) -> Self {
        // This counts years from March, which puts the leap day last. The calendar repeats every
        // 400 years, called an era.
        let days = seconds.div_euclid(86_400) + 719_468;
        let day_of_era = days.rem_euclid(146_097);
        let year_of_era =
            (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let month_from_march = (5 * day_of_year + 2) / 153;
        let month = (month_from_march + 2) % 12 + 1;
        let of_day = seconds.rem_euclid(86_400);
        Self {
            year: days.div_euclid(146_097) * 400 + year_of_era + i64::from(month <= 2),
            month,
            day: day_of_year - (153 * month_from_march + 2) / 5 + 1,
            hour: of_day / 3600,
            minute: of_day / 60 % 60,
            second: of_day % 60,
        }
    }

    /// The days from 1970 to a date.
    #[cfg(feature = "read")]
    pub fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
        let (year, month_from_march) = (year - i64::from(month <= 2), (month + 9) % 12);
        let day_of_year = (153 * month_from_march + 2) / 5 + day - 1;
        year * 365 + year / 4 - year / 100 + year / 400 + day_of_year - 719_468
    }

    /// As in `20231030-162229`.
    pub(crate) fn in_file_name(self) -> String {
        let Self { year, month, day, hour, minute, second } = self;
        format!("{year:04}{month:02}{day:02}-{hour:02}{minute:02}{second:02}")
    }

    /// A line's prefix up to the microseconds.
    pub(crate) fn prefix(self) -> String {
        let Self { month, day, hour, minute, second, .. } = self;
        format!("I{month:02}{day:02} {hour:02}:{minute:02}:{second:02}.")
    }
}

impl fmt::Display for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { year, month, day, hour, minute, second } = self;
        write!(f, "{year:04}/{month:02}/{day:02} {hour:02}:{minute:02}:{second:02}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_the_calendar() {
        let shown = |seconds| LocalTime::from_seconds(seconds).to_string();
        assert_eq!(shown(-1), "1969/12/31 23:59:59");
        assert_eq!(shown(951_782_400), "2000/02/29 00:00:00");
        assert_eq!(shown(4_107_542_400), "2100/03/01 00:00:00");
        let time = LocalTime::from_seconds(1_698_682_949);
        assert_eq!(time.in_file_name(), "20231030-162229");
        assert_eq!(time.prefix(), "I1030 16:22:29.");
    }
}
