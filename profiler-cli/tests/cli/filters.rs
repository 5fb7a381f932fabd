use crate::support::{Log, MS, call, piped};

fn log() -> Log {
    let mut log = Log::new(1);
    let poll = call("app::net::poll", 111 * MS, 112 * MS);
    log.thread(8, "pool-1").root(call("app::net::send", 110 * MS, 120 * MS).with([poll]));
    let read = call("read", 150 * MS, 160 * MS).category("io");
    log.thread(7, "main").root(call("main", 100 * MS, 200 * MS).with([read]));
    log
}

fn kept(filter: &str) -> String {
    let args = format!("summary --json --sort name {filter}");
    let summary = log().perfinfo(&args.split(' ').collect::<Vec<_>>()).json();
    let names = summary["scopes"].as_array().unwrap().iter().map(|row| row["name"].as_str());
    names.flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn times_count_from_the_earliest_scope_even_if_it_is_written_last() {
    assert_eq!(kept("--to 5ms"), "main");
    assert_eq!(kept("--from 15ms --to 0.03"), "main app::net::send");
    assert_eq!(kept("--from 30ms"), "main read");
    log().perfinfo(&["summary", "--from", "1s"]).assert_refused("no scope passes the filters");
    log().perfinfo(&["summary", "--from=2", "--to=1"]).assert_refused("later than --to");
}

#[test]
fn threads_go_by_id_or_name() {
    assert_eq!(kept("--thread 7"), "main read");
    assert_eq!(kept("--thread pool-*"), "app::net::poll app::net::send");
    log().perfinfo(&["summary", "--thread", "pool"]).assert_refused("include main, pool-1");
}

#[test]
fn only_takes_categories_and_modules_and_leaves_times_and_paths_alone() {
    assert_eq!(kept("--only io,app::net,-app::net::poll"), "app::net::send read");
    assert_eq!(kept("--only -app::net"), "main read");
    assert_eq!(kept("--only -app::net,app::net::poll"), "app::net::poll");
    assert_eq!(kept("--only app::net::"), "app::net::poll app::net::send");
    log().perfinfo(&["summary", "--only", "send"]).assert_refused("paths from their start");
    let rows = &log().perfinfo(&["tree", "--json", "--only", "io"]).json()["scopes"];
    assert_eq!([&rows[0]["count"], &rows[1]["depth"], &rows[1]["self_ns"]], [0, 2, 10 * MS]);
}

#[test]
fn only_takes_names_as_they_are_shown_and_names_an_idle_item() {
    assert_eq!(kept("--only -net::poll,-main"), "app::net::send read");
    let outcome =
        log().perfinfo(&["check", "--budget=net::send:count>0", "--only=net::send,-nope"]);
    assert_eq!((outcome.status, outcome.stderr.matches("--only -nope matches no").count()), (0, 1));
}

#[test]
fn without_start_times_only_what_needs_them_is_refused() {
    let old = ["Frame : A", "2,b,4", "1,a,10"]
        .map(|line| format!("I1030 16:22:31.753248 7 frame.cc:53] {line}\n"))
        .concat();
    assert_eq!(piped(&["export", "--format=folded"], &old).text(), "a 6\na;b 4\n");
    assert!(piped(&["export", "--format=csv"], &old).text().contains(",call,1,,,10,6,"));
    for args in [
        ["summary", "--from=1"],
        ["export", "--format=perfetto"],
        ["export", "--format=speedscope"],
    ] {
        piped(&args, &old).assert_refused("needs start times");
    }
}
