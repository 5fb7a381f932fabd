//! The choice of clock, and clocks that jump, drift or tick slowly.

use std::fs;

use profiler_log::{Header, Kind};
use profiler_tests::{Platform, Run, skip, with_mount};

use super::{clocks, complete_log, is_windows, life, life_program, numbers};

const MS: u64 = 1_000_000;
const CLOCKSOURCE: &str = "/sys/devices/system/clocksource/clocksource0";

/// The clock that the log names, and its resolution.
fn clock_of(run: &Run) -> (String, u64) {
    let header = Header::find(&fs::read(&run.log().files[0]).unwrap()).unwrap().unwrap();
    (header.clock, header.resolution_ns)
}

#[test]
fn the_log_names_the_monotonic_clock_and_its_resolution() {
    let (name, resolution_ns) = clock_of(&life("frames 1").env("PROFILER_COUNTER", "0").run());
    assert_eq!(name, "monotonic");
    assert!(if is_windows() { resolution_ns == 100 } else { resolution_ns > 0 });
}

/// Where this skips, the tests below that fake the counter only see the monotonic clock.
#[test]
fn the_log_names_the_counter_and_its_resolution() {
    let (name, resolution_ns) = clock_of(&life("frames 1").env("PROFILER_COUNTER", "1").run());
    let source = fs::read_to_string(format!("{CLOCKSOURCE}/current_clocksource"));
    if !Platform::current().is_x86_64() {
        assert!(name == "cntvct" && (1..=1000).contains(&resolution_ns), "{name} {resolution_ns}");
    } else if source.is_ok_and(|source| source == "tsc\n") {
        assert_eq!((&*name, resolution_ns), ("tsc", 1));
    } else {
        skip("a kernel whose clocksource is tsc");
    }
}

fn assert_clock_chosen(current: &str, available: &str, on_x86_64: &str) {
    let commands = format!(
        "echo {current} >{CLOCKSOURCE}/current_clocksource \
         && echo {available} >{CLOCKSOURCE}/available_clocksource && exec \"$0\" frames 1"
    );
    let Some(scenario) = with_mount(&format!("mount -t tmpfs none {CLOCKSOURCE}"), &commands)
    else {
        return;
    };
    let run = scenario.arg(life_program()).run();
    let expected = if Platform::current().is_x86_64() { on_x86_64 } else { "cntvct" };
    assert_eq!(clock_of(run.succeeded_quietly()).0, expected, "{current} of {available}");
}

#[test]
fn faked_clocksources_choose_between_the_counter_and_the_monotonic_clock() {
    assert_clock_chosen("hyperv_clocksource_tsc_page", "hyperv_clocksource_tsc_page tsc", "tsc");
    assert_clock_chosen("kvm-clock", "kvm-clock acpi_pm", "monotonic");
    assert_clock_chosen("hpet", "hpet acpi_pm", "monotonic");
}

#[test]
fn faked_kvm_clock_leaves_an_invariant_counter_in_use() {
    let is_invariant = fs::read_to_string("/proc/cpuinfo").unwrap().contains("nonstop_tsc");
    if Platform::current().is_x86_64() && !is_invariant {
        return skip("a processor with an invariant counter");
    }
    assert_clock_chosen("kvm-clock", "kvm-clock tsc acpi_pm", "tsc");
}

#[test]
fn faked_ties_at_24_mhz_keep_the_tree_and_its_times() {
    // Only on x86-64 can the program replace the counter.
    for counter in [false].into_iter().chain(Platform::current().is_x86_64().then_some(true)) {
        let scenario = clocks().arg("ties").env("PROFILER_COUNTER", counter.to_string());
        let run = scenario.env("PROFILER_OVERFLOW", "block").run();
        let log = complete_log(&run);
        let is_block = |node: &&profiler_log::Node| log.name(node.site) != "future";
        let calls: Vec<_> =
            log.nodes().filter(|it| it.kind == Kind::Call).filter(is_block).collect();
        assert_eq!(calls.len(), run.stdout.lines().count());
        assert!(calls.iter().filter(|call| call.wall_ns() == 0).count() > calls.len() / 3);
        for (call, truth) in calls.into_iter().zip(run.stdout.lines().map(numbers)) {
            // A tick is no whole number of nanoseconds, so each stamp is rounded.
            let is_right =
                u64::from(call.depth) == truth[0] && call.wall_ns().abs_diff(truth[1]) <= 2;
            assert!(is_right && call.self_ns <= call.wall_ns(), "{call:?} against {truth:?}");
        }
        let futures = log.totals("future");
        assert_eq!((futures.times.count(), futures.total_ns), (20, 0));
    }
}

/// Checks that every scope begins and ends when the monotonic clock says it did, within `slack_ns`.
fn assert_true_to_the_clock(event: &str, slack_ns: u64) {
    for counter in [true, false] {
        let scenario = clocks().arg(event).env("PROFILER_COUNTER", counter.to_string());
        // The files are small, so that some get their names after the wall clock has jumped.
        let run = scenario.env("PROFILER_MAX_FILE_SIZE", "2K").env("PROFILER_MAX_FILES", "0").run();
        let log = complete_log(&run);
        assert!(log.files.len() > 1 && log.files.is_sorted());
        let reads = fs::read_to_string(run.folder().join("counter-reads")).unwrap();
        assert_eq!(reads != "0", clock_of(&run).0 == "tsc");

        let calls: Vec<_> = log.nodes().filter(|node| node.kind == Kind::Call).collect();
        assert_eq!(calls.len(), run.stdout.lines().count());
        for (call, truth) in calls.into_iter().zip(run.stdout.lines().map(numbers)) {
            let is_near =
                |ns, low: u64, high| (low.saturating_sub(slack_ns)..=high + slack_ns).contains(&ns);
            let [before_begin, after_begin, before_end, after_end] = truth[..] else { panic!() };
            let lasted =
                is_near(call.wall_ns(), before_end - after_begin, after_end - before_begin);
            let placed = is_near(call.start_ns, before_begin, after_begin)
                && is_near(call.end_ns, before_end, after_end);
            assert!(lasted && placed, "{event}: {call:?} against {truth:?}");
        }
    }
}

#[test]
fn faked_counter_steps_back() {
    assert_true_to_the_clock("counter-back", MS);
    assert_true_to_the_clock("counter-reset", MS);
    // When the counter steps back by 5 ms, each reading in that range occurs twice.
    assert_true_to_the_clock("counter-back-a-little", 6 * MS);
}

#[test]
fn faked_wall_clock_jumps() {
    for event in ["wall-back", "wall-to-1970", "wall-forward"] {
        assert_true_to_the_clock(event, MS);
    }
}

#[test]
fn faked_machine_suspends() {
    assert_true_to_the_clock("suspend", MS);
}

#[test]
fn faked_counter_whose_rate_wanders_causes_no_drift() {
    // If the rate were measured only once, times would be 6 ms out by the end.
    assert_true_to_the_clock("drift", 2 * MS);
}
