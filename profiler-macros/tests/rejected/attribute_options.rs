use profiler::perf;

#[perf(categroy = "io")]
fn unknown() {}

#[perf("name")]
fn bare_name() {}

#[perf(name = "a", name = "b")]
fn twice() {}

#[perf(name = "a", dynamic = "b")]
fn two_names() {}

#[perf(loops = true)]
fn flag_with_value() {}

#[perf(category)]
fn no_value() {}

#[perf(loops, skip)]
fn skip_and_more() {}

#[perf(sync = || ())]
async fn future_with_sync() {}

#[perf(name = "all")]
mod one_name_for_many {}

fn main() {
    unknown();
}
