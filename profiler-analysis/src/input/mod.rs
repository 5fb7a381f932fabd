//! Reads every kind of input as one stream of filtered frames.

mod choose;
mod decode;
mod discover;
mod filter;
mod follow;
mod glimpses;
mod intake;
mod life;
pub(crate) mod long_polls;
mod memory;
mod moment;
mod opencv;
mod options;
mod pass;
mod piece;
mod progress;
mod recorder;
mod run_facts;
mod source;
pub(crate) mod stolen;
mod stretches;
mod wall_time;
mod window;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Mutex;

use log::warn;
use profiler_log::names::Selection;
use tempfile::NamedTempFile;

use crate::{Error, Result};
pub use choose::{WholeRun, default_folder};
use discover::RunFiles;
pub use discover::{folder_of, holds_logs};
pub use filter::selects;
pub use follow::follow_run;
use intake::{Needed, PathFinder};
pub use life::{Life, is_being_written};
pub use memory::parse_size;
pub use moment::{Moment, WallTime, parse_moment};
pub use options::Options;
use pass::{Ids, Pass};
pub use piece::{Arrival, InlineTime, Piece};
pub use progress::Progress;
pub use recorder::open_recorder;
pub use run_facts::{
    Change, Completeness, NO_END, NO_WALL_TIMES, Process, RunFacts, Topic, no_start_times,
};
pub use source::is_log;
use source::{Content, Source};
use stretches::{find_signposts, read_source};
pub use wall_time::as_latency;
use window::Window;

/// Logs that have been found, ready to be read.
#[derive(Debug)]
pub struct Input {
    label: String,
    runs: Vec<RunFiles>,
    filter: Options,
    window: Window,
    /// With what the first pass has found.
    ids: Mutex<(Ids, Option<RunFacts>)>,
    /// Temporary copies of pipes, which are deleted when the input is dropped.
    spools: Vec<NamedTempFile>,
}

impl Input {
    /// Finds the runs that `paths` name; without any, the newest in the default folder.
    pub fn open(paths: &[PathBuf], filter: &Options) -> Result<Self> {
        let label = match paths {
            [] => return Self::of_run(WholeRun::newest(&default_folder())?, "reading", filter),
            [path] if path == "-" => "standard input".to_owned(),
            [path] => path.display().to_string(),
            [first, rest @ ..] => format!("{} and {} more", first.display(), rest.len()),
        };
        let runs = discover::runs_of(paths)?;
        let count = choose::number_runs(&runs).into_iter().max().map_or(0, |last| last + 1);
        if count > 1 && paths.iter().any(|path| path.is_dir()) {
            warn!("{label}: reading {count} runs together");
        }
        Self::new(label, runs, filter)
    }

    /// Opens a run that the command has chosen. `role` starts the line that tells the user which
    /// run it is.
    pub fn of_run(run: WholeRun, role: &str, filter: &Options) -> Result<Self> {
        run.announce(role);
        Self::new(run.label(), run.0, filter)
    }

    fn new(label: String, mut runs: Vec<RunFiles>, filter: &Options) -> Result<Self> {
        discover::hold_oldest(&mut runs);
        for run in &mut runs {
            if filter.is_following { drop(run.take_pointer()) } else { run.add_recording() }
        }
        runs.retain(|run| !run.0.is_empty());
        let (window, ids, spools) = Default::default();
        let input = Self { label, runs, filter: filter.clone(), window, ids, spools };
        if filter.has_window() { input.rereadable()?.with_window() } else { Ok(input) }
    }

    /// Works out which times the filters keep. That takes a pass of its own, because the earliest
    /// scope may be the last to be written. Where there are signposts, it reads little else.
    fn with_window(self) -> Result<Self> {
        let Options { max_memory, on_progress, .. } = self.filter;
        let (all, mut coverage) = (Options { max_memory, on_progress, ..Options::default() }, None);
        let read = |pass: &mut Pass| {
            pass.intake.needed = Needed::During(&[]);
            self.read_runs(pass)?;
            coverage = Some(pass.intake.coverage);
            Ok(pass.facts(&self.label))
        };
        let run = Ids::default().pass(&all, Window::default(), read, |_| Ok(()))?;
        run.need_start_times("--from or --to or --last")?;
        let window = Window::new(&self.filter, coverage.unwrap_or_default(), self.runs.len())?;
        Ok(Self { window, ..self })
    }

