use std::path::Path;
use std::process::{Command, Stdio};

use profiler_log::{Kind, Number};

use crate::support::{Log, Outcome, call, fold, piped, required, run};

/// A root in two slices with folds that overlap, a worker, a future, a value and an open scope.
fn log() -> Log {
    let mut log = Log::new(1);
    let first = [fold("a;b 1", 1000, &[10, 10]), fold("c", 1010, &[20]), call("\"q\"", 1100, 1200)];
    log.root(call("main", 1000, 1300).kind(Kind::Open).id(5).with(first));
    log.thread(2, "pool");
    log.root(call("work", 1400, 1500).under(5, &["main"]).value("rows", Number::Int(12)));
    log.root(call("fetch", 1500, 1530).poll_of(9));
    log.root(call("fetch", 1500, 1800).future(9, 2, 40, 10));
    log.root(call("hang", 1850, 1900).kind(Kind::Open));
    let main = call("main", 1000, 2000).id(5).self_ns(760).edit(|node| node.resumed = true);
    log.thread(1, "main").root(main.with([call("\"q\"", 1600, 1700)]));
    log
}

fn exported(format: &str) -> Outcome {
    log().perfinfo(&["export", "--format", format])
}

fn consumer(script: &str) -> Command {
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/consumers").join(script));
    node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    node
}

/// What Perfetto's trace processor answers to `queries` on `trace`. `None` skips the test.
pub(crate) fn ask_perfetto(trace: &str, queries: &[&str]) -> Option<Vec<String>> {
    let what = "PERFETTO_UI (the folder of Perfetto's engine_bundle.js)";
    let folder = required(what, std::env::var_os("PERFETTO_UI"))?;
    let answers = run(consumer("perfetto.js").arg(folder).args(queries), trace);
    Some(answers.text().lines().map(str::to_owned).collect())
}

#[test]
fn inferno_draws_the_folded_stacks() {
    let folded = exported("folded");
    let mut svg = Vec::new();
    inferno::flamegraph::from_lines(&mut Default::default(), folded.text().lines(), &mut svg)
        .unwrap();
    let svg = String::from_utf8(svg).unwrap();
    for title in
        ["main (1,100 samples", "work (100 samples", "a:b_1 (20 samples", "fetch (40 samples"]
    {
        assert!(svg.contains(&format!("<title>{title}")), "{title} in {}", folded.text());
    }
}

#[test]
fn csv_has_a_row_for_each_scope() {
    let csv = exported("csv");
    let lines: Vec<&str> = csv.text().lines().collect();
    assert_eq!(csv::Reader::from_reader(csv.text().as_bytes()).records().flatten().count(), 9);
    for row in [
        "101,1,main,main,main,a;b 1,app,src/main.rs,7,2,fold,2,1000,1020,20,20,20,0,0,,",
        "101,2,pool,work,main,work,app,src/main.rs,7,1,call,1,1400,1500,100,100,100,0,0,,\"{\"\"rows\"\":12}\"",
        "101,2,pool,fetch,,fetch,app,src/main.rs,7,1,call,1,1500,1800,40,40,300,0,0,9,",
        "101,2,pool,hang,,hang,app,src/main.rs,7,1,unfinished,0,1850,1900,,,,0,0,,",
    ] {
        // The log has no usage and no locks.
        let row = format!("{row},,,,,,,,0,,,");
        assert!(lines.contains(&row.as_str()), "{row} in {lines:#?}");
    }
}

