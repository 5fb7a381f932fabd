//! What an ITT collector receives.

mod collectors;

use std::collections::{BTreeMap, BTreeSet};

use profiler_log::Kind;
use profiler_tests::Run;

use crate::support::*;
use collectors::{Calls, VARIABLE, collected, libraries};

fn under_intels_collector(name: &str) -> Option<(Run, String)> {
    let scenario = program(name).env(VARIABLE, &libraries()?.intels);
    let run =
        scenario.env("INTEL_LIBITTNOTIFY_LOG_DIR", ".").env("PROFILER_ITT_FRAME", "future").run();
    let mut files =
        run.succeeded_quietly().folder().read_dir().unwrap().map(|it| it.unwrap().path());
    let file = files.find(|file| file.extension().is_some_and(|it| it == "log")).unwrap();
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    assert!(text.lines().all(|line| line.starts_with("[INFO]")), "{text}");
    assert_eq!(run.stdout, "", "the collector prints its errors there");
    Some((run, text))
}

#[test]
fn intels_collector_gets_exactly_the_scopes_in_the_log() {
    let Some((run, text)) = under_intels_collector("untidy") else { return };
    let arguments = |function: &str| {
        let prefix = format!("[INFO] __itt_{function}(...) - function args: ");
        let lines = text.lines().filter_map(|line| line.strip_prefix(&prefix));
        tally(lines.map(|line| line.replace(" handle=", " name=")))
    };
    let log = run.log();
    let sites = || log.nodes().filter(|node| node.kind == Kind::Call).map(|node| node.site);
    let domain = |site| format!("domain={}", log.catalog.site(site).category);
    assert_eq!(sites().count(), 4 * 25 * 8 + 3);
    let tasks = sites().map(|site| format!("{} name={}", domain(site), log.name(site)));
    assert_eq!(arguments("task_begin"), tally(tasks));
    assert_eq!(arguments("task_end"), tally(sites().map(domain)));
}

#[test]
fn intels_collector_takes_frames_counters_pauses_and_odd_names() {
    let Some((_, text)) = under_intels_collector("signals") else { return };
    for (call, count) in [
        ("__itt_pause(", 1),
        ("__itt_resume(", 1),
        ("__itt_frame_begin_v3(...) - function args: domain=future", 2),
        ("__itt_frame_end_v3(...) - function args: domain=future", 2),
        ("counter_name=integer counter_value=4", 1),
    ] {
        assert_eq!(text.matches(call).count(), count, "{call} in {text}");
    }
    let (_, text) = under_intels_collector("odd_names").unwrap();
    assert_eq!(text.matches("__itt_task_begin").count(), 4);
}

#[test]
fn tasks_nest_on_named_threads_as_in_the_log() {
    let Some(scenario) = collected("untidy") else { return };
    let run = scenario.run();
    let (calls, log) = (Calls::of(&run), run.log());
    let (mut logged, mut forwarded) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for frame in &log.frames {
        for (node, path) in frame.nodes.iter().zip(node_paths(&log, frame)) {
            let task = (log.catalog.site(node.site).category.clone(), path);
            logged.entry(frame.thread.id).or_default().extend((node.calls() == 1).then_some(task));
        }
    }
    for task in calls.tasks() {
        assert_eq!((task.process, task.id, task.parent), (run.id, 0, 0));
        forwarded.entry(task.thread).or_default().push((task.domain, task.path));
    }
    assert_eq!((logged.len(), &logged), (5, &forwarded));

    let named =
        calls.0.iter().filter(|call| call.2[0] == "thread").map(|call| (call.1, &*call.2[1]));
    let threads = log.frames.iter().map(|frame| (frame.thread.id, &*frame.thread.name));
    assert_eq!(BTreeMap::from_iter(named), BTreeMap::from_iter(threads));
    let names = ["main", "worker 0", "worker 1", "worker 2", "worker 3"];
    assert_eq!(tally(calls.only(&["thread"])), tally(names.map(|name| format!("thread {name}"))));

    let strings = tally(calls.only(&["new string"]));
    assert!(strings.len() == 11 && strings.values().all(|&made| made == 1), "{strings:?}");
    assert_eq!(calls.only(&["new domain"]).len(), 11, "one for each site");
    assert_eq!(calls.only(&["id", "id end", "frame"]), [""; 0]);
}

