//! The sites of a `#[perf]` whose name or category is not a literal.
//!
//! All instances of a generic function share one static, yet `Self::NAME` may differ between them.
//! So the static holds a list, with a site for each name and category that it has been given.

use once_cell::race::OnceBox;

use super::{EnabledSite, Site, unrecorded};
use crate::runtime;

/// A name or a category, if one was given.
type Label = Option<&'static str>;

pub struct SitesByLabel {
    make: fn(Label, Label) -> Site,
    /// At most one entry for each compiled instance of the function. Entries are never removed.
    first: OnceBox<Entry>,
}

struct Entry {
    name: Label,
    category: Label,
    site: Site,
    next: OnceBox<Entry>,
}

impl SitesByLabel {
    pub const fn new(make: fn(Label, Label) -> Site) -> Self {
        Self { make, first: OnceBox::new() }
    }

    /// As [`Site::if_enabled`], for the site with this name and category.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn if_enabled(&'static self, name: Label, category: Label) -> Option<EnabledSite> {
        if !runtime::may_be_enabled() {
            return None;
        }
        let mut link = &self.first;
        loop {
            let entry = link.get().or_else(|| self.append(link, name, category))?;
            if is_same(entry.name, name) && is_same(entry.category, category) {
                return entry.site.if_enabled();
            }
            link = &entry.next;
        }
    }

    /// Adds an entry at `link` and returns it. If another thread was quicker, it returns that
    /// thread's entry, which may be for another label.
    #[cold]
    #[inline(never)]
    fn append<'a>(
        &self,
        link: &'a OnceBox<Entry>,
        name: Label,
        category: Label,
    ) -> Option<&'a Entry> {
        let site = (self.make)(name, category);
        let entry = || Box::new(Entry { name, category, site, next: OnceBox::new() });
        // The allocator may itself be instrumented.
        unrecorded(|| link.get_or_init(entry))
    }
}

/// Compares addresses, which is quick. Two copies of one text get two sites, but the table of sites
/// gives both the same key.
#[inline(always)]
fn is_same(known: Label, wanted: Label) -> bool {
    wanted.is_none_or(|wanted| known.is_some_and(|known| std::ptr::eq(known, wanted)))
}
