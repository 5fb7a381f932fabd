//! Parses the value of `PROFILER_KEEP`.

use crate::{names, parse_duration};

/// Which calls are written one by one. All others are folded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keep {
    /// Keep the calls that are far slower than is usual for their name.
    pub(super) slow: bool,
    /// Each is a name as the user typed it, and the nanoseconds above which its calls are kept.
    pub(super) limits: Vec<(String, u64)>,
}

impl Keep {
    /// Reads a list such as `slow,tick>5ms`. `Ok(None)` stands for `all`.
    ///
    /// # Errors
    ///
    /// Gives the first item that it does not understand.
    pub fn parse(list: &str) -> Result<Option<Self>, &str> {
        let (mut keep, mut is_all, mut rest) = (Self::default(), false, list);
        while !rest.is_empty() {
            // A name may have commas between its angle brackets. So an item ends at the first comma
            // that is outside them.
            let mut ends = rest.match_indices(',').map(|(at, _)| at).chain([rest.len()]);
            let may_go_on =
                |item: &str| item.matches('<').count() >= item.matches('>').count().max(1);
            let end = ends.find(|&end| !may_go_on(&rest[..end])).unwrap_or(rest.len());
            let item = rest[..end].trim();
            rest = rest.get(end + 1..).unwrap_or_default();
            match item.to_ascii_lowercase().as_str() {
                "" => {}
                "all" => is_all = true,
                "slow" => keep.slow = true,
                _ => {
                    let (name, time) = item.rsplit_once('>').ok_or(item)?;
                    let ns = parse_duration(time.trim()).filter(|_| !name.trim().is_empty());
                    keep.limits.push((name.trim().to_owned(), ns.ok_or(item)?));
                }
            }
        }
        Ok((!is_all && keep != Self::default()).then_some(keep))
    }

    /// The lowest limit that is set for `name`.
    pub fn limit_of(&self, name: &str) -> Option<u64> {
        let fitting = self.limits.iter().filter(|(typed, _)| names::fit(typed, name).is_some());
        fitting.map(|(_, ns)| *ns).min()
    }

    /// The names with a limit that fit none of `known`.
    pub fn unmatched<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Vec<&str> {
        let typed = self.limits.iter().map(|(typed, _)| typed.as_str());
        typed.filter(|typed| !known.clone().any(|name| names::fit(typed, name).is_some())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Keep;

    #[test]
    fn lists_are_read_and_slips_are_refused() {
        let keep = Keep::parse(" Slow, tick > 1.5ms,Map<K, V>::get>20us,").unwrap().unwrap();
        assert!(keep.slow);
        assert_eq!(keep.limit_of("app::tick"), Some(1_500_000));
        assert_eq!(keep.limit_of("app::Map<K, V>::get"), Some(20_000));
        assert_eq!(keep.limit_of("app::ticket"), None);
        assert_eq!([Keep::parse("all"), Keep::parse("slow,all")], [Ok(None), Ok(None)]);
        for bad in ["fast", "tick>5", ">5ms", "tick<5ms", "tick>-1ms"] {
            assert_eq!(Keep::parse(&format!("slow,{bad}")), Err(bad));
        }
    }
}
