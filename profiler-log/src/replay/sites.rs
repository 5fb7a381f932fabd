//! Translates the keys in events to ids of the catalog.

use foldhash::{HashMap, HashSet};

use super::{Options, SiteEntry, Tables};
use crate::events::{Parent, PathKey, SiteKey};
use crate::{Catalog, Link, NameId, OTHER_PATHS, PathId, Site, SiteId};

/// About how much memory a node and its line of text take, without the name and the file.
pub(super) const LINE_BYTES: usize = 140;

/// What the replay needs to know of a site for every call.
#[derive(Clone, Copy, Debug)]
pub(super) struct KnownSite {
    pub(super) id: SiteId,
    pub(super) name: NameId,
    pub(super) key: SiteKey,
    /// Which of a parent's quotas its calls use: 0 for the common one, or else 1 + the index of its
    /// category in [`Options::max_children_by_category`].
    pub(super) quota: u16,
    /// About how much memory one of its calls takes until it is written.
    pub(super) line_bytes: u32,
}

impl KnownSite {
    /// Stands for the thread itself, as the parent of its roots.
    pub(super) const THREAD: Self =
        Self { id: SiteId::FIRST, name: NameId::FIRST, key: 0, quota: 0, line_bytes: 0 };
}

pub(super) struct Sites {
    pub(super) catalog: Catalog,
    pub(super) tables: Box<dyn Tables>,
    /// The categories that have a quota of their own.
    quota_categories: Vec<String>,
    /// Indexed by key: 1 + the site's index in `known`, or 0 if the key is new.
    positions: Box<[u16; 1 << SiteKey::BITS]>,
    known: Vec<KnownSite>,
    /// Indexed by id. Several keys have the same id if their sites differ only in their function.
    by_id: Vec<KnownSite>,
    other_paths: Option<KnownSite>,
    /// The sites that are fields of spans.
    fields: HashSet<SiteId>,
    /// The paths that have been translated, in both directions.
    paths: HashMap<PathKey, PathId>,
    path_keys: HashMap<PathId, PathKey>,
}

impl Sites {
    pub(super) fn new(tables: Box<dyn Tables>, options: &Options) -> Self {
        // A `Vec` of zeros is allocated as zeroed pages, which cost no memory until they are used.
        let positions = vec![0; 1 << SiteKey::BITS].try_into().expect("the lengths are equal");
        let quota_categories =
            options.max_children_by_category.iter().map(|own| own.0.clone()).collect();
        let (catalog, known, by_id, other_paths, paths, path_keys) = Default::default();
        Self {
            catalog,
            tables,
            quota_categories,
            positions,
            known,
            by_id,
            other_paths,
            fields: HashSet::default(),
            paths,
            path_keys,
        }
    }

    /// The site with this key, if [`Self::learn`] has added it.
    pub(super) fn known(&self, key: SiteKey) -> Option<&KnownSite> {
        self.by_key()(key)
    }

    /// [`Self::known`] as a function that holds all it needs, so that a loop can keep it in registers.
    #[inline(always)]
    pub(super) fn by_key<'a>(&'a self) -> impl Fn(SiteKey) -> Option<&'a KnownSite> {
        let (positions, known) = (&*self.positions, &self.known[..]);
        move |key| known.get(usize::from(positions[usize::from(key)]).wrapping_sub(1))
    }

    /// All that [`Self::learn`] has added.
    pub(super) fn all(&self) -> &[KnownSite] {
        &self.known
    }

    /// The site of a node.
    #[inline(always)]
    pub(super) fn of(&self, id: SiteId) -> &KnownSite {
        &self.by_id[id.index()]
    }

    /// Adds a new site to the catalog.
    #[cold]
    pub(super) fn learn(&mut self, key: SiteKey) -> KnownSite {
        let known = self.add(key, None);
        self.known.push(known);
        self.positions[usize::from(key)] = self.known.len() as u16;
        known
    }

    /// The site of folds of no calls that only give a `name` to what is below them.
    pub(super) fn stand_in(&mut self, name: &str) -> KnownSite {
        self.add(0, Some(SiteEntry { name, file: "profiler", ..SiteEntry::default() }))
    }

    /// The [stand-in](Self::stand_in) named [`OTHER_PATHS`].
    pub(super) fn other_paths(&mut self) -> KnownSite {
        let known = self.other_paths.unwrap_or_else(|| self.stand_in(OTHER_PATHS));
        *self.other_paths.insert(known)
    }

    pub(super) fn is_other_paths(&self, id: SiteId) -> bool {
        self.other_paths.is_some_and(|site| site.id == id)
    }

    /// Whether the site `value` is a field of the span that has the site `scope`.
    pub(super) fn is_field_of(&self, value: SiteId, scope: SiteId) -> bool {
        let place = |id| (self.catalog.site(id).line, &self.catalog.site(id).file);
        self.fields.contains(&value) && place(value) == place(scope)
    }

    /// Adds the site that `entry` describes, or else the one that the tables have for `key`.
    fn add(&mut self, key: SiteKey, entry: Option<SiteEntry>) -> KnownSite {
        let entry = entry.or_else(|| self.tables.site(key)).unwrap_or_default();
        let name = self.catalog.add_name(entry.name);
        let mut site = Site::new(name, entry.file, entry.line);
        (site.category, site.module) = (entry.category.to_owned(), entry.module.to_owned());
        site.is_lock = entry.is_lock;
        let quota = self.quota_categories.iter().rposition(|own| own == entry.category);
        let known = KnownSite {
            id: self.catalog.add_site(site),
            name,
            key,
            quota: quota.map_or(0, |position| position as u16 + 1),
            line_bytes: (LINE_BYTES + entry.name.len() + entry.file.len()) as u32,
        };
        self.fields.extend(entry.is_field.then_some(known.id));
        self.by_id.resize(self.by_id.len().max(known.id.index() + 1), known);
        known
    }

    /// The inverse of [`Self::link`].
    pub(super) fn parent_of(&self, link: Option<Link>) -> Parent {
        let parent = |link: Link| {
            let path = *self.path_keys.get(&link.path)?;
            Some(Parent { id: link.parent_id, path, measurement: 0 })
        };
        link.and_then(parent).unwrap_or_default()
    }

    /// Translates the value of `parent =` to the form that frames have.
    pub(super) fn link(&mut self, parent: Parent) -> Option<Link> {
        Some(Link::new(parent.id, self.path(parent.path)?))
    }

    /// The catalog's id of a path. `None` for the empty path.
    pub(super) fn path(&mut self, mut key: PathKey) -> Option<PathId> {
        let mut unknown = Vec::new();
        // A path cannot have more steps than there are keys, unless the tables are damaged.
        while !self.paths.contains_key(&key) && unknown.len() <= usize::from(PathKey::MAX) {
            let Some((above, site)) = self.tables.path_step(key) else { break };
            unknown.push((key, site));
            key = above;
        }
        let mut path = self.paths.get(&key).copied();
        for (key, site) in unknown.into_iter().rev() {
            let name = self.catalog.add_name(self.tables.site(site).unwrap_or_default().name);
            let id = self.catalog.add_path(path, name);
            self.paths.insert(key, id);
            self.path_keys.insert(id, key);
            path = Some(id);
        }
        path
    }
}