#[test]
fn parent_ids_follow_nesting_and_cross_threads() {
    let Some(scenario) = collected("scoped") else { return };
    let calls = Calls::of(&scenario.env("PROFILER_ITT_PARENT", "1").run());
    let tasks = calls.tasks();
    let paths: BTreeMap<_, _> = tasks.iter().map(|task| (task.id, &*task.path)).collect();
    assert!(paths.len() == tasks.len() && !paths.contains_key(&0), "ids are unique");
    let parent = |id| if id == 0 { "" } else { paths[&id] };
    assert_eq!(
        Vec::from_iter(tasks.iter().map(|task| (&*task.path, parent(task.parent)))),
        [
            ("quarter", "part/half"),
            ("quarter", "part/half"),
            ("part/half", "part"),
            ("part", "main/job"),
            ("main/job", "main"),
            ("main", ""),
            ("late", "main/job"),
            ("orphan", ""),
            ("orphan", ""),
        ]
    );
    for event in ["id", "id end"] {
        let expected = paths.keys().map(|id| format!("{event} features {id}"));
        assert_eq!(tally(calls.only(&[event])), tally(expected));
    }
}

#[test]
fn no_task_names_an_id_that_is_destroyed_or_was_never_created() {
    let Some(scenario) = collected("late_children") else { return };
    let calls = Calls::of(&scenario.env("PROFILER_ITT_PARENT", "1").run());
    let mut alive = BTreeSet::new();
    for (_, _, call) in &calls.0 {
        match call[0].as_str() {
            "id" => assert!(alive.insert(&call[2])),
            "id end" => assert!(alive.remove(&call[2])),
            "begin" => assert!(call[4] == "0" || alive.contains(&call[4]), "{call:?}"),
            _ => {}
        }
    }
    assert!(alive.is_empty(), "{alive:?}");
    let tasks = calls.tasks();
    let parent = |name: &str| {
        let child = tasks.iter().find(|task| task.path.ends_with(name)).unwrap();
        tasks.iter().find(|task| task.id == child.parent).map(|task| &*task.path)
    };
    assert_eq!(parent("of the oldest"), None);
    assert_eq!(parent("of the newest"), Some("root/job"));
    assert_eq!(parent("of the root"), Some("root"));
    assert_eq!(parent("inside an unseen one"), Some("root"));
    assert_eq!(parent("of an unseen one"), None);
}

#[test]
fn a_collector_without_v3_counters_gets_typed_ones() {
    let Some(scenario) = collected("signals") else { return };
    let v3 = Calls::of(&scenario.run());
    let typed = Calls::of(&collected("signals").unwrap().env("COLLECTOR_TYPED", "1").run());
    assert_eq!(typed.only(&["counter"]), v3.only(&["counter"]));
    assert_eq!(typed.only(&["new typed counter"]).len(), 3);
}

#[test]
fn pauses_values_and_polls_arrive_in_order() {
    let Some(scenario) = collected("signals") else { return };
    let calls = Calls::of(&scenario.run());
    assert_eq!(
        calls.only(&["pause", "resume", "counter", "begin"]),
        [
            "pause",
            "begin features warm-up",
            "resume",
            "counter features integer -3",
            "counter features integer 4",
            "counter io float 0.500000",
            "counter features bool 1",
            "begin features future",
            "begin features future",
            "begin features inside",
            "begin features cancelled",
        ]
    );
    assert_eq!(calls.paths(), ["warm-up", "future", "future/inside", "future", "cancelled"]);
    assert_eq!(calls.only(&["new counter"]).len(), 3);
}

#[test]
fn on_tokio_each_poll_is_a_task_on_its_own_thread() {
    let Some(scenario) = collected("service") else { return };
    let run = scenario.run();
    let (calls, log) = (Calls::of(&run), run.log());
    let polls = log.frames.iter().flat_map(|frame| {
        let nodes = frame.nodes.iter().zip(node_paths(&log, frame));
        let ran = nodes
            .filter(|(node, _)| matches!(node.kind, Kind::Call | Kind::Poll) && !node.cancelled);
        ran.map(|(_, path)| format!("{} {path}", frame.thread.id))
    });
    let tasks = calls.tasks().into_iter().map(|task| format!("{} {}", task.thread, task.path));
    assert_eq!(tally(tasks), tally(polls));
}

#[test]
fn frames_neither_nest_nor_overlap() {
    for name in ["tick", "frames::tick", "features::itt::frames::tick"] {
        let Some(scenario) = collected("frames") else { return };
        let calls = Calls::of(&scenario.env("PROFILER_ITT_FRAME", name).run());
        let pair =
            ["frame", "frame end"].map(|event| format!("{event} features::itt::frames::tick"));
        assert_eq!(calls.only(&["frame", "frame end"]), [pair.clone(), pair].concat());
        assert_eq!(calls.tasks().len(), 9);
    }
}

