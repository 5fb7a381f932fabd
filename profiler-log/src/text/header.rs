//! The three lines that start a file.

use super::escape::{escape_word, unescape};
#[cfg(feature = "read")]
use crate::model::problem::Problem;
use crate::{FileState, LocalTime};

/// The version of our additions to Apollo's format.
const FORMAT_VERSION: u32 = 1;

/// The fields of a log's header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The host's name.
    pub machine: String,
    /// The executable's name.
    pub program: String,
    /// The process id.
    pub process: u32,
    /// Nanoseconds from 1970 to the run's start. With `process`, it identifies the run.
    pub run: u64,
    /// The id that all processes of one test run share. Empty outside a test run.
    pub test_run: String,
    /// The test that the process runs, after the name of its binary. Empty if unknown.
    pub test: String,
    /// The clock that timed the scopes: `tsc`, `cntvct` or `monotonic`. Empty if the log does not
    /// say.
    pub clock: String,
    /// The length of one step of that clock, rounded up. 0 if the log does not say.
    pub resolution_ns: u64,
    /// Whether the writer holds a lock on the file while it lives. If so, an open file without a
    /// lock belongs to a dead run.
    pub takes_lock: bool,
    /// The file's number within its run, from 0.
    pub part: u64,
    /// What became of the file.
    pub state: FileState,
}

impl Header {
    /// The three lines.
    pub fn to_text(&self, created: LocalTime) -> String {
        let Self { process, run, part, .. } = self;
        let (machine, program) = (escape_word(&self.machine), escape_word(&self.program));
        let mut optional_fields = String::new();
        let resolution =
            if self.resolution_ns > 0 { self.resolution_ns.to_string() } else { String::new() };
        for (key, value) in [
            ("test_run", &self.test_run),
            ("test", &self.test),
            ("clock", &self.clock),
            ("resolution_ns", &resolution),
        ] {
            if !value.is_empty() {
                optional_fields += &format!("{key}={} ", escape_word(value));
            }
        }
        if self.takes_lock {
            optional_fields += "lock=1 ";
        }
        format!(
            "Log file created at: {created}\n\
             Running on machine: {machine}\n\
             Log line format: [IWEF]mmdd hh:mm:ss.uuuuuu threadid file:line] msg \
             (profiler format={FORMAT_VERSION} program={program} pid={process} run={run} \
             {optional_fields}part={part} state={})\n",
            self.state.word()
        )
    }

    /// The header among the first lines of a file, if it is one of ours.
    #[cfg(feature = "read")]
    pub fn find(start: &[u8]) -> Result<Option<Self>, Problem> {
        Self::of_lines(start).map_err(Problem::NewerFormat)
    }

    /// Finds and parses the header among the first lines. The error is the format's version, if
    /// this build does not know it.
    pub(crate) fn of_lines(start: &[u8]) -> Result<Option<Self>, String> {
        let lines = start.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
        let mut machine = &[][..];
        for line in lines.filter(|line| !line.is_empty()).take(16) {
            machine = line.strip_prefix(b"Running on machine: ").unwrap_or(machine);
            if line.starts_with(b"Log line format:") {
                let machine = unescape(machine);
                return Ok(Self::from_format_line(line)?.map(|header| Self { machine, ..header }));
            }
        }
        Ok(None)
    }

    /// Parses the third line, which has every field but the machine.
    pub(crate) fn from_format_line(line: &[u8]) -> Result<Option<Self>, String> {
        let line = String::from_utf8_lossy(line);
        let Some((_, fields)) = line.split_once("(profiler ") else { return Ok(None) };
        let Some(fields) = fields.strip_suffix(')') else { return Ok(None) };
        let mut header = Self::default();
        for (key, value) in fields.split(' ').filter_map(|field| field.split_once('=')) {
            match key {
                "format" if value != FORMAT_VERSION.to_string() => {
                    return Err(value.to_owned());
                }
                "program" => header.program = unescape(value.as_bytes()),
                "test_run" => header.test_run = unescape(value.as_bytes()),
                "test" => header.test = unescape(value.as_bytes()),
                "clock" => header.clock = unescape(value.as_bytes()),
                "resolution_ns" => header.resolution_ns = value.parse().unwrap_or(0),
                "lock" => header.takes_lock = value == "1",
                "pid" => header.process = value.parse().unwrap_or(0),
                "run" => header.run = value.parse().unwrap_or(0),
                "part" => header.part = value.parse().unwrap_or(0),
                "state" => header.state = FileState::from_word(value.as_bytes()),
                _ => {}
            }
        }
        Ok(Some(header))
    }
}
