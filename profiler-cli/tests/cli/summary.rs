use crate::support::{Log, call, named};

#[test]
fn self_time_is_the_total_less_the_children() {
    let mut log = Log::new(1);
    log.root(call("outer", 0, 100).with([call("inner", 10, 40)]));
    let summary = log.perfinfo(&["summary", "--json"]).json();
    assert_eq!(named(&summary["scopes"], "outer")["self_ns"], 70);
}
