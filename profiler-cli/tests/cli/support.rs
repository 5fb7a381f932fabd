//! Logs made with the real encoder, and a way to run `perfinfo` on them.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use profiler_log::{
    Catalog, Datum, Encoder, FileState, Fold, Frame, FutureCall, Header, Holder, Kind, Link,
    LocalTime, Loss, Measures, Node, PathId, Site, SiteId, Text, Thread, Usage, Value,
};

pub(crate) const MS: u64 = 1_000_000;

/// A scope with all below it. Its self time is worked out when it is logged.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    name: String,
    category: String,
    kind: Kind,
    span: (u64, u64),
    children: Vec<Scope>,
    values: Vec<(String, u64, Datum)>,
    fold: Option<Fold>,
    future: Option<FutureCall>,
    id: Option<u64>,
    link: Option<(u64, Vec<String>)>,
    edits: Vec<fn(&mut Node)>,
    self_ns: Option<u64>,
    /// What it used outside the children in this frame. Theirs is added when it is logged.
    own_usage: Usage,
    earlier_usage: Option<Usage>,
    is_lock: bool,
    /// The holder of a lock, and the names that will make its path.
    holder: Option<(Holder, Vec<String>)>,
}

/// An ended call.
pub(crate) fn call(name: &str, start_ns: u64, end_ns: u64) -> Scope {
    Scope {
        name: name.to_owned(),
        category: "app".to_owned(),
        kind: Kind::Call,
        span: (start_ns, end_ns),
        children: Vec::new(),
        values: Vec::new(),
        fold: None,
        future: None,
        id: None,
        link: None,
        edits: Vec::new(),
        self_ns: None,
        own_usage: Usage::default(),
        earlier_usage: None,
        is_lock: false,
        holder: None,
    }
}

/// A wait for the lock `name`, as `perf_lock!` records it.
pub(crate) fn lock(name: &str, start_ns: u64, end_ns: u64) -> Scope {
    Scope { is_lock: true, ..call(name, start_ns, end_ns) }
}

/// Childless calls of these `times`, back to back and folded.
pub(crate) fn fold(name: &str, start_ns: u64, times: &[u64]) -> Scope {
    let mut fold = Fold::default();
    fold.count = times.len() as u64;
    fold.total_ns = times.iter().sum();
    fold.wall_ns = fold.total_ns;
    fold.min_ns = times.iter().copied().min().unwrap_or(0);
    fold.max_ns = times.iter().copied().max().unwrap_or(0);
    (fold.self_min_ns, fold.self_max_ns) = (fold.min_ns, fold.max_ns);
    times.iter().for_each(|time| fold.histogram.add(*time, 1));
    let scope = call(name, start_ns, start_ns + fold.total_ns);
    Scope { kind: Kind::Fold, fold: Some(fold), ..scope }
}

impl Scope {
    pub(crate) fn with(mut self, children: impl IntoIterator<Item = Scope>) -> Self {
        self.children.extend(children);
        self
    }

    pub(crate) fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn category(self, category: &str) -> Self {
        Self { category: category.to_owned(), ..self }
    }

    /// A value that was recorded at the scope's start.
    pub(crate) fn value(self, name: &str, datum: impl Into<Datum>) -> Self {
        let start_ns = self.span.0;
        self.value_at(name, start_ns, datum)
    }

    pub(crate) fn value_at(mut self, name: &str, at_ns: u64, datum: impl Into<Datum>) -> Self {
        self.values.push((name.to_owned(), at_ns, datum.into()));
        self
    }

    /// The id that [`Scope::under`] refers to.
    pub(crate) fn id(self, id: u64) -> Self {
        Self { id: Some(id), ..self }
    }

    /// As `parent =` does.
    pub(crate) fn under(self, parent_id: u64, path: &[&str]) -> Self {
        Self { link: Some((parent_id, path.iter().map(|&name| name.to_owned()).collect())), ..self }
    }

    /// An earlier poll of future `id`.
    pub(crate) fn poll_of(self, id: u64) -> Self {
        let mut future = FutureCall::default();
        future.id = id;
        Self { kind: Kind::Poll, future: Some(future), ..self }
    }

    /// The call of future `id`, whose span is its wall time.
    pub(crate) fn future(self, id: u64, polls: u64, busy_ns: u64, last_poll_ns: u64) -> Self {
        let mut future = FutureCall::default();
        (future.id, future.polls) = (id, polls);
        (future.busy_ns, future.last_poll_ns) = (busy_ns, last_poll_ns);
        Self { future: Some(future), ..self }
    }

    /// For a scope with children in other frames.
    pub(crate) fn self_ns(self, self_ns: u64) -> Self {
        Self { self_ns: Some(self_ns), ..self }
    }

    /// Time without a CPU. Like all usage, it is added to the ancestors in the frame, and it is
    /// only known on a thread that [measures](Log::measuring) it.
    pub(crate) fn runnable(mut self, ns: u64) -> Self {
        self.own_usage.runnable_ns = ns;
        self
    }

