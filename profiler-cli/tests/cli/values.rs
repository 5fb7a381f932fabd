use profiler_log::Number;
use serde_json::json;

use crate::support::{Log, call, named};

#[test]
fn integers_stay_exact_and_nans_are_set_aside() {
    let (mut log, big) = (Log::new(1), i128::from(u64::MAX));
    for (at, int, float) in [(0, big - 1, 1.5), (1, big, f64::NAN), (2, big - 2, 2.5)] {
        let scope = call("a", at, at).value("id", Number::Int(int));
        log.root(scope.value("error", Number::F64(float.to_bits())));
    }
    let values = &log.perfinfo(&["values", "--json"]).json()["values"];
    let (id, error) = (named(values, "id"), named(values, "error"));
    assert_eq!([&id["min"], &id["max"], &id["first"]], [u64::MAX - 2, u64::MAX, u64::MAX - 1]);
    assert_eq!(id["sum"], (3 * big - 3).to_string());
    assert_eq!(
        [&error["count"], &error["nans"], &error["mean"]],
        [&json!(3), &json!(1), &json!(2.0)]
    );
    assert_eq!(log.perfinfo(&["values", "--csv", "-t", "id"]).text().lines().count(), 2);
    assert!(log.lose(0, 2).perfinfo(&["values"]).text().contains("2 values dropped"));
}
