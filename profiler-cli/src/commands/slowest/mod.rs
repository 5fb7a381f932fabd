//! `perfinfo slowest`.

mod json;
mod print;

use std::collections::BTreeSet;
use std::path::PathBuf;

use profiler_log::{Kind, NameId, Node, printable, readable_ns};

use crate::analysis::ancestors::Ancestors;
use crate::analysis::condition::{Condition, Matches};
use crate::analysis::slow_call::ranking::{self, Order, Ranking};
use crate::analysis::slow_call::subtree::Subtree;
use crate::error::{Error, Result, Verdict};
use crate::input::{Input, InputArgs, NO_WALL_TIMES, Piece, Run};
use crate::names;
use crate::output::{self, FormatArgs, counted};

/// Each level of workers that have workers of their own can take a pass.
const MAX_PASSES: usize = 32;

const EXAMPLES: &str = "\
Examples:
  perfinfo slowest detect                  the three worst calls, and why
  perfinfo slowest request --wall          futures by latency rather than busy time
  perfinfo slowest request --where id=17   one request against a typical one
  perfinfo slowest LidarDetection perf.INFO --top 1";

/// Which calls were slowest, and which children made them so, against a typical call?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A scope, or the end of its name, or an Apollo frame
    #[arg(required_unless_present = "task_name")]
    name: Option<String>,
    /// The same as NAME, as aperf spells it
    #[arg(short = 't', long = "task_name", value_name = "NAME")]
    task_name: Option<String>,
    /// How many calls to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    /// Rank futures by the time from first poll to completion
    #[arg(long)]
    wall: bool,
    /// Only the calls that recorded this value, or whose callers or children did; may be repeated
    #[arg(long = "where", value_name = "VALUE=X")]
    conditions: Vec<Condition>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// All that is printed.
struct Answer {
    run: Run,
    name: NameId,
    ranking: Ranking,
    /// Whether a call's place among all calls is known. A fold does not say which came first.
    is_numbered: bool,
    by_wall: bool,
    typical: Subtree,
    slowest: Vec<Subtree>,
    notes: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<Verdict> {
    // After -t, the first word is a file like the rest.
    let mut words = args.task_name.iter().chain(&args.name);
    let typed = words.next().map_or("", String::as_str);
    let paths: Vec<PathBuf> = words.map(PathBuf::from).chain(args.input.paths()).collect();
    let input = Input::open(&paths, &args.input.filter)?.rereadable()?;
    let mut values = BTreeSet::new();
    let run = input.read(|piece| {
        values.extend(piece.frame.values.iter().map(|value| piece.catalog.name_of(value.site)));
        values.extend(piece.frame.summaries.iter().map(|it| piece.catalog.name_of(it.site)));
        Ok(())
    })?;
    let name = run.find(typed)?;

    let order = Order { top: args.top.into(), by_wall: args.wall };
    let matches = args.conditions.iter().map(|it| matches_of(it, &values, &input, &run));
    let mut matches: Vec<Matches> = matches.collect::<Result<_>>()?;
    let survey = Survey::read(&input, name, order, &mut matches)?;
    let mut notes = survey.notes(args.wall);
    if args.wall && !run.has_wall_times(name) {
        notes.push(format!("the figures leave out folded calls: {NO_WALL_TIMES}"));
    }
    let all = outermost(survey.rankings);
    let chosen = (!matches.is_empty()).then(|| outermost(survey.chosen));
    if let Some(chosen) = &chosen {
        notes.extend(notes_on_choice(chosen, survey.folded_matches, typed)?);
        notes.extend(matches.iter().find_map(Matches::caveat));
        let is_cut = matches.iter().any(|it| !it.is_whole);
        notes.extend(
            is_cut.then(|| "--where may have missed distant callers or children".to_owned()),
        );
    }
    let Some(typical) = all.typical() else {
        return Err(Error::new(match all.folded {
            0 => format!("no call of `{typed}` ended"),
            _ => format!(
                "every call of `{typed}` was folded, the longest taking {}; {}",
                readable_ns(all.longest_folded_ns),
                how_to_keep(typed)
            ),
        }));
    };
    let subtree = |call: &ranking::Call| Subtree::new(call.clone(), &run.catalog);
    let mut trees: Vec<Subtree> = [typical]
        .into_iter()
        .chain(&chosen.as_ref().unwrap_or(&all).slowest)
        .map(subtree)
        .collect();
    if !gather(&input, &mut trees, survey.has_workers)? {
        notes.push("workers are too many or too deeply nested; some are left out".to_owned());
    }
    let typical = trees.remove(0);
    let (is_numbered, ranking) = (all.folded == 0 && chosen.is_none(), chosen.unwrap_or(all));
    let answer = Answer {
        run,
        name,
        ranking,
        is_numbered,
        by_wall: args.wall,
        typical,
        slowest: trees,
        notes,
    };
    output::to_stdout(|out| answer.write(out, args.format.get()))?;
    Ok(Verdict::Pass)
}

/// A log does not say which of the two settings folded a call.
fn how_to_keep(typed: &str) -> String {
    format!(
        "record with PROFILER_MAX_CHILDREN=0 to keep them, \
         and if PROFILER_KEEP is set, with a limit in it such as '{typed}>10us'"
    )
}

/// A recursion whose outermost call never ended still has its inner ones.
fn outermost([outer, inner]: [Ranking; 2]) -> Ranking {
    if outer.slowest.is_empty() && outer.folded == 0 { inner } else { outer }
}

fn matches_of(
    condition: &Condition,
    values: &BTreeSet<NameId>,
    input: &Input,
    run: &Run,
) -> Result<Matches> {
    let name = names::find(&condition.name, values.iter().map(|&id| (id, run.catalog.name(id))))?;
    let matches = Matches::find(input, condition, name)?;
    let (name, wanted) = (&condition.name, printable(&condition.wanted));
    match matches.is_recorded {
        true => Ok(matches),
        false => {
            let caveat = matches.caveat().map(|it| format!("; {it}")).unwrap_or_default();
            Err(Error::new(format!("no call in the log recorded {name}={wanted}{caveat}")))
        }
    }
}

/// What to say of the calls that `--where` chose. It is an error if none can be shown.
fn notes_on_choice(chosen: &Ranking, folded: u64, typed: &str) -> Result<Vec<String>> {
    let folded = (folded > 0).then(|| {
        let calls = counted(folded, "folded call");
        format!("--where may fit some of {calls}; {}", how_to_keep(typed))
    });
    if chosen.slowest.is_empty() {
        let none = || format!("no call of `{typed}` that fits --where ended");
        return Err(Error::new(folded.unwrap_or_else(none)));
    }
    Ok(folded
        .into_iter()
        .chain(["the typical call is that of all, whatever --where".into()])
        .collect())
}

#[derive(Default)]
struct Survey {
    /// The calls that are in no other of their name, then those that are.
    rankings: [Ranking; 2],
    /// The same, of the written calls that fit `--where`.
    chosen: [Ranking; 2],
    /// The calls in folds of which some call may fit it.
    folded_matches: u64,
    has_workers: bool,
    folded_workers: u64,
}

impl Survey {
    fn read(input: &Input, name: NameId, order: Order, matches: &mut [Matches]) -> Result<Self> {
        let (mut this, mut number, mut inside) = (Self::default(), 0, Ancestors::default());
        input.read(|piece| {
            let fits = Vec::from_iter(matches.iter_mut().map(|it| it.of_nodes(piece)));
            for (index, nested) in this.calls_in(piece, name, &mut inside).into_iter().rev() {
                let (place, node) = ((number, index), &piece.frame.nodes[index]);
                this.rankings[usize::from(nested)].add(piece, place, order);
                if fits.is_empty() || !fits.iter().all(|fits| fits[index]) {
                    continue;
                }
                match node.fold() {
                    Some(fold) => {
                        this.folded_matches = this.folded_matches.saturating_add(fold.count)
                    }
                    None => this.chosen[usize::from(nested)].add(piece, place, order),
                }
            }
            number += 1;
            Ok(())
        })?;
        Ok(this)
    }

