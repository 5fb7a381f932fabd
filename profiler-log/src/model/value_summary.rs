//! What is left of values that were not written one by one.

use crate::{Number, SiteId, Value};

/// Any number of values of one site on one thread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ValueSummary {
    /// Their name and source.
    pub site: SiteId,
    /// When the first was recorded.
    pub start_ns: u64,
    /// When the last was recorded.
    pub end_ns: u64,
    /// How many they are.
    pub count: u64,
    /// How many of them are numbers other than NaN. `range` and `sum` cover only those.
    pub numbers: u64,
    /// The least and the greatest, exactly.
    pub range: Option<[Number; 2]>,
    /// Their sum.
    pub sum: f64,
}

impl ValueSummary {
    /// A summary of no values. Add one before putting it in a frame.
    pub fn new(site: SiteId) -> Self {
        Self { site, start_ns: u64::MAX, end_ns: 0, count: 0, numbers: 0, range: None, sum: 0.0 }
    }

    /// Adds a value of its site.
    pub fn add(&mut self, value: &Value) {
        self.start_ns = self.start_ns.min(value.at_ns);
        self.end_ns = self.end_ns.max(value.at_ns);
        self.count += 1;
        let Some(number) = value.datum.number().filter(|it| !it.to_f64().is_nan()) else { return };
        self.numbers += 1;
        self.sum += number.to_f64();
        let [least, greatest] = self.range.get_or_insert([number; 2]);
        if number.cmp_size(*least).is_lt() {
            *least = number;
        } else if number.cmp_size(*greatest).is_gt() {
            *greatest = number;
        }
    }
}
