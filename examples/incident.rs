//! A service with a scope in every function, left on for 2% of its time. Now and then a request stalls,
//! inside a function that is too hot to be timed. `perfinfo set` has it timed for a while.
//!
//! ```sh
//! PROFILER_PRESET=production cargo run --release --features profiler --example incident &
//! perfinfo slowest request                  # the stall is in the request's self time
//! perfinfo set 'keep=slow,lookup>1ms' --for 30s
//! perfinfo slowest request --last 20s       # a little later: it is in `lookup`
//! ```
//!
//! It runs for two minutes, or for as many seconds as its argument says.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use profiler::perf;

const KEYS_IN_A_REQUEST: u64 = 2000;
const EXPIRY: Duration = Duration::from_millis(700);

struct Cache {
    prices: HashMap<u64, u64>,
    filled: Instant,
}

#[perf]
impl Cache {
    fn lookup(&mut self, key: u64) -> u64 {
        // The fault: whoever finds the cache stale waits for the database.
        if key.is_multiple_of(KEYS_IN_A_REQUEST) && self.filled.elapsed() > EXPIRY {
            std::thread::sleep(Duration::from_millis(40));
            self.filled = Instant::now();
        }
        *self.prices.entry(key % 4096).or_insert(key)
    }
}

/// Stands for a few hundred nanoseconds of work.
fn scramble(number: u64) -> u64 {
    (0..150).fold(number, |number, _| black_box(number.rotate_left(5) ^ 0x9e37).wrapping_mul(31))
}

#[perf]
fn parse(field: u64) -> u64 {
    black_box(scramble(field));
    field
}

#[perf]
fn render(price: u64) -> u64 {
    scramble(price)
}

#[perf]
fn request(cache: &mut Cache) -> u64 {
    (0..KEYS_IN_A_REQUEST)
        .map(|field| render(cache.lookup(parse(field))))
        .fold(0, u64::wrapping_add)
}

fn main() {
    let seconds =
        std::env::args().nth(1).map_or(120, |it| it.parse().expect("a number of seconds"));
    let (mut cache, started) =
        (Cache { prices: HashMap::new(), filled: Instant::now() }, Instant::now());
    while started.elapsed() < Duration::from_secs(seconds) {
        black_box(request(&mut cache));
    }
}
