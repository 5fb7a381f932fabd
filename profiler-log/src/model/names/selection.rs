//! The lists of `PROFILER_ONLY` and `--only`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Fit, fit};

/// In a list, these characters are probably an attempt at a wildcard or at another setting's
/// syntax. A name that has one must put `\` before it.
const RESERVED: [char; 3] = ['*', '=', ';'];

#[derive(Debug)]
struct Item {
    text: String,
    excludes: bool,
    /// It has matched a scope in any way.
    has_matched: AtomicBool,
    /// It has matched a scope by its category or path.
    has_matched_group: AtomicBool,
}

/// How an item matches a scope.
#[derive(Clone, Copy)]
struct Match {
    /// By its category, or by the start of a path.
    group: bool,
    name: bool,
}

/// Which scopes to keep, as in `io,app::net,-Tree::index`. It remembers which items have matched.
#[derive(Debug, Default)]
pub struct Selection(Vec<Item>);

impl Selection {
    /// Items are separated by commas outside brackets, and a leading `-` excludes.
    pub fn new(list: &str) -> Self {
        let mut items = vec![String::new()];
        for (c, is_plain) in characters(list) {
            match items.last_mut() {
                Some(item) if c != ',' || !is_plain => item.push(c),
                _ => items.push(String::new()),
            }
        }
        let item = |text: &String| {
            let text = text.trim().trim_end_matches("::");
            let (text, excludes) =
                text.strip_prefix('-').map_or((text, false), |rest| (rest, true));
            let text = text.strip_prefix('\\').filter(|rest| rest.starts_with('-')).unwrap_or(text);
            let (has_matched, has_matched_group) = Default::default();
            (!text.is_empty()).then(|| Item {
                text: text.to_owned(),
                excludes,
                has_matched,
                has_matched_group,
            })
        };
        Self(items.iter().filter_map(item).collect())
    }

    /// Whether `list` has no unescaped `*`, `=` or `;`, and no `-` without a name.
    pub fn is_well_formed(list: &str) -> bool {
        !characters(list).any(|(c, is_plain)| is_plain && RESERVED.contains(&c))
            && list.split(',').all(|item| item.trim() != "-")
    }

    /// The item that excludes `name`.
    pub fn exclusion_of(name: &str) -> String {
        let mut item = "-".to_owned();
        for c in name.chars() {
            item.extend((c == ',' || RESERVED.contains(&c)).then_some('\\'));
            item.push(c);
        }
        item
    }

    /// Whether it keeps every scope because it has no items.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether to keep a scope. `paths` are those of its module and its function.
    ///
    /// If the list has any inclusion, one of them has to match. An exclusion wins over it, unless
    /// the inclusion is narrower: a path inside the excluded one, or the scope's own name.
    pub fn admits(&self, category: &str, paths: &[&str], name: &str) -> bool {
        let matches = |item: &Item| {
            let group =
                item.text == category || paths.iter().any(|path| is_within(path, &item.text));
            // A single word does not match the last part of a function's name, because it may well
            // be meant as a category.
            let name = fit(&item.text, name).is_some_and(|fit| fit <= Fit::Shortened);
            for (flag, is_set) in
                [(&item.has_matched, group || name), (&item.has_matched_group, group)]
            {
                if is_set && !flag.load(Relaxed) {
                    flag.store(true, Relaxed);
                }
            }
            (group || name).then_some(Match { group, name })
        };
        let matching = |excludes: bool| {
            let items = self.0.iter().filter(move |item| item.excludes == excludes);
            items.filter_map(move |item| Some((item.text.as_str(), matches(item)?)))
        };
        let is_overruled = |&(out, how): &(&str, Match)| {
            matching(false).any(|(item, own)| match own.group {
                true => how.group && item != out && is_within(item, out),
                false => !how.name,
            })
        };
        // `count` in place of `any`, so that every item that matches is marked.
        let is_excluded = matching(true).filter(|out| !is_overruled(out)).count() > 0;
        let is_included = matching(false).count() > 0 || self.0.iter().all(|item| item.excludes);
        is_included && !is_excluded
    }

    /// Whether some inclusion has matched no category or path so far, and so may be meant as a
    /// name.
    pub fn may_include_by_name(&self) -> bool {
        self.0.iter().any(|item| !item.excludes && !item.has_matched_group.load(Relaxed))
    }

    /// The items that have matched nothing, as a list. `None` if there are none.
    pub fn unmatched(&self) -> Option<String> {
        let items = self.0.iter().filter(|item| !item.has_matched.load(Relaxed));
        let spelled =
            |item: &Item| format!("{}{}", if item.excludes { "-" } else { "" }, item.text);
        items.map(spelled).reduce(|list, item| list + "," + &item)
    }
}

fn is_within(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// Each character with whether it is plain: neither escaped by `\` nor inside brackets.
fn characters(list: &str) -> impl Iterator<Item = (char, bool)> + '_ {
    let (mut rest, mut closers) = (list.chars(), Vec::new());
    std::iter::from_fn(move || {
        let c = rest.next()?;
        let after = rest.as_str();
        if c == '\\' && (after.starts_with(',') || after.starts_with(RESERVED)) {
            return Some((rest.next()?, false));
        }
        let pair =
            [('<', '>'), ('(', ')'), ('[', ']')].into_iter().find(|(opener, _)| *opener == c);
        if let Some((_, closer)) = pair.filter(|(_, closer)| after.contains(*closer)) {
            closers.push(closer);
        } else if closers.last() == Some(&c) {
            closers.pop();
        }
        Some((c, closers.is_empty()))
    })
}

#[cfg(test)]
mod tests {
    use super::Selection;

    #[test]
    fn the_narrowest_item_decides() {
        let mixed = "io,app::net,-app::net::poll";
        for (list, category, function, admitted) in [
            ("", "app", "app", true),
            (mixed, "io", "other", true),
            (mixed, "app", "app::net::tcp", true),
            (mixed, "app", "app::network", false),
            (mixed, "io", "app::net::poll", false),
            ("-io", "app", "app::io", true),
            ("-io", "io", "app", false),
            ("-io,app::f", "io", "app::f", false),
            ("-app,app::net", "app", "app::net", true),
            ("-app,app::net", "app", "app::gui", false),
            ("-Tree::index", "app", "app::Tree::index", false),
            ("-Tree::index", "app", "app::BTree::index", true),
            ("-app,Tree::index", "app", "app::Tree::index", true),
            ("app,-Tree::index", "app", "app::Tree::index", false),
            ("-Map::get", "app", "app::Map<u8, Key>::get", false),
            ("-app::Map<u8, Key>::get,-x", "app", "app::Map<u8, Key>::get", false),
        ] {
            let selection = Selection::new(list);
            assert_eq!(
                selection.admits(category, &[function], function),
                admitted,
                "{list} on {function}"
            );
        }
    }

    #[test]
    fn any_name_can_be_excluded() {
        for name in ["fit plane", "a, b", "x = y; z*", "[u8; 4]::hash", "a < b", "-n", "c:\\d"] {
            let list = format!("{},-other", Selection::exclusion_of(name));
            let selection = Selection::new(&list);
            assert!(
                Selection::is_well_formed(&list) && !selection.admits("app", &[], name),
                "{list}"
            );
            assert_eq!(selection.unmatched().as_deref(), Some("-other"));
        }
    }
}