#[test]
fn a_domain_gets_only_the_tasks_that_began_while_it_was_on() {
    let Some(scenario) = collected("domains") else { return };
    let run = scenario.run();
    let calls = Calls::of(&run);
    assert_eq!(calls.paths(), ["outer/other domain", "outer/seen", "outer/seen again", "outer"]);
    assert_eq!(calls.only(&["counter"]), [""; 0]);
    assert_eq!(run.log().all_counts().written, 5);
}

#[test]
fn a_collector_may_offer_its_functions_only_later() {
    let Some(scenario) = collected("attached_later") else { return };
    let calls = Calls::of(&scenario.env("COLLECTOR_WAITS", "1").run());
    assert_eq!(calls.paths(), ["attached"]);
    let made = calls.only(&["thread", "new domain", "new string", "new counter"]);
    assert_eq!(made, ["thread main", "new domain features", "new string attached"]);
}

#[test]
fn variables_turn_parts_off() {
    let Some(scenario) = collected("signals") else { return };
    let run = scenario.env("PROFILER_ITT", "0").run();
    assert!(!run.succeeded_quietly().folder().join("collector.log").exists(), "it is not loaded");
    assert_eq!(run.log().counts("future").written, 1);

    let with = |variable, value| collected("layers").unwrap().env(variable, value).run();
    let calls = Calls::of(&with("PROFILER_ITT_THREAD_NAMES", "0"));
    assert_eq!((calls.only(&["thread"]).len(), calls.tasks().len()), (0, 7));

    let run = with("PROFILER_LOG", "0");
    assert_eq!((Calls::of(&run).tasks().len(), run.log_folder().exists()), (7, false));

    for (variable, value) in [("PROFILER_ONLY", "io"), ("PROFILER_DEPTH", "2")] {
        let run = with(variable, value);
        assert_eq!(
            (Calls::of(&run).paths(), run.log().all_counts().written),
            (paths(&run.log()), 3)
        );
    }
}

#[test]
fn a_collector_that_does_not_load_gets_one_warning() {
    let Some(libraries) = libraries() else { return };
    for (path, cause) in [
        ("/no/such/collector.so", "does not exist"),
        (
            concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"),
            "cannot be loaded as a shared library",
        ),
        (libraries.unrelated.to_str().unwrap(), "is not an ITT collector"),
    ] {
        for name in ["signals", "forks"] {
            let run = program(name).env(VARIABLE, path).run();
            let warning = format!("profiler: {VARIABLE}={path:?} {cause}; VTune gets no tasks\n");
            assert_eq!(run.succeeded().stderr, warning);
            assert!(run.log().all_counts().written > 0);
        }
    }
    program("signals").env(VARIABLE, "").run().succeeded_quietly();
}

#[test]
fn odd_names_are_harmless() {
    let Some(scenario) = collected("odd_names") else { return };
    let calls = Calls::of(&scenario.run());
    let tasks = calls.tasks();
    let [constant, dynamic] = ["x".repeat((64 << 10) - 3) + "…", "字".repeat(340) + "…"];
    assert_eq!(tasks[0].path, ["a\\0b", "", &constant, &dynamic].join("/"));
    assert_eq!(tasks[3].domain, "c\\0d");
    assert_eq!(calls.only(&["counter"]), ["counter features e\\0f 1"]);
}

#[test]
fn a_forked_child_forwards_only_its_own_scopes() {
    let Some(scenario) = collected("forks") else { return };
    let run = scenario.env("COLLECTOR_SLOW", "1").env("PROFILER_ITT_FRAME", "frame").run();
    let calls = Calls::of(&run);
    let in_children = calls.tasks().into_iter().filter(|task| task.process != run.id);
    assert_eq!(
        Vec::from_iter(in_children.map(|task| task.path)),
        ["frame/in child", "frame"].repeat(5)
    );
    assert_eq!(calls.only(&["frame", "frame end"]).len(), 2 * (10 + 5));
}

#[test]
fn threads_that_record_at_exit_stay_out_of_the_released_collector() {
    let _cpus = reserve_cpus();
    for _ in 0..5 {
        let Some(scenario) = collected("busy_at_exit") else { return };
        let calls = Calls::of(&scenario.env("COLLECTOR_SLOW", "1").run());
        assert!(calls.only(&["begin"]).len() >= 4);
        under_intels_collector("busy_at_exit");
    }
}
