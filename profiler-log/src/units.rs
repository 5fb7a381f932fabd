//! Durations and names as tables show them.

/// A duration to three significant digits: `87 ns`, `1.20 ms`, `345 s`.
pub fn readable_ns(ns: u64) -> String {
    if ns < 1000 {
        return format!("{ns} ns");
    }
    let (value, unit) = [(1e3, "µs"), (1e6, "ms")]
        .into_iter()
        .map(|(scale, unit)| (ns as f64 / scale, unit))
        .find(|(value, _)| *value < 999.5)
        .unwrap_or((ns as f64 / 1e9, "s"));
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// `text` with every character that could steer a terminal spelled out, as in `\n`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c.is_control() || reorders {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [999, 1000, 99_960, 999_600, 12_340_000, 4_000_000_000_000].map(readable_ns);
        assert_eq!(shown, ["999 ns", "1.00 µs", "100 µs", "1.00 ms", "12.3 ms", "4000 s"]);
    }

    #[test]
    fn control_codes_become_text() {
        assert_eq!(printable("a\n\x1b[2J点"), "a\\n\\u{1b}[2J点");
    }
}
