//! The flags that `diff` and `compare` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use profiler_analysis::compare::{Gate, Stat};
use profiler_analysis::index::call::Clock;

use crate::output::{Format, ReviewFormatArgs};

#[derive(Debug, clap::Args)]
pub(crate) struct GateArgs {
    /// Exit with status 1 if a scope's calls became slower by more than this, beyond noise
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percent)]
    fail_over: f64,
    /// Also exit with status 1 if a scope's calls allocate more often than before
    #[arg(long)]
    pub(super) fail_on_allocations: bool,
    /// Also exit with status 1 if a scope is gone, as when it was renamed
    #[arg(long)]
    pub(super) fail_on_vanished: bool,
    /// Which figure of a scope's calls is compared
    #[arg(long, default_value = "median", value_parser = stat_parser())]
    stat: Stat,
    /// Compare running time, without waits; far steadier on a busy machine
    #[arg(long, conflicts_with = "wall")]
    cpu: bool,
    /// Count futures by their latency, from first poll to completion, not by their busy time
    #[arg(long)]
    pub(crate) wall: bool,
    /// List every scope, not only those that changed
    #[arg(long)]
    pub(super) all: bool,
    #[command(flatten)]
    format: ReviewFormatArgs,
}

impl GateArgs {
    /// The flags that make no sense for values.
    pub(super) const FOR_TIMES: [&str; 8] = [
        "fail_over",
        "fail_on_allocations",
        "fail_on_vanished",
        "stat",
        "cpu",
        "wall",
        "all",
        "markdown",
    ];

    pub(crate) fn gate(&self) -> Gate {
        let clock = match (self.cpu, self.wall) {
            (true, _) => Clock::Running,
            (_, true) => Clock::Wall,
            _ => Clock::Busy,
        };
        Gate { threshold: self.fail_over, stat: self.stat, clock }
    }

    pub(super) fn format(&self) -> Format {
        self.format.get()
    }
}

fn stat_parser() -> impl TypedValueParser<Value = Stat> {
    let named = |name: String| Stat::ALL.into_iter().find(|stat| stat.name() == name);
    PossibleValuesParser::new(Stat::ALL.map(Stat::name))
        .map(move |name| named(name).expect("it is listed"))
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>();
    match percent {
        Ok(percent) if 0.0 < percent && percent < 1.0 && !text.ends_with('%') => {
            Err(format!("write {text}% or {:.0}%, whichever you mean", percent * 100.0))
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("expected a percentage, such as 10%".to_owned()),
    }
}
