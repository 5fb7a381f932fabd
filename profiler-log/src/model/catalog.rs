//! Names, call sites and call paths, each stored once and referred to by a small id.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

/// The name that stands in for a parent's path if the profiler's table of paths was full.
pub const TOO_MANY_PATHS: &str = "(too many paths)";
/// The name of the fold below which calls are summed by name, because they were on too many paths.
pub const OTHER_PATHS: &str = "(other paths)";
/// The name of the root below which calls are summed that were counted but not timed.
pub const UNTIMED: &str = "(untimed)";
/// The name of the made-up thread that has the futures which were between two polls at the end.
pub const SUSPENDED_FUTURES: &str = "suspended futures";
/// On a poll, the holder's path if the thread had been computing outside any scope.
pub const COMPUTING: &str = "(computing)";
/// The same if the thread had also slept, and may have done that last.
pub const COMPUTING_OR_IDLE: &str = "(computing or idle)";
/// The same if the thread had been ready to run, but had no CPU.
pub const WITHOUT_CPU: &str = "(without a CPU)";

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The lowest id. It also serves as a placeholder, where an id is never looked at.
            #[allow(dead_code, reason = "paths need no placeholder")]
            pub(crate) const FIRST: Self = Self(0);

            /// Ids count up from zero, so they can index a table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// A scope's or value's name. Sites that spell the same name share it.
    NameId
);
id!(
    /// A place in the source that records under one name.
    SiteId
);
id!(
    /// A chain of names from a root downwards.
    PathId
);

impl PathId {
    /// The path without names, which is the parent of the roots. It has no index.
    pub const EMPTY: Self = Self(u32::MAX);
}

/// Where a scope or value comes from. Strings are empty where a log does not say.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The name as the program spelled it.
    pub name: NameId,
    /// The label for filters and time shares.
    pub category: String,
    /// The Rust module path.
    pub module: String,
    /// The source file.
    pub file: String,
    /// The line in `file`.
    pub line: u32,
    /// Whether it is a `perf_lock!`, whose calls are waits for the lock of this name.
    pub is_lock: bool,
}

impl Site {
    /// A site without a category or module.
    pub fn new(name: NameId, file: &str, line: u32) -> Self {
        let (category, module) = (String::new(), String::new());
        Self { name, category, module, file: file.to_owned(), line, is_lock: false }
    }
}

/// The tables that the ids in a [`Frame`](crate::Frame) refer to. They only grow.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    names: Vec<Arc<str>>,
    name_ids: HashMap<Arc<str>, NameId>,
    sites: Vec<Arc<Site>>,
    site_ids: HashMap<Arc<Site>, SiteId>,
    /// A copy of each site's `name`. Statistics look it up for every node, so it has a compact list
    /// of its own.
    site_names: Vec<NameId>,
    /// Each path's parent and last name. A parent comes before its children, and is never
    /// [`PathId::EMPTY`].
    paths: Vec<(Option<PathId>, NameId)>,
    path_ids: HashMap<(Option<PathId>, NameId), PathId>,
}

/// What a catalog has gained. It brings a copy on another thread up to date.
#[derive(Debug, Default)]
pub struct Additions {
    names: Vec<Arc<str>>,
    sites: Vec<Arc<Site>>,
    paths: Vec<(Option<PathId>, NameId)>,
}

impl Additions {
    /// Adds them to a copy that has all that came before. Other holders of it keep what they had.
    ///
    /// The copy is only for looking up. To save memory it lacks the tables that adding would need.
    pub fn add_to(self, copy: &mut Arc<Catalog>) {
        self.names.into_iter().for_each(|name| _ = Arc::make_mut(copy).add_new_name(name));
        if !self.sites.is_empty() || !self.paths.is_empty() {
            let copy = Arc::make_mut(copy);
            copy.site_names.extend(self.sites.iter().map(|site| site.name));
            copy.sites.extend(self.sites);
            copy.paths.extend(self.paths);
        }
    }
}

impl Catalog {
    /// How many names, sites and paths it has.
    pub fn sizes(&self) -> [usize; 3] {
        [self.names.len(), self.sites.len(), self.paths.len()]
    }

