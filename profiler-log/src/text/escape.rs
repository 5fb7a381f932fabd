//! Percent-escapes for the text log. They keep any text within one field when aperf splits a line.

use std::fmt::Write;

/// Stands for the empty text, because aperf ignores a frame with an empty name.
const EMPTY: &str = "%-";

/// Escapes a name, or the value of a `key=value` field.
pub(crate) fn escape(text: &str) -> String {
    escape_also(text, &[])
}

/// Escapes a name in an `under=` list.
pub(crate) fn escape_step(text: &str) -> String {
    escape_also(text, &[';'])
}

/// Escapes text that stands between spaces: a file in the prefix, or a field of the header.
pub(crate) fn escape_word(text: &str) -> String {
    escape_also(text, &[' '])
}

/// The name of a frame, made from that of its root. It has no colon, because aperf would cut it
/// there.
pub(crate) fn frame_name(root: &str) -> String {
    escape_also(&root.replace("::", "."), &[':'])
}

fn escape_also(text: &str, also: &[char]) -> String {
    if text.is_empty() {
        return EMPTY.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let at_an_end = at == 0 || at + c.len_utf8() == text.len();
        // `@` marks our notes, and matplotlib reads `$` as the start of a formula.
        let special = matches!(c, '%' | ',' | '[' | ']' | '@' | '$' | '\u{2028}' | '\u{2029}')
            || c.is_control()
            || also.contains(&c)
            || (c.is_whitespace() && at_an_end)
            || (c == ':'
                && (text[..at].ends_with("Frame ") || text[..at].ends_with("Frame start")));
        if special {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(escaped, "%{byte:02X}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The text that was escaped. A `%` that starts no escape stands for itself.
pub(crate) fn unescape(mut escaped: &[u8]) -> String {
    if escaped == EMPTY.as_bytes() {
        return String::new();
    }
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let mut bytes = Vec::with_capacity(escaped.len());
    while let [first, rest @ ..] = escaped {
        escaped = rest;
        let code = match (first, rest) {
            (b'%', [high, low, ..]) => hex(*high).zip(hex(*low)),
            _ => None,
        };
        match code {
            Some((high, low)) => {
                bytes.push((high * 16 + low) as u8);
                escaped = &rest[2..];
            }
            None => bytes.push(*first),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_upsets_aperf_is_escaped() {
        assert_eq!(escape("a::b<点 \"x\">"), "a::b<点 \"x\">");
        assert_eq!(escape("Map<K, [u8]>\n"), "Map<K%2C %5Bu8%5D>%0A");
        assert_eq!(escape(" Frame : 5% "), "%20Frame %3A 5%25%20");
        assert_eq!(escape(""), "%-");
        assert_eq!(frame_name("a::b: c"), "a.b%3A c");
    }
}
