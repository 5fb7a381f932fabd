//! The text of a budget: `NAME:STATISTIC<LIMIT`.

use std::str::FromStr;

use crate::index::measure::{Measure, Unit};
use crate::words::{parse_bytes, parse_duration};

const OF_SINGLE_CALLS: &str = "min, max, mean, median, pN (as in p99)";
const STATISTICS: &str = "min, max, mean, median, pN (as in p99), total, self, wall, count, panics, \
                          allocations, allocated_bytes, page_faults, running, runnable, blocked";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Percentile(f64),
    Mean,
    Total,
    SelfTime,
    Wall,
    Count,
    Panics,
    Usage(Measure, Aggregate),
}

/// How the usage of all calls becomes one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Total,
    Mean,
    Max,
}

impl Statistic {
    fn parse(word: &str) -> Result<Self, String> {
        let lower = word.to_ascii_lowercase();
        let (first, suffix) = lower.split_once('.').unwrap_or((&lower, "total"));
        if let Some(measure) = Measure::named(first) {
            let aggregate = match suffix {
                "total" => Aggregate::Total,
                "mean" => Aggregate::Mean,
                "max" => Aggregate::Max,
                _ => {
                    return Err(format!("`{word}`: for one call, use {first}.mean or {first}.max"));
                }
            };
            return Ok(Self::Usage(measure, aggregate));
        }
        Ok(match lower.as_str() {
            "min" => Self::Percentile(0.0),
            "median" => Self::Percentile(50.0),
            "max" => Self::Percentile(100.0),
            "mean" => Self::Mean,
            "total" => Self::Total,
            "self" => Self::SelfTime,
            "wall" => Self::Wall,
            "count" => Self::Count,
            "panics" => Self::Panics,
            other => match other.strip_prefix('p').and_then(|percent| percent.parse().ok()) {
                Some(percent @ 0.0..=100.0) => Self::Percentile(percent),
                Some(_) => return Err(format!("`{word}` is not between p0 and p100")),
                None => return Err(format!("`{word}` is no statistic; use one of {STATISTICS}")),
            },
        })
    }

    /// Whether it describes the time of one call, and not a sum over calls.
    fn is_of_single_calls(self) -> bool {
        matches!(self, Self::Percentile(_) | Self::Mean)
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Count | Self::Panics => Unit::Count,
            Self::Usage(measure, _) => measure.unit(),
            _ => Unit::Nanoseconds,
        }
    }

    fn parse_limit(self, text: &str) -> Result<Amount, String> {
        match self.unit() {
            Unit::Nanoseconds => parse_duration(text).map(Amount::Whole),
            Unit::Bytes => parse_bytes(text).map(Amount::Whole),
            Unit::Count => match (text.parse(), text.parse::<f64>(), self) {
                (Ok(count), ..) => Ok(Amount::Whole(count)),
                (_, Ok(mean @ 0.0..=f64::MAX), Self::Usage(_, Aggregate::Mean)) => {
                    Ok(Amount::Fraction(mean))
                }
                _ => Err(format!("`{text}` is no whole number")),
            },
        }
    }
}

/// A limit or a measured figure, in the [unit](Statistic::unit) of its statistic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Whole(u64),
    /// A mean of usage. Rounding it would let one allocation in a thousand calls pass for none.
    Fraction(f64),
}

impl Amount {
    pub fn ratio(sum: u64, count: u64) -> Self {
        debug_assert!(count > 0);
        match sum % count {
            0 => Self::Whole(sum / count),
            _ => Self::Fraction(sum as f64 / count as f64),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Fraction(number) => number,
        }
    }

    pub fn rounded(self) -> u64 {
        match self {
            Self::Whole(number) => number,
            Self::Fraction(number) => number.round() as u64,
        }
    }
}

impl From<Amount> for serde_json::Value {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Whole(number) => number.into(),
            Amount::Fraction(number) => number.into(),
        }
    }
}

/// What a budget is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A scope's calls. A future counts its busy time.
    Calls,
    /// A scope's calls. A future counts its wall time.
    Latencies,
    /// A flow's items, from end to end.
    Flow,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// As the user wrote it.
    pub text: String,
    /// The name of a scope, or of the value that identifies a flow's items.
    pub name: String,
    pub subject: Subject,
    /// The part of `text` after the name and its colon.
    pub rule: String,
    pub statistic: Statistic,
    pub limit: Amount,
    /// The sign is `<` or `<=`.
    pub is_upper_limit: bool,
    /// The sign is `<=` or `>=`.
    allows_equal: bool,
}

impl Budget {
    /// The text of the same budget on wall time, if this one is on busy time.
    pub fn by_wall_time(&self) -> Option<String> {
        let Self { name, rule, .. } = self;
        match self.statistic {
            Statistic::Total => Some(format!("{name}:wall{}", &rule[rule.find(['<', '>'])?..])),
            statistic => statistic.is_of_single_calls().then(|| format!("{name}:wall.{rule}")),
        }
    }

