//! Parses and prints durations, and makes names safe to print.

const UNITS: [(&str, f64); 9] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("m", 60e9),
    ("min", 60e9),
    ("h", 3600e9),
];

/// The nanoseconds in a duration with a unit, such as `1.5ms`.
pub fn parse_duration(text: &str) -> Option<u64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == &text.trim()[number.len()..])?;
    let number = number.trim_end().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * scale).round() as u64)
}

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

/// `text` with an escape, such as `\n`, for each character that a terminal would interpret.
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
