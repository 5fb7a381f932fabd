//! Counts, times and usage for each call path, arranged as a tree.

use std::cmp::Reverse;

use profiler_log::{Catalog, NameId, PathId};

use super::measure::UsageSum;
use crate::input::Piece;

/// The sums over the ended calls on one path.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    /// It has their number and their total time too.
    pub usage: UsageSum,
    pub wall_ns: u64,
    pub self_ns: u64,
    /// Some of the calls have this parent because of `parent =`.
    pub is_linked: bool,
    /// Whether any scope was on this path or below it. The catalog has other paths too.
    is_used: bool,
    /// 1 for a root.
    pub depth: u32,
    /// The self time of this branch and of all below it.
    pub weight_ns: u64,
    /// Lightest first, so that a walk which pops them from a stack meets the heaviest first.
    pub children: Vec<PathId>,
}

#[derive(Debug, Default)]
pub struct Tree {
    /// By the index of a path.
    pub branches: Vec<Branch>,
    /// A branch without calls, whose children are the roots.
    pub trunk: Branch,
}

impl Tree {
    pub(super) fn add(&mut self, piece: Piece<'_>) {
        self.branches.resize_with(piece.catalog.path_count(), Branch::default);
        let measures = piece.frame.thread.measures;
        for (node, path) in piece.frame.nodes.iter().zip(piece.paths) {
            let branch = &mut self.branches[path.index()];
            branch.is_used = true;
            let wall_ns = if node.is_plain() {
                branch.usage.add_plain(node.end_ns - node.start_ns, measures);
                node.end_ns - node.start_ns
            } else {
                branch.is_linked |= node.link().is_some();
                if node.calls() == 0 {
                    continue;
                }
                branch.usage += UsageSum::of_calls(node, measures);
                node.wall_ns()
            };
            branch.wall_ns = branch.wall_ns.saturating_add(wall_ns);
            branch.self_ns = branch.self_ns.saturating_add(node.self_ns);
        }
    }

    /// Gives each branch its depth, its weight and its children, after the last frame.
    pub(super) fn connect(&mut self, catalog: &Catalog) {
        let paths = Vec::from_iter(catalog.paths().take(self.branches.len()));
        for &path in &paths {
            let above = parent_of(path, catalog).map_or(0, |it| self.branches[it.index()].depth);
            self.branches[path.index()].depth = above + 1;
        }
        for &path in paths.iter().rev() {
            let branch = &mut self.branches[path.index()];
            branch.weight_ns = branch.weight_ns.saturating_add(branch.self_ns);
            let Branch { weight_ns, is_used: true, .. } = *branch else { continue };
            let parent = parent_of(path, catalog)
                .map_or(&mut self.trunk, |at| &mut self.branches[at.index()]);
            (parent.weight_ns, parent.is_used) = (parent.weight_ns.saturating_add(weight_ns), true);
            parent.children.push(path);
        }
        let weights = Vec::from_iter(self.branches.iter().map(|branch| branch.weight_ns));
        self.sort_children(|child| (weights[child.index()], Reverse(child)));
    }

    /// Orders siblings by `figure` in place of their weight, which still settles ties.
    ///
    /// A branch without ended calls, such as a main loop, takes the sum of its children's figures.
    pub fn sort_by(&mut self, figure: impl Fn(&Branch) -> Option<u64>) {
        let mut figures = vec![None::<u64>; self.branches.len()];
        for (index, branch) in self.branches.iter().enumerate().rev() {
            let of_children = branch.children.iter().filter_map(|child| figures[child.index()]);
            figures[index] = match branch.usage.calls {
                0 => of_children.reduce(u64::saturating_add),
                _ => figure(branch),
            };
        }
        self.sort_children(|child| figures[child.index()]);
    }

    fn sort_children<Key: Ord>(&mut self, key: impl Fn(PathId) -> Key) {
        for branch in self.branches.iter_mut().chain([&mut self.trunk]) {
            branch.children.sort_by_key(|child| key(*child));
        }
    }

    /// The branches down to `max_depth`, each before its children and the heaviest first.
    pub fn walk(&self, max_depth: u32) -> impl Iterator<Item = (PathId, &Branch)> {
        let mut waiting = self.trunk.children.clone();
        std::iter::from_fn(move || {
            let path = waiting.pop()?;
            let branch = &self.branches[path.index()];
            waiting.extend(branch.children.iter().filter(|_| branch.depth < max_depth));
            Some((path, branch))
        })
    }
}

pub fn parent_of(path: PathId, catalog: &Catalog) -> Option<PathId> {
    catalog.last_step(path)?.0
}

/// `path` and those above it, each with its last name.
pub fn upwards(path: PathId, catalog: &Catalog) -> impl Iterator<Item = (PathId, NameId)> {
    let paths = std::iter::successors(Some(path), |path| parent_of(*path, catalog));
    paths.filter_map(|path| Some((path, catalog.last_step(path)?.1)))
}

/// The last name of a path that is not empty.
pub fn last_name(path: PathId, catalog: &Catalog) -> NameId {
    catalog.last_step(path).expect("a node's path has its name").1
}

/// Whether calls on `path` lie in, or work for, another call of their name. Only the nearest callers
/// are looked at, so that a tree of any depth takes linear time.
pub(crate) fn is_recursive(path: PathId, catalog: &Catalog) -> bool {
    const CALLERS: usize = 1024;
    let mut names = upwards(path, catalog).map(|(_, name)| name);
    names.next().is_some_and(|own| names.take(CALLERS).any(|name| name == own))
}
