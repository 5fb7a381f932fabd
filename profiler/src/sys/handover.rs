//! Moves a value into a future that is already pinned.
//!
//! An async block keeps room for what it captures for as long as it lives, beside the room for its
//! locals. A value that reaches it through a first poll needs only the latter.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll, Waker};

/// Passes one `Value` into a future, and one `Answer` back.
pub struct Handover<Value, Answer> {
    /// Gives each handover an address of its own.
    _byte: u8,
    /// Invariant, so that both sides agree on every lifetime.
    _types: PhantomData<fn(&mut (Value, Answer))>,
}

struct Exchange<Value, Answer> {
    value: Cell<Option<Value>>,
    answer: Cell<Option<Answer>>,
}

/// The addresses of a handover and of its exchange.
type Offer = (*const (), *const ());

thread_local! {
    /// Null, or set by a call of `give` that is still running on this thread.
    static OFFER: Cell<Offer> = const { Cell::new((ptr::null(), ptr::null())) };
}

/// Puts the earlier offer back, on a panic too.
struct Restore(Offer);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        super::local(&OFFER).set(self.0);
    }
}

impl<Value, Answer> Handover<Value, Answer> {
    /// A handover for `value`, which passes through only so that its type is known.
    #[inline(always)]
    pub fn of(value: Value) -> (Self, Value) {
        (Self { _byte: 0, _types: PhantomData }, value)
    }

    /// Polls `future` once, in which it can [`receive`](Self::receive) the value.
    ///
    /// Goes on with the future's answer, if it gave one, unless the future has already completed.
    #[inline]
    pub fn give<F: Future>(
        &self,
        value: Value,
        future: Pin<&mut F>,
    ) -> ControlFlow<F::Output, Option<Answer>> {
        let exchange = Exchange { value: Cell::new(Some(value)), answer: Cell::new(None) };
        let _restore = Restore(
            super::local(&OFFER).replace((self.address(), ptr::from_ref(&exchange).cast())),
        );
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => ControlFlow::Break(output),
            Poll::Pending => ControlFlow::Continue(exchange.answer.take()),
        }
    }

    /// The value that [`give`](Self::give) has brought.
    #[inline]
    pub fn receive(&self) -> Value {
        self.with_exchange(|it| it.value.take()).flatten().expect("`give` is polling the future")
    }

    /// Returns from [`give`](Self::give), if that is still running. The future goes on at its next
    /// poll.
    #[inline]
    pub fn answer(&self, answer: Answer) -> impl Future<Output = ()> + use<Value, Answer> {
        let mut must_pause = self.with_exchange(|it| it.answer.set(Some(answer))).is_some();
        std::future::poll_fn(move |_| match std::mem::take(&mut must_pause) {
            true => Poll::Pending,
            false => Poll::Ready(()),
        })
    }

    fn address(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    #[inline]
    fn with_exchange<R>(&self, work: impl FnOnce(&Exchange<Value, Answer>) -> R) -> Option<R> {
        let (handover, exchange) = super::local(&OFFER).get();
        // SAFETY: the offer stands only while `give` runs further up this thread's stack, where the
        // exchange is. `give` borrows its handover, so one at the same address is the same one, and
        // has the same types.
        (handover == self.address()).then(|| work(unsafe { &*exchange.cast() }))
    }
}
