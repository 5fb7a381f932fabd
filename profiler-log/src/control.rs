//! The *control file*, through which `perfinfo set` talks to a running process.
//!
//! The process creates it in its log folder, for its owner alone, and holds a lock on it while it lives.
//! Both sides only append [`Message`]s, one to a line:
//!
//! ```text
//! process 812 program=rover machine=mars
//! ask 77 expires=1772468551120044310 for=30000000000 keep=all
//! done 77 enable=1 only=%- depth=0 keep=all overhead=2%25 keep.left=30000000000 keep.then=slow
//! refused 78 reason=...
//! ```

use std::fmt;

use crate::text::escape::{escape_word, unescape};

/// What the names of control files start with. The process id and the run's number follow.
pub const FILE_PREFIX: &str = ".perf.control.";
/// No message is longer than this.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// What a [`Message`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The first line. Its number is the process id.
    Process,
    /// A request to change the settings in its fields, if it has any.
    Ask,
    /// The request with its number has taken effect. Its fields are the settings in force.
    Done,
    /// The request with its number has changed nothing.
    Refused,
}

const VERBS: [(Verb, &str); 4] = [
    (Verb::Process, "process"),
    (Verb::Ask, "ask"),
    (Verb::Done, "done"),
    (Verb::Refused, "refused"),
];

/// One line of a control file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// What it is.
    pub verb: Verb,
    /// What tells it from the others.
    pub number: u64,
    /// Names and values.
    pub fields: Vec<(String, String)>,
}

impl Message {
    /// In a request, the nanoseconds since 1970 after which nobody waits for it, and it is ignored.
    pub const EXPIRES: &str = "expires";
    /// In a request, the nanoseconds after which its changes are undone.
    pub const FOR: &str = "for";
    /// In an answer, these follow the name of a setting that will be changed back: in how many
    /// nanoseconds, and to what.
    pub const LEFT: &str = ".left";
    /// See [`Self::LEFT`].
    pub const THEN: &str = ".then";
    /// In a refusal, why.
    pub const REASON: &str = "reason";

    /// A message without fields.
    pub fn new(verb: Verb, number: u64) -> Self {
        Self { verb, number, fields: Vec::new() }
    }

    /// With one more field.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.fields.push((name.into(), value.to_string()));
        self
    }

    /// The value of the first field with this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|field| field.0 == name).map(|field| field.1.as_str())
    }

    /// The messages on the whole lines of `text`. Lines that are none are passed over.
    pub fn all_in(text: &[u8]) -> impl Iterator<Item = Self> {
        text.split_inclusive(|byte| *byte == b'\n').filter_map(|line| {
            let mut words = std::str::from_utf8(line).ok()?.strip_suffix('\n')?.split(' ');
            let (word, number) = (words.next()?, words.next()?.parse().ok()?);
            let verb = VERBS.iter().find(|verb| verb.1 == word)?.0;
            let field = |word: &str| {
                word.split_once('=')
                    .map(|(name, value)| (unescape(name.as_bytes()), unescape(value.as_bytes())))
            };
            Some(Self { verb, number, fields: words.map(field).collect::<Option<_>>()? })
        })
    }
}

/// Its line, with the newline.
impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = VERBS.iter().find(|verb| verb.0 == self.verb).map_or("", |verb| verb.1);
        write!(out, "{word} {}", self.number)?;
        for (name, value) in &self.fields {
            write!(out, " {}={}", escape_word(name), escape_word(value))?;
        }
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_and_a_line_that_is_cut_or_foreign_is_passed_over() {
        let message = Message::new(Verb::Ask, 7).with("only", "a b,\n%=点").with("keep", "");
        let text = format!("hello\n{message}ask 8 enable=0");
        assert_eq!(Vec::from_iter(Message::all_in(text.as_bytes())), [message]);
    }
}
