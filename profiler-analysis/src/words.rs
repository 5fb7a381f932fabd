//! Numbers, durations and sizes, as users type and read them.

use profiler_log::{Datum, Number, printable};

/// The letters of the binary prefixes: 1024 to the power of 1, 2 and so on.
const SIZE_PREFIXES: [char; 4] = ['K', 'M', 'G', 'T'];

/// The nanoseconds in a duration with a unit, such as `1.5ms`. It suits clap's `value_parser`.
pub fn parse_duration(text: &str) -> Result<u64, String> {
    profiler_log::parse_duration(text).ok_or_else(|| {
        format!("`{text}` is no duration: write a number and ns, us, ms, s, min or h")
    })
}

/// Like [`parse_duration`], but a number without a unit means seconds.
pub fn parse_time(text: &str) -> Result<u64, String> {
    parse_duration(text).or_else(|error| match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok((seconds * 1e9).round() as u64),
        _ => Err(error),
    })
}

/// The bytes in a size such as `100`, `4K` or `1.5 MiB`. As in the settings, a K is 1024.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let number = upper.trim_end_matches(char::is_alphabetic);
    let unit = &upper[number.len()..];
    let is_unit = |prefix: &char| matches!(unit.strip_prefix(*prefix), Some("" | "B" | "IB"));
    let bytes = match SIZE_PREFIXES.iter().position(is_unit) {
        Some(index) => {
            let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
            number.map(|number| (number * 1024f64.powi(index as i32 + 1)).round() as u64)
        }
        None if matches!(unit, "" | "B") => number.trim().parse().ok(),
        None => None,
    };
    bytes.ok_or_else(|| format!("`{text}` is no size: write bytes, or a number and K, M or G"))
}

/// A size to three significant digits: `87 B`, `1.20 KiB`, `345 MiB`.
pub fn readable_bytes(bytes: u64) -> String {
    let (mut value, mut unit) = (bytes as f64, None);
    for prefix in SIZE_PREFIXES {
        if value >= 1023.5 {
            (value, unit) = (value / 1024.0, Some(prefix));
        }
    }
    let Some(prefix) = unit else { return format!("{bytes} B") };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {prefix}iB")
}

/// Two, or as many more decimals as it takes for `a` and `b` to be printed differently.
pub fn decimals_to_tell_apart(a: f64, b: f64) -> usize {
    (2..12).find(|decimals| format!("{a:.decimals$}") != format!("{b:.decimals$}")).unwrap_or(2)
}

/// A thread as in `mapper (814)`, or only its id if it has no name.
pub fn name_and_id(name: &str, id: u64) -> String {
    if name.is_empty() { id.to_string() } else { format!("{} ({id})", printable(name)) }
}

/// `1 scope`, `2 scopes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `1,234,567`.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Converts to a JSON number if one can hold the value exactly. `NaN`, infinities and integers
/// beyond 64 bits become strings.
pub fn number_json(number: Number) -> serde_json::Value {
    let exact = match number {
        Number::Bool(value) => return value.into(),
        Number::Int(value) => serde_json::Number::from_i128(value),
        Number::Huge(_) => None,
        float => serde_json::Number::from_f64(float.to_f64()),
    };
    exact.map_or_else(|| number.to_string().into(), Into::into)
}

/// A text is always a JSON string, even if it is all digits.
pub fn datum_json(datum: &Datum) -> serde_json::Value {
    match datum {
        Datum::Number(number) => number_json(*number),
        Datum::Text(text) => (**text).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_shown_in_powers_of_1024() {
        let read = ["0", "100 B", "4K", "4kb", "1.5 MiB"].map(|text| parse_bytes(text).unwrap());
        assert_eq!(read, [0, 100, 4096, 4096, 3 << 19]);
        assert_eq!(read.map(readable_bytes), ["0 B", "100 B", "4.00 KiB", "4.00 KiB", "1.50 MiB"]);
        for bad in ["", "K", "-1K", "0.5", "4ms", "infK", "4 KiBs"] {
            assert!(parse_bytes(bad).is_err(), "{bad}");
        }
    }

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
