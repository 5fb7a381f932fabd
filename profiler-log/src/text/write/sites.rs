//! The text of each site, which is escaped once and then used for all its lines.

use std::collections::HashSet;

use super::line::{Lines, Template};
use super::text::Text;
use crate::text::escape::{escape, escape_word, frame_name};
use crate::{Catalog, NameId, SiteId};

#[derive(Debug, Default)]
pub(super) struct SiteTexts {
    /// Indexed by site. `None` until the site is first written.
    pub(super) by_site: Vec<Option<SiteText>>,
    /// The file, line and name of each of those sites.
    places: HashSet<(String, u32, NameId)>,
}

impl SiteTexts {
    /// The text of a site, made if missing.
    #[inline]
    pub(super) fn get(&mut self, id: SiteId, catalog: &Catalog) -> &mut SiteText {
        if self.by_site.len() <= id.index() {
            self.by_site.resize_with(id.index() + 1, || None);
        }
        self.by_site[id.index()].get_or_insert_with(|| SiteText::new(id, &mut self.places, catalog))
    }
}

/// The parts of a line that depend only on its site, already escaped.
#[derive(Debug)]
pub(super) struct SiteText {
    /// `file:line] `
    pub(super) place: String,
    /// `,name,`
    pub(super) scope: String,
    pub(super) template: Option<Template>,
    /// `file:line] Frame : name`
    pub(super) frame_line: String,
    /// `,name=name`
    pub(super) name_field: String,
    /// `,category=...,module=...`, and `,lock=1` for a lock.
    origin: String,
    /// Another site has the same place and name, so each line has to carry `origin`.
    ambiguous: bool,
    /// The encoder's epoch in which the site was last declared, or 0.
    pub(super) declared_in: u64,
}

impl SiteText {
    #[cold]
    fn new(id: SiteId, places: &mut HashSet<(String, u32, NameId)>, catalog: &Catalog) -> Self {
        let site = catalog.site(id);
        let name = catalog.name(site.name);
        let place = format!("{}:{}] ", escape_word(&site.file), site.line);
        let scope = format!(",{},", escape(name));
        let (category, module) = (escape(&site.category), escape(&site.module));
        let lock = if site.is_lock { ",lock=1" } else { "" };
        Self {
            template: Template::new(&place, &scope),
            frame_line: format!("{place}Frame : {}", frame_name(name)),
            place,
            scope,
            name_field: format!(",name={}", escape(name)),
            origin: format!(",category={category},module={module}{lock}"),
            ambiguous: !places.insert((site.file.clone(), site.line, site.name)),
            declared_in: 0,
        }
    }

    #[inline]
    pub(super) fn declare(&mut self, out: &mut Text, lines: &mut Lines, epoch: u64, at_ns: u64) {
        if self.declared_in != epoch && !self.ambiguous {
            self.declared_in = epoch;
            lines.start(out, &self.place, 0, ",@site,", [0, at_ns, at_ns]);
            out.push(&self.name_field);
            out.push(&self.origin);
            out.push("\n");
        }
    }

    #[inline]
    pub(super) fn end_line(&self, out: &mut Text) {
        if self.ambiguous {
            out.push(&self.origin);
        }
        out.push("\n");
    }
}
