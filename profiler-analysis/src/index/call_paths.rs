//! Logical call paths: a scope with `parent =` is below that parent, and not below its caller on
//! its own thread.

use foldhash::HashMap;
use profiler_log::{Catalog, Frame, NameId, PathId};

use super::ancestors::Ancestors;
use super::path_table::PathTable;
use crate::dense::slot;

/// A chain of names from a root downwards. A parent's number is below its children's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallPath(u32);

impl CallPath {
    /// Paths count up from zero, so they can index a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every path seen in the frames of one input.
#[derive(Clone, Debug, Default)]
pub struct CallPaths {
    table: PathTable<NameId>,
    /// For each name, the latest path that ended in it. This saves most look-ups in `table`.
    latest: Vec<Option<CallPath>>,
    /// The result of [`Self::of_link`] for each path of the catalog.
    links: HashMap<PathId, Option<CallPath>>,
    ancestors: Ancestors<CallPath>,
}

impl CallPaths {
    /// Fills `paths` with the path of each of `frame.nodes`.
    pub fn assign(&mut self, frame: &Frame, catalog: &Catalog, paths: &mut Vec<CallPath>) {
        paths.clear();
        let mut ancestors = std::mem::take(&mut self.ancestors);
        ancestors.walk(&frame.nodes, |_, node, caller| {
            let parent = node.link().map_or(caller, |link| self.of_link(link.path, catalog));
            let path = self.add(parent, catalog.name_of(node.site));
            paths.push(path);
            path
        });
        self.ancestors = ancestors;
        paths.reverse();
    }

    /// The path of the parent that a link names.
    pub fn of_link(&mut self, link: PathId, catalog: &Catalog) -> Option<CallPath> {
        if let Some(path) = self.links.get(&link) {
            return *path;
        }
        let names = catalog.path(link).into_iter();
        let path = names.fold(None, |parent, name| Some(self.add(parent, name)));
        self.links.insert(link, path);
        path
    }

    /// The path that continues `parent` with `name`.
    pub fn add(&mut self, parent: Option<CallPath>, name: NameId) -> CallPath {
        let latest = *slot(&mut self.latest, name.index());
        if let Some(path) = latest.filter(|path| self.parent(*path) == parent) {
            return path;
        }
        let path = CallPath(self.table.add(parent.map(|parent| parent.0), name));
        self.latest[name.index()] = Some(path);
        path
    }

    /// Every path, parents before their children.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = CallPath> + ExactSizeIterator + use<> {
        (0..self.table.count()).map(CallPath)
    }

    pub fn parent(&self, path: CallPath) -> Option<CallPath> {
        self.table.parent(path.0).map(CallPath)
    }

    /// The last name.
    pub fn name(&self, path: CallPath) -> NameId {
        self.table.last_step(path.0)
    }

    /// 1 for a root.
    pub fn depth(&self, path: CallPath) -> u32 {
        self.table.depth(path.0)
    }

    /// The names, root first. This takes as long as the path is deep.
    pub fn names(&self, path: CallPath) -> Vec<NameId> {
        let upwards = std::iter::successors(Some(path), |path| self.parent(*path));
        let mut names: Vec<NameId> = upwards.map(|path| self.name(path)).collect();
        names.reverse();
        names
    }
}
