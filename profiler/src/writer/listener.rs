//! Serves `perfinfo set`: changes the settings that are asked for, and changes them back in time.

use profiler_log::control::{Message, Verb};
use profiler_log::{Header, Note};

use super::context::Context;
use super::control_file::ControlFile;
use super::round::Streams;
use super::wall_clock::unix_ns;
use crate::runtime::live::NAMES;
use crate::runtime::{Live, Settings, switch};
use crate::sys;

/// How often the file is looked at, and how often another is tried if it cannot be created.
const INTERVAL_NS: u64 = 100_000_000;
const RETRY_NS: u64 = 1_000_000_000;
/// The index of `enable` in [`NAMES`].
const ENABLE: usize = 0;

/// A change that is to be undone.
#[derive(Clone)]
struct Undo {
    at_ns: u64,
    value: String,
}

/// One for each of [`NAMES`].
type Undos = [Option<Undo>; NAMES.len()];

pub(super) struct Listener {
    settings: &'static Settings,
    header: Header,
    file: Option<ControlFile>,
    due_ns: u64,
    undos: Undos,
}

impl Listener {
    /// `None` for a run that is to write no file.
    pub(super) fn new(settings: &'static Settings, header: &Header) -> Option<Self> {
        let is_on_standby = settings.history.is_on_standby();
        (settings.config.log || is_on_standby).then(|| Self {
            settings,
            header: header.clone(),
            file: None,
            due_ns: if is_on_standby { 0 } else { u64::MAX },
            undos: Undos::default(),
        })
    }

    /// Call it in each turn, after the round. Like the log, the file waits until a round `has_events`,
    /// unless the run is on standby.
    pub(super) fn serve(&mut self, has_events: bool, streams: &mut Streams, context: &mut Context) {
        let now_ns = context.now_ns();
        if has_events && self.due_ns == u64::MAX {
            self.due_ns = now_ns;
        }
        if self.undos.iter().flatten().any(|undo| undo.at_ns <= now_ns) {
            let due = self.undos.each_mut().map(|undo| undo.take_if(|undo| undo.at_ns <= now_ns));
            let undone = NAMES
                .iter()
                .zip(&due)
                .filter_map(|(name, undo)| Some((*name, &*undo.as_ref()?.value)));
            // This cannot fail, because these values have been in force.
            let _ = self.change(&Vec::from_iter(undone), None, streams, context);
        }
        if now_ns >= self.due_ns {
            for request in self.receive(streams, now_ns) {
                let answer = self.answer(&request, streams, context);
                let _ = self.file.as_mut().zip(answer).map(|(file, answer)| file.send(&answer));
            }
        }
    }

    fn receive(&mut self, streams: &Streams, now_ns: u64) -> Vec<Message> {
        let requests = self.file.as_mut().and_then(|file| file.receive().ok());
        if requests.is_none() && self.close(streams) {
            self.file = ControlFile::create(self.settings, &self.header).ok();
        }
        self.due_ns = now_ns + if self.file.is_some() { INTERVAL_NS } else { RETRY_NS };
        requests.unwrap_or_default()
    }

    /// Removes the file. Returns false if a seccomp filter may forbid that, and then to create another.
    pub(super) fn close(&mut self, streams: &Streams) -> bool {
        let is_allowed = streams.sampler.may_open_files();
        if let Some(file) = self.file.take().filter(|_| is_allowed) {
            file.remove();
        }
        is_allowed
    }

    /// Does what `request` asks. `None` if nobody waits for it any more.
    fn answer(
        &mut self,
        request: &Message,
        streams: &mut Streams,
        context: &mut Context,
    ) -> Option<Message> {
        let number = |name| request.get(name)?.parse::<u64>().ok();
        number(Message::EXPIRES).filter(|ns| *ns > unix_ns() as u64)?;
        let fields = request.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let changes = Vec::from_iter(
            fields.filter(|(name, _)| ![Message::EXPIRES, Message::FOR].contains(name)),
        );
        let until_ns = number(Message::FOR).map(|ns| context.now_ns().saturating_add(ns));
        let has_room = if changes.is_empty() { Ok(()) } else { self.settings.history.check_room() };
        if let Err(reason) =
            has_room.and_then(|()| self.change(&changes, until_ns, streams, context))
        {
            return Some(Message::new(Verb::Refused, request.number).with(Message::REASON, reason));
        }
        let mut answer = Message::new(Verb::Done, request.number);
        for ((name, value), undo) in NAMES.into_iter().zip(self.values()).zip(&self.undos) {
            answer = answer.with(name, value);
            if let Some(Undo { at_ns, value }) = undo {
                answer = answer.with(
                    format!("{name}{}", Message::LEFT),
                    at_ns.saturating_sub(context.now_ns()),
                );
                answer = answer.with(format!("{name}{}", Message::THEN), value);
            }
        }
        Some(answer)
    }

    /// The values in force. The program may have set the switch itself.
    fn values(&self) -> [String; NAMES.len()] {
        let mut values = self.settings.live().values();
        match switch::position() == Some(true) {
            true => values[ENABLE] = "1".into(),
            false if values[ENABLE] == "1" => values[ENABLE] = "0".into(),
            false => {}
        }
        values
    }

    /// Makes all of the `changes` or none, for good or `until_ns`.
    fn change(
        &mut self,
        changes: &[(&str, &str)],
        until_ns: Option<u64>,
        streams: &mut Streams,
        context: &mut Context,
    ) -> Result<(), String> {
        if changes.is_empty() {
            return Ok(());
        }
        let (before, old_values) = (self.settings.live(), self.values());
        let is_named = |name| changes.iter().any(|change| change.0 == name);
        let wanted = before.with(changes.iter().copied())?;
        let mut undos = self.undos.clone();
        for ((name, undo), old) in NAMES.into_iter().zip(&mut undos).zip(&old_values) {
            if is_named(name) {
                let value = undo.take().map_or_else(|| old.clone(), |undo| undo.value);
                *undo = until_ns.map(|at_ns| Undo { at_ns, value });
            }
        }
        let earlier = NAMES
            .into_iter()
            .zip(&undos)
            .filter_map(|(name, undo)| Some((name, &*undo.as_ref()?.value)));
        let lasting: Live = wanted.with(earlier)?;
        // Whatever begins under the new settings is later than this.
        let at_ns = sys::monotonic_ns();
        self.settings.history.change(wanted, lasting, is_named(NAMES[ENABLE]));
        self.undos = undos;
        streams.follow_settings([before, self.settings.live()], context);
        let changed =
            NAMES.iter().zip(self.values()).zip(old_values).filter(|((_, new), old)| new != old);
        let text =
            Vec::from_iter(changed.map(|((name, value), _)| format!("{name}={value}"))).join(" ");
        if !text.is_empty() {
            context.output.note(&Note::Settings(text), at_ns);
            streams.secure_log(context);
        }
        Ok(())
    }
}
