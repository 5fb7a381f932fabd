//! The text of a budget: `NAME:STATISTIC<LIMIT`.

use std::str::FromStr;

use crate::quantity::parse_duration;

const STATISTICS: &str = "min, max, mean, median, pN (as in p99), total, self, wall, count, panics";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Statistic {
    Percentile(f64),
    Mean,
    Total,
    SelfTime,
    Wall,
    Count,
    Panics,
}

impl Statistic {
    fn parse(word: &str) -> Result<Self, String> {
        Ok(match word.to_ascii_lowercase().as_str() {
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

    pub(super) fn is_time(self) -> bool {
        !matches!(self, Self::Count | Self::Panics)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Budget {
    /// As the user wrote it.
    pub(super) text: String,
    pub(super) name: String,
    /// `text` after the name.
    pub(super) rule: String,
    pub(super) statistic: Statistic,
    /// Nanoseconds, or a count.
    pub(super) limit: u64,
    /// Whether the limit is a ceiling.
    pub(super) below: bool,
    inclusive: bool,
}

impl Budget {
    pub(super) fn allows(&self, measured: u64) -> bool {
        if measured == self.limit { self.inclusive } else { (measured < self.limit) == self.below }
    }
}

impl FromStr for Budget {
    type Err = String;

    /// Reads from the right, because a name may hold `:`, `<` and `>` but the rule holds one each.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let shape = || "expected NAME:STATISTIC<LIMIT, as in 'detect:p99<5ms'".to_owned();
        let (name, rule) = text.rsplit_once(':').ok_or_else(shape)?;
        let sign = rule.find(['<', '>']).ok_or_else(shape)?;
        if name.trim().is_empty() {
            return Err(shape());
        }
        let statistic = Statistic::parse(rule[..sign].trim())?;
        let after = &rule[sign + 1..];
        let limit = after.strip_prefix('=').unwrap_or(after).trim();
        Ok(Self {
            text: text.to_owned(),
            name: name.trim().to_owned(),
            rule: rule.trim().to_owned(),
            statistic,
            limit: match statistic.is_time() {
                true => parse_duration(limit)?,
                false => limit.parse().map_err(|_| format!("`{limit}` is no whole number"))?,
            },
            below: rule[sign..].starts_with('<'),
            inclusive: after.starts_with('='),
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
            assert_eq!((budget.name.as_str(), budget.limit), (name, 1_500_000));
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
            ("a:count<5ms", "no whole number"),
        ] {
            let error = text.parse::<Budget>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
