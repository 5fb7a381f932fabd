//! The values that belong to one call: those recorded in it, and the latest ones of its callers.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use profiler_log::{Datum, NameId};

use super::caller_values::CallerValue;
use crate::index::call::ScopeKey;

/// How many values of each name are kept.
const FIRST_VALUES: usize = 8;

/// The values of one name.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub name: NameId,
    pub count: u64,
    /// Never empty.
    pub first: Vec<Datum>,
    /// It was not recorded in the call, but is the latest before the call in one of its callers.
    pub in_caller: bool,
}

#[derive(Debug, Default)]
pub struct CallValues {
    recorded: Vec<Recorded>,
    /// What the callers of the call's polls and slices had recorded. It waits here until the call
    /// ends, because only then is it known which names the call recorded itself.
    offered: HashMap<(ScopeKey, NameId), CallerValue>,
}

impl CallValues {
    pub fn iter(&self) -> impl Iterator<Item = &Recorded> {
        self.recorded.iter()
    }

    pub(super) fn len(&self) -> usize {
        self.recorded.len() + self.offered.len()
    }

    pub(super) fn add_own(&mut self, name: NameId, datum: &Datum) {
        match self.recorded.iter_mut().find(|known| known.name == name && !known.in_caller) {
            Some(known) => {
                known.count += 1;
                if known.first.len() < FIRST_VALUES {
                    known.first.push(datum.clone());
                }
            }
            None => self.push(name, datum.clone(), false),
        }
    }

    /// Offers a caller's value. It replaces an earlier one of the same caller and name.
    pub(super) fn offer(&mut self, value: CallerValue) {
        self.offered.insert((value.caller, value.name), value);
    }

    /// Keeps the offered values whose names the call did not record. The innermost caller wins.
    ///
    /// `callers` are those of the call's end. An earlier poll may have had others.
    pub(super) fn end_call(&mut self, callers: impl FnOnce() -> HashSet<ScopeKey>) {
        if self.offered.is_empty() {
            return;
        }
        let callers = callers();
        let mut values = Vec::from_iter(std::mem::take(&mut self.offered).into_values());
        values.retain(|value| callers.contains(&value.caller));
        values.sort_by_key(|value| (Reverse(value.caller.depth), value.number));
        for value in values {
            if self.recorded.iter().all(|known| known.name != value.name) {
                self.push(value.name, value.datum, true);
            }
        }
    }

    fn push(&mut self, name: NameId, datum: Datum, in_caller: bool) {
        self.recorded.push(Recorded { name, count: 1, first: vec![datum], in_caller });
    }
}