    /// The indices of the frame's calls of `name`, last first, and whether each lies in another.
    fn calls_in(
        &mut self,
        piece: Piece,
        name: NameId,
        inside: &mut Ancestors<bool>,
    ) -> Vec<(usize, bool)> {
        let mut calls = Vec::new();
        inside.walk(&piece.frame.nodes, |index, node, is_inside| {
            let works_for_name = works_for(node, name, piece);
            self.has_workers |= works_for_name;
            if works_for_name && node.kind == Kind::Fold {
                self.folded_workers = self.folded_workers.saturating_add(node.calls());
            }
            let nested = works_for_name || is_inside == Some(true);
            let named = piece.is_named(node, name);
            if named && node.calls() > 0 {
                calls.push((index, nested));
            }
            nested || named
        });
        calls
    }

    fn notes(&self, by_wall: bool) -> Vec<String> {
        let [outer, inner] = &self.rankings;
        let mut notes = Vec::new();
        if outer.times.count() > 0 && inner.times.count() > 0 {
            let calls = counted(inner.times.count(), "recursive call");
            notes.push(format!("only outermost calls are ranked; {calls} lie within them"));
        }
        if outer.folded > 0 {
            let (calls, longest) =
                (counted(outer.folded, "call"), readable_ns(outer.longest_folded_ns));
            notes.push(format!("{calls} folded and not shown; the longest took {longest}"));
        }
        if self.folded_workers > 0 {
            let calls = counted(self.folded_workers, "worker call");
            notes.push(format!("{calls} folded, and so shown under no caller"));
        }
        if !by_wall && outer.longest_wall_ns > outer.times.max() {
            let wall = readable_ns(outer.longest_wall_ns);
            notes.push(format!("ranked by busy time; --wall ranks by latency, up to {wall} here"));
        }
        notes
    }
}

fn works_for(node: &Node, name: NameId, piece: Piece) -> bool {
    node.link().is_some_and(|link| piece.catalog.path(link.path).contains(&name))
}

/// Fills the subtrees, and returns whether all workers were reached.
fn gather(input: &Input, trees: &mut [Subtree], has_workers: bool) -> Result<bool> {
    for _ in 0..MAX_PASSES {
        trees.iter_mut().for_each(Subtree::begin_pass);
        let mut number = 0;
        input.read(|piece| {
            trees.iter_mut().for_each(|tree| tree.add(piece.frame, number, piece.catalog));
            number += 1;
            Ok(())
        })?;
        if !has_workers || !trees.iter().any(Subtree::found_parents) {
            return Ok(!has_workers || !trees.iter().any(|tree| tree.too_many_parents));
        }
    }
    Ok(false)
}
