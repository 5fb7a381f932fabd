//! Finds the name under which the user's package depends on `profiler`, which it may have renamed.

use std::path::{Path, PathBuf};

use crate::toml::{self, Entry};

const PACKAGE: &str = "profiler";

pub(crate) fn library_name() -> String {
    let renamed = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).and_then(|folder| {
        let manifest = read(&folder);
        new_name(&manifest, || workspace(&folder, &manifest))
    });
    renamed.unwrap_or_else(|| PACKAGE.into())
}

fn read(folder: &Path) -> Vec<Entry> {
    toml::entries(&std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default())
}

/// The manifest of the workspace that the package in `folder` belongs to.
fn workspace(folder: &Path, manifest: &[Entry]) -> Vec<Entry> {
    if let Some(root) = manifest.iter().find(|entry| entry.key == ["package", "workspace"]) {
        return read(&folder.join(&root.value));
    }
    let is_workspace = |entry: &Entry| entry.key.first().is_some_and(|table| table == "workspace");
    folder.ancestors().map(read).find(|it| it.iter().any(is_workspace)).unwrap_or_default()
}

/// The name of a dependency that renames `profiler`. Such a one is preferred to a dependency that
/// is called `profiler`, which must then be another project's.
fn new_name(manifest: &[Entry], workspace: impl FnOnce() -> Vec<Entry>) -> Option<String> {
    let own = dependencies(manifest, "package").find(|(_, package)| *package == PACKAGE);
    let inherited = || {
        let mut candidates = dependencies(manifest, "workspace").peekable();
        let workspace = candidates.peek().map(|_| workspace())?;
        candidates.find(|(name, _)| {
            let key = ["workspace", "dependencies", name, "package"];
            workspace.iter().any(|entry| entry.key == key && entry.value == PACKAGE)
        })
    };
    own.or_else(inherited).map(|(name, _)| name.replace('-', "_"))
}

/// The name of each dependency that has `field`, and the field's value.
fn dependencies<'a>(
    manifest: &'a [Entry],
    field: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    manifest.iter().filter_map(move |entry| {
        let for_target = entry.key.first()? == "target";
        let [table, name, last] = entry.key.get(if for_target { 2 } else { 0 }..)? else {
            return None;
        };
        (table.ends_with("dependencies") && last == field).then_some((&**name, &*entry.value))
    })
}

#[cfg(test)]
mod tests {
    use super::new_name;
    use crate::toml::entries;

    const WORKSPACE: &str = "[workspace.dependencies]\nshared = { package = 'profiler' }";

    fn name_in(manifest: &str) -> Option<String> {
        new_name(&entries(manifest), || entries(WORKSPACE))
    }

    #[test]
    fn every_spelling_of_a_rename_is_found() {
        for manifest in [
            "[dependencies]\nmy-prof = { git = \"a#b\", package = \"profiler\" }",
            "[dependencies]\nprofiler = '0.1'\n'my-prof'.package = 'profiler'",
            "[dev-dependencies.my_prof] # note\r\nfeatures = [\n'a', # ]\n]\r\npackage='profiler'",
            "[target.'cfg(a = \"b\")'.dependencies]\nmy-prof = {\n features = [],\n package = 'profiler',\n}",
            "dependencies = { other = { version = '1' }, my-prof = { package = 'profiler' } }",
            "[package]\na = \"\"\"é \\\" \"[x]\"\"\"\"\nb = 'c:\\'\nc = 1.5\nd = ''\n[[bin]]\n\
             [build-dependencies]\nmy-prof.package = \"profiler\"",
        ] {
            assert_eq!(name_in(manifest).as_deref(), Some("my_prof"), "{manifest}");
        }
        let inherited = "[dependencies]\nlog.workspace = true\nshared = { workspace = true }";
        assert_eq!(name_in(inherited).as_deref(), Some("shared"));
    }

    #[test]
    fn what_only_looks_like_a_rename_is_not() {
        for manifest in [
            "",
            WORKSPACE,
            "[dependencies]\nprofiler.workspace = true\n# old = { package = 'profiler' }",
            "[package]\ndescription = '''\n[dependencies]\nold.package = 'profiler'\n'''",
            "[package.metadata.dependencies]\nold.package = 'profiler'",
            "[dependencies]\nlog = { package = 'profiler-log' }\nbroken = { a = [\"",
        ] {
            assert_eq!(name_in(manifest), None, "{manifest}");
        }
    }
}
