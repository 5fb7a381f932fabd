//! Names as tables show them, and as users type them.
//!
//! [`fit`] and [`Selection`] accept every form of a name that [`shorten_all`] produces.

mod selection;
mod signature;

use std::borrow::Cow;
use std::collections::HashMap;

pub use selection::Selection;
pub use signature::{last_parts, without_signature};

use crate::printable;

/// Stands for the part of a name that did not fit.
const CUT_MARK: char = '…';

/// The short, printable form of each of `names`: its last two parts, as in `Tree::index`, or as
/// much more as it takes to tell it from the others.
pub fn shorten_all(names: &[&str]) -> Vec<String> {
    let bare: Vec<Cow<'_, str>> = names.iter().map(|name| without_signature(name)).collect();
    let forms = |index: usize| {
        let bare = &*bare[index];
        [last_parts(bare, 2), last_parts(bare, 3), bare, names[index]]
    };
    // The index of the name that has each form, or `None` once two different names do.
    let mut owners: HashMap<&str, Option<u32>> = HashMap::new();
    for (index, name) in names.iter().enumerate() {
        for form in forms(index) {
            let owner = owners.entry(form).or_insert(Some(index as u32));
            owner.take_if(|owner| names[*owner as usize] != *name);
        }
    }
    let shortest = |index| forms(index).into_iter().find(|form| owners[form].is_some());
    (0..names.len()).map(|index| printable(shortest(index).unwrap_or(names[index]))).collect()
}

/// How what a user typed relates to a name, from the closest to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fit {
    /// The name itself.
    Exact,
    /// All of it, but without its signature, with control codes spelled out, or with `.` for `::`.
    Respelled,
    /// Its last two or more parts, or its two ends with `…` between them.
    Shortened,
    /// What follows its last `::`.
    LastPart,
    /// What follows a `.`, in the name or in aperf's spelling of it.
    AfterDot,
}

/// How well `typed` fits `name`. `None` if it cannot mean that name.
pub fn fit(typed: &str, name: &str) -> Option<Fit> {
    if typed == name {
        return Some(Fit::Exact);
    }
    let of_spelling = |spelling: &str| {
        if let Some((start, end)) = typed.split_once(CUT_MARK).filter(|ends| *ends != ("", "")) {
            let mut starts =
                std::iter::once(0).chain(spelling.match_indices("::").map(|(at, _)| at + 2));
            let rest = starts.find_map(|at| spelling[at..].strip_prefix(start));
            if rest.is_some_and(|rest| rest.ends_with(end)) {
                return Some(Fit::Shortened);
            }
        }
        match spelling.strip_suffix(typed).filter(|_| !typed.is_empty())? {
            "" => Some(Fit::Respelled),
            before if before.ends_with("::") && typed.contains("::") => Some(Fit::Shortened),
            before if before.ends_with("::") => Some(Fit::LastPart),
            before => before.ends_with('.').then_some(Fit::AfterDot),
        }
    };
    // The profiler calls this in the host, for names that are made at run time. So plain names must
    // not cost an allocation.
    let of_form = |form: &str| {
        let dotted = typed.contains('.').then(|| form.replace("::", "."));
        let spelled_out = typed.contains('\\').then(|| printable(form));
        let spellings = [Some(form), dotted.as_deref(), spelled_out.as_deref()];
        spellings.into_iter().flatten().filter_map(of_spelling).min()
    };
    [name, &without_signature(name)].into_iter().filter_map(of_form).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_shortened_by_one_rule_and_can_be_typed_as_shown() {
        let (names, expected): (Vec<&str>, Vec<&str>) = [
            ("lidar_pipeline::filter::crop", "filter::crop"),
            ("lidar_pipeline::filter::downsample", "filter::downsample"),
            ("app::Map<u8, app::Key>::get", "Map::get"),
            ("app::run", "app::run"),
            ("app::tree::walk loop 2", "tree::walk loop 2"),
            ("load a::b::c", "load a::b::c"),
            ("app::a::Tree::index", "a::Tree::index"),
            ("app::b::Tree::index", "b::Tree::index"),
            ("app::x::line\nbreak", "x::line\\nbreak"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(shorten_all(&names), expected);
        for (name, shown) in names.iter().zip(expected) {
            assert!(fit(shown, name).is_some_and(|fit| fit <= Fit::Shortened), "{shown}");
        }
    }

    #[test]
    fn a_name_that_was_cut_for_display_still_fits() {
        for (typed, fits) in
            [("…ee::index", true), ("Tr…dex", true), ("Tree…", true), ("…Tree", false)]
        {
            assert_eq!(fit(typed, "app::Tree::index").is_some(), fits, "{typed}");
        }
    }
}
