//! Time that a hypervisor takes, as told by a `/proc/stat` that the program makes up.

use profiler_log::{Catalog, Format, Frame, Glimpse, Header, LocalTime, Note, Signpost, Stolen};
use profiler_tests::{Run, Scenario, aperf, perfinfo, with_mount};
use serde_json::Value;

use crate::support::DEBUG;

const MS: u64 = 1_000_000;

/// The program `stolen`, which writes to the file `stat`. That is mounted over the real one.
fn scenario() -> Option<Scenario> {
    let mount = "printf 'cpu\\ncpu0 0 0 0 0 0 0 0 500 0 0\\ncpu1 0 0 0 0 0 0 0 700 0 0\\nintr 9\\n' >stat \
                 && mount --bind stat /proc/stat";
    Some(with_mount(mount, "exec \"$0\" stolen")?.arg(DEBUG))
}

fn stolen_ms(run: &Run) -> Vec<u64> {
    run.succeeded_quietly().log().gaps.stolen.iter().map(|(_, it)| it.ns / MS).collect()
}

#[test]
fn the_worst_cpus_loss_is_in_either_format_and_in_answers_by_running_time() {
    for (name, value) in [("PROFILER_FORMAT", "text"), ("PROFILER_PRESET", "production")] {
        let Some(scenario) = scenario() else { return };
        let run = scenario
            .env(name, value)
            .env("PROFILER_RECORDER", "0")
            .env("PROFILER_KEEP", "all")
            .run();
        assert_eq!(stolen_ms(&run), [9000]);
        let log = run.log();
        let call = log.named("robbed").find(|it| it.calls() == 1).unwrap();
        let (at_ns, stolen) = log.gaps.stolen[0];
        assert!(stolen.since_ns < call.end_ns && call.start_ns < at_ns && log.gaps.is_complete());

        let Some(_) = perfinfo(&run, &["export", "--format=perf-info", "-o", "text"]) else {
            return;
        };
        let summary: Value =
            perfinfo(&run, &["summary", "--json", "text"]).unwrap().parse().unwrap();
        assert!(summary["stolen_ns"].as_u64().unwrap() >= call.wall_ns(), "{summary}");
        for command in [&["slowest", "robbed"][..], &["diff", "text", "text"]] {
            let warns = |flags: &[&str]| {
                let answer = perfinfo(&run, &[command, flags].concat()).unwrap();
                answer.contains("which some kernels count as running time")
            };
            assert!(warns(&["--cpu"]) && !warns(&[]), "{command:?}");
        }
    }
}

#[test]
fn aperf_passes_over_the_note() {
    let Some(run) = scenario().map(Scenario::run) else { return };
    assert_eq!(stolen_ms(&run), [9000]);
    let Some(files) = aperf(&run.log().files) else { return };
    let series = Vec::from_iter(files[0].iter().filter(|it| !it.0.ends_with("@slice")));
    let series = Vec::from_iter(series.iter().map(|(name, costs)| (name.as_str(), costs.len())));
    assert_eq!(series, [("robbed", 1), ("step", 2)]);
}

#[test]
fn aperf_reads_a_file_that_starts_with_a_note_or_a_glimpse() {
    let folder = tempfile::tempdir().unwrap();
    let mut glimpse = Frame::default();
    glimpse.glimpses.push(Glimpse::default());
    let notes = [Note::Stolen(Stolen { ns: 1, since_ns: 0 }), Note::Signpost(Signpost::default())];
    let files = [0, 1, 2].map(|at| {
        let (mut batch, path) = (Format::Text.batch(), folder.path().join(at.to_string()));
        match notes.get(at) {
            Some(note) => batch.note(note, 1, 9),
            None => batch.frame(&glimpse, &Catalog::default()),
        }
        let start = Format::Text.file_start(&Header::default(), LocalTime::from_seconds(0));
        std::fs::write(&path, [&start, batch.seal()].concat()).unwrap();
        path
    });
    let Some(series) = aperf(&files) else { return };
    assert!(series.iter().all(|it| it.is_empty()), "{series:?}");
}

#[test]
fn nothing_is_noted_without_thread_states_or_from_a_file_that_tells_nothing() {
    let Some(scenario) = scenario() else { return };
    assert_eq!(stolen_ms(&scenario.env("PROFILER_THREAD_STATES", "0").run()), [0u64; 0]);
    for mount in [
        "mount --bind /dev/zero /proc/stat",
        "mount --bind \"$0\" /proc/stat",
        "mount -t tmpfs none /proc",
    ] {
        let run = with_mount(&format!("touch stat && {mount}"), "exec \"$0\" stolen")
            .unwrap()
            .arg(DEBUG)
            .run();
        assert_eq!((stolen_ms(&run), run.log().counts("robbed").ended()), (vec![], 1), "{mount}");
    }
}
