//! What released versions have stored must open, whole, for ever.
//!
//! Each folder of `data/released` is a run that aborted: its log, its flight recorder and the
//! pointer to that. The file beside it is what the release itself made of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{command, named, run};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/released").join(name)
}

pub(crate) fn unpack(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for packed in fs::read_dir(fixture(name)).unwrap().map(|entry| entry.unwrap().path()) {
        let mut file = File::create(folder.path().join(packed.file_stem().unwrap())).unwrap();
        std::io::copy(&mut GzDecoder::new(File::open(packed).unwrap()), &mut file).unwrap();
    }
    folder
}

#[test]
fn a_dead_run_reads_as_it_did_before_and_after_its_recovery() {
    for (name, settings_changes) in [
        ("recorder-1-text", 0),
        ("recorder-2-text", 0),
        ("recorder-2-compact", 0),
        ("recorder-3-compact", 0),
        ("recorder-3-budget", 2),
    ] {
        let folder = unpack(name);
        let perfinfo = |args: &[&str]| {
            run(command(args).arg(folder.path()).env("PROFILER_RECORDER_DIR", folder.path()), "")
        };
        let expected = fs::read(fixture(name).with_extension("json")).unwrap();
        let expected: Vec<Value> = serde_json::from_slice(&expected).unwrap();
        let assert_whole = || {
            let summary = perfinfo(&["summary", "--json"]).json();
            assert_eq!(summary["scopes"].as_array().unwrap().len(), expected.len());
            assert_eq!(
                summary["settings_changes"].as_array().map_or(0, Vec::len),
                settings_changes
            );
            for scope in &expected {
                let found = named(&summary["scopes"], scope["name"].as_str().unwrap());
                for (key, value) in scope.as_object().unwrap() {
                    assert_eq!(&found[key], value, "{name}: {key} of {scope}");
                }
            }
            let stacks = perfinfo(&["stacks"]);
            assert!(stacks.text().contains("land"), "{name}: {stacks:?}");
        };
        assert_whole();
        assert!(perfinfo(&["recover"]).text().contains("recovered into"), "{name}");
        assert_whole();
    }
}
