//! The `PROFILER_*` variables.

use std::ffi::OsString;

use profiler_log::replay::Keep;

use crate::config::Limits;
use crate::{Config, Format, Overflow, sys};

/// How to read one kind of value.
struct Syntax<T> {
    parse: fn(&str) -> Option<T>,
    /// What the warning about a bad value says is accepted.
    accepts: &'static str,
}

const BOOLEAN: Syntax<bool> =
    Syntax { parse: boolean, accepts: "1 or 0, true or false, on or off, yes or no" };
const SIZE: Syntax<u64> =
    Syntax { parse: size, accepts: "a size in bytes such as 4096, 512K, 64M or 1G" };
const BUFFER: Syntax<u64> = Syntax {
    parse: |text| size(text).filter(|&bytes| bytes > 0),
    accepts: "a size above 0 such as 512K, 64M or 1G",
};
const COUNT: Syntax<u32> =
    Syntax { parse: |text| text.parse().ok(), accepts: "a whole number, or 0 for no limit" };
const LIMITS: Syntax<Limits> = Syntax {
    parse: limits,
    accepts: "a whole number, limits per category, or both, such as 8,mylib=1",
};
const OVERFLOW: Syntax<Overflow> = Syntax { parse: overflow, accepts: "drop or block" };
const FORMAT: Syntax<Format> = Syntax { parse: format, accepts: "text or compact" };
const KEEP: Syntax<String> = Syntax {
    parse: |text| Keep::parse(text).is_ok().then(|| text.to_owned()),
    accepts: KEEP_TAKES,
};
pub(super) const KEEP_TAKES: &str = "all, slow, or limits such as tick>5ms, in a list";
const ONLY: Syntax<String> = Syntax {
    parse: only,
    accepts: "categories, paths or names such as io,app::net,-Tree::index, \
              with \\ before * = ; in a name",
};
const NAME: Syntax<String> =
    Syntax { parse: |text| Some(text.to_owned()), accepts: "a scope's name" };

/// The environment of a setuid or setcap program is its caller's, who must not choose which files
/// the program writes, what it reveals or which library it loads.
pub(super) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|_| !sys::is_privileged())
}

/// Overrides `config` with the variables that are set. Returns a warning for each bad value.
pub(super) fn apply_to(config: &mut Config) -> Vec<String> {
    // ITT reads the collector's path from the environment by itself.
    config.itt &= !sys::is_privileged();
    apply(config, variable)
}

fn apply(config: &mut Config, variable: impl Fn(&str) -> Option<OsString>) -> Vec<String> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let mut warnings = Vec::new();
    macro_rules! read {
        ($($name:literal: $syntax:ident => $field:ident;)*) => {$(
            if let Some(value) = variable($name) {
                match value.to_str().and_then(|text| ($syntax.parse)(text.trim())) {
                    Some(parsed) => config.$field = parsed.into(),
                    None => warnings.push(
                        format!("ignoring {}={value:?}: it takes {}", $name, $syntax.accepts),
                    ),
                }
            }
        )*};
    }
    read! {
        "PROFILER_ENABLE": BOOLEAN => enable;
        "PROFILER_LOG": BOOLEAN => log;
        "PROFILER_FORMAT": FORMAT => format;
        "PROFILER_KEEP": KEEP => keep;
        "PROFILER_SUMMARY": BOOLEAN => summary;
        "PROFILER_ONLY": ONLY => only;
        "PROFILER_OVERFLOW": OVERFLOW => overflow;
        "PROFILER_BUFFER": BUFFER => buffer;
        "PROFILER_MAX_FILE_SIZE": SIZE => max_file_size;
        "PROFILER_MAX_FILES": COUNT => max_files;
        "PROFILER_MAX_DIR_SIZE": SIZE => max_dir_size;
        "PROFILER_RECORDER": SIZE => recorder;
        "PROFILER_DEPTH": LIMITS => depth;
        "PROFILER_MAX_CHILDREN": LIMITS => max_children;
        "PROFILER_SYNC": BOOLEAN => sync;
        "PROFILER_COUNTER": BOOLEAN => counter;
        "PROFILER_FENCE": BOOLEAN => fence;
        "PROFILER_THREAD_STATES": BOOLEAN => thread_states;
        "PROFILER_ITT": BOOLEAN => itt;
        "PROFILER_ITT_PARENT": BOOLEAN => itt_parent;
        "PROFILER_ITT_THREAD_NAMES": BOOLEAN => itt_thread_names;
        "PROFILER_ITT_FRAME": NAME => itt_frame;
    }
    let path = |name| variable(name).map(Into::into);
    config.metrics = path("PROFILER_METRICS").or(config.metrics.take());
    config.recorder_dir = path("PROFILER_RECORDER_DIR").or(config.recorder_dir.take());
    // glog's variable only supplies a default, so `Config::dir` takes precedence over it.
    config.dir = path("PROFILER_DIR").or(config.dir.take()).or_else(|| path("GLOG_log_dir"));
    warnings
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

