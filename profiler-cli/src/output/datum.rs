//! Recorded values, as JSON and in tables.

use profiler_log::{Datum, Number};

use super::Cell;

/// Converts to a JSON number if one can hold the value exactly. `NaN`, infinities and integers
/// beyond 64 bits become strings.
pub(crate) fn number_json(number: Number) -> serde_json::Value {
    let exact = match number {
        Number::Bool(value) => return value.into(),
        Number::Int(value) => serde_json::Number::from_i128(value),
        Number::Huge(_) => None,
        float => serde_json::Number::from_f64(float.to_f64()),
    };
    exact.map_or_else(|| number.to_string().into(), Into::into)
}

/// A text is always a JSON string, even if it is all digits.
pub(crate) fn datum_json(datum: &Datum) -> serde_json::Value {
    match datum {
        Datum::Number(number) => number_json(*number),
        Datum::Text(text) => (**text).into(),
    }
}

pub(crate) fn datum_cell(datum: &Datum) -> Cell {
    match datum {
        Datum::Number(number) => number_cell(*number),
        Datum::Text(text) => Cell::Text(text.to_string()),
    }
}

pub(crate) fn number_cell(number: Number) -> Cell {
    Cell::Figure(number.to_string(), number_json(number))
}
