//! The run's [control file](profiler_log::control).
//!
//! Requests are read through the descriptor with which the file was created. So only those who may
//! write to that very file can send one, whatever others do in the folder.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use profiler_log::Header;
use profiler_log::control::{FILE_PREFIX, MAX_MESSAGE_BYTES, Message, Verb};
use profiler_log::folder::private_options;

use super::folders;
use crate::runtime::Settings;
use crate::sys::{self, Descriptor};

/// A file without a lock that is younger than this may be just about to get one.
const YOUNG: Duration = Duration::from_secs(1);
/// A file that has grown to this is replaced, once it has been quiet for a while.
const LARGE_BYTES: u64 = 64 << 10;
const QUIET: Duration = Duration::from_secs(5);

pub(super) struct ControlFile {
    descriptor: Descriptor,
    path: PathBuf,
    /// How many bytes have been read, all of them in whole lines.
    read_bytes: u64,
}

impl ControlFile {
    /// Creates the file of the run with this `header`, and removes those of dead runs.
    pub(super) fn create(settings: &Settings, header: &Header) -> io::Result<Self> {
        let folder = &settings.dir;
        folders::create_private(folder, settings)?;
        remove_dead(folder);
        let path = folder.join(format!("{FILE_PREFIX}{}.{}", header.process, header.run));
        let file = private_options().read(true).append(true).open(&path)?;
        let descriptor =
            Descriptor::new(file, &path).inspect_err(|_| drop(fs::remove_file(&path)))?;
        let mut file = Self { descriptor, path, read_bytes: 0 };
        let first = Message::new(Verb::Process, header.process.into());
        match file.send(&first.with("program", &header.program).with("machine", &header.machine)) {
            Ok(()) => Ok(file),
            Err(error) => {
                file.remove();
                Err(error)
            }
        }
    }

    /// The requests that have come since the last call. An error means that the file is of no more use.
    pub(super) fn receive(&mut self) -> io::Result<Vec<Message>> {
        let is_in_place = self.descriptor.is_at(&self.path);
        let file = self.descriptor.file_to_write()?;
        let metadata = file.metadata()?;
        let is_due = metadata.len() >= LARGE_BYTES && is_older(&metadata, QUIET);
        if !is_in_place || is_due || metadata.len() < self.read_bytes {
            return Err(io::ErrorKind::NotFound.into());
        }
        let mut text = Vec::new();
        if metadata.len() > self.read_bytes {
            file.seek(SeekFrom::Start(self.read_bytes))?;
            file.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut text)?;
        }
        let whole = text.iter().rposition(|byte| *byte == b'\n').map(|at| at + 1);
        self.read_bytes +=
            whole.unwrap_or(if text.len() == MAX_MESSAGE_BYTES { text.len() } else { 0 }) as u64;
        Ok(Message::all_in(&text).filter(|message| message.verb == Verb::Ask).collect())
    }

    pub(super) fn send(&mut self, message: &Message) -> io::Result<()> {
        self.descriptor.file_to_write()?.write_all(message.to_string().as_bytes())
    }

    pub(super) fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn is_older(metadata: &fs::Metadata, age: Duration) -> bool {
    metadata.modified().is_ok_and(|time| time.elapsed().map_or(true, |it| it >= age))
}

fn remove_dead(folder: &Path) {
    let names = sys::names_in(folder).unwrap_or_default();
    for path in
        names.iter().filter(|name| name.starts_with(FILE_PREFIX)).map(|name| folder.join(name))
    {
        // Opening anything but a file could wait for ever.
        let is_settled = |it: fs::Metadata| it.is_file() && (it.len() > 0 || is_older(&it, YOUNG));
        if fs::symlink_metadata(&path).is_ok_and(is_settled)
            && matches!(sys::is_being_written(&path), Ok(false))
        {
            let _ = fs::remove_file(path);
        }
    }
}
