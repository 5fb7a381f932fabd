//! Quantities as users type them.

/// The nanoseconds in a duration with a unit, such as `1.5ms`. Fit for clap's `value_parser`.
pub(crate) fn parse_duration(text: &str) -> Result<u64, String> {
    profiler_log::parse_duration(text).ok_or_else(|| {
        format!("`{text}` is no duration: write a number and ns, us, ms, s, min or h")
    })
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
