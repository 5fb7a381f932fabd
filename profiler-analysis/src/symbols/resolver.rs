//! Looks addresses up in their files, and tells the user's own code from the rest.

use std::path::{Path, PathBuf};

use addr2line::Loader;
use foldhash::HashMap;
use profiler_log::names::shorten_all;
use profiler_log::{Binary, printable};
use serde::Serialize;

use super::files::{SymbolFile, find};

/// Crates through which a program runs or waits, and which nobody looks for a stall in.
const PLUMBING: [&str; 12] = [
    "std",
    "core",
    "alloc",
    "hashbrown",
    "profiler",
    "tokio",
    "mio",
    "parking_lot",
    "lock_api",
    "crossbeam",
    "rayon",
    "futures",
];
const SYSTEM_BINARIES: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib", "["];
const PLUMBING_FILES: [&str; 4] = ["/rustc/", "/rust/deps/", "/rustlib/src/", "/profiler/src/"];
const DEPENDENCY_FILES: [&str; 3] = ["/registry/src/", "/git/checkouts/", "/usr/include/"];
const ADD_LINES: &str = "has no line tables; in Cargo.toml, debug = \"line-tables-only\" under [profile.release] adds them";

/// Whose code a frame is. An answer leads with the first of these that a stack has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    User,
    Dependency,
    Plumbing,
}

/// One call in a stack. It may have been inlined.
#[derive(Clone, Debug, Serialize)]
pub struct SourceFrame {
    /// Without symbols, the binary's name and an offset.
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(skip)]
    pub(super) owner: Owner,
}

impl SourceFrame {
    fn new(function: String, location: Option<addr2line::Location>, is_system: bool) -> Self {
        let (file, line) = location.map_or((None, None), |it| (it.file, it.line));
        let is_in =
            |folders: &[&str]| file.is_some_and(|it| folders.iter().any(|f| it.contains(f)));
        let is_plumbing = |name: &&str| {
            let rest = function.trim_start_matches(['<', '&']).strip_prefix(name);
            rest.is_some_and(|rest| rest.starts_with("::") || rest.starts_with("_core::"))
        };
        let is_start_up = file.is_none() && ["main", "_start"].contains(&&*function);
        let owner = if is_start_up
            || is_system
            || is_in(&PLUMBING_FILES)
            || PLUMBING.iter().any(is_plumbing)
        {
            Owner::Plumbing
        } else if is_in(&DEPENDENCY_FILES) {
            Owner::Dependency
        } else {
            Owner::User
        };
        Self { file: file.map(str::to_owned), line, owner, function }
    }

    /// The function that its code is written in, without closures or type arguments.
    pub(super) fn name(&self) -> &str {
        let name = self.function.split("::{").next().unwrap_or_default();
        name.split_once('<')
            .filter(|(bare, _)| !bare.is_empty() && !bare.contains("::"))
            .map_or(name, |it| it.0)
    }

    /// Line tables call an inlined closure just `{closure#0}`. This adds the name of the one of its
    /// `callers` that it is written in, if that one's call is so near as to leave no doubt.
    pub(super) fn adopt_name(&mut self, callers: &[Self]) {
        const NEAR_LINES: u32 = 2;
        let distance =
            |caller: &Self| self.line?.checked_sub(caller.line?).filter(|it| *it <= NEAR_LINES);
        let near = callers.iter().filter(|it| it.file == self.file && distance(it).is_some());
        if let Some(caller) = near.min_by_key(|it| distance(it))
            && self.function.starts_with('{')
        {
            self.function = format!("{}::{}", caller.name(), self.function);
        }
    }

    /// As in `read_calibration (src/config.rs:41)`.
    pub fn label(&self) -> String {
        let short = shorten_all(&[self.name()]).concat();
        let Some(file) = &self.file else { return short };
        // The file tells the module.
        let in_module = short.split_once("::").filter(|it| it.0.starts_with(char::is_lowercase));
        let function = in_module.map_or(&*short, |it| it.1);
        // Other people's files begin with their crate's folder.
        let slash_before = |at: usize| file[..at].rfind('/');
        let start = match file.rfind("/src/") {
            Some(at) if self.owner == Owner::User => Some(at),
            at => at.or(file.rfind('/')).and_then(slash_before),
        };
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        printable(&format!("{function} ({}{line})", &file[start.map_or(0, |at| at + 1)..]))
    }
}

/// The symbols of the binaries that have been asked about.
pub struct Symbols {
    /// See [`Options::binaries`](crate::input::Options::binaries).
    given: Vec<PathBuf>,
    files: HashMap<Binary, Result<(SymbolFile, Loader), &'static str>>,
}

impl Symbols {
    pub fn new(given: &[PathBuf]) -> Self {
        Self { given: given.to_vec(), files: HashMap::default() }
    }

    /// The calls at one address, innermost first. There is at least one. With them comes what the
    /// user should know about their names.
    pub(super) fn frames(
        &mut self,
        binary: &Binary,
        address: u64,
    ) -> (Vec<SourceFrame>, Option<String>) {
        let is_system = SYSTEM_BINARIES.iter().any(|start| binary.path.starts_with(start));
        let found = self.files.entry(binary.clone()).or_insert_with(|| {
            let file = find(binary, &self.given)?;
            Loader::new(&file.path).map(|loader| (file, loader)).or(Err("is damaged"))
        });
        let (mut calls, mut symbol) = (Vec::new(), None);
        if let Ok((file, loader)) = found {
            let mut frames = loader.find_frames(address).ok();
            while let Some(frame) = frames.as_mut().and_then(|it| it.next().ok()?) {
                let name = frame.function.and_then(|it| Some(it.demangle().ok()?.into_owned()));
                calls.push((name, frame.location));
            }
            // In a stripped file, the nearest symbol may belong to another function.
            let function =
                file.functions[..file.functions.partition_point(|it| it.start <= address)].last();
            symbol = loader
                .find_symbol_info(address)
                .filter(|it| function.is_some_and(|f| f.start == it.address() && address < f.end))
                .map(|it| addr2line::demangle_auto(it.name().into(), None).into_owned());
        }
        let has_lines = !calls.is_empty();
        // Line tables name a function without its path, which its symbol has.
        let (name, location) = calls.pop().unwrap_or_default();
        calls.push((symbol.or(name), location));
        let is_named = calls.iter().any(|(name, _)| name.is_some());
        let name = Path::new(&binary.path).file_name().unwrap_or_default().to_string_lossy();
        let frames = Vec::from_iter(calls.into_iter().map(|(function, location)| {
            let function = function.unwrap_or_else(|| format!("{name}+{address:#x}"));
            SourceFrame::new(function, location, is_system)
        }));
        let path = printable(&binary.path);
        let note = match found {
            _ if is_system => None,
            Err(why) => Some(format!("stacks show offsets, as {path} {why}")),
            _ if !is_named => Some(format!("{path} is stripped; give --binary its debug file")),
            // The C library's start-up code is linked in, and never has any.
            _ => {
                (!has_lines && frames[0].owner == Owner::User && frames[0].function.contains("::"))
                    .then(|| format!("{path} {ADD_LINES}"))
            }
        };
        (frames, note)
    }
}
