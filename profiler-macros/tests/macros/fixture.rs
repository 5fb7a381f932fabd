//! Builds `programs/` and `rejected/` in a workspace of their own, where cargo cannot switch
//! features on for the sake of other packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Recording {
    Off,
    On,
}

pub(crate) static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("macro-fixtures");
    let library = format!("path = '{TESTS}/../../profiler'");
    let plain = ("profiler", format!("{{ {library} }}"));
    let renamed = ("prof", format!("{{ package = 'profiler', {library} }}"));
    let inherited = ("prof", "{ workspace = true }".to_owned());
    let program = |table: &str, path: &str| format!("{table}\npath = '{TESTS}/programs/{path}'\n");
    let (behaviour, portable) = ("behaviour/lib.rs", "portable/lib.rs");
    let rejected = rejected_programs().into_iter().map(|name| {
        program(&format!("[[bin]]\nname = '{name}'"), &format!("../rejected/{name}.rs"))
    });
    let packages = [
        ("behaviour2021", 2021, &plain, program("[lib]", behaviour)),
        ("behaviour2024", 2024, &plain, program("[lib]", behaviour)),
        ("portable2015", 2015, &renamed, program("[lib]", portable)),
        ("portable2018", 2018, &inherited, program("[lib]", portable)),
        ("unreadable", 2015, &plain, program("[[bin]]\nname = 'unreadable'", "unreadable.rs")),
        ("inert", 2024, &plain, program("[[bin]]\nname = 'inert'", "inert.rs")),
        ("machine-code", 2024, &plain, "[lib]\npath = 'lib.rs'".to_owned()),
        ("rejected", 2024, &plain, rejected.collect()),
    ];
    for (name, edition, (dependency, source), targets) in &packages {
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '{edition}'\n{targets}\n\
             [dependencies]\n{dependency} = {source}\n\
             [features]\non = ['{dependency}/profiler']\nbare = []\nasync = []\n"
        );
        write(&root.join(name).join("Cargo.toml"), &manifest);
    }
    let members = packages.map(|(name, ..)| name);
    let workspace = format!(
        "[workspace]\nresolver = '3'\nmembers = {members:?}\ndependencies.prof = {}\n\
         [profile.dev]\ndebug = false\nincremental = false\n",
        renamed.1
    );
    write(&root.join("Cargo.toml"), &workspace);
    write(&root.join("Cargo.lock"), &read("../../Cargo.lock"));

    let probed = read("programs/machine_code.rs");
    write(&root.join("machine-code/bare.rs"), &without_probes(&probed));
    write(&root.join("machine-code/probed.rs"), &probed);
    let either = "#[cfg_attr(feature = \"bare\", path = \"bare.rs\")]\npub mod probed;\n";
    write(&root.join("machine-code/lib.rs"), either);
    root
});

pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(Path::new(TESTS).join(path)).unwrap()
}

/// Writes a file unless it is unchanged, so that cargo does not build it again.
fn write(path: &Path, text: &str) {
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

pub(crate) fn rejected_programs() -> Vec<String> {
    let files = fs::read_dir(Path::new(TESTS).join("rejected")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter_map(|it| Some(it.strip_suffix(".rs")?.into())).collect();
    names.sort();
    names
}

/// Removes the lines that end in `// probe`, and the code between each pair of `/*~*/`.
fn without_probes(source: &str) -> String {
    let lines = source.lines().map(|line| if line.ends_with("// probe") { "" } else { line });
    let bare: String = lines.collect::<Vec<_>>().join("\n").split("/*~*/").step_by(2).collect();
    assert!(!bare.contains("perf"), "a probe is not marked:\n{bare}");
    bare
}

pub(crate) fn cargo(subcommand: &str, package: &str, recording: Recording) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args([subcommand, "--offline", "--quiet", "--color=never", "--package", package]);
    command.args((recording == Recording::On).then_some("--features=on"));
    command.current_dir(&*ROOT).env("CARGO_TARGET_DIR", ROOT.with_file_name("target"));
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|it| it.starts_with("PROFILER_") || it.ends_with("RUSTFLAGS")) {
        command.env_remove(name);
    }
    command.env("PROFILER_DIR", ROOT.join("logs"));
    command
}

/// The output of a command that must succeed without a warning.
#[track_caller]
pub(crate) fn quietly(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success() && stderr.is_empty(), "{command:?}\n{stdout}\n{stderr}");
    stdout.into_owned()
}
