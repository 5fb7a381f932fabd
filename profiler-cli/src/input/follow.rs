//! Reading a log while it is being written.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use profiler_log::FileState;

use super::decode::decoded;
use super::discover::{Folder, part_after};
use super::pass::Pass;
use super::source::{Content, Source};
use super::{Input, InputArgs, Piece, Run, WholeRun, default_folder};
use crate::error::{Error, Result};
use crate::output::warn;

const POLL_EVERY: Duration = Duration::from_millis(100);
const SHOW_EVERY: Duration = Duration::from_millis(500);

/// Takes the frames of a running program, and shows what they add up to.
pub(crate) trait Follower {
    fn add(&mut self, piece: Piece<'_>);
    fn show(&mut self, run: &Run) -> Result<()>;
}

impl InputArgs {
    /// Follows one run until it ends. What is returned has not been shown.
    pub(crate) fn follow(&self, follower: &mut dyn Follower) -> Result<Run> {
        let paths = self.paths();
        let path = &paths.first().cloned().unwrap_or_else(default_folder);
        if paths.len() > 1 {
            return Err(Error::new("--follow watches one run; name one file or folder"));
        }
        wait_for(path);
        let input = match path.is_dir() {
            true => Input::of_run(WholeRun::newest(path)?, "following", &self.filter)?,
            false => self.open()?,
        };
        let pass = Pass::new(&input.filter, input.origin_ns()?);
        let label = &input.label;
        let mut tail = Tail { pass, follower, label, shown_at: None, has_news: false };
        let mut parts = input.runs.iter().flat_map(|run| run.0.iter().cloned()).peekable();
        let mut current = parts.next();
        while let Some(part) = current {
            current = tail.read_part(&part, parts.next())?;
        }
        tail.step(|pass, visit| pass.finish(label, visit))?;
        tail.pass.conclude(label)
    }
}

fn wait_for(path: &Path) {
    let is_there = || match path.read_dir() {
        Ok(_) => Folder::list(path).is_ok(),
        Err(_) => path == "-" || path.symlink_metadata().is_ok(),
    };
    if !is_there() {
        warn(&format!("{}: waiting for a log to appear", path.display()));
    }
    while !is_there() {
        std::thread::sleep(POLL_EVERY);
    }
}

struct Tail<'a> {
    pass: Pass<'a>,
    follower: &'a mut dyn Follower,
    label: &'a str,
    shown_at: Option<Instant>,
    has_news: bool,
}

impl Tail<'_> {
    /// Reads a file to its real end, and returns the next.
    fn read_part(&mut self, part: &Source, mut next: Option<Source>) -> Result<Option<Source>> {
        if matches!(part.content, Content::OpenCv | Content::OpenCvThread) {
            return Err(Error::at(&part.name, "--follow takes perf.INFO logs, not OpenCV traces"));
        }
        let failed = |error| Error::at(&part.name, error);
        let unbounded = Source { size: None, ..part.clone() };
        let mut text = decoded(unbounded.open().map_err(failed)?).map_err(failed)?;
        let is_pipe = part.size.is_none() || part.path.as_ref() != Some(&part.name);
        self.pass.begin_file(&part.content);
        let mut header = part.header().cloned();
        loop {
            // Looked at before the last read, so that nothing can be written after it.
            let mut state = FileState::Open;
            if !is_pipe {
                next = next.or_else(|| part_after(part));
                let now = Source::file(&part.name).ok().and_then(|now| now.header().cloned());
                header = now.or(header);
                state = header.as_ref().map_or(state, |header| header.state);
            }
            self.read_on(&mut text, &part.name, is_pipe)?;
            if is_pipe || next.is_some() || state == FileState::Done {
                break;
            }
            self.show_news()?;
            std::thread::sleep(POLL_EVERY);
        }
        self.step(|pass, visit| pass.end_file(&part.name, visit))?;
        header.inspect(|header| self.pass.reader.update_header(header));
        Ok(next)
    }

    fn read_on(&mut self, text: &mut dyn Read, name: &Path, is_pipe: bool) -> Result<()> {
        let began = Instant::now();
        while self.step(|pass, visit| pass.read_chunk(text, name, visit))? {
            self.has_news = true;
            // A pipe never says that it has no more for now, nor does a writer that outruns us.
            if is_pipe || began.elapsed() > SHOW_EVERY {
                self.show_news()?;
            }
        }
        Ok(())
    }

    fn step<T>(&mut self, step: impl FnOnce(&mut Pass<'_>, super::Visit) -> T) -> T {
        step(&mut self.pass, &mut |piece| {
            self.follower.add(piece);
            Ok(())
        })
    }

    fn show_news(&mut self) -> Result<()> {
        if self.has_news && self.shown_at.is_none_or(|at| at.elapsed() >= SHOW_EVERY) {
            self.follower.show(&self.pass.run(self.label))?;
            (self.has_news, self.shown_at) = (false, Some(Instant::now()));
        }
        Ok(())
    }
}
