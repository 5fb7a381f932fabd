//! Relates a text log's monotonic times to the wall times in its lines' prefixes.

use super::syntax::number;
use crate::LocalTime;

/// Stands in for a year that the log does not give. It is a leap year, so every date exists.
const UNKNOWN_YEAR: i64 = 1972;
/// `I1030 16:22:31`
const SECOND_BYTES: usize = 14;

#[derive(Debug, Default)]
pub(super) struct WallTime {
    /// The year and month in which the file was created.
    created: Option<(i64, i64)>,
    /// The start of the prefix that was last looked at.
    second: [u8; SECOND_BYTES],
}

impl WallTime {
    /// Reads the `2023/10/30 16:22:29` of a header.
    pub(super) fn set_created(&mut self, text: &[u8]) {
        let mut parts = text.trim_ascii().split(|byte| *byte == b'/').map(small_number);
        self.created = parts.next().flatten().zip(parts.next().flatten());
    }

    /// What to add to a monotonic time to get local wall time, given a `line` that was written at
    /// `at_ns`. To save time, it returns `None` if the previous line was of the same second.
    #[inline]
    pub(super) fn offset_ns(&mut self, line: &[u8], at_ns: u64) -> Option<i64> {
        let second = *line.first_chunk()?;
        (std::mem::replace(&mut self.second, second) != second).then_some(())?;
        Some(self.local_ns(line)?.wrapping_sub_unsigned(at_ns))
    }

    #[cold]
    fn local_ns(&self, line: &[u8]) -> Option<i64> {
        let fields = line[1..].split(|byte| matches!(byte, b' ' | b':' | b'.'));
        let mut fields = fields.map(small_number);
        let [date, hour, minute, second, micros] = [(); 5].map(|()| fields.next().flatten());
        let (month, day) = (date? / 100 % 100, date? % 100);
        let year = match (date? / 10_000, self.created) {
            (0, Some((year, first_month))) => year + i64::from(month < first_month),
            (0, None) => UNKNOWN_YEAR,
            (year, _) => year,
        };
        let of_day = (hour? * 60 + minute?) * 60 + second?;
        let seconds = LocalTime::days_since_1970(year, month, day) * 86_400 + of_day;
        seconds.checked_mul(1_000_000_000)?.checked_add(micros? * 1000)
    }
}

fn small_number(text: &[u8]) -> Option<i64> {
    u32::try_from(number(text)?).ok().map(i64::from)
}
