//! The pictures: the cost chart, the timeline, and the report that holds both.
//!
//! [`profiler_analysis::chart`] chooses what they show.
//!
//! `cost` and `timeline` draw the result, with `svg` or `terminal`. `report` writes it as JSON into
//! a page, whose script draws it: see `page/main.js`.

mod axis;
pub(crate) mod cost;
mod labels;
mod palette;
pub(crate) mod report;
mod scene;
mod states;
mod svg;
mod terminal;
pub(crate) mod timeline;

use std::path::PathBuf;

use clap::builder::TypedValueParser;
use profiler_analysis::Result;

use crate::arguments::not_a_log;
use crate::output::{to_file, to_stdout_unescaped};
use crate::status::ExitStatus;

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
