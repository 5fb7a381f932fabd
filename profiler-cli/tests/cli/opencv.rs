use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{named, perfinfo, sample};

fn trace(folder: &Path, threads: &[&str]) -> PathBuf {
    let mut main = "#description: OpenCV trace file\n#version: 1.0\n\
        l,1,\"a.cpp\",5,\"void cv::blur(int, \"x\")\",0x1\n\
        l,2,\"a.cpp\",9,\"kernel\",0x20000\n"
        .to_owned();
    for (index, events) in threads.iter().enumerate() {
        main += &format!("#thread file: T-{index}.txt\n");
        fs::write(folder.join(format!("T-{index}.txt")), events).unwrap();
    }
    fs::write(folder.join("T.txt"), main).unwrap();
    folder.join("T.txt")
}

#[test]
fn workers_categories_and_open_regions_are_understood() {
    let folder = tempfile::tempdir().unwrap();
    let caller = "b,0,100,1,1\nb,0,110,2,2\ne,0,140,2,2,30,tOCL=30\ne,0,200,1,1,100,tOCL=5,new=1\n";
    let worker = "b,1,120,2,1,parentThread=0,parent=1\ne,1,180,2,1,60\nb,1,300,1,2\ne,1,399,1,2,9";
    let main = trace(folder.path(), &[caller, worker]);
    let summary = perfinfo(&["summary", "--json", "--by=path", "--share=OpenCL"], &[&main]).json();
    let [kernel, blur] = [0, 1].map(|row| &summary["scopes"][row]);
    assert_eq!([&kernel["count"], &kernel["threads"], &kernel["total_ns"]], [2, 2, 90]);
    assert_eq!(kernel["path"][0], "void cv::blur(int, \"x\")");
    assert_eq!([&blur["count"], &blur["self_ns"], &blur["share_ns"]], [1, 70, 35]);
    assert_eq!([&summary["unfinished"], &summary["skipped_lines"]], [1, 1]);

    let thread_file = folder.path().join("T-1.txt");
    perfinfo(&["summary"], &[&thread_file]).assert_refused("give the main file");
    fs::remove_file(thread_file).unwrap();
    perfinfo(&["summary"], &[&main]).assert_refused("T-1.txt cannot be read");
}

#[test]
fn skipped_regions_contradictions_and_nuls_make_a_trace_incomplete() {
    let nuls = "\0".repeat(3 << 20);
    for (rest, field, count) in [
        ("b,0,20,1,2\ne,0,30,1,2,10,skip=7\n", "dropped", 7),
        ("b,0,20,1,2\ne,0,30,1,2,999\n", "skipped_lines", 1),
        (&nuls, "skipped_lines", 1),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let main = trace(folder.path(), &[&format!("b,0,0,1,1\ne,0,10,1,1,10\n{rest}")]);
        let summary = perfinfo(&["summary", "--json"], &[&main]).json();
        assert_eq!([&summary[field], &summary["scopes"][0]["max_ns"]], [count, 10]);
        assert_eq!(summary["complete"], false);
    }
}

#[test]
fn a_long_root_is_read_in_slices() {
    let folder = tempfile::tempdir().unwrap();
    let step = |n| format!("b,0,{},2,{n}\ne,0,{},2,{n},3\n", 10 * n, 10 * n + 3);
    let steps: String = (2..60_002).map(step).collect();
    let main = trace(folder.path(), &[&format!("b,0,0,1,1\n{steps}e,0,700000,1,1,700000\n")]);
    let summary = perfinfo(&["summary", "--json", "--share=OpenCL"], &[&main]).json();
    let root = &summary["scopes"][0];
    assert_eq!([&root["count"], &root["self_ns"], &root["share_ns"]], [1, 520_000, 180_000]);
    assert_eq!(summary["complete"], true);
}

#[test]
fn the_sample_gives_its_own_durations() {
    let Some(folder) = sample("opencv") else { return };
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let main = read("OpenCVTrace.txt");
    let locations = main.lines().filter_map(|line| line.strip_prefix("l,"));
    let names: HashMap<&str, &str> =
        locations.map(|l| (l.split(',').next().unwrap(), l.split('"').nth(3).unwrap())).collect();
    let mut durations: HashMap<&str, Vec<u64>> = HashMap::new();
    let mut ipp_ns = 0;
    let events = read("OpenCVTrace-000.txt") + &read("OpenCVTrace-001.txt");
    for line in events.lines().filter(|line| line.starts_with("e,")) {
        let fields: Vec<&str> = line.split(',').collect();
        durations.entry(names[fields[3]]).or_default().push(fields[5].parse().unwrap());
        ipp_ns += line.split_once("tIPP=").map_or(0, |(_, ns)| ns.parse::<u64>().unwrap());
    }
    let summary = perfinfo(&["summary", "--json", "--share", "IPP"], &[&folder]).json();
    assert_eq!(summary["scopes"].as_array().unwrap().len(), durations.len());
    assert_eq!(summary["share"]["share_ns"], ipp_ns);
    for (name, times) in durations {
        let (row, count, sum) =
            (named(&summary["scopes"], name), times.len() as u64, times.iter().sum::<u64>());
        let (min, max) = (*times.iter().min().unwrap(), *times.iter().max().unwrap());
        let keys = ["count", "min_ns", "max_ns", "mean_ns", "total_ns"];
        assert_eq!(
            keys.map(|key| &row[key]),
            [count, min, max, (sum + count / 2) / count, sum],
            "{name}"
        );
    }
}
