//! Reads every kind of input as one stream of filtered frames.

mod choose;
mod decode;
mod discover;
mod filter;
mod follow;
mod life;
mod memory;
mod moment;
mod opencv;
mod pass;
mod progress;
mod recorder;
mod run_facts;
mod source;
mod wall_time;
mod window;

use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use log::warn;
use profiler_log::{Catalog, Frame, NameId, Node};
use tempfile::NamedTempFile;

use crate::{Error, Result};
pub use choose::{WholeRun, default_folder};
use discover::RunFiles;
pub use discover::folder_of;
pub use filter::{Options, selects};
pub use follow::{Follower, follow_run};
pub use life::{Life, is_being_written};
pub use memory::parse_size;
pub use moment::{Moment, WallTime, parse_moment};
use pass::Pass;
pub use progress::Progress;
use progress::Watched;
pub use recorder::open_recorder;
pub use run_facts::{Completeness, NO_WALL_TIMES, Process, RunFacts, no_start_times};
pub use source::is_log;
use source::{Content, Source};
pub use wall_time::as_latency;
use window::Window;

/// A frame that has passed the filters, with what is needed to interpret it.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub frame: &'a Frame,
    pub catalog: &'a Catalog,
    /// Apollo's name for the frame. `None` in other logs.
    pub frame_name: Option<NameId>,
    /// Whether Apollo counts this as a part of the thread's previous frame, whose cost is then the
    /// sum of several roots.
    pub continues_frame: bool,
    /// If false, the durations are real, but the starts and ends are made up.
    pub has_start_times: bool,
    /// What to add to the frame's times to get local wall time since 1970, if the log says.
    pub wall_offset_ns: Option<i64>,
    /// The moment of `--to` on the frame's clock, or `u64::MAX` without that flag.
    pub to_ns: u64,
    pub inline: &'a [InlineTime],
    /// The index of the frame's process in [`Input::processes`].
    pub process: usize,
}

/// A part of a node's self time that OpenCV attributes to a category, such as IPP, without
/// recording a scope for it.
#[derive(Clone, Copy, Debug)]
pub struct InlineTime {
    /// The node's index in its frame.
    pub node: usize,
    pub category: &'static str,
    pub ns: u64,
}

impl Piece<'_> {
    /// Whether `name` is the name of `node` or, for a root, the name of its Apollo frame.
    pub fn is_named(&self, node: &Node, name: NameId) -> bool {
        self.catalog.name_of(node.site) == name
            || (node.depth == 1 && self.frame_name == Some(name))
    }
}

/// The callback that receives each frame.
type FrameCallback<'a> = &'a mut dyn FnMut(Piece<'_>) -> Result<()>;

/// Logs that have been found, ready to be read.
#[derive(Debug)]
pub struct Input {
    label: String,
    runs: Vec<RunFiles>,
    filter: Options,
    /// Worked out once, by the first read.
    window: OnceLock<Window>,
    /// Ensures that the warnings about filters are printed only once.
    first_pass: Once,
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
        let (window, first_pass, spools) = (OnceLock::new(), Once::new(), Vec::new());
        let input = Self { label, runs, filter: filter.clone(), window, first_pass, spools };
        if filter.has_window() { input.rereadable() } else { Ok(input) }
    }

    /// The input's name in messages and titles.
    pub fn label(&self) -> &str {
        &self.label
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

    /// Allows more than one [`Input::read`], by copying pipes to temporary files.
    pub fn rereadable(mut self) -> Result<Self> {
        let sources = self.runs.iter_mut().flat_map(|run| &mut run.0);
        for pipe in sources.filter(|source| source.size.is_none()) {
            let failed =
                |e| Error::at(&pipe.name, format!("cannot copy it for a second pass: {e}"));
            let mut spool = NamedTempFile::new().map_err(failed)?;
            let size =
                std::io::copy(&mut pipe.open().map_err(failed)?, &mut spool).map_err(failed)?;
            (pipe.path, pipe.size) = (Some(spool.path().to_owned()), Some(size));
            // If the copy cannot be read, the error is reported when it is read again, under the
            // pipe's name.
            pipe.content = Source::file(spool.path()).map_or(Content::Unknown, |copy| copy.content);
            self.spools.push(spool);
        }
        Ok(self)
    }

    /// Calls `visit` with each frame that passes the filters. The frames of one thread come in
    /// order.
    ///
    /// It is an error if no frame passes.
    pub fn read(&self, visit: impl FnMut(Piece<'_>) -> Result<()>) -> Result<RunFacts> {
        self.read_timed(self.filter.by_wall, visit)
    }

    /// As [`Input::read`], with `by_wall` as in [`Options::by_wall`].
    pub fn read_timed(
        &self,
        by_wall: bool,
        mut visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<RunFacts> {
        let filter = Options { by_wall, ..self.filter.clone() };
        let pass = self.pass(&filter, self.window()?, &mut visit)?;
        let run = pass.conclude(&self.label)?;
        self.first_pass.call_once(|| pass.warn_of_unmatched_items(&self.label));
        Ok(run)
    }

    /// Works out which times the filters keep. That takes a pass of its own, because the earliest
    /// scope may be the last to be written.
    fn window(&self) -> Result<Window> {
        if self.filter.has_window() && self.window.get().is_none() {
            let all = Options { max_memory: self.filter.max_memory, ..Options::default() };
            let pass = self.pass(&all, Window::default(), &mut |_| Ok(()))?;
            pass.run(&self.label).need_start_times("--from or --to or --last")?;
            let window = Window::new(&self.filter, pass.tally.extent, self.runs.len())?;
            self.window.get_or_init(|| window);
        }
        Ok(self.window.get().copied().unwrap_or_default())
    }

    fn pass<'a>(
        &self,
        filter: &'a Options,
        window: Window,
        visit: FrameCallback,
    ) -> Result<Pass<'a>> {
        let mut pass = Pass::new(filter, window);
        let sizes = self.runs.iter().flat_map(|run| &run.0).map(|source| source.size);
        let progress = self.filter.on_progress.unwrap_or(drop);
        progress(Progress::Begun { bytes: sizes.sum() });
        for (index, RunFiles(sources)) in self.runs.iter().enumerate() {
            // The previous process's last frames must be passed on before the process number
            // changes.
            pass.finish(&self.label, visit)?;
            pass.tally.process = index;
            let process = sources[0].process_in_name().unwrap_or(0);
            pass.drive(visit, |reader, sink| reader.begin_run(process, sink))?;
            for source in sources {
                read_source(&mut pass, source, progress, visit)
                    .inspect_err(|_| progress(Progress::Ended))?;
            }
        }
        progress(Progress::Ended);
        pass.finish(&self.label, visit)?;
        Ok(pass)
    }
}

fn read_source(
    pass: &mut Pass<'_>,
    source: &Source,
    progress: fn(Progress),
    visit: FrameCallback,
) -> Result<()> {
    let name = &source.name;
    let failed = |error| Error::at(name, error);
    let text = decode::decoded(Box::new(Watched(source.open().map_err(failed)?, progress)))
        .map_err(failed)?;
    let (start, mut text) = decode::peek(text, source::SNIFFED_BYTES).map_err(failed)?;
    match Content::of(&start, name)? {
        Content::OpenCv => opencv::read(pass, text, name, progress, visit),
        Content::OpenCvThread => Err(Error::at(
            name,
            "one thread of an OpenCV trace has no names; give the main file, OpenCVTrace.txt",
        )),
        content => {
            pass.begin_file(&content);
            while pass.read_chunk(&mut text, name, visit)? {}
            pass.end_file(name, visit)
        }
    }
}
