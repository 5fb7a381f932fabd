//! Chooses the slowest calls of one name.

use profiler_log::names::fit;
use profiler_log::{Kind, NameId, Node, readable_ns};

use super::condition::Matches;
use super::explain::Suspect;
use super::question::{Overview, Question};
use super::ranking::{Ranking, Recursion};
use crate::dense::slot;
use crate::index::call::Clock;
use crate::index::point::Spot;
use crate::index::{Index, Wanted};
use crate::input::{Input, NO_WALL_TIMES, Piece};
use crate::words::counted;
use crate::{Error, Result};

/// The calls of one name, those in another call of that name apart.
#[derive(Debug, Default)]
struct ByNesting {
    outermost: Ranking,
    inner: Ranking,
}

impl ByNesting {
    fn of(&mut self, is_inner: bool) -> &mut Ranking {
        if is_inner { &mut self.inner } else { &mut self.outermost }
    }

    /// The inner calls are ranked only in a recursion whose outermost call never ended.
    fn ranked(self) -> Ranking {
        if self.outermost.is_empty() { self.inner } else { self.outermost }
    }
}

/// Finds the calls of all names that the user may mean, because which one is meant is known only
/// after the first pass.
struct NameSearch<'a> {
    typed: &'a str,
    /// By the index of a name.
    fits: Vec<bool>,
    recursion: Recursion,
}

impl NameSearch<'_> {
    /// `visit` gets each such node's index, the name that fits, and whether it is an inner call.
    #[inline(always)]
    fn for_each(&mut self, piece: Piece<'_>, mut visit: impl FnMut(usize, NameId, bool)) {
        let (Piece { frame, catalog, .. }, typed) = (piece, self.typed);
        let [known, names] = [self.fits.len(), catalog.sizes()[0]];
        if known < names {
            // A span gets its module only after the pass, if its name turns out to be shared.
            let may_be_span =
                |name: &str| typed.strip_suffix(name).is_some_and(|it| it.ends_with("::"));
            let fits = |(_, name)| fit(typed, name).is_some() || may_be_span(name);
            self.fits.extend(catalog.names().skip(known).map(fits));
        }
        let mut offer = |index: usize, node: &Node, name: NameId| {
            if self.fits[name.index()] && node.calls() > 0 {
                visit(
                    index,
                    name,
                    self.recursion.is_inner(Spot::of(piece, index), node.depth, name, catalog),
                );
            }
        };
        for (index, node) in frame.nodes.iter().enumerate() {
            let name = catalog.name_of(node.site);
            offer(index, node, name);
            if let Some(frame_name) =
                piece.context.frame_name.filter(|it| node.depth == 1 && *it != name)
            {
                offer(index, node, frame_name);
            }
        }
    }
}

pub(super) fn choose_of_name(
    input: &Input,
    typed: &str,
    question: &Question,
    overview: &mut Overview,
) -> Result<(Index, Vec<Suspect>)> {
    let Question { top, clock, .. } = *question;
    let mut search = NameSearch { typed, fits: Vec::new(), recursion: Recursion::default() };
    let mut rankings: Vec<Option<Box<ByNesting>>> = Vec::new();
    let wanted = Wanted { paths: true, values: true, workers: true, ..Wanted::default() };
    let index = Index::read_also(input, wanted, |piece| {
        search.for_each(piece, |node, name, is_inner| {
            let ranking = slot(&mut rankings, name.index()).get_or_insert_default();
            ranking.of(is_inner).add(piece, node, clock, top);
        });
    })?;
    let name = index.run.find(typed)?;
    let all = *slot(&mut rankings, name.index()).take().unwrap_or_default();
    if all.outermost.times.count() > 0 && all.inner.times.count() > 0 {
        let calls = counted(all.inner.times.count(), "recursive call");
        overview.notes.push(format!("only outermost calls are ranked; {calls} lie within them"));
    }
    let all = all.ranked();
    let is_narrowed = question.near_ns.is_some() || !question.conditions.is_empty();
    let chosen =
        is_narrowed.then(|| narrow(input, &index, name, search, question, overview)).transpose()?;
    all.typical().ok_or_else(|| no_written_call(&all, typed))?;
    let slowest = chosen.as_ref().unwrap_or(&all).slowest.iter();
    let suspects = slowest.filter_map(|call| Suspect::among(name, call, &all)).collect();

    note_what_is_left_out(&all, clock, index.run.has_wall_times(name), overview);
    overview.notes.extend(index.run.held_threads_note().filter(|_| clock == Clock::Wall));
    overview.is_numbered =
        all.folded == 0 && all.unmeasured == 0 && all.times.untimed() == 0 && !is_narrowed;
    overview.warnings.extend(longer_call(&all, typed).filter(|_| !is_narrowed));
    // `--near` chooses a single call, whose own statistics would say nothing.
    overview.times = chosen.filter(|_| question.near_ns.is_none()).unwrap_or(all).times;
    Ok((index, suspects))
}