    pub fn allows(&self, measured: u64) -> bool {
        self.allows_amount(Amount::Whole(measured))
    }

    /// Whether a figure that lies between `least` and `most` keeps the budget. `None` if the limit
    /// lies between them too.
    pub fn verdict_between(&self, least: u64, most: u64) -> Option<bool> {
        Some(self.allows(least)).filter(|is_kept| *is_kept == self.allows(most))
    }

    pub fn allows_amount(&self, measured: Amount) -> bool {
        let order = match (measured, self.limit) {
            (Amount::Whole(measured), Amount::Whole(limit)) => measured.cmp(&limit),
            _ => measured.to_f64().total_cmp(&self.limit.to_f64()),
        };
        if order.is_eq() { self.allows_equal } else { order.is_lt() == self.is_upper_limit }
    }
}

impl FromStr for Budget {
    type Err = String;

    /// Splits at the last colon, because a name may hold `:`, `<` and `>`, but a rule has no colon.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let malformed = || "expected NAME:STATISTIC<LIMIT, as in 'detect:p99<5ms'".to_owned();
        let (name, rule) = text.rsplit_once(':').ok_or_else(malformed)?;
        let sign = rule.find(['<', '>']).ok_or_else(malformed)?;
        if name.trim().is_empty() {
            return Err(malformed());
        }
        let word = rule[..sign].trim();
        let of_wall = word.split_once('.').filter(|(first, _)| first.eq_ignore_ascii_case("wall"));
        let statistic = Statistic::parse(of_wall.map_or(word, |(_, rest)| rest))?;
        if of_wall.is_some() && !statistic.is_of_single_calls() {
            return Err(format!("`wall.` goes only before {OF_SINGLE_CALLS}"));
        }
        let flow = name.trim().strip_prefix("flow(").and_then(|rest| rest.strip_suffix(')'));
        if flow.is_some() && !statistic.is_of_single_calls() && statistic != Statistic::Count {
            return Err(format!("a flow has only {OF_SINGLE_CALLS} and count"));
        }
        let after = &rule[sign + 1..];
        let limit = after.strip_prefix('=').unwrap_or(after).trim();
        Ok(Self {
            text: text.to_owned(),
            name: flow.unwrap_or(name).trim().to_owned(),
            subject: match (flow, of_wall) {
                (Some(_), _) => Subject::Flow,
                (None, Some(_)) => Subject::Latencies,
                (None, None) => Subject::Calls,
            },
            rule: rule.trim().to_owned(),
            statistic,
            limit: statistic.parse_limit(limit)?,
            is_upper_limit: rule[sign..].starts_with('<'),
            allows_equal: after.starts_with('='),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_what_rules_are_made_of() {
        for name in ["a::b", "<Vec<T> as Map<K, V>>::get", "operator<", "x:p99<5ms", "Lidar Proc"] {
            let budget: Budget = format!("{name}: p99.9 <= 1.5 ms").parse().unwrap();
            assert_eq!((budget.name.as_str(), budget.limit), (name, Amount::Whole(1_500_000)));
            assert_eq!(budget.statistic, Statistic::Percentile(99.9));
        }
    }

    #[test]
    fn each_sign_treats_the_limit_itself_rightly() {
        for (sign, allowed) in [
            ("<", [true, false, false]),
            ("<=", [true, true, false]),
            (">", [false, false, true]),
            (">=", [false, true, true]),
        ] {
            let budget: Budget = format!("a:count{sign}5").parse().unwrap();
            assert_eq!([4, 5, 6].map(|count| budget.allows(count)), allowed, "{sign}");
        }
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (text, cause) in [
            ("detect", "expected NAME"),
            ("detect:p99", "expected NAME"),
            (":p99<5ms", "expected NAME"),
            ("app::detect<5ms", "`detect` is no statistic"),
            ("a:p999<5ms", "not between"),
            ("a:pnan<5ms", "not between"),
            ("a:p99<5", "no duration"),
            ("a:p99<-5ms", "-5ms"),
            ("flow(item):self<5ms", "a flow has only"),
            ("a:wall.count<5", "goes only before"),
            ("a:count<5ms", "no whole number"),
            ("a:allocations<0.5", "no whole number"),
            ("a:allocations.mean<-1", "no whole number"),
            ("a:allocations.p99<1", "allocations.mean or allocations.max"),
            ("a:allocated_bytes<4ms", "no size"),
            ("a:blocked<5", "no duration"),
            ("a:wall.blocked<5ms", "goes only before"),
            ("flow(item):allocations<5", "a flow has only"),
        ] {
            let error = text.parse::<Budget>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
