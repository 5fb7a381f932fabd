//! Moves a value into a future that is already pinned.
//!
//! An async block keeps room for what it captures for as long as it lives, beside the room for its
//! locals. A value that reaches it through a first poll needs only the latter.

use std::cell::Cell;
use std::marker::PhantomData;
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
        OFFER.set(self.0);
    }
}

impl<Value, Answer> Handover<Value, Answer> {
    /// A handover for `value`, which passes through only so that its type is known.
    #[inline(always)]
    pub fn of(value: Value) -> (Self, Value) {
        (Self { _byte: 0, _types: PhantomData }, value)
    }

    /// Polls `future` once, in which it must call [`receive`](Self::receive) and wait for
    /// [`answer`](Self::answer).
    #[inline]
    pub fn give(&self, value: Value, future: Pin<&mut impl Future>) -> Answer {
        let exchange = Exchange { value: Cell::new(Some(value)), answer: Cell::new(None) };
        let _restore = Restore(OFFER.replace((self.address(), ptr::from_ref(&exchange).cast())));
        let _ = future.poll(&mut Context::from_waker(Waker::noop()));
        exchange.answer.take().expect("the future answers in its first poll")
    }

    /// The value that [`give`](Self::give) has brought.
    #[inline]
    pub fn receive(&self) -> Value {
        self.with_exchange(|it| it.value.take()).flatten().expect("`give` is polling the future")
    }

    /// Returns from [`give`](Self::give). The future goes on at its next poll.
    #[inline]
    pub fn answer(&self, answer: Answer) -> impl Future<Output = ()> + use<Value, Answer> {
        self.with_exchange(|it| it.answer.set(Some(answer)));
        let mut has_paused = false;
        std::future::poll_fn(move |_| match std::mem::replace(&mut has_paused, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
    }

    fn address(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    #[inline]
    fn with_exchange<R>(&self, work: impl FnOnce(&Exchange<Value, Answer>) -> R) -> Option<R> {
        let (handover, exchange) = OFFER.get();
        // SAFETY: the offer stands only while `give` runs further up this thread's stack, where the
        // exchange is. `give` borrows its handover, so one at the same address is the same one, and
        // has the same types.
        (handover == self.address()).then(|| work(unsafe { &*exchange.cast() }))
    }
}
