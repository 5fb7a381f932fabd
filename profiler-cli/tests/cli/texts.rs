//! A text value stays text in every output.

use profiler_log::{Datum, Number};
use serde_json::json;

use crate::support::{Log, call, named, perfinfo};

const AWKWARD: &str = "=</script><b>,\"\x1b[2J\n";

fn requests(urls: &[Datum]) -> Log {
    let mut log = Log::new(1);
    for (url, at) in urls.iter().zip((0..).step_by(100)) {
        log.root(call("handle", at, at + 10 + at / 100).value("url", url.clone()));
    }
    log
}

#[test]
fn texts_are_strings_in_data_and_harmless_on_screen() {
    let log = requests(&["123".into(), Number::Int(4).into(), AWKWARD.into()]);
    let values = &log.perfinfo(&["values", "--json"]).json()["values"];
    let url = named(values, "url");
    assert_eq!([&url["first"], &url["last"]], ["123", AWKWARD]);
    assert_eq!([&url["count"], &url["mean"]], [&json!(3), &json!(4.0)]);
    assert!(log.perfinfo(&["values", "--csv"]).text().contains("\"'=</script>"));
    let slowest = log.perfinfo(&["slowest", "handle"]);
    assert!(slowest.text().contains(r#"url = "=</script><b>,"\u{1b}[2J\n""#));
    let trace = log.perfinfo(&["export", "--format", "perfetto"]).json();
    let urls =
        trace["traceEvents"].as_array().unwrap().iter().filter_map(|it| it["args"].get("url"));
    assert_eq!(Vec::from_iter(urls), [&json!("123"), &json!(4), &json!(AWKWARD)]);
}

#[test]
fn a_second_text_in_one_call_is_an_instant_in_perfetto() {
    let mut log = Log::new(1);
    log.root(call("handle", 0, 9).value("url", "/a").value("url", "/b"));
    let trace = log.perfinfo(&["export", "--format", "perfetto"]).json();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(events.iter().any(|it| it["args"]["url"] == "/a"));
    assert!(events.iter().any(|it| it["ph"] == "i" && it["args"]["value"] == "/b"));
}

#[test]
fn a_text_differs_from_the_number_that_it_spells() {
    let folder = tempfile::tempdir().unwrap();
    let divergence = |last: [Datum; 2]| {
        let [old, new] = last.map(|last| requests(&["/a".into(), last]));
        let [old, new] =
            [(old, "old"), (new, "new")].map(|(log, to)| log.save(&folder.path().join(to)));
        perfinfo(&["diff", "--values", "--json"], &[&old, &new]).json()["divergence"].clone()
    };
    assert!(divergence(["7".into(), "7".into()]).is_null());
    assert_eq!(divergence(["7".into(), "8".into()])["occurrence"], 2);
    let found = divergence(["7".into(), Number::Int(7).into()]);
    assert_eq!([&found["old"]["value"], &found["new"]["value"]], [&json!("7"), &json!(7)]);
}