    /// What it has gained since it had these [sizes](Self::sizes).
    pub fn additions_since(&self, [names, sites, paths]: [usize; 3]) -> Additions {
        let (names, sites) = (self.names[names..].to_vec(), self.sites[sites..].to_vec());
        Additions { names, sites, paths: self.paths[paths..].to_vec() }
    }

    /// The id of `name`, added if new.
    pub fn add_name(&mut self, name: &str) -> NameId {
        self.find_name(name).unwrap_or_else(|| self.add_new_name(name.into()))
    }

    fn add_new_name(&mut self, name: Arc<str>) -> NameId {
        let id = NameId(self.names.len() as u32);
        self.names.push(name.clone());
        self.name_ids.insert(name, id);
        id
    }

    /// The id of `site`, added if new.
    pub fn add_site(&mut self, site: impl Into<Arc<Site>>) -> SiteId {
        *self.site_ids.entry(site.into()).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.site_names.push(site.name);
            SiteId(self.sites.len() as u32 - 1)
        })
    }

    /// The id of the path that continues `parent` with `name`, added if new.
    pub fn add_path(&mut self, parent: Option<PathId>, name: NameId) -> PathId {
        let parent = parent.filter(|parent| *parent != PathId::EMPTY);
        *self.path_ids.entry((parent, name)).or_insert_with(|| {
            self.paths.push((parent, name));
            PathId(self.paths.len() as u32 - 1)
        })
    }

    /// The first module to use a span's name keeps it, and later ones put theirs before it. This gives
    /// the first its module too, so that names do not depend on which span ran first.
    pub fn qualify_shared_names(this: &mut Arc<Self>) {
        // A span has its module as its category. Other scopes have their crate, which has no `::`.
        let shared: HashSet<NameId> = (this.sites.iter())
            .filter(|site| site.category == site.module && site.module.contains("::"))
            .filter_map(|site| this.name(site.name).strip_prefix(&*site.module)?.strip_prefix("::"))
            .filter_map(|name| this.find_name(name))
            .collect();
        for name in shared {
            let mut sites = this.sites.iter().filter(|site| site.name == name);
            let Some(Site { module, .. }) = sites.clone().next().map(|site| &**site) else {
                continue;
            };
            let whole: Arc<str> = format!("{module}::{}", this.name(name)).into();
            let is_one_span = sites.all(|site| site.module == *module && site.category == *module);
            if is_one_span && this.find_name(&whole).is_none() {
                let this = Arc::make_mut(this);
                this.name_ids.insert(whole.clone(), name);
                this.names[name.index()] = whole;
            }
        }
    }

    /// The id of `name`, if it has been added.
    pub fn find_name(&self, name: &str) -> Option<NameId> {
        self.name_ids.get(name).copied()
    }

    /// The text of a name.
    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.index()]
    }

    /// Every name, in the order of its id.
    pub fn names(&self) -> impl Iterator<Item = (NameId, &str)> {
        (0..).map(NameId).zip(self.names.iter().map(|name| &**name))
    }

    /// Every site, in the order of its id.
    pub fn sites(&self) -> impl ExactSizeIterator<Item = SiteId> + use<> {
        (0..self.sites.len() as u32).map(SiteId)
    }

    /// A site's description.
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.index()]
    }

    /// The name that a site records under.
    #[inline]
    pub fn name_of(&self, site: SiteId) -> NameId {
        self.site_names[site.index()]
    }

    /// How many paths there are.
    pub fn path_count(&self) -> usize {
        self.paths.len()
    }

    /// Every path, parents before their children.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = PathId> + use<> {
        (0..self.paths.len() as u32).map(PathId)
    }

    /// The path that `id` continues, if any, and the name that it adds. `None` for the empty path.
    pub fn last_step(&self, id: PathId) -> Option<(Option<PathId>, NameId)> {
        self.paths.get(id.index()).copied()
    }

    /// A path's names, root first.
    pub fn path(&self, id: PathId) -> Vec<NameId> {
        let steps =
            std::iter::successors(self.last_step(id), |(parent, _)| self.last_step((*parent)?));
        let mut names: Vec<NameId> = steps.map(|(_, name)| name).collect();
        names.reverse();
        names
    }
}
