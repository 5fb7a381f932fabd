//! `PROFILER_MAX_CHILDREN`, against a clock that the program sets by hand.

use profiler_log::{Kind, Node};
use profiler_tests::{Log, Scenario};

use super::{both_ways, clocks, complete_log, numbers};

/// The count, the sum, the minimum and the maximum of `times`.
fn summary(times: impl Iterator<Item = u64> + Clone) -> [u64; 4] {
    let all = || times.clone();
    [all().count() as u64, all().sum(), all().min().unwrap(), all().max().unwrap()]
}

/// The same figures for the self times of `name` in the log.
fn self_summary(log: &Log, name: &str) -> [u64; 4] {
    let ended = || log.named(name).filter(|node| node.calls() > 0);
    let least = |node: &Node| node.fold().map_or(node.self_ns, |fold| fold.self_min_ns);
    let most = |node: &Node| node.fold().map_or(node.self_ns, |fold| fold.self_max_ns);
    let (count, sum) = (log.counts(name).ended(), log.totals(name).self_ns);
    [count, sum, ended().map(least).min().unwrap(), ended().map(most).max().unwrap()]
}

#[test]
fn folded_calls_keep_exact_statistics_and_long_ones_are_written() {
    // Beyond the limit, two children take over 1 ms: one by itself, one through its descendants.
    for (settings, written) in [
        (&[][..], 1000 + 2),
        (&["MAX_CHILDREN=10"], 10 + 2),
        (&["MAX_CHILDREN=many=7"], 7 + 2),
        (&["MAX_CHILDREN=0"], 3000),
    ] {
        let fold = || clocks().arg("fold").env("PROFILER_COUNTER", "0");
        for run in both_ways(fold, settings).map(Scenario::run) {
            let log = complete_log(&run);
            assert_eq!(log.counts("child").written, written, "{settings:?}");
            for name in ["parent", "child", "middle", "leaf"] {
                let calls = run.stdout.lines().filter_map(|it| it.strip_prefix(name)).map(numbers);
                let (totals, times) = (log.totals(name), &log.totals(name).times);
                let logged = [times.count(), totals.total_ns, times.min(), times.max()];
                assert_eq!(logged, summary(calls.clone().map(|call| call[0])), "{name}");
                assert_eq!(self_summary(&log, name), summary(calls.clone().map(|call| call[1])));

                let is_long = |ns: &u64| *ns > 1_000_000;
                let lines = log.named(name).filter(|node| node.kind == Kind::Call);
                let long = calls.map(|call| call[0]).filter(is_long);
                assert!(lines.map(Node::wall_ns).filter(is_long).eq(long), "{name}");
            }
        }
    }
}
