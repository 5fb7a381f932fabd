//! Walks two runs' sorted values side by side and finds each name's first difference.

use profiler_analysis::Result;

use super::key::{Key, Tolerance};

const WORDS: usize = 9;
type Record = [u64; WORDS];
pub(super) type Sorted = profiler_analysis::sorter::Sorted<WORDS>;

/// When a value was recorded: its time, and then its serial number in the log, which breaks ties.
pub(super) type Moment = (u64, u64);

/// One recorded value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// The index of its name, which is the same for both runs.
    pub(super) name: usize,
    pub(super) key: Key,
    /// A hash of the values just before it in its frame. It tells equal values apart.
    pub(super) context: u64,
    pub(super) moment: Moment,
}

impl Entry {
    /// Encodes the entry. Records sort by name, and then by moment if `in_order` is set, or else by
    /// value.
    pub(super) fn record(self, in_order: bool) -> Record {
        let Self { name, key: Key([class, high, low]), context, moment: (at, number) } = self;
        let turn = if in_order { self.moment } else { (0, 0) };
        [name as u64, turn.0, turn.1, class, high, low, context, at, number]
    }

    fn of(&[name, _, _, class, high, low, context, at, number]: &Record) -> Self {
        Self { name: name as usize, key: Key([class, high, low]), context, moment: (at, number) }
    }
}

/// How one name's values differ. Arrays hold the old run's, then the new run's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mismatch {
    /// How many values have no counterpart in the other run.
    pub(super) unmatched: [u64; 2],
    /// The earliest of them.
    pub(super) first: [Option<Moment>; 2],
}

impl Mismatch {
    fn add(&mut self, side: usize, count: u64, moment: Moment) {
        self.unmatched[side] += count;
        self.first[side] = Some(self.first[side].map_or(moment, |first| first.min(moment)));
    }
}

pub(super) struct Matcher {
    pub(super) sides: [Sorted; 2],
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
    fn cancel_equals(&mut self, like: Entry, mismatch: &mut Mismatch) -> Result<()> {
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
        if let Some(moment) = odd.first[side].filter(|_| old != new) {
            mismatch.add(side, old.abs_diff(new), moment);
        }
        Ok(())
    }

    fn heads(&self, wanted: impl Fn(&Entry) -> bool) -> [Option<Entry>; 2] {
        self.sides.each_ref().map(|side| side.peek().map(Entry::of).filter(&wanted))
    }

    fn skip_both(&mut self) -> Result<()> {
        self.sides.iter_mut().try_for_each(|side| side.pop().map(drop))
    }

    fn leave_unmatched(&mut self, side: usize, entry: Entry, to: &mut Mismatch) -> Result<()> {
        to.add(side, 1, entry.moment);
        self.sides[side].pop().map(drop)
    }
}
