//! A plain function that returns a future is charged with that future's work.

use std::future::{Future, ready};
use std::pin::Pin;
use std::time::Duration;

use profiler::perf;

use crate::{RECORDING, block_on, pause};

type Boxed = Pin<Box<dyn Future<Output = ()>>>;
type BoxFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

const WORK: Duration = Duration::from_millis(2);

async fn work() {
    pause().await;
    std::thread::sleep(WORK);
}

trait Boxing: Future<Output = ()> + Sized + 'static {
    fn boxed(self) -> Boxed {
        Box::pin(self)
    }
}

impl<F: Future<Output = ()> + 'static> Boxing for F {}

macro_rules! fragment {
    ($block:expr) => {
        #[perf]
        fn fragment() -> impl Future<Output = ()> { $block }
    };
}

fragment!(async { work().await });

#[perf]
mod shapes {
    use super::*;

    pub fn comma() -> Boxed { Box::<_>::pin(async { work().await },) }
    pub fn attribute() -> impl Future<Output = ()> { #[allow(unused)] async { work().await } }
    pub fn method() -> Boxed { async { work().await }.boxed() }
    pub fn cast() -> Boxed { Box::pin(async { work().await }) as Boxed }
    pub fn unpinned() -> Boxed { Box::into_pin(Box::new(async { work().await })) }
    pub fn block() -> Boxed { Box::pin({ let future = work(); async move { future.await } }) }
    pub fn returns() -> impl Future<Output = ()> { return async { work().await }; }
    pub fn configured() -> Boxed {
        #[cfg(all())]
        { Box::pin(async { work().await }) }
        #[cfg(any())]
        { Box::pin(async {}) }
    }
    pub fn branches(which: u8) -> Boxed {
        if which == 0 {
            return Box::pin(async { work().await });
        }
        match which {
            1 => Box::pin(async { work().await }),
            2 => if which > 0 { Box::pin(async { work().await }) } else { unreachable!() },
            _ => panic!(),
        }
    }

    pub fn variable() -> impl Future<Output = ()> { let future = async { work().await }; future }
    pub fn delegates(early: bool) -> impl Future<Output = ()> + Send {
        if early {
            return work();
        }
        profiler::perf_block!("within");
        work()
    }
    pub fn coerces(early: bool) -> impl Future<Output = ()> {
        if early {
            return unrecorded();
        }
        Box::pin(work())
    }
    pub fn boxed_call() -> Pin<Box<dyn Future<Output = ()>>> { Box::pin(work()) }
    pub fn boxed_by_method() -> BoxFuture<'static> { work().boxed() }
    pub fn works_first() -> impl Future<Output = ()> + Unpin { std::thread::sleep(WORK); ready(()) }
    pub fn mixed(which: u8) -> Boxed {
        match which {
            0 => Box::pin(work()),
            1 => Box::pin(async { work().await }),
            _ => { std::thread::sleep(WORK); unrecorded() }
        }
    }

    pub fn clonable() -> impl Future<Output = u8> + Clone { ready(1) }
    pub fn no_future() -> Pin<Box<dyn Fn() -> Boxed>> { Box::pin(|| async {}.boxed()) }
    pub fn blocks() { block_on(async { work().await }) }
}

fn unrecorded() -> Boxed {
    Box::pin(ready(()))
}

/// Checks that running the future that `make` returns is one call, with all its work in it.
#[track_caller]
fn assert_charged<F: Future>(make: impl FnOnce() -> F) {
    profiler::reset();
    block_on(make());
    let snapshot = profiler::snapshot();
    let calls = snapshot.iter().filter(|it| it.name() != "within");
    let calls: Vec<_> = calls.map(|it| (it.count(), it.cancelled(), it.total() >= WORK)).collect();
    assert_eq!(calls, Vec::from_iter(RECORDING.then_some((1, 0, true))), "{snapshot}");
    assert!(snapshot.is_complete());
}

#[test]
fn an_async_block_is_found_however_it_is_returned() {
    use shapes::*;
    [comma, method, cast, unpinned, block, configured].into_iter().for_each(assert_charged);
    assert_charged(fragment);
    assert_charged(attribute);
    assert_charged(returns);
    (0..3).for_each(|which| assert_charged(|| branches(which)));
}

#[test]
fn another_future_is_counted_with_the_function_that_makes_it() {
    use shapes::*;
    assert_charged(variable);
    assert_charged(|| delegates(true));
    assert_charged(|| delegates(false));
    assert_charged(|| coerces(false));
    assert_charged(boxed_call);
    assert_charged(boxed_by_method);
    assert_charged(works_first);
    (0..3).for_each(|which| assert_charged(|| mixed(which)));
}

#[test]
fn other_results_are_left_alone() {
    assert_eq!(block_on(shapes::clonable().clone()), 1);
    block_on(shapes::no_future()());
    assert_charged(|| ready(shapes::blocks()));
}
