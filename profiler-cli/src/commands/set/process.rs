//! Finds a running process by its [control file](profiler_log::control), and talks to it.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use profiler_analysis::input::is_being_written;
use profiler_analysis::{Error, Result};
use profiler_log::control::{FILE_PREFIX, MAX_MESSAGE_BYTES, Message, Verb};

/// A request that the process has not read by then is void.
const EXPIRY: Duration = Duration::from_secs(3);
/// One that it has read at the last moment is waited for this much longer.
const GRACE: Duration = Duration::from_secs(1);
const POLLING_PAUSE: Duration = Duration::from_millis(5);
/// A process that has just started, or is replacing its file, is looked for this long.
const SEARCH: Duration = Duration::from_millis(300);

pub(super) struct Listener {
    file: PathBuf,
    /// As the process itself knows it, which differs from outside its container.
    id: u64,
    /// Its program and machine. An error if the file is another user's.
    description: io::Result<String>,
    is_dead: bool,
}

impl fmt::Display for Listener {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "process {}", self.id)?;
        self.description.iter().try_for_each(|description| write!(out, ", {description}"))
    }
}

impl Listener {
    /// `None` unless `file` is a control file.
    fn of(file: PathBuf) -> Option<Self> {
        let id = file
            .file_name()?
            .to_str()?
            .strip_prefix(FILE_PREFIX)?
            .split('.')
            .next()?
            .parse()
            .ok()?;
        let description = match open(&file, File::options().read(true)) {
            Ok(mut opened) => Ok(describe(&mut opened)?),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            Err(_) => return None,
        };
        Some(Self { is_dead: matches!(is_being_written(&file), Ok(false)), file, id, description })
    }

    /// Those in the folder `place`, or the one whose file it is.
    fn all_at(place: &Path) -> io::Result<Vec<Self>> {
        if let Some(process) = Self::of(place.to_owned()) {
            return Ok(vec![process]);
        }
        let mut all =
            Vec::from_iter(place.read_dir()?.flatten().filter_map(|entry| Self::of(entry.path())));
        all.sort_by_key(|process| process.id);
        Ok(all)
    }

    /// The one living process at `place`, with this `id` if one is given.
    pub(super) fn find(place: &Path, id: Option<u64>) -> Result<Self> {
        let is_meant = |process: &Self| id.is_none_or(|id| process.id == id);
        let has_one = |all: &Vec<Self>| all.iter().any(|it| is_meant(it) && !it.is_dead);
        let (started, mut all) = (Instant::now(), Self::all_at(place));
        while !all.as_ref().is_ok_and(has_one) && started.elapsed() < SEARCH {
            thread::sleep(10 * POLLING_PAUSE);
            all = Self::all_at(place);
        }
        let all = all.map_err(|error| {
            Error::at(place, format!("cannot look for a process in it: {error}"))
        })?;
        let (dead, living): (Vec<_>, Vec<_>) = all.into_iter().partition(|process| process.is_dead);
        let (mut meant, others): (Vec<_>, Vec<_>) = living.into_iter().partition(is_meant);
        let list = |all: &[Self]| Vec::from_iter(all.iter().map(Self::to_string)).join("; ");
        let cause = match (meant.len(), dead.into_iter().rfind(is_meant)) {
            (1, _) => return Ok(meant.remove(0)),
            (0, Some(dead)) => format!("{dead}, is no longer running"),
            (0, None) if !others.is_empty() => {
                format!("no process has that id; these are running: {}", list(&others))
            }
            (0, None) => {
                "no running process listens in it; one does from its first scope on, unless it \
                          has PROFILER_ENABLE=0 or PROFILER_LOG=0"
                    .to_owned()
            }
            _ if meant.windows(2).any(|pair| pair[0].id == pair[1].id) => {
                let files = meant.iter().map(|it| format!("{} ({it})", it.file.display()));
                format!(
                    "several processes have one id; give one of these in place of the folder: {}",
                    Vec::from_iter(files).join("; ")
                )
            }
            _ => format!("several processes are running; choose one with --pid: {}", list(&meant)),
        };
        Err(Error::at(place, cause))
    }

    /// Has the process make the `changes`, and returns its answer.
    pub(super) fn ask(&self, changes: &[(&str, &str)], for_ns: Option<u64>) -> Result<Message> {
        let failed = |cause: &dyn fmt::Display| Error::new(format!("{self}: {cause}"));
        if let Some((name, _)) =
            changes.iter().find(|it| [Message::EXPIRES, Message::FOR].contains(&it.0))
        {
            return Err(failed(&format!("{name} is no setting; for a limited time, use --for")));
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let number = now.as_nanos() as u64 ^ u64::from(std::process::id()) << 40;
        let mut request =
            Message::new(Verb::Ask, number).with(Message::EXPIRES, (now + EXPIRY).as_nanos());
        request = for_ns.iter().fold(request, |request, ns| request.with(Message::FOR, ns));
        request = changes.iter().fold(request, |request, (name, value)| request.with(*name, value));
        match self.exchange(&request) {
            Ok(answer) if answer.verb == Verb::Done => Ok(answer),
            Ok(refusal) => Err(failed(&refusal.get(Message::REASON).unwrap_or("refused"))),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(failed(&"permission denied: only its own user, or root, can change it"))
            }
            Err(error) => Err(failed(&error)),
        }
    }

    fn exchange(&self, request: &Message) -> io::Result<Message> {
        // The newline ends whatever a sender that was killed may have left.
        let line = format!("\n{request}");
        if line.len() >= MAX_MESSAGE_BYTES {
            return Err(io::Error::other("the values are too long"));
        }
        let mut file = open(&self.file, File::options().read(true).append(true))?;
        describe(&mut file).ok_or_else(|| io::Error::other("its file has been replaced"))?;
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(line.as_bytes())?;
        let (started, mut text) = (Instant::now(), Vec::new());
        file.seek(SeekFrom::Start(start))?;
        let mut file = file.take(8 * MAX_MESSAGE_BYTES as u64);
        loop {
            // A file system without locks cannot tell, and then only the file's absence does.
            let is_alive = is_being_written(&self.file).unwrap_or_else(|_| self.file.exists());
            file.read_to_end(&mut text)?;
            let is_answer = |it: &Message| it.number == request.number && it.verb != Verb::Ask;
            match Message::all_in(&text).find(is_answer) {
                Some(answer) => return Ok(answer),
                None if !is_alive => return Err(io::Error::other("it ended before it answered")),
                None if started.elapsed() < EXPIRY + GRACE => thread::sleep(POLLING_PAUSE),
                None => {
                    let cause = "no answer: it may be stopped, or its disk full; it will not act on this later";
                    return Err(io::Error::other(cause));
                }
            }
        }
    }
}

/// Opens an ordinary file that has no other name. Whoever owns the folder must not be able to make root
/// write elsewhere.
fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.open(path)?;
    let metadata = file.metadata()?;
    #[cfg(unix)]
    let is_ordinary = metadata.is_file() && metadata.nlink() <= 1;
    #[cfg(not(unix))]
    let is_ordinary = metadata.is_file();
    if is_ordinary { Ok(file) } else { Err(io::Error::other("its file has been replaced")) }
}

/// The program and the machine in the first line of `file`. `None` if that is no control file.
fn describe(file: &mut File) -> Option<String> {
    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start).ok()?;
    let line = start.split_inclusive(|byte| *byte == b'\n').next()?;
    let first = Message::all_in(line).next().filter(|it| it.verb == Verb::Process)?;
    Some(format!("{} on {}", first.get("program")?, first.get("machine")?))
}
