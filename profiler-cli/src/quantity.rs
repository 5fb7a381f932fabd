//! Quantities as users type them.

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

/// The nanoseconds in a duration with a unit, such as `1.5ms`. Fit for clap's `value_parser`.
pub(crate) fn parse_duration(text: &str) -> Result<u64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = &text.trim()[number.len()..];
    let scale = UNITS.iter().find(|(name, _)| *name == unit).map(|(_, scale)| scale);
    match (number.trim_end().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale).round() as u64),
        _ => Err(format!("`{text}` is no duration: write a number and ns, us, ms, s, min or h")),
    }
}

/// The same, where a bare number means seconds.
pub(crate) fn parse_time(text: &str) -> Result<u64, String> {
    parse_duration(text).or_else(|error| match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok((seconds * 1e9).round() as u64),
        _ => Err(error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_a_unit_and_a_time_does_not() {
        assert_eq!(parse_duration("1.5 ms"), Ok(1_500_000));
        assert_eq!(parse_duration("2µs"), Ok(2000));
        assert_eq!(parse_time("0.25"), Ok(250_000_000));
        for bad in ["5", "-1s", "ms", "1 fortnight", "NaNs"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
