//! Where a thread was, in names and in words.

use std::collections::BTreeSet;

use profiler_log::{Backtrace, printable};
use serde::Serialize;

use super::resolver::{Owner, SourceFrame, Symbols};

/// Text shows at most this many frames of a stack.
const SHOWN_FRAMES: usize = 6;

/// A [`Backtrace`] with names.
#[derive(Clone, Debug)]
pub struct Whereabouts {
    pub is_blocked: bool,
    pub fields: StackFields,
    /// Why some frames lack a name or a line.
    notes: BTreeSet<String>,
}

/// What JSON says of a stack. All is `null` if there is none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StackFields {
    /// Innermost first.
    pub stack: Option<Vec<SourceFrame>>,
    stack_cut_short: Option<bool>,
    /// Why a stack could not be taken.
    no_stack: Option<String>,
    pub system_call: Option<String>,
    pub target: Option<String>,
}

impl Whereabouts {
    pub fn of(backtrace: &Backtrace, symbols: &mut Symbols) -> Self {
        let (mut stack, mut notes) = (Vec::new(), BTreeSet::new());
        for &(binary, address) in &backtrace.addresses {
            let (frames, note) = symbols.frames(&backtrace.binaries[binary], address);
            stack.extend(frames);
            notes.extend(note);
        }
        for at in (0..stack.len()).rev() {
            let (inner, callers) = stack.split_at_mut(at + 1);
            inner[at].adopt_name(callers);
        }
        let text = |text: &String| Some(text.clone()).filter(|it| !it.is_empty());
        let fields = StackFields {
            stack_cut_short: (!stack.is_empty()).then_some(!backtrace.is_whole),
            stack: Some(stack).filter(|it| !it.is_empty()),
            no_stack: text(&backtrace.obstacle),
            system_call: text(&backtrace.system_call),
            target: text(&backtrace.target),
        };
        Self { is_blocked: backtrace.is_blocked, fields, notes }
    }

    /// What the user should know about the names in these stacks, each thing once.
    pub fn notes_of<'a>(all: impl IntoIterator<Item = &'a Self>) -> BTreeSet<String> {
        all.into_iter().flat_map(|it| &it.notes).cloned().collect()
    }

    fn frames(&self) -> &[SourceFrame] {
        self.fields.stack.as_deref().unwrap_or_default()
    }

    /// The innermost frame of the user's own, or failing that the most telling one.
    pub fn lead(&self) -> Option<&SourceFrame> {
        self.frames().iter().min_by_key(|frame| frame.owner)
    }

    /// As in `blocked in read of /etc/calibration`, if the thread was in a system call.
    pub(crate) fn blockage(&self) -> Option<String> {
        let of = self.fields.target.as_ref().map(|it| format!(" of {it}")).unwrap_or_default();
        Some(printable(&format!("blocked in {}{of}", self.fields.system_call.as_ref()?)))
    }

    /// What follows the thread's state in a sentence, as in `, at load (src/config.rs:41)`.
    pub(crate) fn place(&self) -> String {
        let Some(lead) = self.lead() else {
            let why = self.fields.no_stack.as_deref().unwrap_or("it is not in the log");
            return format!(" (no stack, as {})", printable(why));
        };
        // The user's own frame may be among those that are missing.
        let is_unsure = lead.owner != Owner::User && self.fields.stack_cut_short == Some(true);
        let caveat = if is_unsure { " (the stack is cut short)" } else { "" };
        format!(", {} {}{caveat}", if self.is_blocked { "at" } else { "in" }, lead.label())
    }

    /// The state and the place.
    pub fn describe(&self) -> String {
        let state = match self.is_blocked {
            true => "blocked",
            false if self.lead().is_some() => "running",
            false => "not seen to be blocked",
        };
        self.blockage().unwrap_or_else(|| state.to_owned()) + &self.place()
    }

    /// A few lines for text, innermost first. They leave out plumbing, but for what the lead called.
    pub fn lines(&self) -> Vec<String> {
        let frames = self.frames();
        let called = frames.iter().position(|it| it.owner != Owner::Plumbing).unwrap_or(1);
        let is_shown = |at: usize| at + 1 == called || frames[at].owner != Owner::Plumbing;
        let mut shown = Vec::from_iter((0..frames.len()).filter(|at| is_shown(*at)));
        // Of a long way through dependencies, the innermost end and the user's own frames are kept.
        let lead = shown.iter().position(|at| frames[*at].owner == Owner::User).unwrap_or(0);
        shown.drain((SHOWN_FRAMES / 2).min(lead)..lead);
        let mut lines =
            Vec::from_iter(shown.iter().take(SHOWN_FRAMES).map(|at| frames[*at].label()));
        if self.fields.stack_cut_short == Some(true) {
            lines.push("… cut short".to_owned());
        } else if shown.len() > SHOWN_FRAMES {
            lines.push("… --json has all".to_owned());
        }
        lines
    }
}
