//! The text of a budget: `NAME:STATISTIC<LIMIT`.

use std::str::FromStr;

use crate::quantity::parse_duration;

const OF_SINGLE_CALLS: &str = "min, max, mean, median, pN (as in p99)";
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

    pub(super) fn is_of_single_calls(self) -> bool {
        matches!(self, Self::Percentile(_) | Self::Mean)
    }

    pub(super) fn is_time(self) -> bool {
        !matches!(self, Self::Count | Self::Panics)
    }
}

/// Which times a budget is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    /// A scope's calls, futures by their busy time.
    Calls,
    /// A scope's calls, futures by their wall time.
    Latencies,
    /// A flow's items, from end to end.
    Flow,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Budget {
    /// As the user wrote it.
    pub(super) text: String,
    /// A scope's name, or for a flow its value's.
    pub(super) name: String,
    pub(super) subject: Subject,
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
    /// The text of the same budget on wall time, if this one is on busy time.
    pub(super) fn by_wall_time(&self) -> Option<String> {
        let Self { name, rule, .. } = self;
        match self.statistic {
            Statistic::Total => Some(format!("{name}:wall{}", &rule[rule.find(['<', '>'])?..])),
            statistic => statistic.is_of_single_calls().then(|| format!("{name}:wall.{rule}")),
        }
    }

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
            ("flow(item):self<5ms", "a flow has only"),
            ("a:wall.count<5", "goes only before"),
            ("a:count<5ms", "no whole number"),
        ] {
            let error = text.parse::<Budget>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
