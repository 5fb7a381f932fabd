//! The call path that a handle from `current()` carries.
//!
//! A path that cannot be kept whole says so with a step of its own, and is never just shortened.

use profiler_log::TOO_MANY_PATHS;

use super::thread::Open;
use crate::transport::registry::{Origin, PATHS, PathKey, PathStep, SITES, mix, mix_text};

/// Stands for the steps that a path leaves out.
const LEFT_OUT: &str = "(levels left out)";
/// A path has at most this many of a thread's own scopes.
const MAX_OWN_LEVELS: usize = 128;
/// And at most this many steps above a `parent =`. Otherwise a chain of tasks, each the parent of
/// the next, would make every line of the log longer than the last.
const MAX_INHERITED_STEPS: u8 = 32;

/// The path of the innermost of these open scopes, which come outermost first.
pub(super) fn of_stack(mut stack: impl DoubleEndedIterator<Item = Open>) -> PathKey {
    let step = |path: Option<PathKey>, open: Open| {
        extend(if open.under == 0 { path? } else { inherited(open.under)? }, open.site)
    };
    let mut path = stack.by_ref().take(MAX_OWN_LEVELS).fold(Some(0), step);
    if let Some(innermost) = stack.next_back() {
        if stack.next().is_some() {
            path = path.and_then(|path| extend(path, marker(LEFT_OUT)?));
        }
        path = step(path, innermost);
    }
    path.or_else(no_room).unwrap_or(0)
}

/// The path of a scope of `site` that stands under `parent`.
pub(super) fn below(parent: PathKey, site: u16) -> PathKey {
    let start = if parent == 0 { Some(0) } else { inherited(parent) };
    start.and_then(|start| extend(start, site)).or_else(no_room).unwrap_or(0)
}

/// `path` as the start of longer ones. `None` if it is not known.
fn inherited(path: PathKey) -> Option<PathKey> {
    let last = PATHS.get(path)?;
    if last.length <= MAX_INHERITED_STEPS {
        let is_unknown = last.parent == 0 && *SITES.get(last.site)?.origin.name == *TOO_MANY_PATHS;
        return (!is_unknown).then_some(path);
    }
    let mut upwards = std::iter::successors(Some(last), |step| PATHS.get(step.parent));
    extend(upwards.find(|step| step.length == MAX_INHERITED_STEPS)?.parent, marker(LEFT_OUT)?)
}

/// The path that goes on from `parent` to `site`. `None` once the table is full.
fn extend(parent: PathKey, site: u16) -> Option<PathKey> {
    add(parent, site, !PATHS.is_full())
}

#[cold]
fn no_room() -> Option<PathKey> {
    add(0, marker(TOO_MANY_PATHS)?, true)
}

fn add(parent: PathKey, site: u16, may_add: bool) -> Option<PathKey> {
    let length = PATHS.get(parent).map_or(0, |step| step.length).saturating_add(1);
    let (step, hash) = (PathStep { parent, site, length }, mix(mix(0, parent.into()), site.into()));
    PATHS.find_or_add(hash, |other| *other == step, || may_add.then_some(step))
}

/// A site that no macro stands behind.
#[cold]
fn marker(name: &str) -> Option<u16> {
    let make = || Some(Origin { name: name.into(), ..Origin::default() }.into());
    SITES.find_or_add(mix_text(0, name), |it| it.origin.line == 0 && *it.origin.name == *name, make)
}
