//! The sites and paths that a flight recorder holds, as the tables for its replay.

use foldhash::HashMap;

use super::layout;
use crate::events::saved::Loader;
use crate::events::{PathKey, SiteKey};
use crate::replay::{SiteEntry, Tables};

/// The name of a site that the recorder had no room for.
const UNKNOWN_NAME: &str = "(name not recorded)";

struct SavedSite {
    line: u32,
    is_lock: bool,
    name: String,
    category: String,
    module: String,
    file: String,
}

impl SavedSite {
    /// Reads what [`add_site`](super::FlightRecorder::add_site) has stored.
    fn load(mut saved: Loader) -> Option<Self> {
        let [line] = saved.numbers()?;
        Some(Self {
            line: line as u32,
            is_lock: line >> u32::BITS != 0,
            name: saved.text()?,
            category: saved.text()?,
            module: saved.text()?,
            file: saved.text()?,
        })
    }
}

#[derive(Default)]
pub(super) struct Names {
    sites: HashMap<SiteKey, SavedSite>,
    /// For each path, its parent and its last site.
    paths: HashMap<PathKey, (PathKey, SiteKey)>,
}

impl Names {
    /// Whether a stretch of the table's first `used` words has been zeroed.
    pub(super) fn are_damaged(words: &[u64], used: u64) -> bool {
        /// An entry that was reserved just before the end is zero too, but is seldom this long.
        const LONG: usize = 64;
        let used = words.get(..used as usize).unwrap_or_default();
        let mut zeros = used.split(|word| *word != 0);
        !used.is_empty() && zeros.any(|run| run.len() >= LONG.min(used.len()))
    }

    /// Reads the recorder's table of names, and skips the entries that are incomplete or damaged.
    pub(super) fn read(mut words: &[u64]) -> Self {
        let mut names = Self::default();
        while let Some((&head, after)) = words.split_first() {
            let Some((entry, after)) = after.split_at_checked(head as u32 as usize) else { break };
            let key = (head >> 32) as u16;
            // Flipping the bit leaves a known kind only if the bit was set.
            match (head ^ layout::ENTRY_IS_WHOLE) >> 48 {
                layout::SITE_ENTRY => {
                    if let Some(site) = SavedSite::load(Loader(entry)) {
                        names.sites.insert(key, site);
                    }
                }
                layout::PATH_ENTRY => {
                    if let Some(&step) = entry.first() {
                        names.paths.insert(key, ((step >> 16) as u16, step as u16));
                    }
                }
                _ => {}
            }
            words = after;
        }
        names
    }
}

impl Tables for Names {
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>> {
        Some(match self.sites.get(&key) {
            Some(SavedSite { line, is_lock, name, category, module, file }) => {
                // Values that wait for their span are not saved, so a recovery has none to replace.
                let (line, is_lock, is_field) = (*line, *is_lock, false);
                SiteEntry { name, category, module, file, line, is_lock, is_field }
            }
            None => SiteEntry { name: UNKNOWN_NAME, ..SiteEntry::default() },
        })
    }

    fn path_step(&self, key: PathKey) -> Option<(PathKey, SiteKey)> {
        self.paths.get(&key).copied()
    }

    fn abandoned_futures(&self, _key: SiteKey) -> u64 {
        0
    }
}
