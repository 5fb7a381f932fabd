//! `PROFILER_ONLY`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Which sites to record, by category or by a prefix of their path.
#[derive(Default)]
pub(crate) struct Filter {
    included: Vec<String>,
    excluded: Vec<String>,
    has_admitted: AtomicBool,
    has_refused: AtomicBool,
}

impl Filter {
    pub(super) fn new(list: &str) -> Self {
        let mut filter = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let item = item.trim_end_matches("::");
            match item.strip_prefix('-') {
                Some(excluded) => filter.excluded.push(excluded.to_owned()),
                None => filter.included.push(item.to_owned()),
            }
        }
        filter
    }

    /// An exclusion wins, except over an inclusion that names something inside it.
    pub(crate) fn admits(&self, category: &str, paths: &[&str]) -> bool {
        let matches =
            |item: &&String| *item == category || paths.iter().any(|p| is_within(p, item));
        let included = || self.included.iter().filter(matches);
        let is_overruled =
            |out: &String| included().any(|item| item != out && is_within(item, out));
        let admitted = (self.included.is_empty() || included().next().is_some())
            && self.excluded.iter().filter(matches).all(is_overruled);
        if admitted { &self.has_admitted } else { &self.has_refused }.store(true, Relaxed);
        admitted
    }

    /// Whether it has been asked, and has always said no.
    pub(crate) fn has_admitted_nothing(&self) -> bool {
        self.has_refused.load(Relaxed) && !self.has_admitted.load(Relaxed)
    }
}

fn is_within(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

#[cfg(test)]
mod tests {
    use super::Filter;

    #[test]
    fn the_most_specific_item_decides() {
        let mixed = "io,app::net,-app::net::poll";
        for (list, category, path, admitted) in [
            ("", "app", "app", true),
            (mixed, "io", "other", true),
            (mixed, "app", "app::net::tcp", true),
            (mixed, "app", "app::network", false),
            (mixed, "io", "app::net::poll", false),
            ("-io", "app", "app", true),
            ("-io", "io", "app", false),
            ("-app,app::net", "app", "app::net", true),
            ("-app,app::net", "app", "app::gui", false),
        ] {
            assert_eq!(Filter::new(list).admits(category, &[path]), admitted, "{list} on {path}");
        }
    }
}
