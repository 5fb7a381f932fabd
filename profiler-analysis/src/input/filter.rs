//! `--from`, `--to`, `--last`, `--thread` and `--only`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use profiler_log::names::{Selection, without_signature};
use profiler_log::{Catalog, Fold, Frame, Kind, Node, SiteId, Thread, printable};

use super::options::Options;
use super::piece::InlineTime;
use super::window::{Coverage, Window};
use crate::dense::slot;
use crate::names::LISTED;

/// Whether `selection` keeps the scopes or values of `site`.
pub fn selects(selection: &Selection, site: SiteId, catalog: &Catalog) -> bool {
    let site = catalog.site(site);
    let name = catalog.name(site.name);
    // A log does not say which function a block is in. But a function's own name is its path.
    let bare = without_signature(name);
    let function = if bare.contains("::") { &bare } else { "" };
    selection.admits(&site.category, &[&site.module, function], name)
}

/// Applies the filters to the frames of one pass.
#[derive(Debug)]
pub(super) struct Sieve<'a> {
    pub(super) args: &'a Options,
    pub(super) window: Window,
    /// The window, converted to the clock of the latest frame that passed.
    pub(super) range: RangeInclusive<u64>,
    /// The furthest that any fold or summary that was kept extends beyond the window.
    pub(super) beyond_window_ns: u64,
    selection: Selection,
    /// For each site, by index: whether `--only` keeps it, once that has been worked out.
    sites: Vec<Option<bool>>,
    /// For each node of the current frame: its index after filtering, or `None` if it is removed.
    new_indices: Vec<Option<u32>>,
    /// Some of the threads that `--thread` has rejected, for the error message if it keeps none.
    /// `None` once it has kept one.
    other_threads: Option<BTreeSet<String>>,
}

impl<'a> Sieve<'a> {
    pub(super) fn new(args: &'a Options, window: Window) -> Self {
        let other_threads = Some(BTreeSet::new());
        let selection = Selection::new(&args.only.join(","));
        Self {
            args,
            selection,
            window,
            range: window.range(None),
            beyond_window_ns: 0,
            sites: Vec::new(),
            new_indices: Vec::new(),
            other_threads,
        }
    }

    /// The items of `--only` that match no site. Sites that another filter has hidden count too.
    pub(super) fn unmatched_items(&self, catalog: &Catalog) -> Option<String> {
        self.selection.unmatched()?;
        catalog.sites().for_each(|site| _ = selects(&self.selection, site, catalog));
        self.selection.unmatched()
    }

    /// The error message for an input of which nothing has passed.
    pub(super) fn why_nothing_passed(&self, extent: Coverage) -> String {
        let hint = match &self.other_threads {
            Some(threads) => {
                let threads: Vec<&str> = threads.iter().map(String::as_str).collect();
                format!("; its threads include {}", threads.join(", "))
            }
            None if !self.args.only.is_empty()
                && self.sites.iter().flatten().max() == Some(&false) =>
            {
                "; --only takes categories, paths from their start, and names as tables show them"
                    .to_owned()
            }
            None => match extent.wall.filter(|_| self.args.has_window()) {
                Some((first, last)) => format!("; it runs from {first} to {last}"),
                None => String::new(),
            },
        };
        format!("no scope passes the filters{hint}")
    }

    /// Removes from `frame` what the filters do not want, and returns whether anything is left.
    ///
    /// No times are changed. An unwanted scope above a wanted one becomes a fold of no calls, so
    /// that paths stay the same.
    #[inline]
    pub(super) fn apply(
        &mut self,
        frame: &mut Frame,
        wall_offset_ns: Option<i64>,
        inline: &mut Vec<InlineTime>,
        catalog: &Catalog,
    ) -> bool {
        if !self.args.keeps_thread(&frame.thread) {
            if let Some(others) = self.other_threads.as_mut().filter(|seen| seen.len() < LISTED) {
                let Thread { id, name, .. } = &frame.thread;
                others.insert(if name.is_empty() { id.to_string() } else { printable(name) });
            }
            return false;
        }
        self.other_threads = None;
        if self.args.has_window() || !self.selection.is_empty() {
            let range = self.window.range(wall_offset_ns);
            self.remove_unwanted(frame, &range, catalog);
            if !frame.nodes.is_empty() {
                self.range = range;
            }
            inline.retain_mut(|time| {
                let Some(index) = self.new_indices[time.node] else { return false };
                time.node = index as usize;
                true
            });
        }
        !frame.is_empty()
    }

    fn remove_unwanted(
        &mut self,
        frame: &mut Frame,
        window: &RangeInclusive<u64>,
        catalog: &Catalog,
    ) {
        frame.values.retain(|v| window.contains(&v.at_ns) && self.keeps(v.site, catalog));
        frame.summaries.retain(|it| {
            it.end_ns >= *window.start()
                && it.start_ns <= *window.end()
                && self.keeps(it.site, catalog)
        });
        self.new_indices.clear();
        self.new_indices.resize(frame.nodes.len(), None);
        // A node that holds a wanted value must stay. Its real index is filled in below.
        for node in frame.values.iter().filter_map(|value| value.node) {
            self.new_indices[node as usize] = Some(0);
        }
        // Children come before their parent, so a node has a kept descendant exactly if the last
        // kept node is deeper.
        let (mut index, mut kept, mut last_kept_depth) = (0, 0, 0);
        frame.nodes.retain_mut(|node| {
            let is_wanted = node.end_ns >= *window.start()
                && node.start_ns <= *window.end()
                && self.keeps(node.site, catalog);
            let is_needed = last_kept_depth > node.depth || self.new_indices[index].is_some();
            if is_wanted || is_needed {
                self.new_indices[index] = Some(kept);
                (kept, last_kept_depth) = (kept + 1, node.depth);
            }
            if is_needed && !is_wanted {
                count_nothing(node);
            }
            index += 1;
            is_wanted || is_needed
        });
        for value in &mut frame.values {
            value.node = value.node.and_then(|node| self.new_indices[node as usize]);
        }
        let folds = frame.nodes.iter().filter(|node| node.calls() > 1);
        let summaries = frame.summaries.iter().map(|summary| (summary.start_ns, summary.end_ns));
        for (start_ns, end_ns) in folds.map(|fold| (fold.start_ns, fold.end_ns)).chain(summaries) {
            let beyond_ns =
                window.start().saturating_sub(start_ns).max(end_ns.saturating_sub(*window.end()));
            self.beyond_window_ns = self.beyond_window_ns.max(beyond_ns);
        }
    }

    fn keeps(&mut self, site: SiteId, catalog: &Catalog) -> bool {
        *slot(&mut self.sites, site.index())
            .get_or_insert_with(|| selects(&self.selection, site, catalog))
    }
}

/// Makes `node` count no calls and no time of its own.
fn count_nothing(node: &mut Node) {
    node.self_ns = 0;
    if !matches!(node.kind, Kind::Open | Kind::Unfinished) {
        node.kind = Kind::Fold;
        let detail = node.detail_mut();
        (detail.fold, detail.future) = (Some(Fold::default()), None);
        (detail.usage, detail.earlier_usage, detail.holder) = Default::default();
    }
}
