//! An `async fn` behaves as it does without the attribute.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::{Future, ready};
use std::pin::Pin;

use profiler::perf;

use crate::{RECORDING, assert_calls, block_on, pause, poll_once};

thread_local!(static DROPPED: RefCell<String> = const { RefCell::new(String::new()) });

struct Noisy(char);

impl Noisy {
    fn one(&self) -> u8 {
        1
    }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|dropped| dropped.push(self.0));
    }
}

macro_rules! subject {
    ($name:ident, $pause:expr $(, #[$attribute:meta])?) => {
        struct $name(#[allow(dead_code)] Noisy, Noisy);

        $(#[$attribute])?
        impl $name {
            async fn asynchronous(
                self,
                moved: Noisy,
                _: Noisy,
                (_first, _): (Noisy, Noisy),
                ref borrowed: Noisy,
                _unused: Noisy,
                partly: (Noisy, Noisy),
            ) -> u8 {
                let _local = Noisy('l');
                $pause;
                if self.1.one() == 2 {
                    drop(moved);
                }
                drop(partly.1);
                Noisy('t').one() + borrowed.one()
            }

            fn plain(_: Noisy, _named: Noisy) -> u8 {
                let _local = Noisy('l');
                Noisy('t').one()
            }

            /// What is dropped in which order, if the future is dropped after `polls`.
            fn drops(polls: usize) -> String {
                let pair = |a, b| (Noisy(a), Noisy(b));
                let mut future = Box::pin(Self(Noisy('s'), Noisy('S')).asynchronous(
                    Noisy('a'), Noisy('b'), pair('c', 'd'), Noisy('e'), Noisy('f'), pair('g', 'h'),
                ));
                (0..polls).for_each(|_| _ = poll_once(future.as_mut()));
                drop(Noisy('|'));
                drop(future);
                Self::plain(Noisy('x'), Noisy('y'));
                DROPPED.take()
            }
        }
    };
}

subject!(Bare, pause().await);
subject!(Probed, pause().await, #[perf]);
subject!(WithMacro, wait!(pause()), #[perf]);

#[test]
fn everything_is_dropped_in_the_same_order() {
    profiler::reset();
    for polls in 0..=2 {
        assert_eq!(Probed::drops(polls), Bare::drops(polls), "after {polls} polls");
        assert_eq!(WithMacro::drops(polls), Bare::drops(polls), "after {polls} polls");
    }
    let snapshot = profiler::snapshot();
    for name in ["Probed::asynchronous", "WithMacro::asynchronous"] {
        let future = snapshot.iter().find(|it| it.name().ends_with(name));
        assert_eq!(future.map(|it| (it.count(), it.cancelled())), RECORDING.then_some((2, 1)));
    }
}

/// The functions call a macro that `#[perf]` knows, or one that it does not.
macro_rules! types { ($module:ident, $macro:ident) => {
#[perf(category = "types")]
mod $module {
    use super::*;

    async fn question(text: &str) -> Result<Box<dyn ToString>, Box<dyn Error>> {
        $macro!("");
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }

    async fn elided(text: &String, _: &mut u8) -> &'static [u8] {
        $macro!("");
        if text.is_empty() { &[] } else { &[1, 2] }
    }

    async fn borrowed(text: &String) -> &str {
        $macro!("");
        text
    }

    async fn opaque(text: &str) -> Result<impl ToString, Box<dyn Error>> {
        $macro!("");
        Ok(text.parse::<u8>()?)
    }

    async fn closure() -> impl Fn(&str) -> usize {
        $macro!("");
        |text: &str| text.trim().len()
    }

    async fn send_but_not_sync(cell: Cell<u8>) -> u8 {
        $macro!("");
        pause().await;
        cell.get()
    }

    async fn tail_borrows_an_argument(cell: RefCell<u8>) -> u8 {
        $macro!("");
        *cell.borrow()
    }

    async fn recursive(depth: u8) -> u8 {
        $macro!("");
        if depth == 0 { 0 } else { 1 + Box::pin(recursive(depth - 1)).await }
    }

    async fn output_is_not_send() -> std::rc::Rc<u8> {
        $macro!("");
        pause().await;
        1.into()
    }

    async fn awaits_everywhere(mut text: String) -> usize {
        $macro!("");
        async fn push(text: &mut String) -> usize {
            text.push('!');
            1
        }
        // Each future's borrow ends with its `.await`, and a temporary lives to the statement's end.
        let sum = push(&mut text).await + (push(&mut text)).await + { push(&mut text) }.await;
        let length = ready(String::from("ab").as_str()).await.len();
        let Some(_) = ready(Some(1)).await else { return 0 };
        unsafe { ready(std::mem::zeroed::<u8>()).await };
        ready(ready(Vec::<u8>::new())).await.await.clear();
        if ready(true).await && ready(sum).await > 0 { sum + length + text.len() } else { 0 }
    }

    async fn borrows_its_argument((ref mut first, _): (u8, u8)) -> u8 {
        $macro!("");
        *first += 1;
        *first
    }

    async fn argument_attributes(
        #[cfg_attr(all(), allow(unused_variables))] spare: u8,
        #[cfg_attr(all(), cfg(any()))] absent: u8,
        #[cfg_attr(all(), cfg_attr(all(), expect(unused_variables)))] expected: u8,
        #[expect(unused_mut)] mut constant: u8,
        #[expect(unused_assignments)] mut overwritten: u8,
    ) -> u8 {
        $macro!("");
        overwritten = constant;
        overwritten
    }

    #[test]
    fn types_are_inferred_and_coerced_as_before() {
        let text = String::from("7");
        assert_eq!(block_on(question(&text)).unwrap().to_string(), "7");
        assert!(block_on(question("x")).is_err());
        assert_eq!(block_on(send(elided(&text, &mut 0))), [1, 2]);
        assert_eq!(block_on(send(borrowed(&text))), "7");
        assert_eq!(block_on(send(opaque(&text))).unwrap().to_string(), "7");
        assert_eq!(block_on(closure())(" a "), 1);
        assert_eq!(block_on(send(send_but_not_sync(Cell::new(3)))), 3);
        assert_eq!(block_on(tail_borrows_an_argument(RefCell::new(4))), 4);
        assert_eq!(block_on(send(recursive(3))), 3);
        assert_eq!(*block_on(send(output_is_not_send())), 1);
        assert_eq!(block_on(send(awaits_everywhere(text))), 9);
        assert_eq!(block_on(borrows_its_argument((1, 0))), 2);
        assert_eq!(block_on(unwind_safe(argument_attributes(0, 0, 5, 0))), 5);
    }
}
} }

macro_rules! unknown {
    ($text:literal) => {};
}

types!(in_place, print);
types!(in_inner_future, unknown);

fn send<T: Send>(future: T) -> T {
    future
}

fn unwind_safe<T: std::panic::UnwindSafe>(future: T) -> T {
    future
}

#[perf]
async fn infers_a_closure() -> impl Fn(&str) -> usize {
    pause().await;
    |text| text.trim().len()
}

macro_rules! same_spelling {
    ($first:ident) => {
        #[perf]
        async fn same_spelling(_n: u8, $first: u8) -> u8 {
            wait!(pause());
            _n * 10 + $first
        }
    };
}

same_spelling!(_n);

#[test]
fn inference_and_hygiene_are_kept() {
    assert_eq!(block_on(infers_a_closure())(" a "), 1);
    assert_eq!(block_on(same_spelling(1, 2)), 12);
}

#[perf(name = "visible")]
async fn visible() {
    pause().await;
}

#[perf(name = "in a macro")]
async fn in_a_macro() {
    wait!(pause());
}

#[perf(name = "in an argument")]
async fn in_an_argument() {
    assert_eq!(vec![pause().await].len(), 1);
}

#[perf(name = "in a nested macro")]
async fn in_a_nested_macro() {
    assert_eq!(wait!(pause()), ());
}

#[perf(name = "in a local macro")]
async fn in_a_local_macro() {
    macro_rules! dbg { () => { pause().await } }
    dbg!();
}

#[test]
fn no_wait_counts_as_busy_time() {
    let futures: [Pin<Box<dyn Future<Output = ()>>>; 5] = [
        Box::pin(visible()),
        Box::pin(in_a_macro()),
        Box::pin(in_an_argument()),
        Box::pin(in_a_nested_macro()),
        Box::pin(in_a_local_macro()),
    ];
    for mut future in futures {
        // A scope that ends also ends what is open inside it, which would lose the future's call.
        let around = profiler::perf_guard!("around");
        assert!(poll_once(Pin::new(&mut future)).is_pending());
        drop(around);
        profiler::reset();
        block_on(future);
        let snapshot = profiler::snapshot();
        assert_eq!(snapshot.iter().map(|it| it.count()).sum::<u64>(), u64::from(RECORDING));
        assert!(snapshot.is_complete(), "{snapshot}");
    }
}

#[perf(when = { pause().await; text.parse::<u8>()? > 0 })]
async fn option_waits(text: &str) -> Result<u8, Box<dyn Error>> {
    Ok(wait!(ready(1)))
}

#[perf(when = text.parse::<u8>()? > 0)]
async fn option_returns(text: &str) -> Result<u8, Box<dyn Error>> {
    Ok(wait!(ready(1)))
}

#[test]
fn an_option_may_wait_or_return() {
    assert_eq!(block_on(option_waits("1")).unwrap(), 1);
    assert_eq!(block_on(option_returns("x")).is_err(), RECORDING);
}

#[perf(name = "panics")]
async fn panics() {
    pause().await;
    std::panic::resume_unwind(Box::new(()));
}

#[test]
fn a_poll_that_panics_is_the_last() {
    assert_calls(&[("panics", 1)], || {
        assert!(std::panic::catch_unwind(|| block_on(panics())).is_err());
    });
}

#[perf(dynamic = text)]
fn boxed(text: String) -> Pin<Box<dyn Future<Output = usize> + Send>> {
    let moved = text;
    std::boxed::Box::pin(async move { moved.len() })
}

#[perf(name = "by hand")]
fn by_hand() -> impl Future<Output = ()> {
    async { pause().await }
}

#[perf(name = "maker")]
fn maker() -> impl Fn() -> Pin<Box<dyn Future<Output = ()>>> {
    || Box::pin(async {})
}

#[perf(dynamic = format!("{name}"), when = _size > 0)]
async fn options((name, _): (&str, u8), _size: u8) {}

#[perf(dynamic = format!("{name}"), when = sizes.next().is_some())]
async fn options_with_macro((name, _): (&str, u8), mut sizes: std::ops::Range<u8>) {
    wait!(pause());
}

#[test]
fn a_returned_future_is_the_call() {
    assert_calls(&[("box", 1), ("by hand", 1), ("maker", 1), ("large", 2)], || {
        drop((boxed("never polled".into()), by_hand(), maker()));
        assert_eq!(block_on(boxed("box".into())), 3);
        block_on(by_hand());
        block_on(options(("small", 0), 0));
        block_on(options(("large", 0), 1));
        block_on(options_with_macro(("small", 0), 0..0));
        block_on(options_with_macro(("large", 0), 0..1));
    });
}
