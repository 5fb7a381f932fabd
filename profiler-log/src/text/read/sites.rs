//! Translates the names in a line to ids of the catalog.

use foldhash::HashMap;

use super::syntax::number;
use crate::text::escape::unescape;
use crate::{Catalog, NameId, PathId, Site, SiteId};

/// A cache is emptied when it exceeds this many bytes.
const MAX_CACHE_BYTES: usize = 8 << 20;
/// All of Apollo's lines give this source file, which is that of its logger and not of the scope.
const APOLLO_LOGGER: &str = "frame.cc";

/// Remembers the results of parsing pieces of text, in bounded memory.
#[derive(Debug)]
pub(super) struct Cache<T> {
    entries: HashMap<Box<[u8]>, T>,
    bytes: usize,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), bytes: 0 }
    }
}

impl<T: Copy> Cache<T> {
    #[inline]
    pub(super) fn get(&self, text: &[u8]) -> Option<T> {
        self.entries.get(text).copied()
    }

    pub(super) fn insert(&mut self, text: &[u8], meaning: T) -> T {
        if self.bytes > MAX_CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += text.len() + 64;
        self.entries.insert(text.into(), meaning);
        meaning
    }
}

/// The unparsed parts of a line that identify a site.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spelling<'a> {
    pub(super) place: &'a [u8],
    pub(super) name: &'a [u8],
    pub(super) category: Option<&'a [u8]>,
    pub(super) module: Option<&'a [u8]>,
    pub(super) is_lock: bool,
}

/// The sites of one file.
#[derive(Debug, Default)]
pub(super) struct Sites {
    /// The file is one of ours, so its names are escaped.
    pub(super) escaped: bool,
    /// The sites of `@site` notes, and below it the sites that only other lines have named.
    declared: HashMap<Box<[u8]>, SiteId>,
    undeclared: Cache<SiteId>,
    paths: Cache<PathId>,
    /// A buffer for the key into those two tables.
    key: Vec<u8>,
}

impl Sites {
    pub(super) fn ours() -> Self {
        Self { escaped: true, ..Self::default() }
    }

    /// Adds the site of a `@site` note. Returns true if the same text meant another site before,
    /// which makes cached lines out of date.
    pub(super) fn declare(&mut self, spelling: Spelling<'_>, catalog: &mut Catalog) -> bool {
        let site = self.add(spelling, catalog);
        self.set_key(Spelling { category: None, module: None, is_lock: false, ..spelling });
        let before = self.declared.insert(self.key.as_slice().into(), site);
        before.or(self.undeclared.get(&self.key)).is_some_and(|before| before != site)
    }

    pub(super) fn site(&mut self, spelling: Spelling<'_>, catalog: &mut Catalog) -> SiteId {
        self.set_key(spelling);
        let known = self.declared.get(self.key.as_slice()).copied();
        known.or_else(|| self.undeclared.get(&self.key)).unwrap_or_else(|| {
            let site = self.add(spelling, catalog);
            self.undeclared.insert(&self.key, site)
        })
    }

    /// The path of a list of names, as in `under=`.
    pub(super) fn path(&mut self, list: &[u8], catalog: &mut Catalog) -> Option<PathId> {
        if list.is_empty() {
            return Some(PathId::EMPTY);
        }
        self.paths.get(list).or_else(|| {
            let path = list.split(|byte| *byte == b';').fold(None, |path, step| {
                let name = self.name(step, catalog);
                Some(catalog.add_path(path, name))
            });
            Some(self.paths.insert(list, path?))
        })
    }

    pub(super) fn name(&self, name: &[u8], catalog: &mut Catalog) -> NameId {
        catalog.add_name(&self.text(name))
    }

    fn text(&self, bytes: &[u8]) -> String {
        if self.escaped { unescape(bytes) } else { String::from_utf8_lossy(bytes).into_owned() }
    }

    fn set_key(&mut self, Spelling { place, name, category, module, is_lock }: Spelling<'_>) {
        self.key.clear();
        self.key.push(is_lock.into());
        for part in [Some(place), Some(name), category, module].into_iter().flatten() {
            self.key.extend_from_slice(part);
            self.key.push(b'\n');
        }
    }

    fn add(&self, spelling: Spelling<'_>, catalog: &mut Catalog) -> SiteId {
        let mut parts = spelling.place.rsplitn(2, |byte| *byte == b':');
        let line = parts.next().and_then(number).and_then(|line| line.try_into().ok());
        let file = self.text(parts.next().unwrap_or_default());
        let name = self.name(spelling.name, catalog);
        let mut site = match !self.escaped && file == APOLLO_LOGGER {
            true => Site::new(name, "", 0),
            false => Site::new(name, &file, line.unwrap_or(0)),
        };
        site.category = self.text(spelling.category.unwrap_or_default());
        site.module = self.text(spelling.module.unwrap_or_default());
        site.is_lock = spelling.is_lock;
        catalog.add_site(site)
    }
}
