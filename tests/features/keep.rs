//! `PROFILER_KEEP`, in both formats. A busy machine may make any call slow, so these tests find the
//! planted stall by its number.

use profiler_log::Kind;
use profiler_tests::{Run, Scenario, aperf};
use serde_json::{Value, json};

use crate::support::{only_call, perfinfo, printed, program};

const STALL_NS: u64 = 300_000_000;

fn in_both_formats(name: &str, keep: &str) -> [Scenario; 2] {
    let keeping = || program(name).env("PROFILER_KEEP", keep);
    ["text", "compact"].map(|format| keeping().env("PROFILER_FORMAT", format))
}

fn answer(run: &Run, command: &str) -> Option<Value> {
    let arguments = Vec::from_iter(command.split(' ').chain(["--json"]));
    Some(perfinfo(run, &arguments)?.parse().unwrap())
}

fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).expect(name)
}

fn assert_robot_is_explained(run: &Run) {
    let log = run.succeeded_quietly().log();
    for name in ["tick", "sense", "plan"] {
        let counts = log.counts(name);
        assert!(counts.ended() == 20_000 && counts.written < 2000, "{name}: {counts:?}");
    }
    assert_eq!((log.counts("main").unfinished, log.dropped()), (1, 0));
    assert_eq!(log.named("tick").filter(|it| it.kind == Kind::Call && it.panicked).count(), 1);
    let (waiting, saving) = (only_call(&log, "wait for map"), only_call(&log, "save map"));
    assert!(saving.wall_ns() >= STALL_NS && waiting.wall_ns() >= STALL_NS);

    let Some(slowest) = answer(run, "slowest tick --where n=12000") else { return };
    let stall = &slowest["calls"][0];
    assert_eq!(stall["cause"]["path"], json!(["plan", "wait for map"]));
    assert_eq!(named(&stall["values"], "mode")["first"], json!(["lost"]));
    let sense = named(&stall["tree"], "sense");
    assert_eq!([&sense["count"], &sense["typical_count"]], [1, 1]);
    assert_eq!(named(&slowest["typical"]["values"], "mode")["first"], json!(["cruise"]));

    let values = answer(run, "values").unwrap();
    let figures = ["count", "min", "max", "sum"].map(|key| &named(&values["values"], "n")[key]);
    assert_eq!(figures, [20_000, 0, 19_999, 199_990_000]);
    let cost = perfinfo(run, &["cost"]).unwrap();
    assert!(cost.lines().any(|line| line.contains("tick") && line.contains(" 20,000 ")), "{cost}");
}

#[test]
fn a_stall_under_an_endless_main_is_written_whole_and_the_rest_is_counted() {
    for scenario in ["slow", "tick>100ms"].into_iter().flat_map(|it| in_both_formats("robot", it)) {
        let run = scenario.run();
        assert_robot_is_explained(&run);
        let Some(summary) = answer(&run, "summary") else { continue };
        let snapshot: Value = printed(&run, "snapshot");
        for name in ["tick", "sense", "plan"] {
            for key in ["count", "panics", "total_ns", "self_ns", "min_ns", "max_ns"] {
                let [ours, theirs] =
                    [&snapshot, &summary].map(|it| &named(&it["scopes"], name)[key]);
                assert_eq!(ours, theirs, "{key} of {name}");
            }
        }
    }
}

#[test]
fn aperf_opens_what_is_kept() {
    let [text, _] = in_both_formats("robot", "slow");
    let run = text.run();
    let Some(frames) = aperf(&run.succeeded_quietly().log().files) else { return };
    assert!(
        frames[0].contains_key("main @slice") && frames[0]["save map"][0] >= 300.0,
        "{frames:?}"
    );
}

#[test]
fn a_future_that_waits_too_long_is_compared_with_a_whole_typical_one() {
    for scenario in in_both_formats("slow-request", "request>100ms") {
        let run = scenario.run();
        let counts = run.succeeded_quietly().log().counts("request");
        assert!(counts.ended() == 5000 && counts.written < 500, "{counts:?}");
        let Some(slowest) = answer(&run, "slowest request --wall --where n=3000") else { return };
        let stall = &slowest["calls"][0];
        assert_eq!(stall["cause"]["kind"], "waiting");
        assert_eq!(named(&stall["tree"], "reply")["count"], 1);
        assert_eq!(named(&stall["tree"], "parse")["typical_count"], 1);
    }
}

#[test]
fn a_stalled_worker_stays_with_its_parent() {
    for scenario in in_both_formats("slow-worker", "slow") {
        let run = scenario.run();
        assert_eq!(run.succeeded_quietly().log().counts("tile").ended(), 1000);
        let Some(slowest) = answer(&run, "slowest job --where n=600") else { return };
        assert_eq!(slowest["calls"][0]["cause"]["path"], json!(["tile"]));
    }
}