    pub(crate) fn blocked(mut self, ns: u64) -> Self {
        self.own_usage.blocked_ns = ns;
        self
    }

    /// Time off the CPU that is not known to be runnable or blocked.
    pub(crate) fn unknown(mut self, ns: u64) -> Self {
        self.own_usage.unknown_ns = ns;
        self
    }

    pub(crate) fn page_faults(mut self, count: u64, faulting_ns: u64) -> Self {
        (self.own_usage.page_faults, self.own_usage.faulting_ns) = (count, faulting_ns);
        self
    }

    pub(crate) fn allocating(mut self, count: u64, bytes: u64) -> Self {
        (self.own_usage.allocations, self.own_usage.allocated_bytes) = (count, bytes);
        self
    }

    /// Declares that the usage given so far to this future's call is that of its earlier polls.
    /// Usage that is given afterwards is its last poll's.
    pub(crate) fn in_earlier_polls(mut self) -> Self {
        self.earlier_usage = Some(std::mem::take(&mut self.own_usage));
        self
    }

    /// The thread that had taken this [`lock`] when the wait began, and the scopes that it was in.
    pub(crate) fn held_by(self, thread_id: u64, thread_name: &str, path: &[&str]) -> Self {
        let holder = Holder::new(thread_id, thread_name, PathId::EMPTY, self.span.0);
        Self { holder: Some((holder, path.iter().map(|&name| name.to_owned()).collect())), ..self }
    }

    /// Anything else: `.edit(|node| node.panicked = true)`.
    pub(crate) fn edit(mut self, edit: fn(&mut Node)) -> Self {
        self.edits.push(edit);
        self
    }
}

/// One file of our format.
pub(crate) struct Log {
    pub(crate) header: Header,
    pub(crate) catalog: Catalog,
    thread: Thread,
    encoder: Encoder,
    text: Text,
}

impl Log {
    /// The only part of a run that ended well. `run` orders runs and gives the process id.
    pub(crate) fn new(run: u32) -> Self {
        let mut header = Header::default();
        (header.machine, header.program) = ("rover".to_owned(), "app".to_owned());
        (header.process, header.run, header.state) = (100 + run, run.into(), FileState::Done);
        Self {
            thread: Thread::new(1, header.process, 1, "main"),
            header,
            catalog: Catalog::default(),
            encoder: Encoder::default(),
            text: Text::default(),
        }
    }

    /// Chooses the thread of the frames that follow.
    pub(crate) fn thread(&mut self, id: u64, name: &str) -> &mut Self {
        let measures = self.thread.measures;
        self.thread = Thread::new(id, self.header.process, id, name);
        self.measuring(measures)
    }

    /// Sets what this thread and the later ones measure. Call it before the thread's first frame.
    pub(crate) fn measuring(&mut self, measures: Measures) -> &mut Self {
        self.thread.measures = measures;
        self
    }

    /// Adds a frame.
    pub(crate) fn root(&mut self, root: Scope) -> &mut Self {
        let mut frame = Frame::default();
        self.flatten(root, 1, &mut frame);
        frame.values.sort_by_key(|value| value.at_ns);
        self.frame(frame)
    }

    pub(crate) fn note_at(&mut self, at_ns: u64, note: profiler_log::Note) -> &mut Self {
        self.encoder.note(&mut self.text, &note, self.thread.id, at_ns);
        self
    }

    /// Adds a frame that was put together by hand, on the chosen thread.
    pub(crate) fn frame(&mut self, mut frame: Frame) -> &mut Self {
        frame.thread = self.thread.clone();
        self.encoder.frame(&mut self.text, &frame, &self.catalog);
        self
    }

    pub(crate) fn note(&mut self, note: profiler_log::Note) -> &mut Self {
        self.encoder.note(&mut self.text, &note, self.thread.id, 0);
        self
    }

    pub(crate) fn lose(&mut self, scopes: u64, values: u64) -> &mut Self {
        self.note(profiler_log::Note::Loss(Loss::new(scopes, values)))
    }

    /// Notes that a hypervisor took `ns` in these `times`.
    pub(crate) fn steal(&mut self, ns: u64, times: std::ops::Range<u64>) -> &mut Self {
        let note = profiler_log::Note::Stolen(profiler_log::Stolen { ns, since_ns: times.start });
        self.encoder.note(&mut self.text, &note, self.thread.id, times.end);
        self
    }

    /// The site of `name`, at `src/main.rs:7`. Its module is its path less the last part, or `app`.
    pub(crate) fn site(&mut self, name: &str, category: &str) -> SiteId {
        self.add_site(name, category, false)
    }

    fn add_site(&mut self, name: &str, category: &str, is_lock: bool) -> SiteId {
        let mut site = Site::new(self.catalog.add_name(name), "src/main.rs", 7);
        site.category = category.to_owned();
        site.module = name.rsplit_once("::").map_or("app", |(module, _)| module).to_owned();
        site.is_lock = is_lock;
        self.catalog.add_site(site)
    }

