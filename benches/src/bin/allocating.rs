//! Measures `profiler::Allocator`, which has to be a program's global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use profiler::{Allocator, perf_block};
use profiler_benches::{Floor, Subject, cost, report_counts};

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::new(System);

#[inline(always)]
#[allow(unsafe_code)]
fn allocate(allocator: &impl GlobalAlloc) {
    let layout = Layout::new::<[u64; 8]>();
    // SAFETY: the layout is not empty, and the memory goes back to where it came from.
    unsafe { allocator.dealloc(black_box(allocator.alloc(layout)), layout) }
}

/// Frames whose children are scopes if `SCOPES`, and that each allocate from `A` if there is one.
struct Children<A: 'static, const SCOPES: bool>(Option<&'static A>);

impl<A: GlobalAlloc + Sync, const SCOPES: bool> Subject for Children<A, SCOPES> {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _scope = SCOPES.then(|| profiler::perf_guard!("scope"));
        if let Some(allocator) = self.0 {
            allocate(allocator);
        }
        body();
    }

    #[inline(always)]
    fn frame(&self, body: impl FnOnce()) {
        perf_block!("frame");
        body();
    }

    fn settle(&self) {
        profiler::flush().expect("the log cannot be written");
    }
}

fn main() {
    let (counted, plain) = (Some(&ALLOCATOR), Some(&System));
    match std::env::args().nth(1).as_deref() {
        Some("many") => cost(&Children::<_, false>(counted), &Children::<_, false>(plain), 1),
        // A baseline that had scopes would add their writer's time to the whole process's.
        Some("one") => cost(&Children::<_, true>(counted), &Floor, 1),
        _ => cost(&Children::<System, true>(None), &Floor, 1),
    }
    report_counts();
}
