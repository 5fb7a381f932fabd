//! Finds the values that a call's callers had recorded last when the call began.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use profiler_log::{Datum, Frame, Kind, NameId, Node};

use crate::index::call::{ScopeKey, parents_of};
use crate::input::Piece;

/// The latest value of one name in one caller.
#[derive(Clone, Debug)]
pub(super) struct CallerValue {
    pub(super) caller: ScopeKey,
    pub(super) name: NameId,
    pub(super) datum: Datum,
    at_ns: u64,
    /// How many values come before it in the input.
    pub(super) number: u64,
}

/// Where a frame's value was recorded. The fields are in the order of sorting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ValuePlace {
    node: usize,
    name: NameId,
    /// Its index among the frame's values.
    value: usize,
}

/// A frame, with what it takes to find a node's callers and values without a scan.
pub(super) struct IndexedFrame<'a> {
    pub(super) piece: Piece<'a>,
    /// Few frames need them, so they are found when first asked for.
    parents: OnceCell<Vec<Option<usize>>>,
    /// Sorted, so that the values of one node, and of one name in it, lie together.
    values: Vec<ValuePlace>,
}

impl<'a> IndexedFrame<'a> {
    pub(super) fn new(piece: Piece<'a>) -> Self {
        let places = piece.frame.values.iter().enumerate().filter_map(|(index, value)| {
            let name = piece.catalog.name_of(value.site);
            Some(ValuePlace { node: value.node? as usize, name, value: index })
        });
        let mut values: Vec<ValuePlace> = places.collect();
        values.sort_unstable();
        Self { piece, parents: OnceCell::new(), values }
    }

    /// The indices of the values that were recorded in these nodes.
    pub(super) fn values_in(&self, nodes: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
        self.places_in(nodes).iter().map(|place| place.value)
    }

    fn places_in(&self, nodes: RangeInclusive<usize>) -> &[ValuePlace] {
        let first = self.values.partition_point(|place| place.node < *nodes.start());
        let end = self.values.partition_point(|place| place.node <= *nodes.end());
        &self.values[first..end]
    }

    /// The indices of a node's ancestors, innermost first.
    pub(super) fn callers_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let parents = self.parents.get_or_init(|| parents_of(&self.piece.frame.nodes));
        std::iter::successors(parents[node], |&caller| parents[caller])
    }
}

/// The values that scopes which are still open have recorded in earlier slices.
#[derive(Debug, Default)]
pub(super) struct EarlierValues {
    /// By the thread's key, and then by the scope.
    threads: HashMap<u64, HashMap<ScopeKey, BTreeMap<NameId, CallerValue>>>,
    /// How many values the frames so far have held.
    count: u64,
}

impl EarlierValues {
    /// Takes in a frame, after all questions about it have been asked.
    pub(super) fn add(&mut self, piece: Piece<'_>) {
        let frame = piece.frame;
        if frame.nodes.last().is_some_and(|root| root.kind != Kind::Open) {
            self.threads.remove(&frame.thread.key);
        } else if let Some(scopes) = self.threads.get_mut(&frame.thread.key) {
            for ended in frame.nodes.iter().filter(|it| it.resumed && it.kind != Kind::Open) {
                scopes.remove(&ScopeKey::of(ended));
            }
        }
        for (index, value) in frame.values.iter().enumerate() {
            let scope = value.node.map(|node| &frame.nodes[node as usize]);
            if let Some(scope) = scope.filter(|scope| scope.kind == Kind::Open) {
                let name = piece.catalog.name_of(value.site);
                let value = self.caller_value(frame, scope, name, index);
                let scopes = self.threads.entry(frame.thread.key).or_default();
                scopes.entry(value.caller).or_default().insert(name, value);
            }
        }
        self.count += frame.values.len() as u64;
    }

    /// For each caller of `node` and each name, the latest value that is not after `until_ns`. If
    /// both an earlier slice and `frame` have one, the one from `frame` comes second.
    pub(super) fn in_callers(
        &self,
        frame: &IndexedFrame<'_>,
        node: usize,
        until_ns: u64,
    ) -> Vec<CallerValue> {
        let Frame { thread, nodes, values, .. } = frame.piece.frame;
        let scopes = self.threads.get(&thread.key);
        let mut found = Vec::new();
        if scopes.is_none() && values.is_empty() {
            return found;
        }
        for caller in frame.callers_of(node) {
            let scope = &nodes[caller];
            if let Some(earlier) = scopes.and_then(|scopes| scopes.get(&ScopeKey::of(scope))) {
                found.extend(earlier.values().filter(|value| value.at_ns <= until_ns).cloned());
            }
            let mut places = frame.places_in(caller..=caller);
            while let Some(&ValuePlace { name, .. }) = places.first() {
                let of_name;
                (of_name, places) = places.split_at(places.partition_point(|it| it.name == name));
                let before = of_name.partition_point(|it| values[it.value].at_ns <= until_ns);
                if let Some(latest) = of_name[..before].last() {
                    found.push(self.caller_value(frame.piece.frame, scope, name, latest.value));
                }
            }
        }
        found
    }

    fn caller_value(&self, frame: &Frame, scope: &Node, name: NameId, index: usize) -> CallerValue {
        let (value, number) = (&frame.values[index], self.count + index as u64);
        let datum = value.datum.clone();
        CallerValue { caller: ScopeKey::of(scope), name, datum, at_ns: value.at_ns, number }
    }
}
