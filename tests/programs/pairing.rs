//! Makes and drops guards as its arguments say: `begin`, `drop=N`, `forget=N`, `current` or
//! `flush`. Scopes are named by their number, from 0.

use profiler::{Guard, perf_guard};

fn main() {
    let mut guards: Vec<Option<Guard>> = Vec::new();
    for step in std::env::args().skip(1) {
        let (verb, number) = step.split_once('=').unwrap_or((&step, "0"));
        let number: usize = number.parse().unwrap();
        match verb {
            "begin" => guards.push(Some(perf_guard!(dynamic = guards.len().to_string()))),
            "drop" => drop(guards[number].take()),
            "forget" => std::mem::forget(guards[number].take()),
            "current" => _ = profiler::current(),
            _ => profiler::flush().unwrap(),
        }
    }
    std::mem::forget(guards);
}
