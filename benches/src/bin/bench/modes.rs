//! The settings that we are measured in.

use std::io;

use crate::programs::{Figures, Program, Variables};

/// What a mode's log must hold of the scopes.
#[derive(Clone, Copy)]
enum Log {
    EachCall,
    WrittenOrFolded,
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub(crate) label: &'static str,
    pub(crate) variables: Variables<'static>,
    log: Log,
}

pub(crate) const COMPACT: (&str, &str) = ("PROFILER_FORMAT", "compact");

/// What the README recommends.
pub(crate) const PRESET: (&str, &str) = ("PROFILER_PRESET", "production");

pub(crate) const HOTPATH_SERVER_OFF: (&str, &str) = ("HOTPATH_METRICS_SERVER_OFF", "true");
/// hotpath's counterpart of a budget: it counts every call, and times one in a hundred.
pub(crate) const HOTPATH_SAMPLING: Variables =
    &[HOTPATH_SERVER_OFF, ("HOTPATH_TIME_SAMPLING_RATE", "0.01")];

pub(crate) const MODES: [Mode; 6] = [
    Mode { label: "**profiler**, text", variables: &[], log: Log::EachCall },
    Mode { label: "**profiler**, compact", variables: &[COMPACT], log: Log::EachCall },
    Mode {
        label: "**profiler**, compact, `PROFILER_RECORDER=16M`",
        variables: &[COMPACT, ("PROFILER_RECORDER", "16M")],
        log: Log::EachCall,
    },
    Mode {
        label: "**profiler**, compact, `PROFILER_KEEP=slow`",
        variables: &[COMPACT, ("PROFILER_KEEP", "slow")],
        log: Log::WrittenOrFolded,
    },
    Mode {
        label: "**profiler**, the preset without its budget",
        variables: &[PRESET, ("PROFILER_OVERHEAD", "none")],
        log: Log::WrittenOrFolded,
    },
    Mode {
        label: "**profiler**, `PROFILER_LOG=0`",
        variables: &[("PROFILER_LOG", "0")],
        log: Log::Nothing,
    },
];

impl Mode {
    /// Runs the probe, and fails if it saved work by losing or folding scopes that it should write.
    pub(crate) fn run(&self, probe: &Program, arguments: &str) -> io::Result<Figures> {
        // A round can outgrow a small recorder. The thread then waits, so that every scope is timed.
        let variables = [self.variables, &[("PROFILER_OVERFLOW", "block")]].concat();
        let figures = probe.run_and_read(arguments, &variables)?;
        let (scopes, run) = (figures["scopes"], format!("{}, `{arguments}`", self.label));
        expect(&figures, "dropped", 0.0, &run)?;
        expect(&figures, "untimed", 0.0, &run)?;
        expect(&figures, "counted", scopes, &run)?;
        match self.log {
            Log::EachCall => expect(&figures, "written", scopes, &run)?,
            Log::WrittenOrFolded => expect(&figures, "folded", scopes - figures["written"], &run)?,
            Log::Nothing => expect(&figures, "bytes", 0.0, &run)?,
        }
        Ok(figures)
    }
}

/// Fails unless the figure `name` of `run` is `expected`.
pub(crate) fn expect(figures: &Figures, name: &str, expected: f64, run: &str) -> io::Result<()> {
    match figures[name] {
        found if found == expected => Ok(()),
        found => Err(io::Error::other(format!("{run}: {name} is {found}, not {expected}"))),
    }
}
