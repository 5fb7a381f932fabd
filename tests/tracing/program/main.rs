//! Runs one scenario. The first argument, `layer` or `subscriber`, says how spans are recorded.

mod awaits;
mod faults;
mod scenarios;
mod service;
mod tasks;

use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &*arguments[0] {
        "subscriber" => profiler_tracing::init().unwrap(),
        "reloaded" => return tasks::reloaded(),
        _ => {
            let logging = tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO);
            tracing_subscriber::registry().with(logging).with(profiler_tracing::layer()).init();
        }
    }
    assert!(profiler_tracing::init().is_err());
    match &*arguments[1] {
        "nesting" => scenarios::nesting(),
        "empty" => scenarios::empty(),
        "allocations" => scenarios::allocations(),
        "flood" => scenarios::flood(),
        "hot" => scenarios::hot(),
        "fields" => scenarios::fields(),
        "moving" => scenarios::moving(),
        "at_once" => scenarios::at_once(),
        "out_of_order" => scenarios::out_of_order(),
        "parents" => scenarios::parents(),
        "stranded" => scenarios::stranded(),
        "panics" => scenarios::panics(),
        "crowd" => scenarios::crowd(arguments[2].parse().unwrap(), arguments[3].parse().unwrap()),
        "service" => service::run(),
        "same_name" => tasks::same_name(),
        "overwritten" => tasks::overwritten(),
        "dropped_late" => tasks::dropped_late(),
        "left_out" => tasks::left_out(),
        "spawned" => tasks::spawned(),
        "held_open" => tasks::held_open(),
        "faults" => faults::run(&arguments[2], arguments[3].parse().unwrap()),
        "rare_wait" => awaits::rare_wait(),
        "awaits" => awaits::run(&arguments[2], arguments[3] == "spans"),
        other => panic!("no scenario {other}"),
    }
}
