use profiler::perf;

#[perf]
pub const fn constant() {}

#[perf]
pub struct Data;

#[perf]
const NUMBER: u8 = 1;

trait Job {
    #[perf]
    fn required();
}

fn main() {}
