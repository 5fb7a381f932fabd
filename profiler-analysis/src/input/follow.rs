//! Reading a log while it is being written.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use log::warn;
use profiler_log::FileState;

use super::choose::{WholeRun, default_folder};
use super::decode::decoded;
use super::discover::{Folder, RunFiles, part_after};
use super::filter::Options;
use super::life::has_died;
use super::pass::Pass;
use super::run_facts::RunFacts;
use super::source::{Content, Source};
use super::{Input, Piece};
use crate::{Error, Result};

const POLL_EVERY: Duration = Duration::from_millis(100);
const SHOW_EVERY: Duration = Duration::from_millis(500);

/// Receives the frames of a running program, and shows the result so far.
pub trait Follower {
    fn add(&mut self, piece: Piece<'_>);
    fn show(&mut self, run: &RunFacts) -> Result<()>;
}

/// Follows one run until it ends or dies. The caller must show the final result, which is
/// returned.
///
/// `--last` is not applied here but by the follower, because its window moves.
pub fn follow_run(
    paths: &[PathBuf],
    filter: &Options,
    follower: &mut dyn Follower,
) -> Result<RunFacts> {
    let slides = filter.last.is_some();
    let path = &paths.first().cloned().unwrap_or_else(default_folder);
    if paths.len() > 1 {
        return Err(Error::new("--follow watches one run; name one file or folder"));
    }
    wait_for(path);
    let filter = Options { last: None, is_following: true, ..filter.clone() };
    let mut input = match path.is_dir() {
        true => Input::of_run(WholeRun::newest(path)?, "following", &filter)?,
        false => Input::open(paths, &filter)?,
    };
    let pass = Pass::new(&input.filter, input.window()?);
    let label = &input.label;
    let mut tail =
        Tail { pass, follower, label, slides, shown_at: None, has_unshown_frames: false };
    // The files are moved out of `input`, so that each is closed once it has been read. A
    // deleted file that is still open takes room on the disk.
    let mut parts = std::mem::take(&mut input.runs).into_iter().flat_map(|run| run.0);
    let mut current = parts.next();
    while let Some(part) = current {
        current = tail.read_part(&part, parts.next())?;
    }
    tail.step(|pass, visit| pass.finish(label, visit))?;
    tail.pass.conclude(label)
}

fn wait_for(path: &Path) {
    let is_there = || match path.read_dir() {
        Ok(_) => {
            Folder::list(path).is_ok_and(|it| it.processes.last().is_some_and(RunFiles::has_log))
        }
        Err(_) => path == "-" || path.symlink_metadata().is_ok(),
    };
    if !is_there() {
        warn!("{}: waiting for a log to appear", path.display());
    }
    while !is_there() {
        std::thread::sleep(POLL_EVERY);
    }
}

struct Tail<'a> {
    pass: Pass<'a>,
    follower: &'a mut dyn Follower,
    label: &'a str,
    /// Whether the view changes even while nothing is written, as it does with `--last`.
    slides: bool,
    shown_at: Option<Instant>,
    /// Whether anything has been read since the view was last shown.
    has_unshown_frames: bool,
}

impl Tail<'_> {
    /// Reads `part` until nothing more can be written to it, and returns the run's next file.
    fn read_part(&mut self, part: &Source, mut next: Option<Source>) -> Result<Option<Source>> {
        if matches!(part.content, Content::OpenCv | Content::OpenCvThread) {
            return Err(Error::at(&part.name, "--follow takes logs, not OpenCV traces"));
        }
        let failed = |error| Error::at(&part.name, error);
        let unbounded = Source { size: None, ..part.clone() };
        let mut text = decoded(unbounded.open().map_err(failed)?).map_err(failed)?;
        let is_pipe = part.size.is_none() || part.path.as_ref() != Some(&part.name);
        self.pass.begin_file(&part.content);
        let mut header = part.header().cloned();
        loop {
            // The file's state is checked before it is read. If it is finished by then, this read
            // gets all of it.
            let (mut state, mut is_dead) = (FileState::Open, false);
            if !is_pipe {
                // A log that was empty when it was found may have a header by now.
                let known = header.clone().map_or(part.content.clone(), Content::Ours);
                let part = &Source { content: known, ..part.clone() };
                is_dead = next.is_none() && has_died(part);
                next = next.or_else(|| part_after(part));
                let now = Source::file(&part.name).ok().and_then(|now| now.header().cloned());
                header = now.or(header);
                state = header.as_ref().map_or(state, |header| header.state);
            }
            self.read_available(&mut text, &part.name, is_pipe)?;
            if is_pipe || next.is_some() || state == FileState::Done || is_dead {
                break;
            }
            self.show_if_due()?;
            std::thread::sleep(POLL_EVERY);
        }
        self.step(|pass, visit| pass.end_file(&part.name, visit))?;
        if let Some(header) = &header {
            self.pass.reader.update_header(header);
        }
        Ok(next)
    }

    /// Reads all that `text` has for now.
    fn read_available(&mut self, text: &mut dyn Read, name: &Path, is_pipe: bool) -> Result<()> {
        let began = Instant::now();
        while self.step(|pass, visit| pass.read_chunk(text, name, visit))? {
            self.has_unshown_frames = true;
            // This loop may never end, with a pipe or with a writer that is faster than we are, so
            // the view is updated inside it.
            if is_pipe || began.elapsed() > SHOW_EVERY {
                self.show_if_due()?;
            }
        }
        Ok(())
    }

    /// Runs `step`, and passes the frames that it completes to the follower.
    fn step<T>(&mut self, step: impl FnOnce(&mut Pass<'_>, super::FrameCallback) -> T) -> T {
        step(&mut self.pass, &mut |piece| {
            self.follower.add(piece);
            Ok(())
        })
    }

    fn show_if_due(&mut self) -> Result<()> {
        if (self.has_unshown_frames || self.slides)
            && self.shown_at.is_none_or(|at| at.elapsed() >= SHOW_EVERY)
        {
            self.follower.show(&self.pass.run(self.label))?;
            (self.has_unshown_frames, self.shown_at) = (false, Some(Instant::now()));
        }
        Ok(())
    }
}
