//! The settings that `perfinfo set` can change while the program runs.
//!
//! Each combination that has been in force is kept for good, so that a thread can use one without a
//! lock.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use once_cell::race::OnceBox;
use profiler_log::replay::Keep;

use super::filter::Filter;
use super::{environment, switch};
use crate::Config;
use crate::config::{Enable, Limits};

/// The names that `perfinfo set` takes.
pub(crate) const NAMES: [&str; 5] = ["enable", "only", "depth", "keep", "overhead"];
/// A run can have this many different combinations of them.
const MAX_COMBINATIONS: usize = 1000;

/// One combination of those settings.
pub(crate) struct Live {
    config: Config,
    pub(crate) filter: Filter,
    pub(crate) keep: Option<Keep>,
}

impl Live {
    fn new(config: Config) -> Self {
        let keep = Keep::parse(&config.keep).unwrap_or_default();
        Self { filter: Filter::new(&config.only), keep, config }
    }

    /// The share of the program's CPU time that the profiler may take.
    #[inline]
    pub(crate) fn budget(&self) -> Option<f64> {
        (self.config.overhead > 0.0).then_some(self.config.overhead / 100.0)
    }

    #[inline]
    pub(crate) fn depth(&self) -> &Limits {
        &self.config.depth
    }

    /// Whether `PROFILER_DEPTH` sets any limit.
    #[inline]
    pub(crate) fn limits_depth(&self) -> bool {
        let Limits { overall, by_category } = self.depth();
        overall.iter().chain(by_category.iter().map(|own| &own.1)).any(|it| *it > 0)
    }

    /// The warning to print at exit, if `PROFILER_ONLY` or one of its items matched no scope.
    pub(crate) fn warning(&self) -> Option<String> {
        self.filter.warning(&self.config.only)
    }

    /// The values of [`NAMES`], as a user would type them.
    pub(crate) fn values(&self) -> [String; 5] {
        let Config { enable, only, depth, keep, overhead, .. } = &self.config;
        let enable = match enable {
            Enable::On => "1",
            Enable::Off => "0",
            Enable::Standby => "standby",
        };
        let mut levels = depth.overall.unwrap_or(0).to_string();
        levels.extend(depth.by_category.iter().map(|(name, limit)| format!(",{name}={limit}")));
        let keep = if self.keep.is_some() { keep } else { "all" };
        let overhead = if *overhead > 0.0 { format!("{overhead}%") } else { "none".into() };
        [enable.into(), only.clone(), levels, keep.into(), overhead]
    }

    /// The same with other values for some of [`NAMES`]. The error says what is wrong with one.
    pub(crate) fn with<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, String> {
        let mut config = self.config.clone();
        for (name, value) in changes {
            if !NAMES.contains(&name) {
                return Err(format!("{name} cannot be changed; these can: {}", NAMES.join(", ")));
            }
            environment::set(
                &mut config,
                &format!("PROFILER_{}", name.to_ascii_uppercase()),
                value,
            )
            .map_err(|takes| format!("{name}={value} is refused: it takes {takes}"))?;
        }
        Ok(Self::new(config))
    }

    fn enable(&self) -> Enable {
        self.config.enable
    }
}

/// Every combination so far, and which of them holds.
pub(crate) struct History {
    first: Live,
    later: Box<[OnceBox<Live>]>,
    /// 0 for `first`, and otherwise 1 plus an index in `later`.
    current: AtomicUsize,
    /// Likewise: the combination without the changes that were made for a limited time.
    lasting: AtomicUsize,
}

impl History {
    pub(super) fn new(config: Config) -> Self {
        let later = (0..MAX_COMBINATIONS + 2 * (1 + NAMES.len())).map(|_| OnceBox::new()).collect();
        Self { first: Live::new(config), later, current: 0.into(), lasting: 0.into() }
    }

    #[inline]
    fn get(&self, number: usize) -> &Live {
        number.checked_sub(1).and_then(|at| self.later.get(at)?.get()).unwrap_or(&self.first)
    }

    /// The settings that the program started with.
    pub(crate) fn first(&self) -> &Live {
        &self.first
    }

    #[inline]
    pub(crate) fn current(&self) -> &Live {
        self.get(self.current.load(Acquire))
    }

    fn lasting(&self) -> &Live {
        self.get(self.lasting.load(Acquire))
    }

    /// Whether the run is to listen even while it records nothing.
    pub(crate) fn is_on_standby(&self) -> bool {
        [&self.first, self.lasting()].iter().any(|live| live.enable() == Enable::Standby)
    }

    /// Fails unless there is room for a change, and for undoing each setting at a time of its own.
    pub(crate) fn check_room(&self) -> Result<(), String> {
        match self.later[MAX_COMBINATIONS].get() {
            None => Ok(()),
            Some(_) => Err(format!("a run can have only {MAX_COMBINATIONS} different settings")),
        }
    }

    /// The number of `live`, which is added if it is new.
    fn number_of(&self, live: Live) -> usize {
        let values = live.values();
        let is_it = |slot: &OnceBox<Live>| slot.get().is_none_or(|it| it.values() == values);
        let Some(at) = self.later.iter().position(is_it) else { return 0 };
        self.later[at].get_or_init(|| Box::new(live));
        at + 1
    }

    /// Puts `current` in force. The switch is left alone unless it `sets_switch`, because the program
    /// may have set that itself. Only the writer calls this.
    pub(crate) fn change(&self, current: Live, lasting: Live, sets_switch: bool) {
        self.lasting.store(self.number_of(lasting), Release);
        self.put_in_force(self.number_of(current), sets_switch);
    }

    fn put_in_force(&self, number: usize, sets_switch: bool) {
        let is_on = self.get(number).enable() == Enable::On;
        // The switch goes off first and on last, so that no scope, and no child that is forked in
        // between, records under settings that were not meant for it.
        if sets_switch && !is_on {
            switch::set_enabled(false);
        }
        self.current.store(number, Release);
        switch::renew_filters(self.current().depth().overall);
        if sets_switch && is_on {
            switch::set_enabled(true);
        }
    }

    /// In a forked child, undoes the changes that the parent's writer would have undone later. A child
    /// on standby needs a writer of its own to listen.
    pub(crate) fn after_fork(&self) {
        let (current, lasting) = (self.current.load(Relaxed), self.lasting.load(Relaxed));
        if current != lasting || self.is_on_standby() {
            self.put_in_force(lasting, self.current().enable() != self.lasting().enable());
        }
        if self.is_on_standby() {
            switch::await_listener();
        }
    }
}