#[test]
fn speedscope_gets_events_that_nest_and_fit_its_schema() {
    let outcome = exported("speedscope");
    let file = outcome.json();
    let events = |profile: usize| {
        let events = file["profiles"][profile]["events"].as_array().unwrap().iter().map(|event| {
            let name = &file["shared"]["frames"][event["frame"].as_u64().unwrap() as usize]["name"];
            let sign = if event["type"] == "O" { '+' } else { '-' };
            format!("{sign}{}@{}", &name.as_str().unwrap()[..1], event["at"])
        });
        events.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(events(0), "+m@0 +a@0 -a@20 +c@20 -c@40 +\"@100 -\"@200 +\"@600 -\"@700 -m@1000");
    assert_eq!(events(1), "+w@0 -w@100 +f@100 -f@130 +f@390 -f@400 +h@450 -h@500");

    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("node_modules/speedscope");
    if required("speedscope (npm ci in profiler-cli)", package.exists().then_some(())).is_some() {
        run(&mut consumer("speedscope.js"), outcome.text()).text();
    }
}

#[test]
fn perfetto_finds_threads_slices_arrows_and_counters() {
    let outcome = exported("perfetto");
    let events = outcome.json()["traceEvents"].as_array().unwrap().clone();
    assert_eq!(events.iter().filter(|event| event["ph"] == "X").count(), 7);

    let what = "PERFETTO_UI (the folder of Perfetto's engine_bundle.js)";
    let Some(folder) = required(what, std::env::var_os("PERFETTO_UI")) else { return };
    let queries = [
        "select group_concat(name) from stats where severity != 'info' and value > 0",
        "select group_concat(line) from (select t.name || ':' || s.name || ':' || depth || ':' || dur \
         as line from slice s join thread_track k on k.id = track_id join thread t using (utid) order by ts)",
        "select group_concat(line) from (select s.name || ':' || dur as line from slice s \
         join process_track k on k.id = track_id order by ts)",
        "select a.name || '>' || b.name from flow join slice a on a.id = slice_out join slice b on b.id = slice_in",
        "select name || '=' || value from counter join counter_track k on k.id = track_id",
    ];
    let answers = run(consumer("perfetto.js").arg(folder).args(queries), outcome.text());
    let slices = "main:main:0:1000,main:\"q\":1:100,pool:work:0:100,pool:fetch:0:30,\
                  main:\"q\":1:100,pool:fetch:0:10,pool:hang:0:50";
    let expected = ["", slices, "a;b 1:20,c:20,fetch:300", "main>work", "rows value=12.0"];
    assert_eq!(answers.text().lines().collect::<Vec<_>>(), expected);
}

#[test]
fn perfetto_gets_numbers_process_names_and_a_counter_for_each_thread() {
    let what = "PERFETTO_UI (the folder of Perfetto's engine_bundle.js)";
    let Some(folder) = required(what, std::env::var_os("PERFETTO_UI")) else { return };
    let mut log = Log::new(1);
    for (thread, rows) in [(1, 8), (2, 13), (2, 18)] {
        let work = call("work", 10 * rows, 10 * rows + 5).value("rows", Number::Int(rows.into()));
        log.thread(thread, "pool").root(work);
    }
    let queries = [
        "select max(extract_arg(arg_set_id, 'args.rows')) from slice",
        "select group_concat(name) from process where pid = 101",
        "select group_concat(line) from (select name || '=' || max(value) as line from counter \
         join counter_track k on k.id = track_id group by k.id order by name)",
    ];
    let trace = log.perfinfo(&["export", "--format=perfetto"]);
    let answers = run(consumer("perfetto.js").arg(folder).args(queries), trace.text());
    assert_eq!(answers.text(), "18\napp\nrows id: pool 1 value=8.0,rows id: pool 2 value=18.0\n");
}

#[test]
fn a_refused_input_leaves_the_output_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let args = ["export", "--format=csv", "-o", path.to_str().unwrap()];
    log().perfinfo(&args).text();
    piped(&args, "nothing").assert_refused("no scopes");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), exported("csv").text());
}

#[test]
fn runs_that_one_perf_info_cannot_tell_apart_get_a_warning() {
    let text_of = |process: u32, run: u64| {
        let mut log = Log::new(process);
        log.header.run = run;
        log.root(call("step", 0, 1000)).text()
    };
    let warnings = |second: String| {
        let exported = piped(&["export", "--format=perf-info"], text_of(1, 1) + &second);
        assert_eq!(piped(&["summary", "--json"], exported.text()).json()["scopes"][0]["count"], 2);
        exported.stderr
    };
    assert!(warnings(text_of(1, 2)).contains("several runs have the process id 101"));
    assert_eq!(warnings(text_of(2, 2)), "");
}
