//! `--where`: which calls recorded a value, or have a caller or a child that did.
//!
//! A call's callers and children can be in other frames, earlier or later. That is so for the polls
//! of a future, the slices of a call, and scopes with `parent =`. So the input is first read a few
//! times to find them.
//!
//! Here a *source* is a call that recorded the wanted value.

use std::collections::BTreeMap;
use std::str::FromStr;

use foldhash::{HashMap, HashSet};
use profiler_log::{Datum, NameId, Node, Number, Value, printable};

use crate::index::Index;
use crate::index::call::{CallKey, parents_of};
use crate::input::{Input, Piece};
use crate::words::counted;
use crate::{Error, Result};

/// A pass may find only one more level of callers or children in other frames. This limits how many
/// passes are made.
const MAX_PASSES: usize = 32;

/// `VALUE=X`, as the user typed it.
#[derive(Clone, Debug)]
pub struct Condition {
    pub name: String,
    pub wanted: String,
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, wanted) = text.split_once('=').ok_or("expected VALUE=X, as in frame=17")?;
        Ok(Self { name: name.trim().to_owned(), wanted: wanted.to_owned() })
    }
}

impl Condition {
    fn holds_for(&self, datum: &Datum) -> bool {
        let wanted = &self.wanted;
        match datum {
            Datum::Text(text) if datum.is_cut() => {
                wanted.starts_with(text.strip_suffix(Datum::CUT_MARK).unwrap_or(text))
            }
            Datum::Text(text) => **text == **wanted,
            Datum::Number(Number::Int(number)) => wanted.parse() == Ok(*number),
            Datum::Number(Number::F32(bits)) => wanted.parse() == Ok(f32::from_bits(*bits)),
            Datum::Number(Number::F64(bits)) => wanted.parse() == Ok(f64::from_bits(*bits)),
            Datum::Number(other) => other.to_string() == *wanted,
        }
    }
}

/// The times at which the wanted value was the latest that one source had recorded. A loop may
/// record a value in each round, and each value then applies only to the children of its round.
#[derive(Debug, Default)]
struct Validity {
    /// From each time that the wanted value was recorded, to the time at which another value
    /// replaced it.
    stretches: BTreeMap<u64, u64>,
    /// Whether another value came before the first wanted one. If not, the wanted value also
    /// applies to the children before it.
    follows_another: bool,
}

impl Validity {
    fn begin(&mut self, at_ns: u64) {
        self.stretches.insert(at_ns, u64::MAX);
    }

    /// Notes that another value was recorded. Call it only after all calls of [`Self::begin`].
    fn end(&mut self, at_ns: u64) {
        match self.stretches.range_mut(..=at_ns).next_back() {
            Some((_, until_ns)) => *until_ns = at_ns.min(*until_ns),
            None => self.follows_another = true,
        }
    }

    fn covers(&self, at_ns: u64) -> bool {
        let latest = self.stretches.range(..=at_ns).next_back();
        latest.map_or(!self.follows_another, |(_, until_ns)| at_ns < *until_ns)
    }
}

/// Knows which calls meet one condition.
#[derive(Debug)]
pub struct Matches {
    condition: Condition,
    name: NameId,
    /// The sources that have a [`CallKey`], each with its index in `validities`.
    sources: HashMap<CallKey, usize>,
    validities: Vec<Validity>,
    /// The calls with a key that have a source among their callers, and those that have one among
    /// their descendants.
    under_source: HashSet<CallKey>,
    over_source: HashSet<CallKey>,
    /// How many values of its name are only in a summary.
    summarised: u64,
    /// Whether any value met the condition.
    is_recorded: bool,
    /// False if [`MAX_PASSES`] were not enough to find all callers and children.
    is_whole: bool,
}

impl Matches {
    pub(super) fn of_all(
        input: &Input,
        conditions: &[Condition],
        index: &Index,
    ) -> Result<Vec<Self>> {
        conditions.iter().map(|condition| Self::find(input, condition, index)).collect()
    }

    /// Why some calls that fit may have been missed.
    pub(super) fn caveats(all: &[Self]) -> impl Iterator<Item = String> {
        let missed = "--where may have missed distant callers or children".to_owned();
        all.iter()
            .find_map(Self::caveat)
            .into_iter()
            .chain(all.iter().any(|it| !it.is_whole).then_some(missed))
    }

    /// It is an error if no call has recorded the value.
    fn find(input: &Input, condition: &Condition, index: &Index) -> Result<Self> {
        let name = index.values.find(&condition.name, &index.run)?;
        let mut this = Self {
            condition: condition.clone(),
            name,
            sources: HashMap::default(),
            validities: Vec::new(),
            under_source: HashSet::default(),
            over_source: HashSet::default(),
            summarised: index.values.of(name).summarised,
            is_recorded: false,
            is_whole: false,
        };
        let mut pass = |step: fn(&mut Self, Piece<'_>)| {
            let known_before = this.known();
            input.read(|piece| {
                step(&mut this, piece);
                Ok(())
            })?;
            Ok::<_, Error>(this.known() > known_before)
        };
        if pass(Self::begin_validities)? {
            pass(Self::end_validities)?;
        }
        let mut is_whole = false;
        for _ in 0..MAX_PASSES {
            is_whole = !pass(|this, piece| drop(this.of_nodes(piece)))?;
            if is_whole {
                break;
            }
        }
        if !this.is_recorded {
            let (name, wanted) = (&condition.name, printable(&condition.wanted));
            let caveat = this.caveat().map(|it| format!("; {it}")).unwrap_or_default();
            return Err(Error::new(format!("no call in the log recorded {name}={wanted}{caveat}")));
        }
        Ok(Self { is_whole, ..this })
    }

