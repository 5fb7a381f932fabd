//! Recorded values, as JSON and in tables.

use profiler_analysis::words::number_json;
use profiler_log::{Datum, Number};

use super::table::Cell;

pub(crate) fn datum_cell(datum: &Datum) -> Cell {
    match datum {
        Datum::Number(number) => number_cell(*number),
        Datum::Text(text) => Cell::Text(text.to_string()),
    }
}

pub(crate) fn number_cell(number: Number) -> Cell {
    Cell::Figure(number.to_string(), number_json(number))
}
