//! The statistics of all values of one name.

use profiler_log::{Datum, Number, SiteId, Value, ValueSummary};

use super::commonest::{Commonest, TextCount};
use super::spread::{BySize, Spread};

/// A float holds every integer up to this.
const EXACT_IN_A_FLOAT: f64 = (1u64 << 53) as f64;

/// When a value was recorded, and what it was. That is `None` if the value is only in a summary.
pub type Sighting = (u64, Option<Datum>);

pub struct ValueStats {
    pub site: SiteId,
    pub count: u64,
    /// Of those, how many are only in summaries, which give no more than extremes and sums.
    pub summarised: u64,
    pub nans: u64,
    pub texts: u64,
    pub first: Sighting,
    pub last: Sighting,
    /// These two cover only the values that were written one by one.
    pub spread: Spread,
    pub commonest: Commonest,
    /// How many are numbers other than NaN. The rest of the fields are about those.
    pub numbers: u64,
    pub range: Option<(BySize, BySize)>,
    /// `None` after a float or an overflow.
    pub exact_sum: Option<i128>,
    pub sum: f64,
}

impl ValueStats {
    pub fn new(site: SiteId) -> Self {
        Self {
            site,
            count: 0,
            summarised: 0,
            nans: 0,
            texts: 0,
            first: (u64::MAX, None),
            last: (0, None),
            spread: Spread::default(),
            commonest: Commonest::default(),
            numbers: 0,
            range: None,
            exact_sum: Some(0),
            sum: 0.0,
        }
    }

    pub fn add(&mut self, value: &Value) {
        self.add_count(1, [value.at_ns; 2], Some(&value.datum));
        match &value.datum {
            Datum::Text(text) => {
                self.texts += 1;
                self.commonest.add(text);
            }
            Datum::Number(number) if number.to_f64().is_nan() => self.nans += 1,
            Datum::Number(number) => {
                self.spread.add(*number);
                self.add_numbers(1, [*number; 2], number.to_f64(), whole(*number));
            }
        }
    }

    pub fn add_summary(&mut self, summary: &ValueSummary) {
        self.add_count(summary.count, [summary.start_ns, summary.end_ns], None);
        self.summarised = self.summarised.saturating_add(summary.count);
        if let Some(range) = summary.range {
            let has_exact_sum = |extreme: &Number| {
                let largest_sum = extreme.to_f64().abs() * summary.numbers as f64;
                whole(*extreme).is_some() && largest_sum < EXACT_IN_A_FLOAT
            };
            let is_exact = range.iter().all(has_exact_sum) && summary.sum.fract() == 0.0;
            let exact_sum = is_exact.then_some(summary.sum as i128);
            self.add_numbers(summary.numbers, range, summary.sum, exact_sum);
        }
    }

    fn add_count(&mut self, count: u64, [start_ns, end_ns]: [u64; 2], datum: Option<&Datum>) {
        self.count = self.count.saturating_add(count);
        if start_ns < self.first.0 {
            self.first = (start_ns, datum.cloned());
        }
        if end_ns >= self.last.0 {
            self.last = (end_ns, datum.cloned());
        }
    }

    fn add_numbers(&mut self, count: u64, range: [Number; 2], sum: f64, exact_sum: Option<i128>) {
        let [least, greatest] = range.map(BySize);
        let (min, max) = self.range.unwrap_or((least, greatest));
        self.range = Some((min.min(least), max.max(greatest)));
        (self.numbers, self.sum) = (self.numbers.saturating_add(count), self.sum + sum);
        self.exact_sum = self.exact_sum.zip(exact_sum).and_then(|(a, b)| a.checked_add(b));
    }

    /// How many values in summaries are texts or NaNs.
    pub fn unseen(&self) -> u64 {
        self.count.saturating_sub(self.texts + self.nans).saturating_sub(self.numbers)
    }

    /// The commonest texts. Each value in a summary that is no number may have been any of them.
    pub fn top_texts(&self, most: usize) -> Vec<(&str, TextCount)> {
        let unseen = self.unseen();
        let mut texts = self.commonest.top(most);
        texts
            .iter_mut()
            .for_each(|(_, it)| it.count_at_most = it.count_at_most.saturating_add(unseen));
        texts
    }

    /// `None` if there are no numbers, or if some are only in a summary.
    pub fn percentile(&self, percent: u64) -> Option<Number> {
        let (min, max) = self.range.filter(|_| self.spread.count == self.numbers)?;
        Some(self.spread.percentile(percent)?.clamp(min, max).0)
    }
}

/// What a number adds to an exact sum.
fn whole(number: Number) -> Option<i128> {
    match number {
        Number::Int(value) => Some(value),
        Number::Bool(value) => Some(value.into()),
        _ => None,
    }
}
