//! Which scopes record which values.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use profiler_log::{Catalog, Kind, NameId, Number, SiteId};

use crate::dense::slot;
use crate::input::{Piece, RunFacts};
use crate::{Error, Result, names};

/// If the wall offsets of two processes differ by more than this, they do not share a monotonic
/// clock.
const CLOCKS_APART_NS: u64 = 5_000_000_000;

/// What is known about the calls of one site.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteFacts {
    pub folded: u64,
    pub are_futures: bool,
    /// No call took longer from start to end.
    pub longest_ns: u64,
}

/// What is known about the values of one name.
#[derive(Debug, Default)]
pub(crate) struct ValueFacts {
    /// The sites of the scopes in which the value was recorded.
    pub(crate) sites: BTreeSet<SiteId>,
    /// How often the value was recorded but is only in a summary.
    pub(crate) summarised: u64,
    /// Whether the value has ever been a float or a bool. It is then unlikely to be an id.
    is_measurement: bool,
    pub(crate) has_texts: bool,
    pub(crate) cut_texts: u64,
}

#[derive(Debug, Default)]
pub struct ValueIndex {
    values: BTreeMap<NameId, ValueFacts>,
    /// By the index of a site.
    calls: Vec<SiteFacts>,
    /// For each process, its first wall offset.
    wall_offsets: Vec<Option<i64>>,
    /// When a value was first recorded in a scope that goes on in a later frame.
    pub(crate) first_in_open_scope_ns: Option<u64>,
}

impl ValueIndex {
    pub(super) fn add(&mut self, piece: Piece<'_>) {
        let offset = slot(&mut self.wall_offsets, piece.process);
        *offset = offset.or(piece.context.wall_offset_ns);
        for node in &piece.frame.nodes {
            let calls = slot(&mut self.calls, node.site.index());
            calls.are_futures |= node.future().is_some();
            let mut longest_ns = node.wall_ns();
            if let Some(fold) = node.fold() {
                calls.folded = calls.folded.saturating_add(fold.count);
                calls.are_futures |= fold.wall_ns != fold.total_ns;
                let awaited_ns = fold.wall_ns.saturating_sub(fold.total_ns);
                let at_most_ns = fold.max_ns.saturating_add(awaited_ns);
                longest_ns = fold.wall_times.as_ref().map_or(at_most_ns, |wall| wall.max_ns);
            }
            calls.longest_ns = calls.longest_ns.max(longest_ns);
        }
        for value in &piece.frame.values {
            let facts = self.values.entry(piece.catalog.name_of(value.site)).or_default();
            facts.is_measurement |= matches!(
                value.datum.number(),
                Some(Number::F32(_) | Number::F64(_) | Number::Bool(_))
            );
            facts.cut_texts += u64::from(value.datum.is_cut());
            if value.node.is_some_and(|node| piece.frame.nodes[node as usize].kind == Kind::Open) {
                self.first_in_open_scope_ns =
                    Some(self.first_in_open_scope_ns.unwrap_or(u64::MAX).min(value.at_ns));
            }
            facts.has_texts |= value.datum.text().is_some();
            facts.sites.extend(value.node.map(|node| piece.frame.nodes[node as usize].site));
        }
        for summary in &piece.frame.summaries {
            let facts = self.values.entry(piece.catalog.name_of(summary.site)).or_default();
            facts.summarised = facts.summarised.saturating_add(summary.count);
        }
    }

    /// The value that the user means by `typed`, to follow items by.
    pub fn find_id(&self, typed: &str, run: &RunFacts) -> Result<NameId> {
        if self.values.is_empty() {
            return Err(Error::new(format!(
                "{}: no values in it; call perf_value!({typed:?}, id) in each stage",
                run.label
            )));
        }
        self.find(typed, run)
    }

    pub(crate) fn find(&self, typed: &str, run: &RunFacts) -> Result<NameId> {
        names::find(typed, self.values.keys().map(|&name| (name, run.catalog.name(name))))
    }

    /// The values that are likely to be ids, because scopes of several names record them. Those
    /// with the most names come first.
    pub fn likely_ids(&self, catalog: &Catalog) -> Vec<NameId> {
        let scopes = |facts: &ValueFacts| {
            BTreeSet::from_iter(facts.sites.iter().map(|site| catalog.name_of(*site))).len()
        };
        let ids = self.values.iter().filter(|(_, facts)| !facts.is_measurement);
        let mut ids = Vec::from_iter(ids.map(|(name, it)| (Reverse(scopes(it)), *name)));
        ids.sort_unstable();
        ids.into_iter().filter(|(scopes, _)| scopes.0 > 1).map(|(_, name)| name).collect()
    }

    pub fn calls(&self, site: SiteId) -> SiteFacts {
        self.calls.get(site.index()).copied().unwrap_or_default()
    }

    /// `name` must be that of a value.
    pub(crate) fn of(&self, name: NameId) -> &ValueFacts {
        &self.values[&name]
    }

    pub fn clocks_differ(&self) -> bool {
        let offsets = || self.wall_offsets.iter().flatten();
        offsets().min().zip(offsets().max()).is_some_and(|(a, b)| a.abs_diff(*b) > CLOCKS_APART_NS)
    }
}
