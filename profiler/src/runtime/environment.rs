//! The `PROFILER_*` variables.

use std::ffi::OsString;

use profiler_log::replay::Keep;

use crate::config::{Enable, Limits};
use crate::{Config, Format, Overflow, Preset, sys};

/// How to read one kind of value.
struct Syntax<T> {
    parse: fn(&str) -> Option<T>,
    /// What the warning about a bad value says is accepted.
    accepts: &'static str,
}

const BOOLEAN: Syntax<bool> =
    Syntax { parse: boolean, accepts: "1 or 0, true or false, on or off, yes or no" };
const ENABLE: Syntax<Enable> = Syntax {
    parse: |text| match text.eq_ignore_ascii_case("standby") {
        true => Some(Enable::Standby),
        false => boolean(text).map(Enable::from),
    },
    accepts: "1 or 0, true or false, on or off, yes or no, or standby",
};
const PRESET: Syntax<Preset> = Syntax {
    parse: |text| text.eq_ignore_ascii_case("production").then_some(Preset::Production),
    accepts: "production",
};
const SHARE: Syntax<f64> = Syntax { parse: share, accepts: OVERHEAD_TAKES };
pub(super) const OVERHEAD_TAKES: &str = "a share above 0% and up to 100% such as 2%, or none";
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

/// Sets `variable` to `value`, as `perfinfo set` does. The error says what the variable accepts.
pub(super) fn set(config: &mut Config, variable: &str, value: &str) -> Result<(), &'static str> {
    let mut accepted = Ok(());
    read(
        config,
        |name| (name == variable).then(|| value.into()),
        |_, _, takes| accepted = Err(takes),
    );
    accepted
}

fn apply(config: &mut Config, variable: impl Fn(&str) -> Option<OsString>) -> Vec<String> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    // The preset comes first, so that the other variables win over it.
    let named = variable("PROFILER_PRESET").and_then(|it| (PRESET.parse)(it.to_str()?.trim()));
    if let Some(Preset::Production) = named.or(config.preset) {
        apply_production(config);
    }
    let mut warnings = Vec::new();
    read(config, variable, |name, value, takes| {
        warnings.push(format!("ignoring {name}={value:?}: it takes {takes}"));
    });
    warnings
}

fn apply_production(config: &mut Config) {
    let recorder = if sys::HAS_SHARED_MEMORY { "16M" } else { "0" };
    for (method, value) in [
        ("format", "compact"),
        ("keep", "slow"),
        ("max_dir_size", "2G"),
        ("recorder", recorder),
        ("overhead", "2%"),
    ] {
        if !config.chosen.contains(&method) {
            let _ = set(config, &format!("PROFILER_{}", method.to_ascii_uppercase()), value);
        }
    }
}

/// Reads each variable that is set into `config`. `refuse` is given the name and the value of a bad
/// one, and what it accepts.
fn read(
    config: &mut Config,
    variable: impl Fn(&str) -> Option<OsString>,
    mut refuse: impl FnMut(&str, OsString, &'static str),
) {
    macro_rules! read {
        ($($name:literal: $syntax:ident => $field:ident;)*) => {$(
            if let Some(value) = variable($name) {
                match value.to_str().and_then(|text| ($syntax.parse)(text.trim())) {
                    Some(parsed) => config.$field = parsed.into(),
                    None => refuse($name, value, $syntax.accepts),
                }
            }
        )*};
    }
    read! {
        "PROFILER_PRESET": PRESET => preset;
        "PROFILER_ENABLE": ENABLE => enable;
        "PROFILER_OVERHEAD": SHARE => overhead;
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
        "PROFILER_STACKS": BOOLEAN => stacks;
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
}

/// A share in percent, or 0 for none.
fn share(text: &str) -> Option<f64> {
    if ["", "0", "none", "off"].iter().any(|none| text.eq_ignore_ascii_case(none)) {
        return Some(0.0);
    }
    let percent = text.strip_suffix('%')?.trim_end().parse().ok();
    percent.filter(|percent| *percent > 0.0 && *percent <= 100.0)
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
    fn a_preset_fills_in_only_what_is_not_set() {
        let settings =
            |config: Config| (config.format, config.keep, config.max_dir_size, config.overhead);
        let preset = ("PROFILER_PRESET", "Production");
        let (config, _) = applied(Config::new(), &[preset]);
        assert_eq!(settings(config), (Format::Compact, "slow".into(), 2 << 30, 2.0));
        let variables = [preset, ("PROFILER_OVERHEAD", "none"), ("PROFILER_FORMAT", "binary")];
        let (config, warnings) = applied(Config::new().max_dir_size(0), &variables);
        assert_eq!(
            (settings(config), warnings.len()),
            ((Format::Compact, "slow".into(), 0, 0.0), 1)
        );
        let config = Config::new().keep("all").preset(Preset::Production);
        let (config, _) = applied(config, &[("PROFILER_OVERHEAD", "0.5 %")]);
        assert_eq!(settings(config), (Format::Compact, "all".into(), 2 << 30, 0.5));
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
            ("PROFILER_PRESET", "prod"),
            ("PROFILER_OVERHEAD", "2"),
            ("PROFILER_OVERHEAD", "0%"),
            ("PROFILER_OVERHEAD", "NaN%"),
            ("PROFILER_OVERHEAD", "101%"),
        ] {
            let (config, warnings) = applied(Config::new(), &[(name, value)]);
            assert_eq!(format!("{config:?}"), format!("{:?}", Config::new()));
            assert_eq!(warnings.len(), 1);
            assert!(warnings[0].contains(name) && warnings[0].contains("it takes"), "{warnings:?}");
        }
    }
}