    /// A note, if `PROFILER_KEEP` has summarised some values so that they could not be compared.
    fn caveat(&self) -> Option<String> {
        let (values, name) = (counted(self.summarised, "value"), printable(&self.condition.name));
        (self.summarised > 0).then(|| {
            format!("PROFILER_KEEP left only a summary of {values} of {name}, which may fit too")
        })
    }

    /// A number that grows whenever a pass finds anything new.
    fn known(&self) -> usize {
        self.sources.len() + self.under_source.len() + self.over_source.len()
    }

    /// The frame's values of the condition's name, each with its node's index and whether it fits.
    fn values<'a>(&self, piece: Piece<'a>) -> Vec<(&'a Value, usize, bool)> {
        let values = piece.frame.values.iter();
        let values = values.filter(|value| piece.catalog.name_of(value.site) == self.name);
        let judged =
            |it: &'a Value| Some((it, it.node? as usize, self.condition.holds_for(&it.datum)));
        values.filter_map(judged).collect()
    }

    fn begin_validities(&mut self, piece: Piece<'_>) {
        for (value, node, _) in self.values(piece).into_iter().filter(|(.., fits)| *fits) {
            self.is_recorded = true;
            if let Some(key) = CallKey::all_of(&piece.frame.thread, &piece.frame.nodes[node]).next()
            {
                let index = *self.sources.entry(key).or_insert_with(|| {
                    self.validities.push(Validity::default());
                    self.validities.len() - 1
                });
                self.validities[index].begin(value.at_ns);
            }
        }
    }

    fn end_validities(&mut self, piece: Piece<'_>) {
        for (value, node, _) in self.values(piece).into_iter().filter(|(.., fits)| !fits) {
            if let Some(index) = self.source(piece, &piece.frame.nodes[node]) {
                self.validities[index].end(value.at_ns);
            }
        }
    }

    fn source(&self, piece: Piece<'_>, node: &Node) -> Option<usize> {
        CallKey::all_of(&piece.frame.thread, node).find_map(|key| self.sources.get(&key).copied())
    }

    /// The sources that have no key, by the index of their node. Such a call is all in this frame.
    fn sources_within(&self, piece: Piece<'_>) -> HashMap<usize, Validity> {
        let mut values = self.values(piece);
        values.retain(|(_, node, _)| self.source(piece, &piece.frame.nodes[*node]).is_none());
        values.sort_by_key(|(.., fits)| !fits);
        let mut sources = HashMap::<usize, Validity>::default();
        for (value, node, fits) in values {
            if fits {
                sources.entry(node).or_default().begin(value.at_ns);
            } else if let Some(validity) = sources.get_mut(&node) {
                validity.end(value.at_ns);
            }
        }
        sources
    }

    /// Whether each node of the frame meets the condition. For a fold, whether some call may.
    pub fn of_nodes(&mut self, piece: Piece<'_>) -> Vec<bool> {
        let (nodes, within) = (&piece.frame.nodes, self.sources_within(piece));
        let parents = parents_of(nodes);
        let sources = Vec::from_iter(nodes.iter().map(|node| self.source(piece, node)));
        let mut is_under = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev() {
            let keys = || CallKey::all_of(&piece.frame.thread, node);
            // The poll that took `current()` need not be the one that recorded the value.
            self.sources.extend(keys().filter_map(|key| Some((key, sources[index]?))));
            let covers = |source: &usize| self.validities[*source].covers(node.start_ns);
            let by_stack = parents[index].is_some_and(|parent| {
                is_under[parent]
                    || sources[parent].as_ref().is_some_and(covers)
                    || within.get(&parent).is_some_and(|it| it.covers(node.start_ns))
            });
            let by_link = CallKey::of_parent(&piece.frame.thread, node).is_some_and(|parent| {
                self.under_source.contains(&parent) || self.sources.get(&parent).is_some_and(covers)
            });
            if by_stack || by_link || keys().any(|key| self.under_source.contains(&key)) {
                is_under[index] = true;
                self.under_source.extend(keys());
            }
        }
        let mut is_over = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            let keys = || CallKey::all_of(&piece.frame.thread, node);
            is_over[index] |= sources[index].is_some()
                || within.contains_key(&index)
                || keys().any(|key| self.over_source.contains(&key));
            if is_over[index] {
                parents[index].inspect(|parent| is_over[*parent] = true);
                self.over_source
                    .extend(keys().chain(CallKey::of_parent(&piece.frame.thread, node)));
            }
        }
        is_under.into_iter().zip(is_over).map(|(under, over)| under || over).collect()
    }
}
