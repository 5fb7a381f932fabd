//! Edition 2015 allows a name that `syn` takes for a keyword.
#![deny(warnings)]

extern crate profiler;

#[profiler::perf(loops)]
fn sum() -> u8 {
    let mut async = 0;
    for step in 1..4 {
        async += step;
    }
    async
}

fn main() {
    profiler::init(profiler::Config::new().log(false).summary(false)).unwrap();
    println!("{} {:?}", sum(), profiler::snapshot().get("unreadable::sum").map(|it| it.count()));
}