    fn path(&mut self, names: &[String]) -> Option<PathId> {
        names.iter().fold(None, |path, name| {
            let name = self.catalog.add_name(name);
            Some(self.catalog.add_path(path, name))
        })
    }

    /// Appends `scope` and all below it to `frame`. Returns its share of its parent's time and usage.
    fn flatten(&mut self, scope: Scope, depth: u32, frame: &mut Frame) -> (u64, Usage) {
        let (mut children_ns, mut local_usage) = (0, scope.own_usage);
        for child in scope.children {
            let (child_ns, child_usage) = self.flatten(child, depth + 1, frame);
            children_ns += child_ns;
            local_usage += child_usage;
        }
        let site = self.add_site(&scope.name, &scope.category, scope.is_lock);
        let mut node = Node::new(scope.kind, site, depth, scope.span.0, scope.span.1);
        let link = scope.link.and_then(|(id, names)| Some(Link::new(id, self.path(&names)?)));
        if local_usage != Usage::default() {
            node.detail_mut().usage = local_usage;
        }
        if let Some(earlier) = scope.earlier_usage {
            node.detail_mut().usage += earlier;
            node.detail_mut().earlier_usage = Some(Box::new(earlier));
        }
        if let Some((mut holder, names)) = scope.holder {
            holder.path = self.path(&names).unwrap_or(PathId::EMPTY);
            node.detail_mut().holder = Some(Box::new(holder));
        }
        if scope.id.is_some() || link.is_some() || scope.future.is_some() || scope.fold.is_some() {
            let detail = node.detail_mut();
            (detail.id, detail.link) = (scope.id, link);
            (detail.future, detail.fold) = (scope.future, scope.fold);
        }
        node.self_ns = scope.self_ns.unwrap_or(node.busy_ns().saturating_sub(children_ns));
        scope.edits.iter().for_each(|edit| edit(&mut node));
        for (name, at_ns, datum) in scope.values {
            let mut value = Value::new(self.site(&name, &scope.category), at_ns, datum);
            value.node = Some(frame.nodes.len() as u32);
            frame.values.push(value);
        }
        let local_ns = node.local_ns();
        frame.nodes.push(node);
        (local_ns, local_usage)
    }

    fn created(&self) -> LocalTime {
        LocalTime::from_seconds((self.header.run * 1000 + self.header.part) as i64)
    }

    pub(crate) fn text(&self) -> String {
        self.header.to_text(self.created()) + str::from_utf8(self.text.as_bytes()).unwrap()
    }

    /// Writes it into `folder` under its proper name.
    pub(crate) fn save(&self, folder: &Path) -> PathBuf {
        let path =
            folder.join(profiler_log::Format::Text.file_name(self.created(), self.header.process));
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(&path, self.text()).unwrap();
        path
    }

    /// Runs `perfinfo ARGS -` on it.
    pub(crate) fn perfinfo(&self, args: &[&str]) -> Outcome {
        piped(args, self.text())
    }
}

/// How a run of `perfinfo` ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Its output, after checking for status 0.
    #[track_caller]
    pub(crate) fn text(&self) -> &str {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    /// Its output, after checking for status 0 or 1.
    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        assert!(matches!(self.status, 0 | 1), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Checks for status 2 and a message that holds `cause`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, cause: &str) {
        assert!(self.status == 2 && self.stderr.contains(cause), "no `{cause}` in {self:?}");
    }
}

/// The command, for a test that sets its folder or environment. Finish with [`run`].
pub(crate) fn command(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfinfo"));
    command.args(args).env_remove("COLUMNS").env_remove("PROFILER_DIR").env_remove("GLOG_log_dir");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Outcome {
    let mut child = command.spawn().unwrap();
    let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
    let output = std::thread::scope(|scope| {
        // A refusal may come before all of the input is read.
        scope.spawn(move || pipe.write_all(stdin).ok());
        child.wait_with_output().unwrap()
    });
    Outcome {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Runs `perfinfo ARGS FILES`.
pub(crate) fn perfinfo(args: &[&str], files: &[&Path]) -> Outcome {
    run(command(args).args(files), "")
}

/// Runs `perfinfo ARGS -` on `stdin`.
pub(crate) fn piped(args: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
    run(command(args).arg("-"), stdin)
}

/// The element of a JSON array that has this `name`.
#[track_caller]
pub(crate) fn named<'a>(rows: &'a serde_json::Value, name: &str) -> &'a serde_json::Value {
    let row = rows.as_array().unwrap().iter().find(|row| row["name"] == name);
    row.unwrap_or_else(|| panic!("no `{name}` in {rows}"))
}

/// Passes `found` on. Without it the test is skipped, which CI does not allow.
pub(crate) fn required<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        profiler_tests::skip(what);
    }
    found
}

/// A real sample from beside the repository.
pub(crate) fn sample(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(name);
    required(&format!("../shared/data/{name}"), path.exists().then_some(path))
}
