//! `PROFILER_ONLY`.

/// Which sites to record, by category or by a prefix of their path.
pub(crate) struct Filter {
    included: Vec<String>,
    excluded: Vec<String>,
}

impl Filter {
    pub(super) fn new(list: &str) -> Self {
        let mut filter = Self { included: Vec::new(), excluded: Vec::new() };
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
        (self.included.is_empty() || included().next().is_some())
            && self.excluded.iter().filter(matches).all(is_overruled)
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
