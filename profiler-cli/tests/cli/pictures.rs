//! `cost` and `timeline`.

use profiler_log::Kind;

use crate::support::{Log, MS, call, command, fold, perfinfo, piped, run, sample};

pub(crate) const AWKWARD: &str =
    "</script><!-- <img src=//example.invalid> & \"q\" \x1b[2J点\u{ffff}";

pub(crate) const UNTIMED: &str = "\
I1030 16:22:31.753248 7 frame.cc:51] Frame : Plan
I1030 16:22:31.753249 7 frame.cc:53] 1,Proc,2000000
I1030 16:22:31.753250 7 frame.cc:51] Frame : Plan
I1030 16:22:31.753251 7 frame.cc:53] 1,Proc,2000000
I1030 16:22:31.753252 7 frame.cc:51] Frame : Plan
I1030 16:22:31.753253 7 frame.cc:53] 1,Proc,8000000
";

/// Frames of 2 ms every 10 ms, of which number `slow` takes 9 ms.
fn steady(frames: u64, slow: u64) -> Log {
    let mut log = Log::new(1);
    for frame in 0..frames {
        // Beyond 2^53, as on a machine that has been up for months.
        let start = (1 << 60) + frame * 10 * MS;
        let end = start + if frame == slow { 9 * MS } else { 2 * MS };
        log.root(call("app::detect", start, end).with([call("ground", start + MS, end)]));
    }
    log
}

/// The texts of an SVG document, after checking that it is well-formed.
#[track_caller]
fn texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or_default().to_owned()).collect()
}

