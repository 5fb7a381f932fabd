//! The collector under PyPI's OpenCV, which was not built for it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use profiler_tests::{Run, Scenario, perfinfo, skip};

use crate::support::{COLLECTOR, built, rust_host};

const SCRIPT: &str = include_str!("programs/edges.py");

/// What Python prints for `code`. `None`, after a skip, if it lacks OpenCV.
fn ask_python(code: &str) -> Option<String> {
    let code = format!("import cv2, sys, sysconfig; print({code}, end='')");
    let output = Command::new("python3").args(["-c", &code]).output().ok();
    let output = output.filter(|output| output.status.success());
    if output.is_none() {
        skip("OpenCV (pip install opencv-python-headless)");
    }
    output.map(|output| String::from_utf8(output.stdout).unwrap())
}

/// Runs it, and checks the log's counts against the trace that OpenCV writes of the same run.
fn run_and_compare(scenario: Scenario, own_scopes: &[(&str, u64)]) -> Run {
    let traced = scenario.env("OPENCV_TRACE", "1").env("OPENCV_TRACE_DEPTH_OPENCV", "0");
    let run = traced.env(COLLECTOR, built("libprofiler_c.so")).run();
    let read =
        |file: &str| fs::read_to_string(run.succeeded_quietly().folder().join(file)).unwrap();
    let trace = read("OpenCVTrace.txt");
    let names: HashMap<&str, &str> = (trace.lines().filter_map(|line| line.strip_prefix("l,")))
        .map(|line| (line.split(',').next().unwrap(), line.splitn(4, '"').nth(3).unwrap()))
        .map(|(id, rest)| (id, rest.rsplit_once('"').unwrap().0))
        .collect();
    let mut expected: BTreeMap<&str, u64> = own_scopes.iter().copied().collect();
    for file in trace.lines().filter_map(|line| line.strip_prefix("#thread file: ")) {
        for end in read(file).lines().filter(|line| line.starts_with("e,")) {
            *expected.entry(names[end.split(',').nth(3).unwrap()]).or_default() += 1;
        }
    }
    let log = run.log();
    let mut counted: BTreeMap<&str, u64> = BTreeMap::new();
    log.nodes().for_each(|node| *counted.entry(log.name(node.site)).or_default() += node.calls());
    assert_eq!(counted, expected);
    assert!(expected.len() > 15 && expected.keys().any(|name| name.contains("cv::Canny(")));
    assert!(log.files.len() == 1 && log.gaps.is_complete(), "{:?}", log.gaps);
    run
}

#[test]
fn the_counts_are_those_of_opencvs_own_trace() {
    let Some(python) = ask_python("sys.executable") else { return };
    run_and_compare(Scenario::new(python).args(["-c", SCRIPT]), &[]);
}

#[test]
fn slowest_looks_into_opencv_from_the_rust_scope_that_called_it() {
    let library = "'/'.join(sysconfig.get_config_vars('LIBDIR', 'INSTSONAME'))";
    let Some(library) = ask_python(library) else { return };
    let (home, path) = (ask_python("sys.base_prefix"), ask_python("':'.join(sys.path[1:])"));
    let host = rust_host().env("PYTHONHOME", home.unwrap()).env("PYTHONPATH", path.unwrap());
    let run = run_and_compare(host.args([&library, SCRIPT]), &[("detect", 20)]);
    let Some(answer) = perfinfo(&run, &["slowest", "detect", "--top", "20"]) else { return };
    assert!(answer.contains("in detect > cv::Canny"), "{answer}");
}
