//! An `async fn` behaves as it does without the attribute.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::Future;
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
    ($name:ident $(, #[$attribute:meta])?) => {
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
                pause().await;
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

subject!(Bare);
subject!(Probed, #[perf]);

#[test]
fn everything_is_dropped_in_the_same_order() {
    profiler::reset();
    for polls in 0..=2 {
        assert_eq!(Probed::drops(polls), Bare::drops(polls), "after {polls} polls");
    }
    let snapshot = profiler::snapshot();
    let future = snapshot.iter().find(|it| it.name().ends_with("Probed::asynchronous"));
    assert_eq!(future.map(|it| (it.count(), it.cancelled())), RECORDING.then_some((2, 1)));
}

#[perf(category = "types")]
mod types {
    use super::*;

    pub async fn question(text: &str) -> Result<Box<dyn ToString>, Box<dyn Error>> {
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }

    pub async fn elided(text: &String, _: &mut u8) -> &'static [u8] {
        if text.is_empty() { &[] } else { &[1, 2] }
    }

    pub async fn borrowed(text: &String) -> &str {
        text
    }

    pub async fn opaque(text: &str) -> Result<impl ToString, Box<dyn Error>> {
        Ok(text.parse::<u8>()?)
    }

    pub async fn closure() -> impl Fn(&str) -> usize {
        |text: &str| text.trim().len()
    }

    pub async fn send_but_not_sync(cell: Cell<u8>) -> u8 {
        pause().await;
        cell.get()
    }

    pub async fn tail_borrows_an_argument(cell: RefCell<u8>) -> u8 {
        *cell.borrow()
    }

    pub async fn recursive(depth: u8) -> u8 {
        if depth == 0 { 0 } else { 1 + Box::pin(recursive(depth - 1)).await }
    }

    pub async fn output_is_not_send() -> std::rc::Rc<u8> {
        pause().await;
        1.into()
    }
}

fn send<T: Send>(future: T) -> T {
    future
}

#[test]
fn types_are_inferred_and_coerced_as_before() {
    let text = String::from("7");
    assert_eq!(block_on(types::question(&text)).unwrap().to_string(), "7");
    assert!(block_on(types::question("x")).is_err());
    assert_eq!(block_on(send(types::elided(&text, &mut 0))), [1, 2]);
    assert_eq!(block_on(send(types::borrowed(&text))), "7");
    assert_eq!(block_on(send(types::opaque(&text))).unwrap().to_string(), "7");
    assert_eq!(block_on(types::closure())(" a "), 1);
    assert_eq!(block_on(send(types::send_but_not_sync(Cell::new(3)))), 3);
    assert_eq!(block_on(types::tail_borrows_an_argument(RefCell::new(4))), 4);
    assert_eq!(block_on(send(types::recursive(3))), 3);
    assert_eq!(*block_on(send(types::output_is_not_send())), 1);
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

#[test]
fn a_returned_future_is_the_call() {
    assert_calls(&[("box", 1), ("by hand", 1), ("maker", 1), ("large", 1)], || {
        drop((boxed("never polled".into()), by_hand(), maker()));
        assert_eq!(block_on(boxed("box".into())), 3);
        block_on(by_hand());
        block_on(options(("small", 0), 0));
        block_on(options(("large", 0), 1));
    });
}
