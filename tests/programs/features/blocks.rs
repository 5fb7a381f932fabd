//! `perf_block_end!`. A scope called `probe` shows which blocks are open at its place.

use std::cell::RefCell;
use std::hint::black_box;

use profiler::{perf_block, perf_block_end, perf_function, perf_guard};

use crate::plain::{panic_quietly, spin};

fn probe() {
    perf_block!("probe");
}

pub(crate) fn block_ends() {
    let cases: [(&str, fn()); _] = [
        ("nested", nested),
        ("none open", none_open),
        ("callees", callees),
        ("recursion", || recurse(black_box(2))),
        ("mutual recursion", || ping(black_box(true))),
        ("closures", closures),
        ("loop", in_a_loop),
        ("skipped", skipped),
        ("skipped in callee", skipped_in_callee),
        ("switched", switched),
        ("guards", guards),
        ("deep", || descend(black_box(200))),
    ];
    for (name, case) in cases {
        let _case = perf_guard!(dynamic = name);
        case();
    }
}

fn nested() {
    perf_block!("a");
    perf_block!("b");
    probe();
    perf_block_end!();
    probe();
    perf_block!("c");
    perf_block_end!();
    perf_block_end!();
    probe();
}

fn none_open() {
    perf_block_end!();
    {
        perf_block!("a");
    }
    perf_block_end!();
    probe();
}

fn callees() {
    #[inline(never)]
    fn called() {
        perf_block_end!();
    }
    #[inline(always)]
    fn inlined() {
        perf_block!("own");
        perf_block_end!();
        perf_block_end!();
    }
    perf_block!("a");
    called();
    inlined();
    probe();
    perf_block_end!();
    probe();
}

fn recurse(levels: u32) {
    if levels == 0 {
        perf_block_end!();
        return probe();
    }
    perf_block!("a");
    recurse(levels - 1);
    perf_block_end!();
    perf_block_end!();
    probe();
}

#[inline]
fn ping(outermost: bool) {
    #[inline(always)]
    fn pong() {
        ping(false);
    }
    if !outermost {
        return perf_block_end!();
    }
    perf_block!("a");
    pong();
    probe();
}

fn closures() {
    let end = || perf_block_end!();
    let own = || {
        perf_block!("own");
        probe();
        perf_block_end!();
        perf_block_end!();
        probe();
    };
    let sibling = || {
        perf_block!("sibling");
        end();
        probe();
    };
    perf_block!("a");
    end();
    own();
    sibling();
}

fn in_a_loop() {
    perf_block!("a");
    for round in 0..black_box(2) {
        perf_block!("b");
        if round == 0 {
            perf_block_end!();
        }
        probe();
    }
}

/// Run with `PROFILER_ONLY=-hidden` and `PROFILER_DEPTH=flat=1`.
fn skipped() {
    perf_block!("a", category = "flat");
    perf_block!("unwanted", when = black_box(false));
    perf_block!("filtered", category = "hidden");
    perf_block!("too deep", category = "flat");
    perf_block!("b");
    for _ in 0..5 {
        perf_block_end!();
        probe();
    }
}

fn skipped_in_callee() {
    #[inline(always)]
    fn callee(end: bool) {
        perf_block!("unwanted", when = black_box(false));
        if end {
            perf_block_end!();
            perf_block_end!();
        }
    }
    perf_block!("a");
    callee(true);
    callee(false);
    probe();
    perf_block_end!();
    probe();
}

fn switched() {
    perf_block!("a");
    perf_block!("b");
    profiler::set_enabled(false);
    perf_block!("off");
    perf_block_end!();
    perf_block_end!();
    perf_block!("off");
    profiler::set_enabled(true);
    perf_block_end!();
    probe();
    perf_block_end!();
    probe();
}

fn guards() {
    let _outer = perf_guard!("outer");
    perf_block!("a");
    perf_function!();
    perf_block_end!();
    perf_block_end!();
    probe();
}

/// Deeper than a thread keeps in its thread-local.
fn descend(levels: u32) {
    let _level = perf_guard!("level");
    if levels > 0 { descend(levels - 1) } else { nested() }
}

/// Prints the `sync` closures that ran, and the places that the program passed, in order.
pub(crate) fn block_syncs() {
    let events = RefCell::new(Vec::new());
    let note = |event| events.borrow_mut().push(event);
    let device = |event| {
        spin(2000);
        note(event);
    };
    {
        perf_block!("dropped", sync = || device("dropped"));
        let guard = perf_guard!("guard", sync = || device("guard"));
        drop(guard);
        perf_block!("outer", sync = || device("outer"));
        perf_block!("ended", sync = || device("ended"));
        perf_block!("unwanted", when = false, sync = || device("unwanted"));
        perf_block_end!();
        note("1");
        perf_block_end!();
        note("2");
        perf_block_end!();
        note("3");
    }
    let _ = std::panic::catch_unwind(|| {
        perf_block!("unwinding", sync = || panic!("a second panic"));
        panic_quietly();
    });
    let _ = std::panic::catch_unwind(|| {
        perf_block!("failing", sync = panic_quietly);
    });
    probe();
    println!("{}", events.borrow().join(" "));
}
