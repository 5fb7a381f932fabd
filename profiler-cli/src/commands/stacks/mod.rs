//! `perfinfo stacks`.

mod print;

use std::collections::BTreeMap;

use profiler_analysis::Result;
use profiler_analysis::input::{Input, Piece, WallTime, selects};
use profiler_log::names::Selection;
use profiler_log::read::MISSING_SCOPE;
use profiler_log::{Holder, Kind, Node, SiteId, Thread};

use crate::arguments::InputArgs;
use crate::output::{FormatArgs, to_stdout};
use crate::status::ExitStatus;

/// What is each thread in, now or when the run died, and for how long?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo stacks                      a running, hung or dead program
  perfinfo stacks --to 14:03:05.2      what each thread was in at that moment
  perfinfo stacks --thread 'pool-*' --json")]
pub(crate) struct Args {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// A scope that a thread was in.
struct OpenScope {
    site: SiteId,
    start_ns: u64,
    /// If the scope is a wait for a lock, the thread that had taken the lock, where the log says.
    holder: Option<Holder>,
}

/// The scopes that one thread was in, at the last moment for which the input has its events.
struct Stack {
    thread: Thread,
    /// The index of the thread's process in [`Input::processes`].
    process: usize,
    /// Outermost first. None starts after `at_ns`.
    open: Vec<OpenScope>,
    at_ns: u64,
    /// `at_ns` as a time of day, if the log has such times.
    at: Option<WallTime>,
    /// `at_ns` is the moment of `--to`, so later frames change nothing.
    is_at_to: bool,
    /// The thread or the process ended in these scopes.
    is_unfinished: bool,
}

impl Stack {
    fn of(piece: Piece<'_>) -> Self {
        let frame = piece.frame;
        let ends = frame.nodes.iter().map(|node| node.end_ns);
        let end_ns = ends.chain(frame.values.iter().map(|value| value.at_ns)).max().unwrap_or(0);
        let at_ns = end_ns.min(piece.to_ns);
        let open = frame.nodes.iter().rev().filter_map(|node| {
            let start_ns = start_if_open(node, at_ns)?;
            Some(OpenScope { site: node.site, start_ns, holder: node.holder().cloned() })
        });
        Self {
            thread: frame.thread.clone(),
            process: piece.process,
            open: open.collect(),
            at_ns,
            at: WallTime::of(at_ns, piece.wall_offset_ns),
            is_at_to: end_ns > piece.to_ns,
            is_unfinished: frame.nodes.last().is_some_and(|root| root.kind == Kind::Unfinished),
        }
    }
}

/// When the thread entered `node`, if it was inside at `at_ns`.
fn start_if_open(node: &Node, at_ns: u64) -> Option<u64> {
    let start_ns = match node.kind {
        Kind::Open | Kind::Unfinished => node.start_ns,
        // A future is on its thread's stack only while it is polled.
        Kind::Call | Kind::Poll if node.end_ns > at_ns => node.local_start_ns(),
        _ => return None,
    };
    (start_ns <= at_ns).then_some(start_ns)
}

pub(super) fn run(args: &Args) -> Result<ExitStatus> {
    // `--only` is applied after reading. As a filter it could hide the frame in which a scope ends,
    // and the scope would then seem to be open still.
    let mut filter = args.input.options();
    let selection = Selection::new(&std::mem::take(&mut filter.only).join(","));
    let input = Input::open(&args.input.paths(), &filter)?.rereadable()?;
    let lives = input.lives();

    let mut by_thread: BTreeMap<u64, Vec<Stack>> = BTreeMap::new();
    let run = input.read(|piece| {
        let stacks = by_thread.entry(piece.frame.thread.key).or_default();
        // The last frame of a live log may be only half written. It then lacks its open scopes, so
        // the frame before it is the better answer.
        let is_stand_in =
            |root: &Node| piece.catalog.name(piece.catalog.name_of(root.site)) == MISSING_SCOPE;
        if !stacks.is_empty() && piece.frame.nodes.last().is_some_and(is_stand_in) {
            return Ok(());
        }
        // A thread's new stack replaces its old one, unless that is unfinished: futures that were
        // suspended at exit all come as unfinished stacks of one made-up thread.
        if stacks.last().is_none_or(|last| last.is_unfinished || !last.is_at_to) {
            stacks.pop_if(|last| !last.is_unfinished);
            stacks.push(Stack::of(piece));
        }
        Ok(())
    })?;
    run.need_start_times("stacks")?;
    let mut stacks: Vec<Stack> = by_thread.into_values().flatten().collect();
    for stack in &mut stacks {
        stack.open.retain(|scope| selects(&selection, scope.site, &run.catalog));
    }
    let answer = print::Answer::new(&run, &stacks, &input, &lives);
    ExitStatus::Pass.after(to_stdout(|out| answer.write(out, args.format.get())))
}
