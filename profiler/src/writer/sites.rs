//! From the keys in events to the log's catalog.

use std::collections::HashMap;

use profiler_log::{Catalog, Link, PathId, Site, SiteId};

use crate::config::Limits;
use crate::transport::Parent;
use crate::transport::registry::{Origin, PATHS, PathKey, SITES, SiteKey};

const DEFAULT_MAX_CHILDREN: u32 = 1000;
/// A node and its line, but for the name and the file.
const LINE_BYTES: usize = 140;

/// What the tree needs to know of a site.
#[derive(Clone, Copy, Debug)]
pub(super) struct KnownSite {
    pub(super) id: SiteId,
    pub(super) key: SiteKey,
    /// Which of a parent's quotas it draws on: 0, or 1 + the position of its category's own.
    pub(super) quota: u16,
    pub(super) max_children: u32,
    /// About how much memory one of its calls takes until it is written.
    pub(super) line_bytes: u32,
}

pub(super) struct Sites {
    pub(super) catalog: Catalog,
    max_children: &'static Limits,
    /// By key, 1 + the position in `known`, or 0.
    positions: Box<[u16]>,
    known: Vec<KnownSite>,
    paths: HashMap<PathKey, PathId>,
}

impl Sites {
    pub(super) fn new(max_children: &'static Limits) -> Self {
        Self {
            catalog: Catalog::default(),
            max_children,
            positions: vec![0; 1 << SiteKey::BITS].into(),
            known: Vec::new(),
            paths: HashMap::new(),
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, key: SiteKey) -> KnownSite {
        let position = usize::from(self.positions[usize::from(key)]).wrapping_sub(1);
        self.known.get(position).copied().unwrap_or_else(|| self.learn(key))
    }

    #[cold]
    fn learn(&mut self, key: SiteKey) -> KnownSite {
        let unknown = Origin::default();
        let origin = SITES.get(key).map_or(&unknown, |info| &info.origin);
        let mut site = Site::new(self.catalog.add_name(&origin.name), &origin.file, origin.line);
        (site.category, site.module) = (origin.category.to_string(), origin.module.to_string());
        let (quota, limit) = match self.max_children.of_category(&origin.category) {
            Some((position, limit)) => (position as u16 + 1, limit),
            None => (0, self.max_children.overall.unwrap_or(DEFAULT_MAX_CHILDREN)),
        };
        let known = KnownSite {
            id: self.catalog.add_site(site),
            key,
            quota,
            max_children: if limit == 0 { u32::MAX } else { limit },
            line_bytes: (LINE_BYTES + origin.name.len() + origin.file.len()) as u32,
        };
        self.known.push(known);
        self.positions[usize::from(key)] = self.known.len() as u16;
        known
    }

    /// The log's form of a `parent =` handle.
    pub(super) fn link(&mut self, parent: Parent) -> Option<Link> {
        let mut unknown = Vec::new();
        let mut key = parent.path;
        while let Some(step) = PATHS.get(key).filter(|_| !self.paths.contains_key(&key)) {
            unknown.push((key, step.site));
            key = step.parent;
        }
        let mut path = self.paths.get(&key).copied();
        for (key, site) in unknown.into_iter().rev() {
            let site = self.get(site).id;
            let id = self.catalog.add_path(path, self.catalog.name_of(site));
            self.paths.insert(key, id);
            path = Some(id);
        }
        Some(Link::new(parent.id, path?))
    }
}
