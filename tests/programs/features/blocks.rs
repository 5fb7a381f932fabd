//! `perf_block_end!`. A scope called `probe` shows which blocks are open at its place.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use profiler::{perf_block, perf_block_end, perf_function, perf_future, perf_guard};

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
        ("inlined stages", || stage(true, || stage(true, || ()))),
        ("skipped stage", || stage(true, || stage(false, || ()))),
        ("inner braces", || branching(true, || branching(false, || ()))),
        ("no block in braces", no_block_in_braces),
        ("from a macro", from_a_macro),
        ("suspended futures", suspended_futures),
        ("across an await", across_an_await),
        ("deep blocks", || descend_in_blocks(black_box(200))),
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

/// Each closure gives it another instance, so the optimiser can inline it into itself.
#[inline(always)]
fn stage(wanted: bool, work: impl FnOnce()) {
    perf_block!("stage", when = wanted);
    work();
    probe();
    perf_block_end!();
    perf_block_end!();
}

#[inline(always)]
fn branching(outermost: bool, work: impl FnOnce()) {
    perf_block!("a");
    if outermost {
        perf_block!("b");
        work();
        probe();
    }
    perf_block_end!();
    perf_block_end!();
}

fn no_block_in_braces() {
    let outer = |inner: &dyn Fn()| {
        perf_block!("a");
        inner();
        probe();
    };
    outer(&|| perf_block_end!());
}

/// All of its blocks and ends have one position.
fn from_a_macro() {
    macro_rules! both {
        () => {
            perf_block!("a");
            perf_block!("b");
            perf_block_end!();
            probe();
            perf_block_end!();
            probe();
        };
    }
    both!();
}

fn poll(future: Pin<&mut (impl Future + ?Sized)>) {
    let _ = future.poll(&mut Context::from_waker(Waker::noop()));
}

fn suspended_futures() {
    let task = |wanted| async move {
        perf_block!("ended", when = wanted);
        perf_block_end!();
        std::future::pending::<()>().await;
    };
    let mut tasks = [true, false, true].map(|wanted| Box::pin(task(wanted)));
    let recorded = pin!(perf_future!("future", async {
        perf_block!("left open");
        std::future::pending::<()>().await;
    }));
    perf_block!("a");
    tasks.iter_mut().for_each(|task| poll(task.as_mut()));
    poll(recorded);
    perf_block!("b");
    drop(tasks);
    for _ in 0..2 {
        perf_block_end!();
        probe();
    }
}

fn across_an_await() {
    let mut task = pin!(async {
        perf_block!("a");
        let mut answers = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| answers.next().unwrap()).await;
        probe();
        perf_block_end!();
        probe();
    });
    for _ in 0..black_box(2) {
        poll(task.as_mut());
    }
}

/// More blocks, recorded and skipped, than a thread keeps in its thread-local.
fn descend_in_blocks(levels: u32) {
    perf_block!("level");
    perf_block!("unwanted", when = false);
    if levels > 0 {
        descend_in_blocks(levels - 1);
    }
    for _ in 0..3 {
        perf_block_end!();
        if levels == 0 || levels == 200 {
            probe();
        }
    }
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

/// Ends that must not reach a `sync` closure, because its future is suspended or leaked. Prints the
/// closures that ran, each with whether its future was being polled or dropped.
pub(crate) fn unsafe_syncs() {
    let owner_is_running = Cell::new(false);
    let by_owner = |work: &mut dyn FnMut()| {
        owner_is_running.set(true);
        work();
        owner_is_running.set(false);
    };
    let report = |name| println!("{name} {}", owner_is_running.get());
    let task = |name| async move {
        perf_block!("suspended", sync = || report(name));
        std::future::pending::<()>().await;
    };
    // The inner closure has the path of the future's body, and stands below it.
    let make_stray_end = || {
        || {
            perf_block_end!();
            perf_block!("later");
        }
    };
    let stray_end = make_stray_end();
    let mut on_stack = pin!(Some(task("on the stack")));
    poll(on_stack.as_mut().as_pin_mut().unwrap());
    stray_end();
    by_owner(&mut || on_stack.set(None));

    let mut leaked = Box::pin(task("leaked"));
    poll(leaked.as_mut());
    std::mem::forget(leaked);
    stray_end();
}

/// Prints where `sync` closures run outside plain functions.
pub(crate) fn syncs_in_closures() {
    for _ in 0..2 {
        poll(pin!(async {
            perf_block!("ended", sync = || println!("ended"));
            perf_block_end!();
            drop(perf_guard!("guard", sync = || println!("guard")));
            perf_block!("dropped", sync = || println!("dropped"));
        }));
    }
}

/// Prints the `sync` closures of a recursion, one of which has blocks and ends of its own.
pub(crate) fn nested_syncs() {
    fn level(number: u32) {
        let large = black_box([number; 50_000]);
        perf_block!(
            "level",
            sync = || {
                print!("{} ", large[49_999]);
                if number == 2 {
                    level(0);
                }
            }
        );
        if number > 0 {
            level(number - 1);
        }
        perf_block_end!();
        print!("ended ");
    }
    level(2);
}
