//! Checks that imports between modules point only downwards.

use std::collections::BTreeMap;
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

/// The files of `profiler-analysis` and `profiler-cli`, each with its code, short of comments and tests.
fn perfinfo_sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let files = ["profiler-analysis/src", "profiler-cli/src"].map(|it| sources(&root.join(it)));
    let code_of = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (file, lines.join("\n"))
    };
    files.concat().into_iter().filter(|it| it.extension().unwrap() == "rs").map(code_of).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names of the items of these `kinds` that `code` defines outside any block.
fn defined<'a>(code: &'a str, kinds: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let lines = code.lines().filter(|line| !line.starts_with(' '));
    lines.filter_map(|line| words(line).skip_while(|word| !kinds.contains(word)).nth(1))
}

#[test]
fn no_two_types_of_perfinfo_have_one_name() {
    let (sources, mut homes) = (perfinfo_sources(), BTreeMap::<_, Vec<_>>::new());
    for (file, code) in &sources {
        for name in defined(code, &["struct", "enum", "trait", "type"]) {
            homes.entry(name).or_default().push(file);
        }
    }
    assert!(homes.len() > 100);
    homes.retain(|_, files| files.len() > 1);
    assert!(homes.is_empty(), "{homes:#?}");
}

#[test]
fn no_files_of_perfinfo_import_each_other_in_a_circle() {
    let sources = perfinfo_sources();
    let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
    let crate_of =
        |file: &Path| file.ancestors().find(|it| it.ends_with("src")).map(Path::to_owned);
    let mut imports: BTreeMap<&PathBuf, Vec<&PathBuf>> = BTreeMap::new();
    for (file, code) in &sources {
        // Items are looked up by their own names, so that a re-export hides nothing.
        for statement in code.split("\nuse ").skip(1).map(|it| it.split(';').next().unwrap()) {
            let path: Vec<&str> = words(statement).collect();
            let mut folder = file.parent().unwrap().to_owned();
            match path[0] {
                "crate" => folder = crate_of(file).unwrap(),
                "super" if file.ends_with("mod.rs") => drop(folder.pop()),
                "super" => {}
                child if code.contains(&format!("mod {child};")) => {}
                _ => continue,
            }
            for step in &path {
                if folder.join(step).is_dir() {
                    folder.push(step);
                }
            }
            let is_named = |it: &Path| path.iter().any(|step| it.ends_with(format!("{step}.rs")));
            let nearby = || sources.iter().filter(|(it, _)| it.starts_with(&folder) && *it != file);
            let mut homes: Vec<_> =
                nearby().filter(|(it, _)| it.parent() == Some(&folder) && is_named(it)).collect();
            if homes.is_empty() {
                homes.extend(nearby().filter(|(_, it)| {
                    defined(it, &kinds)
                        .any(|name| Some(&name) != path.first() && path.contains(&name))
                }));
            }
            imports.entry(file).or_default().extend(homes.into_iter().map(|home| home.0));
        }
    }
    assert!(imports.values().flatten().count() > 300);
    // What is left after taking away each file that imports none of the rest, or that none imports.
    loop {
        let before = imports.clone();
        imports.retain(|file, homes| {
            homes.retain(|home| before.contains_key(home));
            !homes.is_empty() && before.values().any(|it| it.contains(file))
        });
        if imports == before {
            break;
        }
    }
    assert!(imports.is_empty(), "{imports:#?}");
}
