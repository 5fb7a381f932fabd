//! Values and trip counts.

use profiler::{perf_block, perf_loop, perf_value};

use crate::plain::{Programs, panic_quietly};

pub(crate) const ALL: Programs =
    &[("numbers", numbers), ("many_values", many_values), ("texts", texts)];

fn numbers() {
    perf_value!("outside", true);
    perf_block!("scope");
    perf_value!("integer", i8::MIN);
    perf_value!("integer", u64::MAX);
    perf_value!("integer", i128::MIN);
    perf_value!("integer", u128::MAX);
    for bits in std::env::args().skip(2).map(|bits| bits.parse::<u64>().unwrap()) {
        perf_value!("f64", f64::from_bits(bits));
        perf_value!("f32", f32::from_bits((bits >> 32) as u32));
    }
    for _ in perf_loop!("trips", 0..0) {}
    for _ in perf_loop!("trips", [1, 2, 3]) {}
    for number in perf_loop!("trips", 1..) {
        if number == 7 {
            break;
        }
    }
    let _ = std::panic::catch_unwind(|| perf_loop!("trips", 0..9).for_each(|_| panic_quietly()));
}

/// Values in scopes that are folded; with the argument `lossy`, until some are dropped.
fn many_values() {
    let lossy = std::env::args().any(|argument| argument == "lossy");
    perf_block!("root");
    let mut number = 0;
    // Scopes with values go untimed only when there is no room at all.
    let has_had_room = || profiler::snapshot().iter().all(|scope| scope.untimed() < 10);
    while number == 0 || lossy && has_had_room() {
        for _ in 0..10_000 {
            perf_block!("outer");
            perf_value!("even", number);
            perf_block!("inner");
            perf_value!("odd", number + 1);
            number += 2;
        }
    }
    println!("values {number}");
}

fn texts() {
    fn generic(text: impl AsRef<str>) {
        perf_value!("text", text);
    }
    perf_block!("scope");
    let (owned, long) = (String::from("owned"), format!("x{}", "é".repeat(500)));
    perf_value!("text", "123");
    generic("");
    perf_value!("text", owned);
    perf_value!("text", owned[1..3]);
    perf_value!("text", Box::<str>::from("boxed"));
    perf_value!("text", &std::sync::Arc::<str>::from("shared"));
    perf_value!("text", String::from_utf8_lossy(b"cow"));
    perf_value!("text", 'é');
    perf_value!("text", format_args!("{}: {:?}", 7, [1, 2]));
    perf_value!("text", " a,b\n[Frame : 1] @$%");
    perf_value!("text", long);
    perf_value!("text", format_args!("{long}{owned}"));
    let number = Default::default();
    perf_value!("inferred later", number);
    let _: u8 = number;
}
