//! The pictures: the cost chart, the timeline, and the report that holds both.
//!
//! The first pass over the log (`survey`) finds each name's figures, its longest and shortest calls
//! (`extremes`), and what is usual on each path (`spikes`). `series` then chooses the names that get
//! a line or a lane. That is all that the cost chart needs.
//!
//! A timeline takes a second pass (`thinning`), which turns scopes into *segments*, the boxes that
//! are drawn. A long log has too many, so only those on a `shortlist` are drawn one by one. The
//! rest are *thinned out*: merged into `cells`, which show only where something ran. The
//! `plan` names the calls that must not be thinned out.
//!
//! `cost` and `timeline` draw the result, with `svg` or `terminal`. `report` writes it as JSON into
//! a page, whose script draws it: see `page/main.js`.

mod axis;
mod cells;
pub(crate) mod cost;
mod extremes;
mod palette;
mod plan;
pub(crate) mod report;
mod run_long;
mod series;
mod shortlist;
mod spikes;
mod states;
mod survey;
mod svg;
mod terminal;
mod thinning;
pub(crate) mod timeline;

use std::path::PathBuf;

use clap::builder::TypedValueParser;
use console::measure_text_width as width_of;
use profiler_analysis::Result;
use profiler_analysis::input::RunFacts;
use profiler_log::printable;

use crate::arguments::not_a_log;
use crate::output::{fitting, to_file, to_stdout_unescaped};
use crate::status::ExitStatus;

const APPROXIMATE: &str = "~ approximate, within 1%: many calls, or folded ones.";
const TIME_AXIS: &str = "Time into the log";

/// What `cost` and `timeline` both take.
#[derive(Debug, clap::Args)]
pub(crate) struct PictureArgs {
    /// Show only this scope or frame name
    #[arg(short, long = "task_name", visible_alias = "task-name", value_name = "NAME")]
    task_name: Option<String>,
    /// Write SVG to this file, or with - to standard output
    #[arg(short, long, value_name = "FILE.svg", value_parser = not_a_log().try_map(svg_path))]
    output: Option<PathBuf>,
}

impl PictureArgs {
    /// Writes the picture: as SVG if `-o` was given, and otherwise as text for the terminal.
    fn write(&self, svg: impl Fn() -> String, text: impl Fn() -> String) -> Result<ExitStatus> {
        let written = match &self.output {
            Some(path) => to_file(Some(path), |out| Ok(out.write_all(svg().as_bytes())?)),
            None => to_stdout_unescaped(&text()),
        };
        ExitStatus::Pass.after(written)
    }
}

fn svg_path(path: PathBuf) -> Result<PathBuf, String> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match ending.as_str() {
        "png" | "jpg" | "jpeg" | "gif" | "pdf" => Err("the picture is SVG; name it .svg".into()),
        _ => Ok(path),
    }
}

/// The words around a picture.
#[derive(Clone, Debug)]
struct Caption {
    title: String,
    subtitle: String,
    /// What the log lacks.
    warnings: Vec<String>,
    /// How to read the picture.
    notes: Vec<String>,
}

impl Caption {
    fn new(title: String, run: &RunFacts, extent: &str) -> Self {
        let caveats = run.caveats();
        let warning = (!caveats.is_empty()).then(|| format!("Incomplete: {}.", caveats.join("; ")));
        let mut subtitle = format!("{} · {extent}", printable(&run.label));
        if let Some(filters) = filters_of(run) {
            subtitle = format!("{subtitle} · filtered by {filters}");
        }
        Self { title, subtitle, warnings: Vec::from_iter(warning), notes: Vec::new() }
    }
}

/// The filters that were applied to `run`, as in `--from 2s --thread main`.
fn filters_of(run: &RunFacts) -> Option<String> {
    const LONGEST_FLAG: usize = 300;
    let flags = Vec::from_iter(run.filters.iter().map(|flag| cut(flag, LONGEST_FLAG)));
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// Shortens `text` to `width` columns. The middle goes, because either end may tell names apart.
fn cut(text: &str, width: usize) -> String {
    if width_of(text) <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let start: String = fitting(text.chars(), room / 2).collect();
    let end: Vec<char> = fitting(text.chars().rev(), room - room / 2).collect();
    start.chars().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// Breaks `text` into lines of at most `width` columns.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| width_of(line) + 1 + width_of(word) <= width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(cut(word, width)),
        }
    }
    lines
}
