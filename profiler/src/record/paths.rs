//! The keys of call paths, by which one thread tells another where it is: for `parent =`, for
//! spans and for the takers of locks.
//!
//! A path is stored as a chain of *steps*, each of which is a site and the key of the path above it.
//! Where steps have to be left out, a placeholder takes their place, so that no path is silently
//! shortened.

use std::cell::Cell;

use profiler_log::TOO_MANY_PATHS;

use super::open_scope::OpenScope;
use super::thread::{PerThread, SHALLOW_LEVELS};
use crate::sys;
use crate::transport::registry::{
    PATHS, PathEntry, PathKey, SITES, SiteDescription, SiteKey, mix, mix_text,
};

/// Stands for the steps that a path leaves out.
const LEFT_OUT: &str = "(levels left out)";
/// A path has at most this many of a thread's own scopes.
const MAX_OWN_LEVELS: usize = 128;
/// And at most this many steps above a `parent =`. Otherwise a chain of tasks, each the parent of
/// the next, would make every line of the log longer than the last.
const MAX_INHERITED_STEPS: u8 = 32;

thread_local! {
    /// A cache of the token and the path of the open scope at each level. An entry is valid only
    /// while its token is that of the open scope at its level.
    static KNOWN_PATHS: [Cell<(u64, PathKey)>; SHALLOW_LEVELS] =
        const { [const { Cell::new((0, 0)) }; SHALLOW_LEVELS] };
}

/// The path of the thread's innermost open scope.
#[inline(always)]
pub(super) fn of_innermost(thread: &PerThread) -> PathKey {
    known_of_innermost(thread).unwrap_or_else(|| find_innermost(thread))
}

/// As [`of_innermost`], but only if that path has been asked for since the scope began.
#[inline(always)]
pub(super) fn known_of_innermost(thread: &PerThread) -> Option<PathKey> {
    known_at(thread, thread.depth.get() as usize)
}

#[inline(always)]
fn known_at(thread: &PerThread, depth: usize) -> Option<PathKey> {
    let Some(level) = depth.checked_sub(1) else { return Some(0) };
    let (token, path) = sys::local(&KNOWN_PATHS).get(level)?.get();
    (token == thread.shallow[level].get().plain_token()).then_some(path)
}

/// Works out the path from the innermost scope that is in the cache, and caches those inside it.
#[inline(never)]
fn find_innermost(thread: &PerThread) -> PathKey {
    let depth = thread.depth.get() as usize;
    if depth > SHALLOW_LEVELS {
        return thread.in_session(|session| of_stack(session.stack(thread))).unwrap_or(0);
    }
    let known = (0..depth).rev().find_map(|depth| Some((depth, known_at(thread, depth)?)));
    let (known_depth, mut path) = known.unwrap_or_default();
    for level in known_depth..depth {
        let open = thread.shallow[level].get();
        // Only a path that is new to the table needs the session, because adding it allocates.
        let existing = if open.parent_path == 0 { find(path, open.site) } else { None };
        let added =
            || thread.in_session(|_| of_stack(thread.shallow[..=level].iter().map(Cell::get)));
        let Some(found) = existing.or_else(added) else { return 0 };
        path = found;
        sys::local(&KNOWN_PATHS)[level].set((open.plain_token(), path));
    }
    path
}

/// The path of the innermost of these open scopes, which come outermost first.
pub(super) fn of_stack(mut stack: impl DoubleEndedIterator<Item = OpenScope>) -> PathKey {
    let step = |path: Option<PathKey>, open: OpenScope| {
        extend(if open.parent_path == 0 { path? } else { inherited(open.parent_path)? }, open.site)
    };
    let mut path = stack.by_ref().take(MAX_OWN_LEVELS).fold(Some(0), step);
    if let Some(innermost) = stack.next_back() {
        if stack.next().is_some() {
            path = path.and_then(|path| extend(path, placeholder_site(LEFT_OUT)?));
        }
        path = step(path, innermost);
    }
    path.or_else(overflow_path).unwrap_or(0)
}

/// The path of a scope of `site` that stands under `parent`.
pub(super) fn below(parent: PathKey, site: SiteKey) -> PathKey {
    let start = if parent == 0 { Some(0) } else { inherited(parent) };
    start.and_then(|start| extend(start, site)).or_else(overflow_path).unwrap_or(0)
}

/// What a scope inherits from a parent with this `path`: the path itself, or its start if it is too
/// long. `None` if the parent's path did not fit in the table.
fn inherited(path: PathKey) -> Option<PathKey> {
    let last = PATHS.get(path)?;
    if last.length <= MAX_INHERITED_STEPS {
        let is_unknown =
            last.parent == 0 && *SITES.get(last.site)?.description.name == *TOO_MANY_PATHS;
        return (!is_unknown).then_some(path);
    }
    let mut upwards = std::iter::successors(Some(last), |step| PATHS.get(step.parent));
    extend(
        upwards.find(|step| step.length == MAX_INHERITED_STEPS)?.parent,
        placeholder_site(LEFT_OUT)?,
    )
}

/// The path that goes on from `parent` to `site`. `None` once the table is full.
fn extend(parent: PathKey, site: SiteKey) -> Option<PathKey> {
    add(parent, site, !PATHS.is_full())
}

/// The one path that stands for all those that the table has no room for.
#[cold]
fn overflow_path() -> Option<PathKey> {
    add(0, placeholder_site(TOO_MANY_PATHS)?, true)
}

#[inline]
fn find(parent: PathKey, site: SiteKey) -> Option<PathKey> {
    add(parent, site, false)
}

#[inline]
fn add(parent: PathKey, site: SiteKey, may_add: bool) -> Option<PathKey> {
    let length = || PATHS.get(parent).map_or(0, |step| step.length).saturating_add(1);
    let make = || may_add.then(|| PathEntry { parent, site, length: length() });
    let hash = mix(0, u64::from(parent) << 16 | u64::from(site));
    PATHS.find_or_add(hash, |step| (step.parent, step.site) == (parent, site), make)
}

/// A site that has only a name, and no macro in the source.
#[cold]
fn placeholder_site(name: &str) -> Option<SiteKey> {
    let make = || Some(SiteDescription { name: name.into(), ..SiteDescription::default() }.into());
    SITES.find_or_add(
        mix_text(0, name),
        |it| it.description.line == 0 && *it.description.name == *name,
        make,
    )
}
