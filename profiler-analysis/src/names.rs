//! Shortens an input's names for tables, and finds the name that a user has typed.

use profiler_log::names::{Fit, fit, last_parts, shorten_all};
use profiler_log::{Catalog, NameId, PathId, printable};

use crate::{Error, Result};

/// An error lists this many names at most.
pub const LISTED: usize = 8;

/// A short, printable form of every name in a catalog. Different names stay different.
#[derive(Debug)]
pub struct ShortNames(Vec<String>);

impl ShortNames {
    pub fn new(catalog: &Catalog) -> Self {
        let whole: Vec<&str> = catalog.names().map(|(_, name)| name).collect();
        Self(shorten_all(&whole))
    }

    pub fn get(&self, name: NameId) -> &str {
        &self.0[name.index()]
    }
}

/// The whole names of `path`, root first.
pub fn path_names(path: PathId, catalog: &Catalog) -> Vec<&str> {
    catalog.path(path).into_iter().map(|name| catalog.name(name)).collect()
}

/// Finds the candidate that the user means by `typed`: the one with exactly that name, or else the
/// one whose short name is `typed` or ends in it. For scopes and frames, see
/// [`crate::input::RunFacts::find`].
pub fn find<'a, T>(typed: &str, candidates: impl IntoIterator<Item = (T, &'a str)>) -> Result<T> {
    let (mut ids, names): (Vec<T>, Vec<&str>) = candidates.into_iter().unzip();
    let fits: Vec<Option<Fit>> = names.iter().map(|name| fit(typed, name)).collect();
    let Some(best) = fits.iter().flatten().min() else {
        return Err(no_such_name(typed, &names));
    };
    let found: Vec<usize> = (0..names.len()).filter(|index| fits[*index] == Some(*best)).collect();
    if found.iter().all(|index| names[*index] == names[found[0]]) {
        return Ok(ids.swap_remove(found[0]));
    }
    let meant = listed(found.iter().map(|index| printable(names[*index])));
    Err(Error::new(format!("`{typed}` fits {} names; give more of one:{meant}", found.len())))
}

/// The error for a name that nothing has. It lists similar names, or failing any, the first few.
fn no_such_name(typed: &str, names: &[&str]) -> Error {
    let wanted = typed.to_lowercase();
    let likeness = |short: &str| {
        let short = short.to_lowercase();
        let alike = |text| strsim::normalized_damerau_levenshtein(&wanted, text);
        let contained = if short.contains(&wanted) { 0.8 } else { 0.0 };
        alike(&short).max(alike(last_parts(&short, 1))).max(contained)
    };
    let mut ranked: Vec<(f64, String)> =
        shorten_all(names).into_iter().map(|short| (likeness(&short), short)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    ranked.dedup();
    let near = ranked.iter().take_while(|(likeness, _)| *likeness >= 0.6).count();
    let hint = if near > 0 { "; did you mean:" } else { "; there are:" };
    ranked.truncate(if near > 0 { near } else { ranked.len() });
    let hint = if ranked.is_empty() { "" } else { hint };
    let list = listed(ranked.into_iter().map(|(_, short)| short));
    Error::new(format!("nothing is named `{typed}`{hint}{list}"))
}

/// The first [`LISTED`] of `names`, each on a line of its own.
fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(LISTED);
    let list: String = names.take(LISTED).map(|name| format!("\n  {name}")).collect();
    if more > 0 { format!("{list}\n  and {more} more") } else { list }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 5] = [
        "virtual bool apollo::perception::lidar::Tracking::Proc(const Message&)",
        "virtual bool apollo::perception::radar::Tracking::Proc(const Message&)",
        "app::perception::pipeline::stages::Ground::fit",
        "void cv::max(int)",
        "void cv::max(float)",
    ];

    fn found(typed: &str) -> Result<usize> {
        find(typed, NAMES.into_iter().enumerate())
    }

    #[test]
    fn short_names_stay_distinct_and_find_their_name() {
        let short = shorten_all(&NAMES);
        assert_eq!(short[..3], ["lidar::Tracking::Proc", "radar::Tracking::Proc", "Ground::fit"]);
        assert_eq!(short[3..], NAMES[3..]);
        for (index, short) in short.iter().enumerate() {
            assert_eq!(found(short), Ok(index));
        }
        assert_eq!(found("stages.Ground.fit"), Ok(2));
    }

    #[test]
    fn an_ambiguous_or_misspelled_name_is_refused_with_candidates() {
        let Err(Error::Message(ambiguous)) = found("Proc") else { panic!() };
        assert!(ambiguous.contains("fits 2 names") && ambiguous.contains("radar"), "{ambiguous}");
        let missed = Error::new("nothing is named `Grund::fit`; did you mean:\n  Ground::fit");
        assert_eq!(found("Grund::fit"), Err(missed));
    }
}
