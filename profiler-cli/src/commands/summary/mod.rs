//! `perfinfo summary`.

mod columns;
mod overhead;
mod print;
mod recent;
mod row;
mod share;

use std::io::IsTerminal;

use profiler_analysis::Result;
use profiler_analysis::dense::slot;
use profiler_analysis::index::call_paths::{CallPath, CallPaths};
use profiler_analysis::input::{Follower, Piece, RunFacts, follow_run};
use profiler_log::{Counted, Kind, Measures, NameId, Nesting, Node};

use super::usage_columns::{ShowArgs, SortBy};
use crate::arguments::InputArgs;
use crate::output::{Format, FormatArgs, to_stdout, to_stdout_unescaped};
use crate::status::ExitStatus;
use recent::Recent;
use row::Row;
use share::Share;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// Where does the time go?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo summary                          the last run, by self time
  perfinfo summary --sort p99 --top 10      the scopes with the worst tails
  perfinfo summary --from 2s --only io      one category, after the warm-up
  perfinfo summary --wall --sort p99        futures by latency
  perfinfo summary --sort blocked           the scopes that slept or waited longest
  perfinfo summary --show allocations       what each scope allocated
  perfinfo summary --follow                 watch a running program
  perfinfo summary --follow --last 10s      the same, but only its latest calls
  perfinfo summary --by path --share IPP OpenCVTrace.txt")]
