//! What goes to standard error: messages, and a progress bar for long reads.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use profiler_analysis::input::Progress;
use profiler_log::printable;

/// The bar appears only if reading takes longer than this.
const SHOW_AFTER: Duration = Duration::from_millis(400);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

struct Messages;

impl log::Log for Messages {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let lines = Vec::from_iter(record.args().to_string().split('\n').map(printable));
        // If even this fails, there is nobody left to tell.
        let _ = BAR.suspend(|| writeln!(io::stderr(), "perfinfo: {}", lines.join("\n")));
    }

    fn flush(&self) {}
}

/// Has `warn!` print its message, with control codes escaped.
pub(crate) fn show_messages() {
    log::set_max_level(log::LevelFilter::Warn);
    log::set_logger(&Messages).expect("this is called once");
}

/// Moves the bar, which shows only on a terminal.
pub(crate) fn show_progress(progress: Progress) {
    match progress {
        Progress::Begun { bytes } => {
            let template = match bytes {
                Some(_) => "reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
                None => "reading {bytes}",
            };
            BAR.set_draw_target(ProgressDrawTarget::hidden());
            BAR.set_style(ProgressStyle::with_template(template).expect("both are valid"));
            BAR.set_length(bytes.unwrap_or(0));
            BAR.reset();
        }
        Progress::Found { bytes } => BAR.inc_length(bytes),
        Progress::Read { bytes } => {
            if BAR.is_hidden() && BAR.elapsed() > SHOW_AFTER {
                BAR.set_draw_target(ProgressDrawTarget::stderr());
            }
            BAR.inc(bytes);
        }
        Progress::Ended => BAR.finish_and_clear(),
    }
}