    /// The input's name in messages and titles.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// What `--only` keeps.
    pub(crate) fn selection(&self) -> Selection {
        Selection::new(&self.filter.only.join(","))
    }

    /// The processes, in the order in which they are read.
    pub fn processes(&self) -> Vec<Process> {
        let process = |(files, run): (&RunFiles, usize)| Process {
            run,
            program: files.program().unwrap_or_default().to_owned(),
            test: files.test().to_owned(),
            lacks_end: files.lacks_end(),
        };
        self.runs.iter().zip(choose::number_runs(&self.runs)).map(process).collect()
    }

    /// The header of the first file, if it has one of ours.
    pub fn header(&self) -> Option<&profiler_log::Header> {
        self.runs.first()?.0.first()?.header()
    }

    /// Allows more than one [`Input::read`], by copying pipes to temporary files. Passes can then
    /// also skip what they do not need.
    pub fn rereadable(mut self) -> Result<Self> {
        let sources = self.runs.iter_mut().flat_map(|run| &mut run.0);
        for pipe in sources.filter(|source| source.size.is_none()) {
            let failed =
                |e| Error::at(&pipe.name, format!("cannot copy it for a second pass: {e}"));
            let mut spool = NamedTempFile::new().map_err(failed)?;
            let size = std::io::copy(&mut pipe.open_part(0..u64::MAX).map_err(failed)?, &mut spool)
                .map_err(failed)?;
            (pipe.path, pipe.size) = (Some(spool.path().to_owned()), Some(size));
            // If the copy cannot be read, the error is reported when it is read again, under the
            // pipe's name.
            pipe.content = Source::file(spool.path()).map_or(Content::Unknown, |copy| copy.content);
            self.spools.push(spool);
        }
        for source in
            self.runs.iter_mut().flat_map(|run| &mut run.0).filter(|it| it.signposts.is_empty())
        {
            source.signposts =
                find_signposts(source).map_err(|error| Error::at(&source.name, error))?;
        }
        Ok(self)
    }

    /// Calls `visit` with each frame that passes the filters. The frames of one thread come in
    /// order.
    ///
    /// It is an error if no frame passes.
    pub fn read(&self, visit: impl FnMut(Piece<'_>) -> Result<()>) -> Result<RunFacts> {
        self.pass(false, Needed::All, visit)
    }

    /// As [`Input::read`], and fills in [`Piece::paths`].
    pub fn read_with_paths(&self, visit: impl FnMut(Piece<'_>) -> Result<()>) -> Result<RunFacts> {
        self.pass(true, Needed::All, visit)
    }

    /// As [`Input::read`], but leaves out the frames that have nothing in any of these `times`.
    /// It must not be the first pass.
    pub(crate) fn read_during(
        &self,
        times: Vec<RangeInclusive<u64>>,
        visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        self.pass(false, Needed::During(&intake::joined(times)), visit).map(drop)
    }

    fn pass(
        &self,
        has_paths: bool,
        needed: Needed,
        mut visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<RunFacts> {
        let (ids, first) = &mut *self.ids.lock().expect("no pass has panicked");
        ids.pass(
            &self.filter,
            self.window,
            |pass| {
                pass.intake.paths = has_paths.then(PathFinder::new);
                (pass.intake.needed, pass.intake.is_repeated) = (needed, first.is_some());
                self.read_runs(pass)?;
                if let Some(run) = first {
                    return Ok(run.clone());
                }
                let run = pass.conclude(&self.label)?;
                if let Some(items) = pass.intake.sieve.unmatched_items(pass.reader.catalog()) {
                    warn!("{}: --only {items} matches no category, path or name in it", self.label);
                }
                Ok(first.insert(run).clone())
            },
            |arrival| match arrival {
                Arrival::Frame(piece) => visit(piece),
                Arrival::Pause(_) => Ok(()),
            },
        )
    }

    fn read_runs(&self, pass: &mut Pass) -> Result<()> {
        let sizes = self.runs.iter().flat_map(|run| &run.0).map(|source| source.size);
        self.filter.progress()(Progress::Begun { bytes: sizes.sum() });
        let read = self.runs.iter().enumerate().try_for_each(|(index, run)| {
            pass.intake.process = index;
            let process = run.0[0].process_in_name().unwrap_or(0);
            pass.drive(|reader, sink| reader.begin_run(process, sink))?;
            run.0.iter().try_for_each(|source| read_source(pass, source, run.lacks_end()))?;
            pass.finish(&self.label)
        });
        self.filter.progress()(Progress::Ended);
        read
    }
}
