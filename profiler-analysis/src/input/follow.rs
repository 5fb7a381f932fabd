//! Reading a log while it is being written.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use log::warn;
use profiler_log::FileState;

use super::Input;
use super::choose::{WholeRun, default_folder};
use super::decode::decoded;
use super::discover::{Folder, RunFiles, part_after};
use super::intake::PathFinder;
use super::life::has_died;
use super::options::Options;
use super::pass::{Ids, Pass};
use super::piece::Arrival;
use super::run_facts::RunFacts;
use super::source::{Content, Source};
use crate::{Error, Result};

const POLL_EVERY: Duration = Duration::from_millis(100);
const SHOW_EVERY: Duration = Duration::from_millis(500);

/// Follows one run until it ends or dies. The caller must show the final result, which is
/// returned.
///
/// `--last` is not applied here but by the caller, because its window moves.
pub fn follow_run(
    paths: &[PathBuf],
    filter: &Options,
    has_paths: bool,
    receive: impl FnMut(Arrival<'_>) -> Result<()>,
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
    // The files are moved out of `input`, so that each is closed once it has been read. A deleted
    // file that is still open takes room on the disk.
    let mut parts = std::mem::take(&mut input.runs).into_iter().flat_map(|run| run.0);
    let label = &input.label;
    let read = move |pass: &mut Pass| {
        pass.intake.paths = has_paths.then(PathFinder::new);
        let mut tail = Tail { pass, label, slides, shown_at: None, has_unshown_frames: false };
        let mut current = parts.next();
        while let Some(part) = current {
            current = tail.read_part(&part, parts.next())?;
        }
        pass.finish(label)?;
        pass.conclude(label)
    };
    Ids::default().pass(&input.filter, input.window, read, receive)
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

struct Tail<'a, 'b> {
    pass: &'a mut Pass<'b>,
    label: &'a str,
    /// Whether the view changes even while nothing is written, as it does with `--last`.
    slides: bool,
    shown_at: Option<Instant>,
    /// Whether anything has been read since the view was last shown.
    has_unshown_frames: bool,
}

impl Tail<'_, '_> {
    /// Reads `part` until nothing more can be written to it, and returns the run's next file.
    fn read_part(&mut self, part: &Source, mut next: Option<Source>) -> Result<Option<Source>> {
        if matches!(part.content, Content::OpenCv | Content::OpenCvThread) {
            return Err(Error::at(&part.name, "--follow takes logs, not OpenCV traces"));
        }
        let failed = |error| Error::at(&part.name, error);
        let unbounded = Source { size: None, ..part.clone() };
        let mut text =
            decoded(unbounded.open_part(0..u64::MAX).map_err(failed)?).map_err(failed)?;
        let is_pipe = part.size.is_none() || part.path.as_ref() != Some(&part.name);
        if matches!(part.content, Content::Compact(_)) {
            self.pass.reader.expect_compact();
        }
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
        self.pass.end_file(&part.name)?;
        if let Some(header) = &header {
            self.pass.reader.update_header(header);
        }
        Ok(next)
    }

    /// Reads all that `text` has for now.
    fn read_available(&mut self, text: &mut dyn Read, name: &Path, is_pipe: bool) -> Result<()> {
        let began = Instant::now();
        while self.pass.read_chunk(text, name)? {
            self.has_unshown_frames = true;
            // This loop may never end, with a pipe or with a writer that is faster than we are, so
            // the view is updated inside it.
            if is_pipe || began.elapsed() > SHOW_EVERY {
                self.show_if_due()?;
            }
        }
        Ok(())
    }

    fn show_if_due(&mut self) -> Result<()> {
        if (self.has_unshown_frames || self.slides)
            && self.shown_at.is_none_or(|at| at.elapsed() >= SHOW_EVERY)
        {
            self.pass.intake.delivery.pause = Some(self.pass.facts(self.label));
            (self.has_unshown_frames, self.shown_at) = (false, Some(Instant::now()));
        }
        // Sending also shows whether the caller has stopped.
        self.pass.send()
    }
}
