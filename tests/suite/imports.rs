//! Checks that imports between the modules of `profiler` and `profiler-log` point only downwards.

use std::fs;
use std::path::{Path, PathBuf};

/// The layers of modules, lowest first. A module may import only from earlier layers.
const LAYERS: &[&[&str]] =
    &[&["sys"], &["runtime"], &["transport"], &["collector"], &["record", "writer"], &["control"]];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The first name after `crate::` of each path in `code`. Groups in braces are expanded.
fn roots_of_paths(code: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let mut roots = Vec::new();
    for path in code.split("crate::").skip(1) {
        roots.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => roots.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    roots.retain(|root| !root.is_empty());
    roots
}

#[test]
fn grouped_imports_are_found() {
    let code = "use crate::{a::{b, c}, d}; crate::e::f(g, h);";
    assert_eq!(roots_of_paths(code), ["a", "d", "e"]);
}

#[test]
fn lazy_start_is_the_only_import_upwards() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../profiler/src");
    let mut faults = Vec::new();
    for (level, layer) in LAYERS.iter().enumerate() {
        for module in *layer {
            // `backend` re-exports items of all layers, so no layer may use it.
            let is_forbidden = |root: &&str| {
                root != module && (*root == "backend" || LAYERS[level..].concat().contains(root))
            };
            for file in sources(&source.join(module)) {
                let text = fs::read_to_string(&file).unwrap();
                let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                let mut code: String = lines.collect();
                if *module == "record" {
                    code = code.replace("crate::control::lazy_start", "");
                }
                let upward = roots_of_paths(&code).into_iter().filter(is_forbidden);
                faults.extend(upward.map(|root| format!("{} uses {root}", file.display())));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_folders_of_profiler_log_form_no_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../profiler-log/src");
    // The crate's root also has the names of `model`, which all may use, and these of other folders.
    let homes = [("Encoder", "text"), ("Header", "text"), ("Text", "text"), ("Format", "format")];
    let folders =
        ["model", "events", "replay", "text", "compact", "format", "read", "flight", "control"];
    for (folder, allowed) in [
        ("model", &[][..]),
        ("events", &[]),
        ("replay", &["events"]),
        ("text", &[]),
        ("compact", &[]),
    ] {
        for file in sources(&source.join(folder))
            .iter()
            .filter(|it| !it.parent().unwrap().ends_with("tests"))
        {
            let text = fs::read_to_string(file).unwrap();
            let code: String =
                text.lines().filter(|it| !it.trim_start().starts_with("//")).collect();
            for root in roots_of_paths(&code) {
                let home = homes.iter().find(|it| it.0 == root).map_or(root, |it| it.1);
                let is_allowed = ["model", folder].contains(&home) || allowed.contains(&home);
                assert!(is_allowed || !folders.contains(&home), "{} uses {root}", file.display());
            }
        }
    }
}
