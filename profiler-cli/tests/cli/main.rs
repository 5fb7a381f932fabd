//! Runs the built `perfinfo` as a user does.

mod awaits;
mod check;
mod choosing;
#[cfg(unix)]
mod compare;
mod diff;
mod endings;
mod export;
mod filters;
mod flow;
mod input;
mod keep;
mod latency;
mod live;
mod manual;
mod memory;
mod on_call;
mod opencv;
mod other_tools;
mod pictures;
mod reasons;
mod released;
mod report;
mod requests;
mod slowest;
mod stalls;
mod summary;
mod support;
mod texts;
mod tree;
mod untimed;
mod usage;
mod values;
mod verdicts;
