use profiler::perf;

#[perf(name = 1)]
fn name_is_no_text() {}

#[perf(when = size)]
fn condition_is_no_bool(size: u8) {}

#[perf]
fn wrong_return() -> u8 {
    "text"
}

#[perf]
async fn wrong_async_return() -> u8 {
    "text"
}

fn main() {}
