//! Settings from the command line, so that a test can give each through `init` too.

use profiler::{Config, Format, Overflow};

/// Passes arguments such as `BUFFER=65536` to `init`, if there are any, and returns the others.
pub(crate) fn apply_settings(arguments: &[String]) -> Vec<&str> {
    let (settings, words): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|argument| argument.contains('='));
    if !settings.is_empty() {
        profiler::init(settings.into_iter().fold(Config::new(), with_setting)).unwrap();
    }
    words
}

fn with_setting(config: Config, setting: &str) -> Config {
    match setting.split_once('=').unwrap() {
        ("ENABLE", on) => config.enable(on == "1"),
        ("LOG", on) => config.log(on == "1"),
        ("DIR", dir) => config.dir(dir),
        ("FORMAT", "text") => config.format(Format::Text),
        ("FORMAT", "compact") => config.format(Format::Compact),
        ("DEPTH", levels) => config.depth(levels.parse().unwrap()),
        ("KEEP", calls) => config.keep(calls),
        ("BUFFER", bytes) => config.buffer(bytes.parse().unwrap()),
        ("OVERFLOW", "block") => config.overflow(Overflow::Block),
        ("OVERFLOW", "drop") => config.overflow(Overflow::Drop),
        ("MAX_FILE_SIZE", bytes) => config.max_file_size(bytes.parse().unwrap()),
        ("MAX_DIR_SIZE", bytes) => config.max_dir_size(bytes.parse().unwrap()),
        ("METRICS", file) => config.metrics(file),
        ("MAX_FILES", count) => config.max_files(count.parse().unwrap()),
        ("MAX_CHILDREN", limit) => match limit.split_once('=') {
            Some((category, limit)) => {
                config.category_max_children(category, limit.parse().unwrap())
            }
            None => config.max_children(limit.parse().unwrap()),
        },
        _ => panic!("no such setting: {setting}"),
    }
}