pub(crate) struct Args {
    /// Give a row to each name, or to each call path
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    /// The figure to sort by, greatest first
    #[arg(long, value_name = "KEY", default_value = "self", value_parser = SortBy::<SortKey>::parser())]
    sort: SortBy<SortKey>,
    #[command(flatten)]
    show: ShowArgs,
    /// Print only the first N rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Add each row's time in scopes of this category
    #[arg(long, value_name = "CATEGORY")]
    share: Option<String>,
    /// Show the spread of self time per call, not of total time
    #[arg(long = "self")]
    self_spread: bool,
    /// Count futures by their latency, from first poll to completion, not by their busy time
    #[arg(long, conflicts_with_all = ["self_spread", "share"])]
    wall: bool,
    /// Keep reading and printing until the program ends or dies
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Grouping {
    Name,
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum SortKey {
    #[value(name = "self")]
    SelfTime,
    Total,
    Wall,
    Count,
    Threads,
    Mean,
    #[value(alias = "p50")]
    Median,
    P90,
    P99,
    Min,
    Max,
    Name,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus> {
    let mut summary = Summary::new(args);
    // Thread states divide busy time, so futures are read with theirs even under `--wall`.
    // `Row::add_by_wall_time` then does what `InputArgs::timed` would have done.
    let mut run = match args.follow {
        true => follow_run(&args.input.paths(), &args.input.options(), &mut summary)?,
        false => args.input.open()?.read(|piece| {
            summary.add(piece);
            Ok(())
        })?,
    };
    run.by_wall = args.wall;
    summary.move_window(&run, false)?;
    if let Some(share) = &summary.share {
        share.check_category()?;
    }
    if args.format.get() == Format::Csv {
        run.warn_of_gaps();
    }
    ExitStatus::Pass.after(summary.print(&run, None))
}

struct Summary<'a> {
    args: &'a Args,
    /// By the index of a name, or with `--by path` of a path.
    rows: Vec<Row>,
    nesting: Nesting,
    paths: CallPaths,
    /// A buffer that is kept from frame to frame.
    paths_of_nodes: Vec<CallPath>,
    share: Option<Share>,
    /// The rows of Apollo's frames, by the index of their name.
    apollo_frames: Vec<Row>,
    /// Each thread's latest Apollo frame, by the thread's key. It is not in `apollo_frames` yet,
    /// because the thread's next root may belong to it.
    latest_apollo_frames: Vec<Option<ApolloFrame>>,
    /// Set in a live view. Calls are then counted here, and [`Self::move_window`] makes `rows` and
    /// `apollo_frames` from them.
    recent: Option<Recent>,
}

/// A frame as Apollo counts it: one or more roots in a row, under one name.
struct ApolloFrame {
    name: NameId,
    /// A made-up call that is as long as the roots together.
    call: Node,
}

impl ApolloFrame {
    fn add_to(&self, row: &mut Row, thread: u64) {
        row.add(&self.call, Counted::whole(&self.call, Measures::default()), thread);
    }
}

impl<'a> Summary<'a> {
    fn new(args: &'a Args) -> Self {
        Self {
            args,
            rows: Vec::new(),
            nesting: Nesting::default(),
            paths: CallPaths::default(),
            paths_of_nodes: Vec::new(),
            share: args.share.as_deref().map(Share::new),
            apollo_frames: Vec::new(),
            latest_apollo_frames: Vec::new(),
            recent: args.input.options().last.filter(|_| args.follow).map(Recent::new),
        }
    }

    fn add_apollo_frame(&mut self, piece: Piece<'_>) {
        let root = piece.frame.nodes.last().filter(|root| root.kind == Kind::Call);
        let Some((name, root)) = piece.frame_name.zip(root) else { return };
        let thread = piece.frame.thread.key;
        let latest = slot(&mut self.latest_apollo_frames, thread as usize);
        if let Some(latest) = latest.as_mut().filter(|_| piece.continues_frame) {
            latest.call.end_ns = latest.call.end_ns.saturating_add(root.wall_ns());
            return;
        }
        let call = Node::new(Kind::Call, root.site, 1, root.start_ns, root.end_ns);
        let Some(ended) = latest.replace(ApolloFrame { name, call }) else { return };
        let index = ended.name.index();
        let row = match &mut self.recent {
            Some(recent) => {
                recent.interval(ended.call.end_ns).apollo_frames.entry(index).or_default()
            }
            None => slot(&mut self.apollo_frames, index),
        };
        ended.add_to(row, thread);
    }

    /// The rows of Apollo's frames, with each thread's latest frame counted as it stands.
    fn apollo_frames_so_far(&self) -> Vec<Row> {
        let mut rows = self.apollo_frames.clone();
        for (thread, latest) in (0..).zip(&self.latest_apollo_frames) {
            if let Some(latest) = latest {
                latest.add_to(slot(&mut rows, latest.name.index()), thread);
            }
        }
        rows
    }

    /// Moves a live view's window to the present.
    fn move_window(&mut self, run: &RunFacts, is_live: bool) -> Result<()> {
        let Some(recent) = &mut self.recent else { return Ok(()) };
        run.need_start_times("--last")?;
        let start_ns = recent.start_ns(run, is_live);
        let sums = recent.sums_since(start_ns);
        self.rows = sums.scopes;
        self.apollo_frames = sums.apollo_frames;
        if let Some(share) = &mut self.share {
            share.total_ns = sums.share_ns;
        }
        for latest in &mut self.latest_apollo_frames {
            latest.take_if(|latest| latest.call.end_ns < start_ns);
        }
        Ok(())
    }

    /// `height` is that of the screen, if the table will be drawn again and so has to fit.
    fn print(&self, run: &RunFacts, height: Option<usize>) -> Result<()> {
        if self.args.follow && self.args.format.get() == Format::Text {
            let is_screen = std::io::stdout().is_terminal();
            to_stdout_unescaped(if is_screen { CLEAR_SCREEN } else { "\n" })?;
        }
        to_stdout(|out| print::write(out, self, run, height))
    }
}

impl Follower for Summary<'_> {
    fn add(&mut self, piece: Piece<'_>) {
        let Piece { frame, catalog, .. } = piece;
        self.add_apollo_frame(piece);
        let shares = self.share.as_mut().map(|share| {
            let before_ns = share.total_ns;
            share.add(piece);
            if let Some((recent, root)) = self.recent.as_mut().zip(frame.nodes.last()) {
                let share_ns = &mut recent.interval(root.end_ns).share_ns;
                *share_ns = share_ns.saturating_add(share.total_ns - before_ns);
            }
            &share.of_nodes
        });
        // `count` is not given a node's index. Both groupings call it for the nodes that stand for
        // calls, from the last to the first, and so these indices keep in step with it.
        let mut indices = (0..frame.nodes.len()).rev().filter(|at| frame.nodes[*at].calls() > 0);
        let mut count = |row_index: usize, node: &Node, counted: Counted| {
            let row = match &mut self.recent {
                Some(recent) => recent.interval(node.end_ns).scopes.entry(row_index).or_default(),
                None => slot(&mut self.rows, row_index),
            };
            match self.args.wall {
                true => row.add_by_wall_time(node, counted, frame.thread.key),
                false => row.add(node, counted, frame.thread.key),
            }
            if let Some(share_ns) = shares.and_then(|shares| Some(shares[indices.next()?])) {
                row.share_ns = row.share_ns.saturating_add(share_ns.min(counted.total_ns));
            }
        };
        match self.args.by {
            Grouping::Name => {
                self.nesting.visit(frame, |node| catalog.name_of(node.site).index(), count);
            }
            Grouping::Path => {
                self.paths.assign(frame, catalog, &mut self.paths_of_nodes);
                let nodes = frame.nodes.iter().zip(&self.paths_of_nodes).rev();
                for (node, path) in nodes.filter(|(node, _)| node.calls() > 0) {
                    count(path.index(), node, Counted::whole(node, frame.thread.measures));
                }
            }
        }
    }

    fn show(&mut self, run: &RunFacts) -> Result<()> {
        let mut run = run.clone();
        run.by_wall = self.args.wall;
        self.move_window(&run, true)?;
        let screen = console::Term::stdout().size_checked();
        self.print(&run, screen.map(|(rows, _)| rows.into()))
    }
}