/// The words of the line that starts with, or has as its second word, `label`.
#[track_caller]
fn row(text: &str, label: &str) -> String {
    let found = text.lines().find(|line| line.split(' ').take(2).any(|word| word == label));
    let found = found.unwrap_or_else(|| panic!("no `{label}` in\n{text}"));
    found.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn aperfs_arguments_give_aperfs_figures() {
    let Some(log) = sample("apollo.perf.INFO") else { return };
    let file = format!("--file={}", log.display());
    let all = perfinfo(&["cost", &file], &[]);
    assert!(row(all.text(), "PointCloudGroundDetect").contains(" 2 9.83 ms "));
    assert!(row(all.text(), "PointCloudPreprocess").contains(" 1 4.08 ms "));
    for flag in ["-t", "--task_name"] {
        let one = perfinfo(&["cost", flag, "LidarDetection", "-f"], &[&log]);
        assert!(row(one.text(), "LidarDetection").contains(" 2 51.9 ms 212 µs "));
        assert!(!one.text().contains("LidarTracking"));
    }
    let lanes = texts(perfinfo(&["timeline", &file, "-o", "-"], &[]).text());
    assert_eq!(lanes.iter().filter(|text| text.starts_with("Lidar")).count(), 3);
}

#[test]
fn any_scope_gets_its_mean_deviation_and_p99() {
    let outcome = steady(4, 2).perfinfo(&["cost", "-t", "ground", "-o", "-"]);
    let texts = texts(outcome.text());
    for wanted in
        ["mean 2.75 ms", "deviation 3.50 ms", "p99 8.00 ms", "8.00 ms at 21.00 ms", "8 ms"]
    {
        assert!(texts.iter().any(|text| text == wanted), "no `{wanted}` in {texts:?}");
    }
    assert!(steady(4, 2).perfinfo(&["cost", "-t", "app.detect"]).text().contains("mean 3.75 ms"));
    steady(4, 2).perfinfo(&["cost", "-t", "grund"]).assert_refused("ground");
}

#[test]
fn thinning_keeps_the_spike_says_so_and_a_window_undoes_it() {
    let log = steady(20_000, 12_345);
    let cost = log.perfinfo(&["cost", "-o", "-"]);
    assert!(cost.text().len() < 50_000);
    assert!(cost.text().contains("9.00 ms at 123.5 s") && cost.text().contains("Thinned"));
    let timeline = log.perfinfo(&["timeline", "--by", "thread", "-o", "-"]);
    assert!(timeline.text().contains("ground: 8.00 ms at 123.5 s"));
    assert!(timeline.text().contains("Thinned: 39,998 short scopes"));

    let near = log.perfinfo(&["timeline", "--from", "123.4s", "--to", "123.495s", "-o", "-"]);
    assert_eq!(near.text().matches("<title>app::detect").count(), 10);
    assert!(!near.text().contains("Thinned"));
}

#[test]
fn what_main_calls_stands_in_for_main() {
    let steps = |from: u64| (from..from + 5).map(|n| call("step", n * 10 * MS, n * 10 * MS + MS));
    let mut whole = Log::new(1);
    whole.root(call("main", 0, 60 * MS).with([call("run", 0, 59 * MS).with(steps(0))]));
    let mut sliced = Log::new(1);
    sliced.root(call("main", 0, 50 * MS).kind(Kind::Open).with(steps(0)));
    sliced.root(call("main", 0, 100 * MS).edit(|node| node.resumed = true).with(steps(5)));
    for (log, calls) in [(&whole, 5), (&sliced, 10)] {
        let cost = log.perfinfo(&["cost"]);
        assert!(row(cost.text(), "step").starts_with(&format!("● step {calls} 1.00 ms")));
        assert!(cost.text().contains("The chart shows what main"));
    }
    let timeline = sliced.perfinfo(&["timeline", "-o", "-"]);
    assert_eq!(timeline.text().matches("<title>main").count(), 1);
    assert!(timeline.text().contains("main: 100 ms"));
}

#[test]
fn a_scope_that_only_waits_for_threads_gives_way() {
    let ticks = || Vec::from_iter((1..9).map(|n| call("work", n * 10 * MS, n * 10 * MS + MS)));
    let one_job = || vec![call("work", 2 * MS, 95 * MS)];
    let main = || call("main", 0, 100 * MS);
    let joining = || main().with([call("spawn", 0, MS), call("join", 20 * MS, 99 * MS)]);
    for (main, work) in
        [(main(), ticks()), (main(), one_job()), (joining(), ticks()), (joining(), one_job())]
    {
        let mut log = Log::new(1);
        log.root(main).thread(2, "worker");
        for root in work {
            log.root(root);
        }
        let legend = texts(log.perfinfo(&["cost", "-o", "-"]).text());
        let has_line = |name: &str| legend.iter().any(|text| text == name);
        assert!(has_line("work") && !has_line("main") && !has_line("join"), "{legend:?}");
        assert!(legend.iter().any(|text| text.starts_with("The chart") && text.contains("main")));
        assert!(log.perfinfo(&["timeline", "-o", "-"]).text().contains("main: 100 ms"));
        assert!(
            row(log.perfinfo(&["cost", "--thread", "main"]).text(), "main").contains(" 1 100 ms")
        );
    }
}

#[test]
fn a_slow_call_does_not_give_way_when_the_window_closes_in_on_it() {
    let mut log = steady(20, 10);
    log.thread(2, "clock");
    for start in (0..200).map(|n| (1 << 60) + n * MS) {
        log.root(call("tick", start, start + 1000));
    }
    let near = log.perfinfo(&["cost", "--from", "99ms", "--to", "109.5ms"]);
    assert!(row(near.text(), "app::detect").contains(" 1 9.00 ms"));
}

#[test]
fn the_worst_spike_is_slow_for_its_own_path() {
    // The 5 ms jobs of `render` are ordinary, and so many that they crowd out the quick path's spike.
    let mut log = Log::new(1);
    for n in 0..6000 {
        let (caller, ns) = match n {
            3001 => ("parse", MS),
            _ if n % 3 == 0 => ("render", 5 * MS),
            _ => ("parse", 10_000),
        };
        log.root(call("job", n * 10 * MS, n * 10 * MS + ns).under(0, &[caller]));
    }
    let cost = log.perfinfo(&["cost"]);
    assert!(cost.text().contains("Worst spike: job, 1.00 ms at 30.01 s"), "{}", cost.text());
    assert!(
        row(cost.text(), "job").contains(" ~10.0 µs ~5.") && cost.text().contains("~ approximate")
    );
    assert!(!log.perfinfo(&["cost", "--to", "10s"]).text().contains("Worst spike"));

    let many_names = crate::report::busy_run().perfinfo(&["cost", "--to", "500ms"]);
    assert!(many_names.text().contains("Worst spike: stage2, 900 µs"), "{}", many_names.text());

    let Some(opencv) = sample("opencv") else { return };
    let cost = perfinfo(&["cost"], &[&opencv]);
    assert!(cost.text().contains("Worst spike: cv::cvtColor, 844 µs"), "{}", cost.text());
}

#[test]
fn folds_polls_unfinished_scopes_and_losses_look_like_what_they_are() {
    let mut log = Log::new(1);
    log.root(call("fetch", 0, MS).poll_of(1));
    log.root(call("fetch", 0, 20 * MS).future(1, 2, 3 * MS, 2 * MS));
    log.root(fold("tick", 30 * MS, &[1000, 2000, 6000]));
    log.root(call("hang", 40 * MS, 50 * MS).kind(Kind::Unfinished)).lose(7, 0);
    let timeline = log.perfinfo(&["timeline", "--by", "thread", "-o", "-"]);
    for wanted in [
        "fetch: 1.00 ms, poll at 0.00 ms",
        "fetch: 2.00 ms, poll at 18.00 ms",
        "tick: ×3 9.00 µs",
        "hang: ≥ 10.0 ms, unfinished",
        "7 scopes dropped",
    ] {
        assert!(timeline.text().contains(wanted), "no `{wanted}` in {}", timeline.text());
    }
    let cost = log.perfinfo(&["cost"]);
    assert!(row(cost.text(), "fetch").contains(" 1 3.00 ms"));
    assert!(row(cost.text(), "tick").contains(" 3 3.00 µs"));
    assert!(cost.text().contains("7 scopes dropped") && cost.text().contains("1 scope unfinished"));
    log.perfinfo(&["cost", "-t", "hang"]).assert_refused("no call of `hang` has ended");
}

/// As with `PROFILER_KEEP`: the folds of two names, and one written call, share a stretch.
pub(crate) fn overlapping_folds() -> Log {
    let spread = |name, start, ns| fold(name, start, &[ns; 50]).edit(|node| node.end_ns = 100 * MS);
    let children = [spread("heavy", 0, MS), spread("light", 1, 10), call("one", 40 * MS, 60 * MS)];
    let mut log = Log::new(1);
    log.root(call("step", 0, 100 * MS).with(children));
    log
}

#[test]
fn of_folds_that_share_a_stretch_the_one_with_most_time_is_on_top() {
    let drawn = overlapping_folds().perfinfo(&["timeline", "--by", "thread"]);
    let drawn = drawn.text();
    assert!(drawn.contains("┄heavy") && drawn.contains("[one") && !drawn.contains("┄light"));
    let svg = overlapping_folds().perfinfo(&["timeline", "--by", "thread", "-o", "-"]);
    let places = ["light:", "heavy:", "one:"].map(|tip| svg.text().find(tip).unwrap());
    assert!(places.is_sorted(), "{places:?}");
}

#[test]
fn a_log_without_start_times_is_plotted_by_call_number() {
    let cost = piped(&["cost"], UNTIMED);
    assert!(cost.text().contains("Call number") && cost.text().contains("8.00 ms at call 3"));
    piped(&["timeline"], UNTIMED).assert_refused("needs start times");
}

#[test]
fn an_apollo_frame_costs_the_sum_of_its_roots() {
    let log = "I1030 16:22:31.753248 7 frame.cc:51] Frame : Plan\n\
               I1030 16:22:31.753249 7 frame.cc:53] 1,load,200,1000,1200\n\
               I1030 16:22:31.753250 7 frame.cc:53] 1,solve,300,1500,1800\n";
    assert!(row(piped(&["cost"], log).text(), "Plan").contains(" 1 500 ns"));
}

#[test]
fn names_stay_text_and_lines_fit_the_terminal() {
    let mut log = Log::new(1);
    log.thread(5, AWKWARD).root(call(AWKWARD, 0, 900).with([call(&"点".repeat(300), 0, 800)]));
    log.root(call("empty", 900, 900));
    for args in
        [&["cost"][..], &["cost", "-t", AWKWARD], &["timeline"], &["timeline", "--by", "thread"]]
    {
        let svg = log.perfinfo(&[args, &["-o", "-"]].concat());
        assert!(texts(svg.text()).iter().any(|text| text.starts_with("</script><!--")), "{args:?}");
        for columns in [40, 80] {
            let drawn = run(command(args).arg("-").env("COLUMNS", columns.to_string()), log.text());
            assert!(!drawn.text().contains('\x1b'));
            let fits = |line| console::measure_text_width(line) <= columns;
            assert!(drawn.text().lines().all(fits), "{}", drawn.text());
        }
    }
}

#[test]
fn many_names_threads_and_levels_give_a_small_picture_with_the_spike() {
    let mut log = Log::new(1);
    for n in 0..3000 {
        let end = n * MS + if n == 1234 { 900_000 } else { 1000 };
        log.thread(n + 1, "pool").root(call(&format!("job{n}"), n * MS, end));
    }
    log.root((1..50).fold(call("deep", 0, 5000), |inner, _| call("deep", 0, 5000).with([inner])));
    for args in [&["cost"][..], &["timeline"], &["timeline", "--by", "thread"]] {
        let svg = log.perfinfo(&[args, &["-o", "-"]].concat());
        assert!(
            svg.text().contains("job1234: 900 µs") && texts(svg.text()).len() < 200,
            "{args:?}"
        );
    }
}

#[test]
fn pictures_name_each_filter() {
    let log = steady(20, 3);
    for filters in [
        "--from 0.015s --to 0.1s --thread main,pool-* --only app,-ground",
        "--to 0.15s --last 0.05s",
    ] {
        for command in ["cost", "timeline"] {
            let args = Vec::from_iter([command, "-o", "-"].into_iter().chain(filters.split(' ')));
            let drawn = texts(log.perfinfo(&args).text()).join(" ");
            assert!(drawn.contains(&format!("filtered by {filters} ")), "{drawn}");
        }
    }
    assert!(!log.perfinfo(&["cost"]).text().contains("filtered"));

    let apollo = "I1030 16:22:31.753248 7 frame.cc:51] Frame : Plan\n\
                  I1030 16:22:31.753249 7 frame.cc:53] 1,load,200,1000,1200\n";
    let drawn = piped(&["cost", "--from", "16:20", "--to", "16:22:40.5"], apollo);
    assert!(drawn.text().contains("--from 16:20:00 --to 16:22:40.5"), "{}", drawn.text());
}

#[test]
fn a_picture_is_not_written_under_another_formats_name() {
    steady(1, 0).perfinfo(&["cost", "-o", "cost.png"]).assert_refused("SVG");
}

/// As with `PROFILER_KEEP=slow`: ten seconds of folded ticks of 20 to 36 µs, with these stalls.
pub(crate) fn mostly_folded(stalls: &[u64]) -> Log {
    let mut log = Log::new(1);
    for second in 0..10 {
        let longest = if second == 2 { 36_000 } else { 22_000 };
        let times = Vec::from_iter([longest].into_iter().chain([20_000; 999]));
        let ticks = fold("tick", second * 1000 * MS, &times);
        log.root(ticks.edit(|node| node.end_ns = node.start_ns + 999 * MS));
        let start = (second * 1000 + 900) * MS;
        stalls.contains(&second).then(|| log.root(call("tick", start, start + 5 * MS)));
    }
    log
}

#[test]
fn folded_calls_are_a_band_and_no_line_leads_to_a_stall() {
    let log = mostly_folded(&[4, 7]);
    let svg = log.perfinfo(&["cost", "-o", "-"]);
    let document = roxmltree::Document::parse(svg.text()).unwrap();
    let of_class =
        |class| document.descendants().filter(move |it| it.attribute("class") == Some(class));
    assert_eq!(of_class("folded").count(), 10);
    assert!(of_class("trace").all(|it| !it.attribute("d").unwrap().contains('L')));
    let drawn = log.perfinfo(&["cost"]);
    assert!(drawn.text().contains(&"░".repeat(60)), "{}", drawn.text());
}

/// Two names of 400 letters that differ in the middle. The second takes longer.
pub(crate) fn twins() -> Log {
    let mut log = Log::new(1);
    for n in 0..10 {
        for (side, start, took) in [("left", n * 10 * MS, MS), ("right", (n * 10 + 2) * MS, 3 * MS)]
        {
            let name = format!("{} {side} {}", "long ".repeat(40), "name ".repeat(40));
            log.root(
                call(&name, start, start + took).value("item", profiler_log::Number::Int(n.into())),
            );
        }
    }
    log
}

#[test]
fn long_names_that_differ_in_the_middle_can_be_told_apart() {
    for args in [&["cost"][..], &["timeline"], &["timeline", "--by=thread"]] {
        let svg = texts(twins().perfinfo(&[args, &["-o-"]].concat()).text()).join("\n");
        for drawn in [&svg, twins().perfinfo(args).text()] {
            assert!(drawn.contains("left") && drawn.contains("right"), "{args:?}: {drawn}");
        }
    }
}
