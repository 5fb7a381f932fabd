//! The reference must name every flag and every field of the JSON.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{perfinfo, piped};

/// The words that the pages of the reference set as code, of those pages that `wanted` picks.
fn code_words(wanted: impl Fn(&Path) -> bool) -> BTreeSet<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference");
    let pages = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let text: String =
        pages.filter(|it| wanted(it)).map(|it| fs::read_to_string(it).unwrap()).collect();
    text.split('`').skip(1).step_by(2).flat_map(words).map(str::to_owned).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '-')
}

fn add_fields(value: &Value, fields: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_fields(item, fields)),
        Value::Object(object) => {
            fields.extend(object.keys().cloned());
            object.values().for_each(|item| add_fields(item, fields));
        }
        _ => {}
    }
}

#[test]
fn every_command_and_flag_is_in_the_reference() {
    let overview = perfinfo(&["-h"], &[]);
    let commands = overview.text().lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.split_whitespace().next());
    let mut names = BTreeSet::new();
    for command in commands.filter(|it| *it != "help") {
        let help = perfinfo(&[command, "-h"], &[]);
        // Each option's line begins with its flag. Aliases and examples come later.
        let options = help.text().lines().filter(|line| line.trim_start().starts_with('-'));
        let flags = options.filter_map(|line| words(line).find(|word| word.starts_with("--")));
        names.extend(flags.chain([command]).map(str::to_owned));
    }
    assert!(names.contains("--fail-over") && names.contains("recover"), "{names:?}");
    let missing = &names - &code_words(|_| true);
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_field_of_the_json_is_in_the_reference() {
    let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/lidar-compact.log");
    let mut fields = BTreeSet::new();
    for question in [
        "summary --by path",
        "tree",
        "slowest",
        "slowest detect",
        "stacks --to 0.1s",
        "values",
        "flow frame",
        "check --budget detect:count>0",
    ] {
        let arguments = Vec::from_iter(question.split(' ').chain(["--json"]));
        add_fields(&piped(&arguments, fs::read(&log).unwrap()).json(), &mut fields);
    }
    for arguments in [&["diff", "--json"][..], &["diff", "--json", "--values"]] {
        add_fields(&perfinfo(arguments, &[&log, &log]).json(), &mut fields);
    }
    assert!(fields.contains("holder_certainty") && fields.contains("age_ns"), "{fields:?}");
    let missing = &fields - &code_words(|page| page.ends_with("json.md"));
    assert!(missing.is_empty(), "{missing:?}");
}
