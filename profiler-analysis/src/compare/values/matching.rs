//! Walks two runs' sorted values side by side and finds each name's first difference.

use super::key::{Tolerance, ValueKey};
use crate::Result;
use crate::sorter::Sorted;

pub(super) const WORDS: usize = 9;
type Encoded = [u64; WORDS];

/// When a value was recorded: its time, and then its serial number in the log, which breaks ties.
pub(super) type Occasion = (u64, u64);

/// One recorded value.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueEntry {
    /// The index of its name, which is the same for both runs.
    pub(super) name: usize,
    pub(super) key: ValueKey,
    /// A hash of the values just before it in its frame. It tells equal values apart.
    pub(super) context: u64,
    pub(super) occasion: Occasion,
}

impl ValueEntry {
    /// Encodes the entry. They sort by name, and then by occasion if `in_order` is set, or else by
    /// value.
    pub(super) fn record(self, in_order: bool) -> Encoded {
        let Self { name, key: ValueKey([class, high, low]), context, occasion: (at, number) } =
            self;
        let turn = if in_order { self.occasion } else { (0, 0) };
        [name as u64, turn.0, turn.1, class, high, low, context, at, number]
    }

    fn of(&[name, _, _, class, high, low, context, at, number]: &Encoded) -> Self {
        Self {
            name: name as usize,
            key: ValueKey([class, high, low]),
            context,
            occasion: (at, number),
        }
    }
}

/// How one name's values differ. Arrays hold the old run's, then the new run's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mismatch {
    /// How many values have no counterpart in the other run.
    pub(super) unmatched: [u64; 2],
    /// The earliest of them.
    pub(super) first: [Option<Occasion>; 2],
}

impl Mismatch {
    fn add(&mut self, side: usize, count: u64, occasion: Occasion) {
        self.unmatched[side] += count;
        self.first[side] = Some(self.first[side].map_or(occasion, |first| first.min(occasion)));
    }
}

pub(super) struct Matcher {
    pub(super) sides: [Sorted<WORDS>; 2],
    pub(super) tolerance: Tolerance,
}

impl Matcher {
    /// Consumes the values of `name`. Ask for every name, in ascending order.
    pub(super) fn compare(&mut self, name: usize, in_order: bool) -> Result<Mismatch> {
        let mut mismatch = Mismatch::default();
        loop {
            match self.heads(|entry| entry.name == name) {
                [None, None] => return Ok(mismatch),
                [Some(old), Some(new)] if self.tolerance.agree(old.key, new.key) => {
                    match !in_order && self.tolerance.is_exact_for(old.key) {
                        true => self.cancel_equals(old, &mut mismatch)?,
                        false => self.skip_both()?,
                    }
                }
                [Some(old), Some(new)] if in_order => {
                    self.leave_unmatched(0, old, &mut mismatch)?;
                    self.leave_unmatched(1, new, &mut mismatch)?;
                }
                [Some(old), Some(new)] if new.key < old.key => {
                    self.leave_unmatched(1, new, &mut mismatch)?;
                }
                [Some(old), _] => self.leave_unmatched(0, old, &mut mismatch)?,
                [None, Some(new)] => self.leave_unmatched(1, new, &mut mismatch)?,
            }
        }
    }

    /// Consumes all values that equal `like`. Some are unmatched only if the two runs have
    /// different numbers of them. Contexts just choose which ones to report, because they depend on
    /// how the work was split among threads.
    fn cancel_equals(&mut self, like: ValueEntry, mismatch: &mut Mismatch) -> Result<()> {
        let mut odd = Mismatch::default();
        loop {
            match self.heads(|entry| (entry.name, entry.key) == (like.name, like.key)) {
                [None, None] => break,
                [Some(old), Some(new)] if old.context == new.context => self.skip_both()?,
                [Some(old), Some(new)] if new.context < old.context => {
                    self.leave_unmatched(1, new, &mut odd)?;
                }
                [Some(old), _] => self.leave_unmatched(0, old, &mut odd)?,
                [None, Some(new)] => self.leave_unmatched(1, new, &mut odd)?,
            }
        }
        let [old, new] = odd.unmatched;
        let side = usize::from(new > old);
        if let Some(occasion) = odd.first[side].filter(|_| old != new) {
            mismatch.add(side, old.abs_diff(new), occasion);
        }
        Ok(())
    }

    fn heads(&self, wanted: impl Fn(&ValueEntry) -> bool) -> [Option<ValueEntry>; 2] {
        self.sides.each_ref().map(|side| side.peek().map(ValueEntry::of).filter(&wanted))
    }

    fn skip_both(&mut self) -> Result<()> {
        self.sides.iter_mut().try_for_each(|side| side.pop().map(drop))
    }

    fn leave_unmatched(&mut self, side: usize, entry: ValueEntry, to: &mut Mismatch) -> Result<()> {
        to.add(side, 1, entry.occasion);
        self.sides[side].pop().map(drop)
    }
}
