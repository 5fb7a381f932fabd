//! Values keep their bits, their order and their scope.

use profiler_log::Number;
use profiler_tests::Log;

use crate::support::*;

/// The values called `name`, in the log's order.
pub(crate) fn numbers(log: &Log, name: &str) -> Vec<Number> {
    let values = log.frames.iter().flat_map(|frame| &frame.values);
    values
        .filter(|value| log.name(value.site) == name)
        .filter_map(|value| value.datum.number())
        .collect()
}

/// Each value's name after the path of its scope.
fn places(log: &Log) -> Vec<String> {
    let in_frame = |frame: &profiler_log::Frame| -> Vec<String> {
        let paths = node_paths(log, frame);
        let path = |node: Option<u32>| node.map_or("", |node| &paths[node as usize]);
        frame.values.iter().map(|it| format!("{}: {}", path(it.node), log.name(it.site))).collect()
    };
    log.frames.iter().flat_map(in_frame).collect()
}

#[test]
fn values_keep_their_exact_bits() {
    let special = [0.0, -0.0, 0.1, f64::MAX, f64::MIN_POSITIVE, f64::NEG_INFINITY, f64::NAN];
    let odd = [1, 1 << 32, 0x7f80_0000 << 32, 0x7ff0_0000_0000_0001, 0x7f80_0001 << 32, u64::MAX];
    let scattered = (1..200u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits: Vec<u64> =
        special.map(f64::to_bits).into_iter().chain(odd).chain(scattered).collect();
    let run = program("numbers").args(bits.iter().map(u64::to_string)).run();
    let log = run.succeeded_quietly().log();

    assert_eq!(numbers(&log, "f64"), Vec::from_iter(bits.iter().map(|&bits| Number::F64(bits))));
    let halves = bits.iter().map(|bits| Number::F32((bits >> 32) as u32));
    assert_eq!(numbers(&log, "f32"), Vec::from_iter(halves));
    let integers = [-128, u64::MAX.into(), i128::MIN].map(Number::Int);
    assert_eq!(numbers(&log, "integer"), [&integers[..], &[Number::Huge(u128::MAX)]].concat());
    assert_eq!(numbers(&log, "outside"), [Number::Bool(true)]);
    assert_eq!(numbers(&log, "trips"), [0, 3, 7, 1].map(Number::Int));
    let places = places(&log);
    assert_eq!(places[0], ": outside");
    assert!(places[1..].iter().all(|place| place.starts_with("scope: ")));
}

#[test]
fn values_are_not_folded_away_with_their_scopes() {
    let log =
        program("many_values").env("PROFILER_MAX_CHILDREN", "3").run().succeeded_quietly().log();
    assert!(log.counts("inner").folded > 5000);
    let values =
        log.frames.iter().flat_map(|frame| &frame.values).filter_map(|value| value.datum.number());
    assert!(values.eq((0..20_000).map(Number::Int)));
    assert!(places(&log).chunks(2).all(|two| two == ["root/outer: even", "root/outer/inner: odd"]));
}

#[test]
fn values_that_do_not_fit_are_counted() {
    let run = program("many_values").arg("lossy").env("PROFILER_BUFFER", "64K").run();
    let log = run.succeeded_quietly().log();
    assert!(log.gaps.dropped.values > 0);
    assert_eq!(places(&log).len() as u64 + log.gaps.dropped.values, printed::<u64>(&run, "values"));
}

#[test]
fn texts_of_every_type_reach_both_formats() {
    let long = format!("x{}…", "é".repeat(127));
    let expected = ["123", "", "owned", "wn", "boxed", "shared", "cow", "é", "7: [1, 2]"];
    let expected = [&expected[..], &[" a,b\n[Frame : 1] @$%", &long, &long]].concat();
    for format in ["text", "compact"] {
        let run = program("texts").env("PROFILER_FORMAT", format).run();
        let files = std::fs::read_dir(run.succeeded_quietly().log_folder()).unwrap();
        let files = files.map(|it| it.unwrap().path()).filter(|it| !it.is_symlink());
        let log = Log::read(&Vec::from_iter(files));
        let values = log.frames.iter().flat_map(|frame| &frame.values);
        assert_eq!(Vec::from_iter(values.filter_map(|value| value.datum.text())), expected);
        assert_eq!(numbers(&log, "inferred later"), [Number::Int(0)]);
        if let Some(read) = (format == "text").then(|| profiler_tests::aperf(&log.files)).flatten()
        {
            assert_eq!(read[0]["scope"].len(), 1);
        }
    }
}
