//! Finds the file that has a binary's symbols. Only its build id counts, because the names of another
//! build would look just as plausible.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use profiler_log::Binary;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";
/// A folder of `--binary` is searched to this depth.
const DEPTH: usize = 6;

/// A file with the build id that was looked for.
pub(super) struct SymbolFile {
    pub(super) path: PathBuf,
    has_lines: bool,
    /// The addresses of each function, sorted.
    pub(super) functions: Vec<Range<u64>>,
}

/// Passes the file at `path` to `read`, if it is a binary with this build id.
fn with_match<T>(
    path: &Path,
    build_id: &str,
    read: impl FnOnce(&object::File<'_, &ReadCache<File>>) -> T,
) -> Option<T> {
    // Opening a pipe would wait for ever.
    let cache = ReadCache::new(File::open(Some(path).filter(|it| it.is_file())?).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let own: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    (own == build_id).then(|| read(&file))
}

/// The best file for `binary`, among those in `given` and the usual places. Otherwise, why none is.
pub(super) fn find(binary: &Binary, given: &[PathBuf]) -> Result<SymbolFile, &'static str> {
    let (path, id) = (Path::new(&binary.path), binary.build_id.as_str());
    let (start, rest) = id.split_at_checked(2).ok_or("has no build id; link it with --build-id")?;
    let mut paths = vec![
        path.to_owned(),
        path.with_added_extension("debug"),
        format!("{SYSTEM_FOLDER}/.build-id/{start}/{rest}.debug").into(),
    ];
    let walks = given.iter().flat_map(|it| walkdir::WalkDir::new(it).max_depth(DEPTH));
    paths.extend(walks.flatten().map(walkdir::DirEntry::into_path));
    let linked = paths.iter().find_map(|path| {
        let name = with_match(path, id, |file| Some(file.gnu_debuglink().ok()??.0.to_vec()))??;
        let (folder, name) = (path.parent()?, String::from_utf8(name).ok()?);
        let system = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        Some([folder.join(&name), folder.join(".debug").join(&name), system.join(&name)])
    });
    let read = |path: PathBuf| {
        with_match(&path, id, |file| {
            let symbols = file.symbols().chain(file.dynamic_symbols());
            let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
            let mut functions = Vec::from_iter(
                functions.map(|it| it.address()..it.address().saturating_add(it.size())),
            );
            functions.sort_by_key(|it| (it.start, it.end));
            let has_lines = file.section_by_name(".debug_line").is_some();
            SymbolFile { path: path.clone(), has_lines, functions }
        })
    };
    let files = paths.into_iter().chain(linked.into_iter().flatten()).filter_map(read);
    files.max_by_key(|it| (it.has_lines, it.functions.len())).ok_or(match path.exists() {
        true => "is now another build; give --binary the one that ran",
        false => "is gone; give --binary a copy of it",
    })
}