fn size(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit.trim_start().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

fn overflow(text: &str) -> Option<Overflow> {
    match text.to_ascii_lowercase().as_str() {
        "drop" => Some(Overflow::Drop),
        "block" => Some(Overflow::Block),
        _ => None,
    }
}

fn format(text: &str) -> Option<Format> {
    match text.to_ascii_lowercase().as_str() {
        "text" => Some(Format::Text),
        "compact" => Some(Format::Compact),
        _ => None,
    }
}

fn only(text: &str) -> Option<String> {
    profiler_log::names::Selection::is_well_formed(text).then(|| text.to_owned())
}

fn limits(text: &str) -> Option<Limits> {
    let mut limits = Limits::default();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        match item.rsplit_once('=').map(|(category, limit)| (category.trim(), limit.trim())) {
            Some(("", _)) => return None,
            Some((category, limit)) => {
                limits.by_category.push((category.into(), limit.parse().ok()?))
            }
            None => limits.overall = Some(item.parse().ok()?),
        }
    }
    Some(limits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(mut config: Config, variables: &[(&str, &str)]) -> (Config, Vec<String>) {
        let variable =
            |name: &str| variables.iter().find(|set| set.0 == name).map(|set| set.1.into());
        let warnings = apply(&mut config, variable);
        (config, warnings)
    }

    #[test]
    fn variables_override_the_config() {
        let (config, warnings) = applied(
            Config::new().sync(false).buffer(1).dir("code"),
            &[
                ("PROFILER_SYNC", " Yes "),
                ("PROFILER_BUFFER", "2m"),
                ("PROFILER_DEPTH", "8, mylib=1"),
                ("PROFILER_MAX_CHILDREN", "io=5"),
                ("PROFILER_OVERFLOW", "BLOCK"),
                ("PROFILER_LOG", ""),
                ("GLOG_log_dir", "glog"),
            ],
        );
        assert_eq!(warnings, [""; 0]);
        assert!(config.sync && config.log);
        assert_eq!((config.buffer, config.overflow), (2 << 20, Overflow::Block));
        assert_eq!((config.depth.overall, config.depth.of_category("mylib")), (Some(8), Some(1)));
        assert_eq!(config.max_children.overall, None, "the default still holds for the rest");
        assert_eq!(config.dir, Some("code".into()));
    }

    #[test]
    fn a_bad_value_gets_one_warning_and_changes_nothing() {
        for (name, value) in [
            ("PROFILER_ENABLE", "maybe"),
            ("PROFILER_BUFFER", "0"),
            ("PROFILER_MAX_FILE_SIZE", "99999999999G"),
            ("PROFILER_MAX_FILES", "-1"),
            ("PROFILER_MAX_DIR_SIZE", "10%"),
            ("PROFILER_DEPTH", "8,=1"),
            ("PROFILER_ONLY", "app::*"),
            ("PROFILER_OVERFLOW", "wait"),
            ("PROFILER_FORMAT", "binary"),
        ] {
            let (config, warnings) = applied(Config::new(), &[(name, value)]);
            assert_eq!(format!("{config:?}"), format!("{:?}", Config::new()));
            assert_eq!(warnings.len(), 1);
            assert!(warnings[0].contains(name) && warnings[0].contains("it takes"), "{warnings:?}");
        }
    }
}
