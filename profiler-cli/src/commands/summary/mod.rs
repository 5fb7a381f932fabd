//! `perfinfo summary`.

mod overhead;
mod print;
mod recent;
mod row;
mod share;

use std::io::IsTerminal;

use profiler_log::{Counted, Kind, Measures, NameId, Nesting, Node};

use crate::analysis::call_paths::{CallPath, CallPaths};
use crate::dense::slot;
use crate::error::{Result, Verdict};
use crate::input::{Follower, InputArgs, Piece, Run};
use crate::output::{Format, FormatArgs, to_stdout, to_stdout_unescaped};
use recent::Recent;
use row::Row;
use share::Share;

/// Where does the time go?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo summary                          the last run, by self time
  perfinfo summary --sort p99 --top 10      the scopes with the worst tails
  perfinfo summary --from 2s --only io      one category, after the warm-up
  perfinfo summary --wall --sort p99        futures by latency
  perfinfo summary --follow                 watch a running program
  perfinfo summary --follow --last 10s      the same, but only its latest calls
  perfinfo summary --by path --share IPP OpenCVTrace.txt")]
pub(crate) struct Args {
    /// Give a row to each name, or to each call path
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    /// The figure to sort by, greatest first
    #[arg(long, value_enum, value_name = "KEY", default_value = "self")]
    sort: SortKey,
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

pub(super) fn run(args: &Args) -> Result<Verdict> {
    let mut summary = Summary::new(args);
    let input = args.input.timed(args.wall);
    let run = match args.follow {
        true => input.follow(&mut summary)?,
        false => input.open()?.read(|piece| {
            summary.add(piece);
            Ok(())
        })?,
    };
    summary.slide(&run, false)?;
    summary.share.as_ref().map(Share::check).transpose()?;
    if args.format.get() == Format::Csv {
        run.warn_of_gaps();
    }
    Verdict::Pass.after(summary.print(&run, None))
}

struct Summary<'a> {
    args: &'a Args,
    /// By the index of a name or a path.
    rows: Vec<Row>,
    nesting: Nesting,
    paths: CallPaths,
    paths_of_nodes: Vec<CallPath>,
    share: Option<Share>,
    /// Apollo's frames, by the index of their name.
    frames: Vec<Row>,
    /// By thread key, the latest Apollo frame, which its next root may still add to.
    latest_frames: Vec<Option<(NameId, Node)>>,
    /// In a live view, calls go here, and [`Self::slide`] makes `rows` and `frames` from them.
    recent: Option<Recent>,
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
            frames: Vec::new(),
            latest_frames: Vec::new(),
            recent: args.input.filter.last.filter(|_| args.follow).map(Recent::new),
        }
    }

    fn add_apollo_frame(&mut self, piece: Piece<'_>) {
        let root = piece.frame.nodes.last().filter(|root| root.kind == Kind::Call);
        let Some((name, root)) = piece.frame_name.zip(root) else { return };
        let thread = piece.frame.thread.key;
        match slot(&mut self.latest_frames, thread as usize) {
            Some((_, latest)) if piece.continues_frame => {
                latest.end_ns = latest.end_ns.saturating_add(root.wall_ns());
            }
            latest => {
                let whole = Node::new(Kind::Call, root.site, 1, root.start_ns, root.end_ns);
                if let Some((name, ended)) = latest.replace((name, whole)) {
                    let row = match &mut self.recent {
                        Some(recent) => recent
                            .slice(ended.end_ns)
                            .apollo_frames
                            .entry(name.index())
                            .or_default(),
                        None => slot(&mut self.frames, name.index()),
                    };
                    row.add(&ended, Counted::whole(&ended, Measures::default()), thread);
                }
            }
        }
    }

    fn apollo_frames(&self) -> Vec<Row> {
        let mut frames = self.frames.clone();
        for (thread, latest) in (0..).zip(&self.latest_frames) {
            if let Some((name, root)) = latest {
                slot(&mut frames, name.index()).add(
                    root,
                    Counted::whole(root, Measures::default()),
                    thread,
                );
            }
        }
        frames
    }

    /// Moves a live view's window to the present.
    fn slide(&mut self, run: &Run, is_live: bool) -> Result<()> {
        let Some(recent) = &mut self.recent else { return Ok(()) };
        run.need_start_times("--last")?;
        let start_ns = recent.start_ns(run, is_live);
        let share_ns;
        (self.rows, self.frames, share_ns) = recent.since(start_ns);
        self.share.iter_mut().for_each(|share| share.total_ns = share_ns);
        for latest in &mut self.latest_frames {
            latest.take_if(|(_, root)| root.end_ns < start_ns);
        }
        Ok(())
    }

    /// `height` keeps a table that will be drawn again within the screen.
    fn print(&self, run: &Run, height: Option<usize>) -> Result<()> {
        if self.args.follow && self.args.format.get() == Format::Text {
            let is_screen = std::io::stdout().is_terminal();
            to_stdout_unescaped(if is_screen { "\x1b[H\x1b[J" } else { "\n" })?;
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
                let share_ns = &mut recent.slice(root.end_ns).share_ns;
                *share_ns = share_ns.saturating_add(share.total_ns - before_ns);
            }
            &share.of_nodes
        });
        // Both groupings meet the nodes that stand for calls from the last to the first.
        let mut places = (0..frame.nodes.len()).rev().filter(|at| frame.nodes[*at].calls() > 0);
        let mut count = |index: usize, node: &Node, counted: Counted| {
            let row = match &mut self.recent {
                Some(recent) => recent.slice(node.end_ns).scopes.entry(index).or_default(),
                None => slot(&mut self.rows, index),
            };
            row.add(node, counted, frame.thread.key);
            if let Some(share) = shares.and_then(|shares| Some(shares[places.next()?])) {
                row.share_ns = row.share_ns.saturating_add(share.min(counted.total_ns));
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

    fn show(&mut self, run: &Run) -> Result<()> {
        self.slide(run, true)?;
        let screen = console::Term::stdout().size_checked();
        self.print(run, screen.map(|(rows, _)| rows.into()))
    }
}