/// Ranks the written calls that fit `--where` and `--near`, in further passes.
fn narrow(
    input: &Input,
    index: &Index,
    name: NameId,
    mut search: NameSearch,
    question: &Question,
    overview: &mut Overview,
) -> Result<Ranking> {
    if question.near_ns.is_some() {
        index.run.need_start_times("--near")?;
    }
    let near_ns = question.near_ns.map(|ns| index.run.origin_ns.saturating_add(ns));
    let mut matches = Matches::of_all(input, &question.conditions, index)?;
    let (mut chosen, mut folded) = (ByNesting::default(), 0u64);
    input.read_with_paths(|piece| {
        let fits = Vec::from_iter(matches.iter_mut().map(|it| it.of_nodes(piece)));
        search.for_each(piece, |at, found, is_inner| {
            let (node, chosen) = (&piece.frame.nodes[at], chosen.of(is_inner));
            if found != name || !fits.iter().all(|fits| fits[at]) {
                return;
            }
            if node.kind == Kind::Fold {
                return folded = folded.saturating_add(node.calls());
            }
            if let Some((near_ns, nearest)) = near_ns.zip(chosen.slowest.first()) {
                if near_ns.abs_diff(node.start_ns) >= near_ns.abs_diff(nearest.node.start_ns) {
                    return;
                }
                *chosen = Ranking::default();
            }
            chosen.add(piece, at, question.clock, question.top);
        });
        Ok(())
    })?;
    let chosen = chosen.ranked();
    if !matches.is_empty() {
        overview.notes.extend(notes_on_where(&chosen, &matches, folded, search.typed)?);
    }
    Ok(chosen)
}

fn note_what_is_left_out(
    all: &Ranking,
    clock: Clock,
    has_wall_times: bool,
    overview: &mut Overview,
) {
    let (folded, notes) = (counted(all.folded, "call"), &mut overview.notes);
    match clock {
        Clock::Running if all.folded + all.unmeasured > 0 => {
            let calls = counted(all.folded.saturating_add(all.unmeasured), "call");
            overview
                .warnings
                .push(format!("{calls} left out: folded, or without a known running time"));
        }
        Clock::Wall if !has_wall_times => {
            notes.push(format!("the figures leave out folded calls: {NO_WALL_TIMES}"))
        }
        Clock::Busy if all.longest_wall_ns > all.times.max() => {
            let wall = readable_ns(all.longest_wall_ns);
            notes.push(format!("ranked by busy time; --wall ranks by latency, up to {wall} here"));
        }
        _ => {}
    }
    // If one of them is among the slowest, a warning says so.
    if all.folded > 0 && clock != Clock::Running {
        let longest = readable_ns(all.longest_folded_ns);
        overview.asides.push(format!("{folded} folded and not shown; the longest took {longest}"));
    }
}

/// Why the calls that are shown may not be the slowest.
fn longer_call(all: &Ranking, typed: &str) -> Option<String> {
    let folded = readable_ns(all.longest_folded_ns);
    let rank = all.slowest.iter().position(|call| call.ns < all.longest_folded_ns);
    match (rank, all.times.untimed()) {
        (Some(0), _) => Some(format!(
            "the longest call took {folded}, but was folded and cannot be shown; {}",
            how_to_keep(typed)
        )),
        (Some(rank), _) => Some(format!(
            "a call of {folded}, longer than #{}, was folded and cannot be shown",
            rank + 1
        )),
        (None, 0) => None,
        (None, untimed) => Some(format!(
            "{} not timed, and the longest may be among them",
            counted(untimed, "call")
        )),
    }
}

fn no_written_call(all: &Ranking, typed: &str) -> Error {
    Error::new(match all.folded {
        _ if all.unmeasured > 0 => {
            format!("no call of `{typed}` has a running time: its thread states are unknown")
        }
        0 if all.times.untimed() > 0 => {
            format!("every call of `{typed}` was counted but not timed")
        }
        0 => format!("no call of `{typed}` ended"),
        // A fold does not keep its calls' running times.
        _ if all.longest_folded_ns == 0 => {
            format!("every call of `{typed}` was folded; {}", how_to_keep(typed))
        }
        _ => format!(
            "every call of `{typed}` was folded, the longest taking {}; {}",
            readable_ns(all.longest_folded_ns),
            how_to_keep(typed)
        ),
    })
}

/// Names both settings that fold calls, because a log does not say which of them did.
fn how_to_keep(typed: &str) -> String {
    format!(
        "record with PROFILER_MAX_CHILDREN=0 to keep them, \
         and if PROFILER_KEEP is set, with a limit in it such as '{typed}>10us'"
    )
}

/// What to say of the calls that `--where` chose. It is an error if none can be shown.
fn notes_on_where(
    chosen: &Ranking,
    matches: &[Matches],
    folded: u64,
    typed: &str,
) -> Result<Vec<String>> {
    let folded = (folded > 0).then(|| {
        let calls = counted(folded, "folded call");
        format!("--where may fit some of {calls}; {}", how_to_keep(typed))
    });
    if chosen.slowest.is_empty() {
        let none = || format!("no call of `{typed}` that fits --where ended");
        return Err(Error::new(folded.unwrap_or_else(none)));
    }
    let mut notes = Vec::from_iter(folded);
    notes.push(
        "the typical call is chosen from all calls, not only those that fit --where".to_owned(),
    );
    notes.extend(Matches::caveats(matches));
    Ok(notes)
}
