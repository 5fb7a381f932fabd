//! What a future's thread was doing just before it polled the future. The replay notes that on the
//! poll (`replay/occupancy.rs` in `profiler-log`), and a pass finds the details.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use profiler_log::{
    COMPUTING, COMPUTING_OR_IDLE, Catalog, Kind, NameId, Node, SiteId, States, WITHOUT_CPU,
};

use crate::Result;
use crate::input::{Input, Piece};

/// The replay notes no hold that is shorter than this.
pub(super) const LEAST_HOLD_NS: u64 = 1_000_000;

/// What took most of the time for which a thread was held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occupant {
    Scope(NameId),
    /// No one thing stands out.
    Many,
    Computing,
    /// The thread computed and slept outside any scope, in an order that is not known.
    ComputingOrIdle,
    WithoutCpu,
}

/// One long scope that held a thread.
#[derive(Clone, Debug)]
pub(super) struct Hog {
    /// Its name, and those of the scopes in it that each took most of its time.
    pub(super) path: Vec<NameId>,
    pub(super) ns: u64,
    /// The rest is about the last scope of `path`.
    pub(super) site: SiteId,
    pub(super) is_lock: bool,
    pub(super) states: Option<States>,
    pub(super) is_poll: bool,
}

/// The time without rest that led up to one poll.
#[derive(Clone, Debug)]
pub struct Hold {
    /// The key of the thread.
    thread: u64,
    pub thread_name: Arc<str>,
    /// Empty if the thread came straight from a rest.
    pub(super) during: Range<u64>,
    pub(super) occupant: Occupant,
    /// Set if the log has the scope that took most of the time.
    pub(super) hog: Option<Box<Hog>>,
}

impl Hold {
    /// The longest hold before the last poll of `node`, or before that of one of its `callers`.
    pub(super) fn before<'a>(
        piece: Piece<'a>,
        node: &'a Node,
        callers: impl Iterator<Item = &'a Node>,
    ) -> Self {
        let noted = callers.chain([node]).filter_map(|poll| {
            let holder = poll.held_by()?;
            Some((holder.taken_ns..poll.local_start_ns(), holder.path))
        });
        let (during, name) = match noted.max_by_key(|(during, _)| length(during)) {
            Some((during, path)) => (during, piece.catalog.last_step(path)),
            None => (node.local_start_ns()..node.local_start_ns(), None),
        };
        let occupant = name.map_or(Occupant::Many, |(_, name)| occupant(name, piece.catalog));
        let thread = &piece.frame.thread;
        Self { thread: thread.key, thread_name: thread.name.clone(), during, occupant, hog: None }
    }

    /// The scopes that held the thread, outermost first. There are none if no one scope did.
    pub fn names(&self) -> impl Iterator<Item = NameId> {
        let own = match self.occupant {
            Occupant::Scope(name) if self.hog.is_none() => Some(name),
            _ => None,
        };
        self.hog.iter().flat_map(|hog| hog.path.iter().copied()).chain(own)
    }

    /// Takes the node at `index` as the hog if it explains most of the hold within `wait`.
    fn offer(&mut self, wait: &Range<u64>, piece: Piece<'_>, index: usize) {
        let node = &piece.frame.nodes[index];
        let own = node.local_start_ns()..node.end_ns;
        if own.end > self.during.end {
            return;
        }
        // A log of an older release notes no holds, but shows a poll that ended just before this one.
        let is_adjacent = self.during.end - own.end <= LEAST_HOLD_NS.min(length(&own) / 50);
        if is_adjacent && node.future().is_some() {
            self.during.start = self.during.start.min(own.start);
        }
        let held = overlap(&self.during, wait);
        if length(&overlap(&own, &held)) > length(&held) / 2 {
            self.hog = Some(Box::new(Hog::at(piece, index)));
        }
    }
}

fn occupant(name: NameId, catalog: &Catalog) -> Occupant {
    match catalog.name(name) {
        COMPUTING => Occupant::Computing,
        COMPUTING_OR_IDLE => Occupant::ComputingOrIdle,
        WITHOUT_CPU => Occupant::WithoutCpu,
        _ => Occupant::Scope(name),
    }
}

impl Hog {
    fn at(piece: Piece<'_>, index: usize) -> Self {
        let (Piece { frame, catalog, .. }, outer) = (piece, &piece.frame.nodes[index]);
        let (mut path, mut last) = (vec![catalog.name_of(outer.site)], outer);
        // Only one child of a scope can take over half of the time, and it comes before its own.
        for node in frame.nodes[..index].iter().rev().take_while(|it| it.depth > outer.depth) {
            if node.depth == last.depth + 1 && node.local_ns() > outer.local_ns() / 2 {
                path.push(catalog.name_of(node.site));
                last = node;
            }
        }
        Self {
            path,
            ns: last.local_ns(),
            site: last.site,
            is_lock: catalog.site(last.site).is_lock,
            states: last.local_usage(frame.thread.measures).states(last.local_ns()),
            is_poll: outer.future().is_some(),
        }
    }
}

/// Looks for the hog of each hold, within the wait that it is paired with.
pub(super) fn find_hogs<'a>(
    input: &Input,
    holds: impl Iterator<Item = (Range<u64>, &'a mut Hold)>,
) -> Result<()> {
    let (mut by_thread, mut times) = (HashMap::<u64, Vec<_>>::default(), Vec::new());
    for (wait, hold) in holds {
        times.push(wait.start..=wait.end);
        by_thread.entry(hold.thread).or_default().push((wait, hold));
    }
    if times.is_empty() {
        return Ok(());
    }
    input.read_during(times, |piece| {
        let Some(holds) = by_thread.get_mut(&piece.frame.thread.key) else { return Ok(()) };
        // A scope comes after its children, so the outermost one stays.
        for (index, node) in piece.frame.nodes.iter().enumerate() {
            if matches!(node.kind, Kind::Call | Kind::Poll) && node.local_ns() > LEAST_HOLD_NS {
                holds.iter_mut().for_each(|(wait, hold)| hold.offer(wait, piece, index));
            }
        }
        Ok(())
    })
}

pub(super) fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

/// The part that both have, which may be empty.
pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}
